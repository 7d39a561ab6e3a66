//! Spans, as a collector gets them from the binary.

use std::net::TcpListener;

use rustix::process::Signal;

use super::collector::Collector;
use super::*;
use crate::provider::{Answer, Provider};

const ENDPOINT: &str = "OTEL_EXPORTER_OTLP_ENDPOINT";
/// A command that runs until it is ended, or the test is over.
const LINGER: &str = "while [ -e flatrun.toml ]; do sleep 0.05; done";

#[test]
fn an_agents_runs_and_work_lie_in_its_turn_and_tell_nothing_that_was_said() {
    let provider = Provider::builder().key(PRIVATE).start(|request| match request.number {
        0 => Answer::call("shell", json!({ "command": format!("echo {PRIVATE}") })).usage(70, 7, 0),
        _ => Answer::text(PRIVATE),
    });
    let project = Project::new(&format!(
        "[[mapper]]\nname = 'agent'\ncomponent = 'builtin:agent'\nallow = ['model', 'shell']\n\
         [shell]\napproval = 'allow'\n\
         [model]\nprovider = 'openai'\nname = 'mock'\nbase_url = '{}'\napi_key = {{ file = 'key' }}",
        provider.base_url()
    ));
    project.write("key", PRIVATE);
    let collector = Collector::start();
    let more = [("OTEL_EXPORTER_OTLP_HEADERS", "x-team=blue"), ("OTEL_RESOURCE_ATTRIBUTES", "region=north")];
    let _host = serve(&project, &[collector.env(), more].concat());
    project.run(&["send", "s", PRIVATE]).exits(0);

    let [turn] = collector.expect("turn");
    assert_eq!(turn.fields, json!({ "session": "s", "turn": 1, "status": "done" }));
    assert!(turn.is_root() && !turn.failed());
    assert_eq!(
        (&turn.resource["service.name"], &turn.resource["region"]),
        (&json!("flatrun"), &json!("north"))
    );
    assert_eq!(collector.headers()[0]["x-team"], "blue");

    let work = collector.expect::<3>("work");
    let executors = work.each_ref().map(|span| span.fields["executor"].as_str().unwrap());
    assert_eq!(executors, ["model", "shell", "model"]);
    work[0].assert_has(json!({ "attempt": 1, "status": "ok", "input_tokens": 70, "output_tokens": 7 }));
    work[1].assert_has(json!({ "work": project.records("s", "work-minted")[1]["work"], "status": "ok" }));
    assert!(!work.iter().any(|span| span.failed()));

    let mut runs = collector.spans("run");
    runs.iter().chain(&work).for_each(|span| span.assert_in(&turn));
    runs.retain(|run| run.fields["outcome"] != "interrupted");
    let records = project.records("s", "run");
    assert_eq!(runs.len(), records.len());
    for (run, record) in runs.iter().zip(records) {
        run.assert_has(
            json!({ "program": "agent", "digest": record["digest"], "fuel": record["fuel"], "outcome": "done" }),
        );
    }
}

#[test]
fn work_for_an_executor_that_does_not_exist_has_a_span_without_the_name() {
    let (project, collector) = (Project::puppet(""), Collector::start());
    let _host = serve(&project, &collector.env());
    project.tell("s", json!([spawn(PRIVATE, json!(0), json!([]))])).exits(0);
    let [work] = collector.expect("work");
    work.assert_has(json!({ "executor": "unknown", "attempt": 0, "error.type": "not-allowed" }));
    assert!(work.failed());
}

#[test]
fn a_child_lies_in_the_work_that_opened_it_and_its_abort_is_an_error() {
    let (project, collector) = (Project::puppet(""), Collector::start());
    let _host = serve(&project, &collector.env());
    let body = json!({ "do": [{ "print": PRIVATE }, { "abort": PRIVATE }] });
    project.tell("s", json!([spawn("session", json!({ "body": body }), json!([]))])).exits(0);

    let ([parent, child], [work]) = (collector.expect("turn"), collector.expect("work"));
    work.assert_in(&parent);
    child.assert_in(&work);
    child.assert_has(json!({ "session": format!("s~{}", work.fields["work"]), "status": "aborted" }));
    let run = collector.spans("run").into_iter().find(|run| run.fields["outcome"] == "abort").unwrap();
    run.assert_in(&child);
    assert_eq!([&parent, &work, &child, &run].map(|span| span.failed()), [false, true, true, true]);
}

#[test]
fn a_turn_ends_its_span_as_it_falls_asleep_and_goes_on_in_the_same_trace_on_another_host() {
    let (project, collector) = (Project::puppet(""), Collector::start());
    let host = serve(&project, &collector.env());
    project.tell("s", json!([spawn("inbox", json!({ "topic": "mail" }), json!([]))])).exits(3);
    let ([before], [waiting]) = (collector.expect("turn"), collector.expect("work"));
    before.assert_has(json!({ "turn": 1, "status": "open", "resumed": null }));
    waiting.assert_has(json!({ "executor": "inbox", "status": "open" }));
    waiting.assert_in(&before);

    drop(host);
    let _host = serve(&project, &collector.env());
    project.run(&["send", "s", PRIVATE, "--topic", "mail"]).exits(0);
    project.tell("s", json!([])).exits(0);
    let ([_, after, next], [_, sealed]) = (collector.expect("turn"), collector.expect("work"));
    after.assert_has(json!({ "turn": 1, "status": "done", "resumed": true }));
    sealed.assert_has(json!({ "work": waiting.fields["work"], "status": "ok" }));
    sealed.assert_in(&after);
    assert_eq!(after.wire.trace_id, before.wire.trace_id);
    assert_ne!(next.wire.trace_id, before.wire.trace_id);
}

