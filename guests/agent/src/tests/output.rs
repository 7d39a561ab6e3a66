use flatrun_guest::Json;

use super::*;

fn with_schema() -> Session {
    agent().with_settings(json!({"output_schema": {"type": "integer"}}))
}

fn fits(value: Value) -> Seal {
    Seal::ok(json!({"text": format!("```\n{value}\n```"), "finish": "stop", "output": value}))
}

fn misfits() -> Seal {
    Seal::ok(json!({"text": "Seven.", "finish": "stop", "invalid_output": "it is no integer"}))
}

fn schema_sent(session: &Session) -> Option<Json> {
    session.work()[0].input.parse::<Model>().unwrap().output_schema
}

#[test]
fn the_reply_is_the_value_that_the_host_checked() {
    for value in [json!(7), json!(null)] {
        let mut session = with_schema();
        assert_eq!(schema_sent(session.send("hi")), Some(Json::new(json!({"type": "integer"}))));
        assert_eq!(session.seal(0, fits(value.clone())).reply::<Value>(), value);
    }
}

#[test]
fn a_schema_may_be_json_text() {
    let mut session = agent().with_settings(json!({"output_schema": r#"{"const":null}"#}));
    assert_eq!(schema_sent(session.send("hi")), Some(Json::new(json!({"const": null}))));
    assert!(
        agent().with_settings(json!({"output_schema": "{"})).send("hi").fault_reason().contains("not JSON")
    );
}

#[test]
fn a_misfit_goes_back_with_its_errors_and_a_steer_adds_no_call() {
    let mut session = with_schema();
    session.send("hi").seal(0, misfits()).send("and hurry");
    assert_eq!(executors(&session), ["model"]);
    let [.., Cell::Notice(_), note @ Cell::User(_), _] = session.cells() else { panic!() };
    assert!(["not from the person", "it is no integer"].iter().all(|words| note.to_string().contains(words)));
    assert_eq!(session.seal(0, fits(json!(7))).reply::<u32>(), 7);
}

#[test]
fn tool_calls_between_misfits_earn_no_more_tries() {
    let mut session = with_schema();
    session.send("hi");
    for _ in 0..3 {
        session.seal(0, misfits()).seal(0, calls([call("a", "compact", json!({}))]));
    }
    assert!(session.seal(0, misfits()).abort_reason().contains("in 4 tries: it is no integer"));
}

#[test]
fn nothing_unchecked_is_a_reply() {
    assert!(with_schema().send("hi").seal(0, says("7", "refusal")).abort_reason().contains("refused"));
    let mut session = agent();
    session.send("hi");
    let mut session = session.with_settings(json!({"output_schema": true}));
    assert!(schema_sent(session.seal(0, says("7", "stop"))).is_some());
}

#[test]
fn only_a_delegate_answers_in_free_text() {
    let mut parent = with_schema();
    parent.send("hi").seal(0, calls([call("a", "delegate", json!({"task": "Count."}))]));
    let body = parent.work()[0].input.parse::<Value>().unwrap()["body"].take();
    let settings = json!({"output_schema": {"type": "integer"}});
    let mut delegate = child(settings.clone(), &body);
    assert_eq!(schema_sent(&delegate), None);
    assert_eq!(delegate.cells(), [Cell::user("Count.")]);
    assert_eq!(delegate.seal(0, says("Seven.", "stop")).reply::<String>(), "Seven.");
    assert!(schema_sent(&child(settings, &json!("Count."))).is_some());
    assert!(schema_sent(with_schema().send(&body)).is_some());
}
