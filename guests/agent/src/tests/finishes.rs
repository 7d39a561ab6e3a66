use super::*;

fn refuses(text: &str, why: Option<&str>) -> Seal {
    let calls = [call("a", "shell", json!({"command": "rm x"}))];
    Seal::ok(json!({"text": text, "calls": calls, "finish": "refusal", "refusal": why}))
}

fn ends_with_call(finish: &str, invalid: Option<&str>) -> Seal {
    let call = json!({"id": "a", "name": "shell", "arguments": {}, "invalid": invalid});
    Seal::ok(json!({"text": "", "calls": [call], "finish": finish}))
}

/// How many model calls a turn makes when each ends with `seal`, and why it aborts.
fn gives_up(seal: &Seal) -> (usize, String) {
    let (mut session, mut calls) = (agent(), 0);
    session.send("hi").finish(|work| {
        calls += 1;
        assert!(work.executor == "model" && calls < 20);
        seal.clone()
    });
    (calls, session.abort_reason().to_owned())
}

#[test]
fn a_refusal_is_the_reply_and_nothing_in_it_is_run_stored_or_sent_again() {
    let cases = [
        (refuses("", None), "The model refused to answer.", None),
        (refuses(" ", Some("Unsafe.")), "The model refused to answer: Unsafe.", None),
        (refuses("I will not.", None), "I will not.", None),
        (
            refuses("I will not.", Some("Unsafe.")),
            "I will not.",
            Some("The model refused to answer: Unsafe."),
        ),
    ];
    for (seal, reply, notice) in cases {
        let mut session = agent();
        assert_eq!(session.send("hi").seal(0, seal).reply::<String>(), reply);
        assert!(session.work().is_empty());
        assert_eq!(session.cells()[1..], Vec::from_iter(notice.map(|text| Cell::Notice(text.to_owned()))));
    }
}

#[test]
fn a_childs_refusal_says_that_it_is_one() {
    let mut session = agent();
    session.id = "parent~7".to_owned();
    let reply: String = session.send("hi").seal(0, refuses("First you", Some("Unsafe."))).reply();
    assert_eq!(reply, "The model refused to answer: Unsafe.\nIt said: First you");
}

#[test]
fn an_empty_answer_at_the_output_limit_is_asked_for_again_with_a_note() {
    let mut session = agent();
    assert_eq!(
        session.send("hi").seal(0, says("", "length")).seal(0, says("A", "stop")).reply::<String>(),
        "A"
    );
    assert!(session.cells()[1].to_string().contains("not from the person"));
}

#[test]
fn a_paused_answer_is_stored_and_goes_on() {
    let mut session = agent();
    session.send("hi").seal(0, says("Searching.", "pause_turn")).seal(0, says("", "pause_turn"));
    assert_eq!(session.seal(0, says("Found.", "stop")).reply::<String>(), "Found.");
    assert_eq!(session.cells()[1..], ["Searching.", "Found."].map(|text| Cell::assistant(text, [])));
}

#[test]
fn an_answer_that_failed_the_providers_schema_is_discarded() {
    let mut session = agent();
    session.send("hi").seal(0, ends_with_call("schema_enforcement_failed", None));
    assert_eq!((executors(&session), session.cells().len()), (vec!["model"], 1));
}

#[test]
fn a_reply_with_an_unknown_finish_comes_with_a_notice() {
    let mut session = agent();
    assert_eq!(session.send("hi").seal(0, says("So far", "server_timeout")).reply::<String>(), "So far");
    assert!(matches!(session.cells().last(), Some(Cell::Notice(text)) if text.contains("server_timeout")));
}

#[test]
fn no_finish_makes_an_endless_loop() {
    let cases = [
        (says("", "length"), 2, "`max_tokens`"),
        (says("", "MALFORMED_FUNCTION_CALL"), 2, "MALFORMED_FUNCTION_CALL"),
        (says("{", "schema_enforcement_failed"), 2, "did not fit"),
        (says("Wait.", "pause_turn"), 9, "paused"),
        (ends_with_call("length", Some("cut off")), 3, "`max_tokens`"),
        (ends_with_call("server_timeout", Some("cut off")), 3, "server_timeout"),
    ];
    for (seal, calls, cause) in cases {
        let (made, reason) = gives_up(&seal);
        assert!(made == calls && reason.contains(cause), "{made}: {reason}");
    }
}
