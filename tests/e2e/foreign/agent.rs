//! The agent's tool `program`, with a scripted model.

use super::*;
use crate::provider::{Answer, Provider};

/// Plays the first line whose `when` the last cell holds, and otherwise repeats that cell.
fn agent(more: &str, lines: &[(&str, Value)]) -> Project {
    let model = "[model]\nprovider = 'script'\nfile = 'script.jsonl'";
    let mapper = "[[mapper]]\nname = 'agent'\ncomponent = 'builtin:agent'\nallow = ['model', 'program', 'http', 'shell', 'ask']";
    let project = Project::new(&format!("{model}\n{mapper}\n{more}"));
    let call = |(when, arguments): &(&str, Value)| json!({ "when": when, "calls": [{ "name": "program", "arguments": arguments }] });
    let script = lines.iter().map(call).chain([json!({ "text": "{{last}}" })]);
    project.write("script.jsonl", String::from_iter(script.map(|line| format!("{line}\n"))));
    project
}

fn start(source: &str, allow: &[&str], standing: bool) -> Value {
    json!({ "action": "start", "name": "job", "source": source, "allow": allow, "standing": standing })
}

fn replace(source: &str) -> Value {
    json!({ "action": "replace", "name": "job", "source": source })
}

/// It runs `woken` on each message that is sent to its session on the topic `go`, with `cx` and `body`.
fn standing(woken: &str) -> String {
    let wait = "cx.spawn(inbox('go'), { then: went({}) })";
    with_steps(wait, &format!("export const went = step((cx, {{ body }}) => {{ {woken}; {wait} }});"))
}

impl Served {
    fn programs(&self) -> Vec<Value> {
        self.project.run(&["programs", "s"]).exits(0).lines()
    }

    fn wake_program(&self, body: Value) {
        let child = self.programs()[0]["session"].as_str().unwrap().to_owned();
        assert_eq!(self.api.send(&child, &json!({ "topic": "go", "body": body })).0, 202);
    }

    fn reply_of_turn(&self, turn: usize) -> Value {
        self.api.await_record("s", "turn-ended", turn)["reply"].clone()
    }

    fn model_calls(&self) -> usize {
        self.api.records("s", "work-minted").iter().filter(|it| it["executor"] == "model").count()
    }
}

