//! Cases in which a program aborts or faults, or its work is tried again.

use super::cases::{failure, passes};
use super::*;

/// A step that sends the puppet a timer, and an echo whose join ends in `ending`.
fn on_a_join(ending: &str) -> String {
    format!(
        r#"
        [[step]]
        send.do = [
            {{ spawn = {{ work = [{{ executor = "timer", input.ms = 50 }}], join = "all", after = {{ label = "t", captured = [{{ incr = "rang" }}] }} }} }},
            {{ spawn = {{ work = [{{ executor = "echo", input = 1 }}], join = "all", after = {{ label = "e", captured = [{{ {ending} = "oops" }}] }} }} }},
        ]
        "#
    )
}

fn on_a_message(ending: &str) -> String {
    format!("[[step]]\nsend.do = [{{ {ending} = 'oops' }}]\n")
}

#[test]
fn a_step_expects_an_abort_or_a_fault() {
    let steps = [
        on_a_message("abort") + "expect = { abort = 'oops', fault = false, status = 'aborted' }\n",
        on_a_message("fault") + "expect = { fault = 'oops', abort = false, status = 'aborted' }\n",
        on_a_message("panic") + "expect.fault = true\n",
        on_a_join("abort") + "expect = { abort = true, status = 'aborted' }\n",
        on_a_join("fault") + "expect = { fault = 'oops', status = 'blocked' }\n",
        "[[step]]\nwait_ms = 50\nexpect = { status = 'blocked', reason = 'oops', kv = {} }\n".to_owned(),
        "[[step]]\nsettle = 'retry'\nexpect = { fault = 'oops', status = 'blocked' }\n".to_owned(),
        "[[step]]\nsettle = 'abort-turn'\nexpect = { abort = 'oops', status = 'aborted' }\n".to_owned(),
    ];
    passes(Project::puppet(""), &steps.concat());
}

#[test]
fn one_does_not_pass_for_the_other() {
    for (ending, expected) in [("fault", "abort"), ("abort", "fault")] {
        let case = format!("{}expect.{expected} = 'oops'", on_a_message(ending));
        let differences = &failure(Project::puppet(""), &case)["differences"];
        assert_eq!(*differences, json!([{ "what": expected, "expected": "oops", "got": false }]));
    }
}

#[test]
fn an_unexpected_fault_fails_the_step_with_its_message() {
    let elsewhere = "[[step]]\nsend.do = [{ post = { session = 'other', topic = 'chat', body.do = [{ fault = 'oops' }] } }]\n";
    for (case, said) in [
        (on_a_message("fault"), "`p` faulted"),
        (on_a_join("fault") + "expect.status = 'blocked'", "`need-fix`"),
        (on_a_join("fault") + "expect.status = 'aborted'", "`expect.fault`"),
        (elsewhere.to_owned(), "in the session `other`"),
    ] {
        assert_says(&failure(Project::puppet(""), &case)["troubles"], &[said, "oops"]);
    }
}

#[test]
fn a_step_may_expect_a_fault_by_its_status_or_reason_alone() {
    let steps = [
        on_a_message("fault") + "expect.status = 'aborted'\n",
        on_a_message("fault") + "expect.reason = 'oops'\n",
        on_a_join("fault") + "expect.reason = 'oops'\n",
    ];
    passes(Project::puppet(""), &steps.concat());
}

#[test]
fn a_retry_policy_waits_in_virtual_time() {
    let case = r#"
        [[step]]
        send.do = [{ spawn = { join = "all", after = { label = "l", captured = [{ reply = "joined" }] }, work = [
            { executor = "http", input.url = "http://a.invalid/", extra.retry = { attempts = 3, initial_ms = 3_600_000 } },
        ] } }]
        [[step]]
        seal = "http"
        failed.message = "connection refused"
        [[step]]
        wait_ms = 3_599_999
        expect.work = []
        [[step]]
        wait_ms = 720_001
        until = "http"
        expect.work = ["http"]
        [[step]]
        seal = "http"
        ok = { status = 503, headers.retry-after = "172800", body = "" }
        [[step]]
        wait_ms = 172_799_999
        expect.work = []
        [[step]]
        wait_ms = 34_560_001
        until = "http"
        expect.work = ["http"]
        [[step]]
        seal = "http"
        ok = { status = 503, headers = {}, body = "" }
        expect = { status = "done", reply = "joined" }
    "#;
    passes(Project::puppet(""), case);
    let too_soon = case.replace("3_599_999", "1").replace("720_001", "3_599_998");
    assert_says(&failure(Project::puppet(""), &too_soon)["troubles"], &["no `http` work started within"]);
}
