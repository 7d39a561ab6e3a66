//! `session` work that carries a program.

use super::*;

fn run(source: &str, allow: &[&str], body: Value) -> Value {
    json!([spawn(
        "session",
        json!({ "body": body, "program": { "source": source, "allow": allow } }),
        json!(["reply-event"])
    )])
}

const CALLS: &str = "cx.spawn({ executor: body, input: { command: 'echo hi' } }, { then: called({}) })";
const CALLED: &str =
    "export const called = step((cx, out) => cx.reply(out.stdout)).failed((cx, it) => cx.reply(it.kind));";

#[test]
fn a_child_runs_its_source_alone_with_grants_no_wider_than_its_parents() {
    let project = Project::of("puppet", "allow = ['program', 'shell']\n[shell]\napproval = 'allow'");
    let result = |allow: &[&str], executor| {
        seal(&project.tell("s", run(&with_steps(CALLS, CALLED), allow, json!(executor))).line()).clone()
    };
    assert_eq!(result(&["shell"], "shell"), json!({ "ok": "hi\n" }));
    assert_eq!(result(&[], "shell"), json!({ "ok": "not-allowed" }));
    assert_eq!(result(&["*"], "http"), json!({ "ok": "not-allowed" }));
    assert_says(&result(&["http"], "http")["failed"]["message"], &["`p` lacks `http`"]);

    let moved = Project::of("puppet", "");
    moved.import(project.run_plain(&["export", "s"]).exits(0).stdout).exits(0);
    for command in ["verify", "replay"] {
        moved.run(&[command]).exits(0);
    }
}

#[test]
fn session_in_allow_is_not_enough_and_the_approval_is_that_of_program() {
    let project = Project::of("puppet", "allow = ['session']\n[executor.program]\napproval = 'ask'");
    let steps = run(&replying("ran"), &[], json!(0));
    assert_says(&seal(&project.tell("s", steps.clone()).line())["failed"]["message"], &["lacks `program`"]);
    project.reconfigure("'session'", "'program'");
    assert_eq!(project.tell("s", steps).exits(3).line()["condition"], "approval");
    assert_eq!(
        seal(project.run(&["approve", "s"]).exits(0).lines().last().unwrap()),
        &json!({ "ok": "ran" })
    );
}

#[test]
fn a_child_has_its_parents_fuel_and_its_fault_shows_at_the_root() {
    let project = Project::of("puppet", "allow = ['program']\nfuel = 20_000_000");
    for (session, source, words) in
        [("a", &*handling("for (;;);"), "spent its fuel"), ("b", "let x = ;", "main.ts:1")]
    {
        let answer = project.tell(session, run(source, &[], json!(0))).exits(3).line();
        assert_eq!(answer["condition"], "need-fix");
        assert_says(&answer["reason"], &[words]);
        assert_says(&project.run_plain(&["status", session]).stdout, &["no deploy changes it"]);
    }
    project.run(&["replay"]).exits(0);
}

#[test]
fn background_work_keeps_a_program_open() {
    let source = with_steps(
        "cx.spawn(timer({ ms: 1 }), { background: true, then: rang({}) })",
        "export const rang = step((cx) => cx.reply('rang'));",
    );
    assert_eq!(
        seal(&Project::puppet("").tell("s", run(&source, &[], json!(0))).line()),
        &json!({ "ok": "rang" })
    );
}

#[test]
fn a_case_runs_a_childs_program() {
    let project = Project::new("[[mapper]]\nname = 'p'\ncomponent = 'p.ts'\nallow = ['program']");
    std::fs::create_dir(project.path("cases")).unwrap();
    let passed_on = "export const got = step((cx, reply) => cx.reply(reply));";
    let input = json!({ "body": 0, "program": { "source": replying("ran") } });
    project.write(
        "p.ts",
        with_steps(
            &format!("cx.spawn({{ executor: 'session', input: {input} }}, {{ then: got({{}}) }})"),
            passed_on,
        ),
    );
    project.write("cases/it.toml", "[[step]]\nsend = 0\nexpect.reply = 'ran'");
    project.run(&["test"]).exits(0);
}

fn manage(project: &Project, input: Value) -> Value {
    seal(&project.tell("s", json!([spawn("program", input, json!(["reply-event"]))])).line()).clone()
}

/// On each message on the topic `go`, it runs a command and keeps what came of it.
fn stand(project: &Project, name: &str) {
    let went = format!("export const went = step((cx, {{ body }}) => {{ {CALLS}; cx.spawn(inbox('go')) }});");
    let called = CALLED.replace("cx.reply(", "cx.set('got', ");
    let source = with_steps("cx.spawn(inbox('go'), { then: went({}) })", &(went + &called));
    let start =
        json!({ "action": "start", "name": name, "source": source, "allow": ["shell"], "standing": true });
    assert_eq!(manage(project, start), json!({ "ok": { "state": "running" } }));
}

#[test]
fn a_standing_program_loses_what_the_config_takes_from_the_mapper_that_started_it() {
    let project = Project::of("puppet", "allow = ['program', 'shell']\n[shell]\napproval = 'allow'");
    stand(&project, "job");
    project.reconfigure(", 'shell'", "");
    let child = project.run(&["programs", "s"]).line()["session"].as_str().unwrap().to_owned();
    project.run(&["send", &child, "shell", "--topic", "go"]);
    assert_eq!(project.run(&["kv", &child]).line()["value"], "not-allowed");
}

#[test]
fn a_replacement_is_refused_if_the_program_has_more_than_its_author() {
    let project = Project::of("puppet", "allow = ['program', 'shell']\n[shell]\napproval = 'allow'");
    stand(&project, "job");
    let replace = json!({ "action": "replace", "name": "job", "source": replying("x"), "within": ["http"] });
    assert_says(
        &manage(&project, replace)["failed"]["message"],
        &["the program has `shell`, and you do not"],
    );
}

#[test]
fn the_limit_and_time_out_of_session_work_do_not_hold_for_standing_programs() {
    let rules = "[executor.session]\nlimit = 1\ntimeout_ms = 1";
    let project = Project::of("puppet", &format!("allow = ['program', 'shell']\n{rules}"));
    ["one", "two"].iter().for_each(|name| stand(&project, name));
    assert_eq!(project.run(&["programs", "s"]).lines().len(), 2);
}

#[test]
fn a_program_that_has_faulted_does_not_hold_a_model_call_behind_an_open_tool_call() {
    let project = Project::of(
        "puppet",
        "allow = ['program', 'model']\n[model]\nprovider = 'script'\nfile = 'script.jsonl'",
    );
    project.write("script.jsonl", r#"{"text": "said"}"#);
    let calls = json!([{ "id": "x", "name": "shell", "arguments": {} }]);
    let steps = json!([
        { "append": { "user": { "text": "hi" } } },
        { "append": { "assistant": { "text": "", "calls": calls } } },
        spawn("program", json!({ "action": "start", "name": "job", "source": "let x = ;" }), json!([])),
        spawn("model", json!({}), json!([{ "reply": "went on" }])),
    ]);
    assert_eq!(project.tell("s", steps).line()["reply"], "went on");
}
