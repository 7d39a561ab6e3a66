use flatrun_guest::executor::{Ask, Child, Model};
use flatrun_guest::{Attachment, Content, ContextNeed, Effect, Json, Message, Work};

use super::*;

#[test]
fn tools_run_together_and_the_last_text_is_the_reply() {
    let mut session = agent();
    let shell = call("a", "shell", json!({"command": "ls"}));
    session.send("hi").seal(0, calls([shell, call("b", "notes", json!({}))]));
    assert_eq!(*session.work()[0], Work::new("shell", json!({"command": "ls"})).answers("a"));
    assert_eq!(executors(session.seal(1, Seal::failed("denied", "no"))), ["shell"]);
    assert_eq!(executors(session.seal(0, Seal::ok("x.txt"))), ["model"]);
    assert_eq!(session.seal(0, says("One file.", "stop")).reply::<String>(), "One file.");
    assert_eq!(session.cells().len(), 5);
    assert!(session.work().is_empty());
}

#[test]
fn every_call_carries_the_settings_and_is_the_same() {
    let settings = json!({"system": "Be brief.", "model": "cheap", "options": {"seed": 1}});
    let mut session = agent().with_settings(settings);
    let first = session.send("hi").work()[0].clone();
    let input: Model = first.input.parse().unwrap();
    assert_eq!((input.system.as_deref(), input.model.as_deref()), (Some("Be brief."), Some("cheap")));
    assert_eq!((input.options, input.cells), (Some(Json::new(json!({"seed": 1}))), None));
    let needs: Vec<_> = input.tools.iter().map(|tool| (&*tool.name, tool.needs.as_deref())).collect();
    assert_eq!(
        needs,
        [
            ("compact", None),
            ("recall", None),
            ("ask", Some("ask")),
            ("program", Some("program")),
            ("delegate", Some("session"))
        ]
    );
    assert_eq!(*session.seal(0, says("a", "stop")).send("again").work()[0], first);
    assert!(agent().with_settings(json!({"sytem": ""})).send("hi").fault_reason().contains("`sytem`"));
}

#[test]
fn any_body_becomes_text_and_attachments_are_kept() {
    let cases = [
        (json!("hi"), "hi"),
        (json!({"text": "hi"}), "hi"),
        (json!({"n": 1, "text": "hi"}), r#"{"n":1,"text":"hi"}"#),
        (json!(["hi"]), r#"["hi"]"#),
        (json!(7), "7"),
    ];
    for (body, text) in cases {
        assert_eq!(agent().send(body).cells(), [Cell::user(text)]);
    }
    let mut message = Message::new("chat", "");
    message.attachments.push(Attachment::new("image/png", "ab"));
    assert_eq!(agent().deliver(message.clone()).cells(), [Cell::User(Content::new("", message.attachments))]);
    assert_eq!(agent().send(" \n").abort_reason(), "the message is empty");
}

#[test]
fn opaque_reasoning_is_stored_exactly() {
    let seal = r#"{"text":"a","opaque":{"z":1.50,"a":18446744073709551616},"finish":"stop"}"#;
    let mut session = agent();
    session.send("hi").seal(0, Seal::Ok(serde_json::from_str(seal).unwrap()));
    let Cell::Assistant(said) = &session.cells()[1] else { panic!("{:?}", session.cells()) };
    assert_eq!(said.opaque.as_ref().unwrap().as_str(), r#"{"z":1.50,"a":18446744073709551616}"#);
}

#[test]
fn invalid_calls_are_answered_and_never_run() {
    let cut = json!({"id": "a", "name": "shell", "arguments": {}, "invalid": "cut off"});
    let mut session = agent();
    session.send("hi").seal(0, calls([cut, call("b", "delegate", json!({"job": 1}))]));
    assert_eq!(executors(&session), ["model"]);
    assert!(result(&session, "a").unwrap_err().contains("cut off"));
    assert!(result(&session, "b").unwrap_err().contains("missing field `task`"));
}

#[test]
fn its_own_tools_refuse_huge_arguments() {
    let mut session = agent();
    session.send("hi").seal(0, calls([call("a", "delegate", json!({"task": "x".repeat(1 << 20)}))]));
    assert!(result(&session, "a").unwrap_err().contains("1 MiB"));
}

#[test]
fn its_own_tools_share_a_round() {
    let round = [
        call("a", "ask", json!({"question": "Which?"})),
        call("b", "compact", json!({"focus": "the plan"})),
        call("c", "delegate", json!({"task": "Count."})),
    ];
    let mut session = agent();
    session.send("hi").seal(0, calls(round));
    assert!(session.effects().contains(&Effect::NeedContext(ContextNeed::default().focus("the plan"))));
    let (ask, child) = (Work::from(Ask::new("Which?")), Work::from(Child::new("Count.")));
    assert_eq!(session.work(), [&ask.answers("a"), &child.answers("c")]);
    assert!(result(&session, "b").is_ok());
}

#[test]
fn steers_and_interrupts_leave_one_model_call() {
    let mut session = agent();
    assert_eq!(executors(session.send("one").send("two").send("")), ["model"]);
    session.seal(0, Seal::Cancelled("interrupted".into())).send("three");
    assert_eq!(executors(&session), ["model"]);
    assert_eq!(session.cells(), ["one", "two", "three"].map(Cell::user));
}

#[test]
fn an_empty_reply_earns_one_more_call() {
    let mut session = agent();
    session.send("hi").seal(0, says("", "stop")).seal(0, says("Here.", "stop"));
    assert_eq!(session.cells(), [Cell::user("hi"), Cell::assistant("Here.", [])]);
    assert!(session.send("more").finish(|_| says("\n", "stop")).abort_reason().contains("empty reply twice"));
}

#[test]
fn a_cut_off_reply_is_given_with_a_notice() {
    let mut session = agent();
    assert_eq!(session.send("hi").seal(0, says("Once upon", "length")).reply::<String>(), "Once upon");
    assert!(matches!(session.cells().last(), Some(Cell::Notice(text)) if text.contains("cut off")));
}

#[test]
fn a_call_that_gives_nothing_aborts_with_the_cause() {
    let cases = [
        (Seal::failed("not-allowed", "add model to allow"), "failed (not-allowed): add model to allow"),
        (Seal::Abandoned, "abandoned"),
    ];
    for (seal, cause) in cases {
        assert!(agent().send("hi").seal(0, seal).abort_reason().contains(cause));
    }
}

#[test]
fn a_spent_budget_stops_the_next_call_and_loses_nothing_paid_for() {
    for last in [says("Done.", "stop"), calls([call("a", "compact", json!({}))])] {
        let mut session = agent().with_settings(json!({"budget_tokens": 100}));
        session.send("hi");
        (session.views.input_tokens, session.views.output_tokens) = (90, 10);
        assert!(matches!(session.seal(0, last).cells()[1], Cell::Assistant(_)));
        assert!(session.work().is_empty());
        assert!(session.send("more").abort_reason().contains("100 of 100"));
    }
}