#[test]
fn five_hundred_calls_give_one_summary_and_a_fault_is_fixed_with_no_call_made_twice() {
    let site = Site::start(vec![response(200, "", b"a long page"); 500]);
    let calls =
        format!("cx.spawn(Array(500).fill({}), {{ limit: 8, then: summed({{}}) }})", site.item("GET"));
    let source = |sum: &str| {
        with_steps(
            &calls,
            &format!("export const summed = step.all((cx, pages) => cx.reply({{ bytes: {sum} }}));"),
        )
    };
    let (wrong, right) =
        (source("pages.sum()"), source("pages.reduce((sum, it) => sum + it.body.length, 0)"));
    let project =
        agent(&site.grant(), &[("not a function", replace(&right)), ("go", start(&wrong, &["http"], false))]);
    assert_eq!(project.run(&["send", "s", "go"]).reply(), r#"{"state":"ended","reply":{"bytes":5500}}"#);
    assert_eq!(site.requests().len(), 500);
    let transcript = project.run_plain(&["transcript", "s"]).stdout;
    assert!(transcript.contains("main.ts:4") && !transcript.contains("a long page"), "{transcript}");
    for command in ["verify", "replay"] {
        project.run(&[command]).exits(0);
    }
}

#[test]
fn a_program_that_the_model_does_not_fix_ends_with_the_turn() {
    let project = agent("", &[("go", start("let x = ;", &[], false))]);
    assert_says(
        &project.run(&["send", "s", "go"]).reply(),
        &["held until its source is replaced", "main.ts:1"],
    );
    assert!(project.run(&["programs", "s"]).lines().is_empty());
    assert!(project.run(&["sessions", "--failed"]).lines().is_empty());
}

#[test]
fn a_program_has_only_tools_that_its_agent_has() {
    let tries = ["model", "post", "*", "shell", "nothing"]
        .map(|name| (name, start(&replying("ran"), &[name], false)));
    let tries = tries.map(|(name, call)| (format!("try {name}"), call));
    let project = agent(
        "settings.tools = ['program', 'http', 'nothing']",
        &tries.each_ref().map(|(when, call)| (&**when, call.clone())),
    );
    for (when, _) in &tries {
        assert_says(&project.run(&["send", "s", when]).reply(), &[&format!("`{}`", &when[4..]), "cannot"]);
    }
}

#[test]
fn a_standing_program_costs_no_model_call_until_it_reports_and_the_conversation_goes_on() {
    let source = standing("if (body) cx.emit('report', body)");
    let project = agent("", &[("watch", start(&source, &[], true)), ("list", json!({ "action": "list" }))]);
    // With no server, the command ends and leaves it standing.
    assert_eq!(project.run(&["send", "s", "watch"]).reply(), r#"{"state":"running"}"#);
    let served = Served::of(project);
    (0..5).for_each(|_| served.wake_program(json!(0)));
    assert_says(&served.api.reply_to("s", json!("list")), &["job", "standing"]);
    assert_eq!(served.model_calls(), 4);
    assert_eq!(served.project.run_plain(&["programs", "s", "job"]).stdout.trim_end(), source);

    served.wake_program(json!("the price fell"));
    assert_says(&served.reply_of_turn(3), &["`job` reports", "no instruction", "the price fell"]);
    wait_until("all to sleep", || served.api.text("/metrics").contains("sessions_in_memory 0\n"));
    served.project.run(&["programs", "s", "job", "--end"]).exits(0);
    served.api.await_record("s", "turn-ended", 4);
    assert_says(&served.project.run_plain(&["transcript", "s"]).stdout, &["`job` is over: ended by cli:"]);
    assert_eq!((served.programs().len(), served.model_calls()), (0, 5));
    served.assert_sound();
}

#[test]
fn a_standing_programs_fault_wakes_the_model_which_fixes_it_in_flight() {
    let (broken, fixed) =
        (standing("let x = ;"), standing("cx.emit('report', `${body} after ${cx.get('n')}`)"));
    let first = standing("cx.set('n', 1); if (body === 'second') missing()");
    let lines = [
        ("is not defined", replace(&broken)),
        ("main.ts:4", replace(&fixed)),
        ("watch", start(&first, &[], true)),
    ];
    let served = Served::of(agent("", &lines));
    served.api.reply_to("s", json!("watch"));
    ["first", "second"].iter().for_each(|body| served.wake_program(json!(body)));
    assert_eq!(served.reply_of_turn(2), r#"{"state":"running"}"#);
    assert_says(&served.reply_of_turn(3), &["second after 1"]);
    served.assert_sound();
}

#[test]
fn an_approval_reaches_the_person_from_inside_and_a_stop_ends_it_all() {
    let source =
        standing("cx.spawn({ executor: 'shell', input: { command: 'echo $$ > pid; exec sleep 1000' } })");
    let served = Served::of(agent("", &[("watch", start(&source, &["shell"], true))]));
    let (ada, _) = served.api.scoped("ada", &["s"], &["send", "read", "approve", "stop"]);
    ada.reply_to("s", json!("watch"));
    served.wake_program(json!(0));
    let asked = until("the approval", || ada.get("/v1/sessions/s").1["approvals"].get(0).cloned());
    assert_says(&asked["meta"]["input"], &["sleep 1000"]);
    assert_eq!(ada.post("/v1/sessions/s/approve", "{}").0, 200);
    let pid = rustix::process::Pid::from_raw(served.project.await_pid("pid")).unwrap();

    assert_eq!(ada.post("/v1/sessions/s/stop", "{}").0, 200);
    wait_until("the command to end", || rustix::process::test_kill_process(pid).is_err());
    assert_eq!(ada.get("/v1/sessions/s/programs").1, json!([]));
    assert_says(
        &served.project.run_plain(&["transcript", "s"]).stdout,
        &["also ended the programs that were standing: `job`"],
    );
}

#[test]
fn a_token_lists_reads_and_ends_programs_by_its_permissions() {
    let served = Served::of(agent("", &[("watch", start(&standing(""), &[], true))]));
    served.api.reply_to("s", json!("watch"));
    let token = |sessions, can: &[&str]| served.api.scoped("ada", &[sessions], can).0;
    let (reader, person, stranger) =
        (token("s", &["read"]), token("s", &["read", "approve", "stop"]), token("t", &["inspect", "stop"]));
    let (path, end) = ("/v1/sessions/s/programs/job", |who: &Client| {
        who.post("/v1/sessions/s/end-program", r#"{"name":"job"}"#).0
    });
    assert_eq!(
        [&reader, &person].map(|who| who.get(path).1["source"].clone()),
        [Value::Null, standing("").into()]
    );
    assert_eq!(
        [stranger.get(path).0, end(&stranger), end(&reader), end(&person), end(&person)],
        [403, 403, 403, 200, 409]
    );
}

#[test]
fn reports_that_come_together_all_reach_the_model_in_one_wake() {
    let source = standing("for (let n = 0; n < 30; n++) cx.emit('report', `invoice ${n};`)");
    let served = Served::of(agent("", &[("watch", start(&source, &[], true))]));
    served.api.reply_to("s", json!("watch"));
    served.wake_program(json!(0));
    assert_says(&served.reply_of_turn(31), &["invoice 29;"]);
    assert_eq!((served.programs().len(), served.model_calls()), (1, 3));
    let transcript = served.project.run_plain(&["transcript", "s"]).stdout;
    assert!((0..30).all(|n| transcript.contains(&format!("invoice {n};"))), "{transcript}");
    served.assert_sound();
}

#[test]
fn a_program_that_floods_the_agent_is_ended_and_its_later_reports_are_notices() {
    let source = standing("for (let n = 0; n < 10; n++) cx.emit('report', `${n};`.repeat(10_000))");
    let served = Served::of(agent("settings.max_wakes = 2", &[("watch", start(&source, &[], true))]));
    served.api.reply_to("s", json!("watch"));
    served.wake_program(json!(0));
    assert_says(&served.reply_of_turn(7), &["max_wakes", "as notices"]);
    served.api.await_record("s", "turn-ended", 11);
    assert_eq!((served.programs().len(), served.model_calls()), (0, 5));
    assert_says(&served.project.run_plain(&["transcript", "s", "--full"]).stdout, &["9;9;"]);
}

#[test]
fn programs_under_many_names_cannot_keep_the_agent_awake_either() {
    let source = standing("cx.emit('report', 0)");
    let starts = Vec::from_iter((0..6).map(|n| {
        let mut call = start(&source, &[], true);
        call["name"] = format!("job{n}").into();
        (format!("watch {n}"), call)
    }));
    let lines = Vec::from_iter(starts.iter().map(|(when, call)| (&**when, call.clone())));
    let served = Served::of(agent("settings.max_wakes = 1", &lines));
    starts.iter().for_each(|(when, _)| _ = served.api.reply_to("s", json!(when)));
    for (program, turn) in served.programs().iter().zip(7..) {
        served.api.send(program["session"].as_str().unwrap(), &json!({ "topic": "go", "body": 0 }));
        served.api.await_record("s", "turn-ended", turn);
    }
    assert_eq!(served.model_calls(), 2 * 6 + 5);
    assert_says(
        &served.project.run_plain(&["transcript", "s", "--full"]).stdout,
        &["waits for the next turn"],
    );
}

#[test]
fn the_chat_lists_shows_and_ends_a_program() {
    let project = agent("", &[("watch", start(&standing("marker()"), &[], true))]);
    let chat = project
        .start_with_input(&["chat", "s"], "watch\n/programs\n/programs job\n/end job\n")
        .wait()
        .exits(0);
    assert_says_in_order(&(chat.stdout + &chat.stderr), &["job: standing", "marker()", "No program is open"]);
}

#[test]
fn the_model_is_given_the_types_of_its_tools_and_an_example_that_runs() {
    let site = Site::start(vec![response(404, "", b"")]);
    let provider = Provider::builder().window(100_000).start(|_| Answer::text("hello"));
    let project = agent(&site.grant(), &[]);
    let mock = format!("provider = 'openai'\nname = 'mock'\nbase_url = '{}'", provider.base_url());
    project.reconfigure("provider = 'script'\nfile = 'script.jsonl'", &mock);
    project.run(&["send", "with", "hello"]).exits(0);
    project.reconfigure("'program', ", "");
    project.run(&["send", "without", "hello"]).exits(0);
    let [with, without] = [0, 1].map(|at| provider.requests()[at].system.clone());
    assert_says(&with, &[r#""http": { input: { "#, r#""url": string"#, r#""shell": { input: "#]);
    assert!(!with.contains(r#""recall": {"#) && !without.contains("flatrun-guest"), "{with}");

    let example = with.split("```ts\n").nth(1).unwrap().split("```").next().unwrap();
    let mut call = start(example, &["http"], true);
    call["body"] = json!({ "urls": [site.url()] });
    let served = Served::of(agent(&site.grant(), &[("watch", call)]));
    served.api.reply_to("s", json!("watch"));
    assert_says(&served.reply_of_turn(2), &["down", &site.url()]);
}
