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