#[test]
fn background_work_links_to_its_turn_and_does_not_hold_the_span_back() {
    let (project, collector) = (Project::puppet("[shell]\napproval = 'allow'"), Collector::start());
    let _host = serve(&project, &collector.env());
    project.tell("s", json!([in_background(spawn_shell(LINGER, json!([])))])).exits(0);
    let [turn] = collector.expect("turn");

    project.run(&["stop", "s"]).exits(0);
    let [work] = collector.expect("work");
    work.assert_has(json!({ "status": "cancelled" }));
    assert!(work.is_root() && !work.failed());
    assert_eq!(work.wire.links[0].span_id, turn.wire.span_id);
}

#[test]
fn work_that_a_stop_or_a_crash_ends_lies_in_its_turn() {
    let (project, collector) = (Project::puppet("[shell]\napproval = 'allow'"), Collector::start());
    let begin = |mark: &str| {
        let step = spawn_shell(&format!("touch {mark}; {LINGER}"), json!([]));
        project.run(&["send", "s", "--data", &doing(json!([step])), "--no-wait"]).exits(0);
        project.await_file(mark);
    };
    let host = serve(&project, &collector.env());
    begin("first");
    project.run(&["stop", "s"]).exits(0);
    let ([turn], [work]) = (collector.expect("turn"), collector.expect("work"));
    turn.assert_has(json!({ "status": "stopped" }));
    work.assert_has(json!({ "status": "cancelled" }));
    work.assert_in(&turn);

    begin("second");
    drop(host);
    let _host = serve(&project, &collector.env());
    let ([_, turn], [_, work]) = (collector.expect("turn"), collector.expect("work"));
    turn.assert_has(json!({ "turn": 2, "resumed": true }));
    work.assert_has(json!({ "status": "abandoned", "error.type": "crash" }));
    work.assert_in(&turn);
}

#[test]
fn each_attempt_has_a_span_and_a_command_sends_them_before_it_exits() {
    let (project, collector) = (Project::puppet("[shell]\napproval = 'allow'"), Collector::start());
    let mut step = spawn_shell("sleep 600", json!([]));
    step["spawn"]["work"][0]["timeout_ms"] = 50.into();
    step["spawn"]["work"][0]["retries"] = 1.into();
    let env = [collector.env()[0], ("OTEL_BSP_SCHEDULE_DELAY", "600000"), ("OTEL_SERVICE_NAME", "shop")];
    project.start_with(&["send", "s", "--data", &doing(json!([step]))], &env).wait().exits(0);

    let [first, second] = collector.expect("work");
    first.assert_has(json!({ "attempt": 1, "status": "deferred" }));
    second.assert_has(json!({ "attempt": 2, "status": "failed", "error.type": "timeout" }));
    assert!(first.failed() && second.failed());
    assert_eq!(first.resource["service.name"], "shop");
}

#[test]
fn a_collector_that_never_answers_holds_up_no_turn_and_no_exit() {
    let (project, silent) = (Project::puppet(""), TcpListener::bind("127.0.0.1:0").unwrap());
    let url = format!("http://{}", silent.local_addr().unwrap());
    let env = [
        (ENDPOINT, &*url),
        ("OTEL_EXPORTER_OTLP_TIMEOUT", "3600000"),
        ("OTEL_BSP_SCHEDULE_DELAY", "1"),
        ("OTEL_BSP_MAX_QUEUE_SIZE", "4"),
    ];
    let host = serve(&project, &env);
    project.write("many.jsonl", format!("{}\n", doing(json!([]))).repeat(50));
    assert_eq!(project.run(&["send", "s", "--file", "many.jsonl"]).exits(0).lines().len(), 50);
    host.signal(Signal::TERM);
    let stderr = host.wait().exits(143).stderr;
    assert_eq!(stderr.matches("spans do not reach the collector").count(), 1, "{stderr}");
}

#[test]
fn settings_that_turn_spans_off_or_are_wrong_leave_the_command_working() {
    let (project, collector) = (Project::puppet(""), Collector::start());
    for (setting, warning) in [
        (("OTEL_SDK_DISABLED", "true"), None),
        (("OTEL_TRACES_EXPORTER", "none"), None),
        (("OTEL_TRACES_SAMPLER", "always_off"), None),
        ((ENDPOINT, ""), None),
        (("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc"), Some("must be `http/protobuf`")),
        ((ENDPOINT, "not a url"), Some(ENDPOINT)),
    ] {
        let args = ["send", "s", "--data", &doing(json!([]))];
        let stderr = project.start_with(&args, &[collector.env()[0], setting]).wait().exits(0).stderr;
        assert!(
            warning.map_or(stderr.is_empty(), |warning| stderr.contains(warning)),
            "{setting:?}: {stderr}"
        );
    }
    assert_eq!(collector.headers().len(), 0);
}
