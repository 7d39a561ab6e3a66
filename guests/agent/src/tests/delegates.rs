//! Tasks that are delegated to other agents.

use super::*;

fn delegate(id: &str, to: &str) -> Value {
    call(id, "delegate", json!({"task": "Count.", "agent": to}))
}

fn opening(parent: &Session) -> Value {
    assert_eq!(executors(parent), ["session"]);
    parent.work()[0].input.parse().unwrap()
}

fn for_billing() -> Value {
    json!({"delegated_task": "Count.", "agent": "billing"})
}

#[test]
fn the_child_runs_as_the_named_agent_and_the_parent_stays_as_it_is() {
    let mut parent = agent().with_settings(shop());
    assert_eq!(choices(parent.send("hi"), "delegate"), json!(["billing", "tech"]));
    assert_eq!(request(&parent).allow.unwrap(), ["faq", "session"]);
    let body = opening(parent.seal(0, calls([delegate("a", "billing")])))["body"].take();
    assert_eq!(system(parent.seal(0, Seal::ok("Seven."))), "Triage.");

    let mut child = child(shop(), &body);
    assert_eq!((system(&child).as_str(), child.cells()), ("Bill.", &[Cell::user("Count.")][..]));
    assert_eq!(request(&child).allow.unwrap(), ["billing_*"]);
    assert_eq!(choices(&child, "hand_over"), Value::Null);
    child.seal(0, calls([hand_over("a", "main"), delegate("b", "tech"), call("c", "faq", json!({}))]));
    assert!(["a", "b", "c"].iter().all(|id| result(&child, id).is_err()));
    assert_eq!(child.seal(0, says("Seven.", "stop")).reply::<String>(), "Seven.");
}

#[test]
fn a_task_for_no_agent_goes_to_a_copy_if_the_tools_have_session() {
    for arguments in [json!({"task": "Count."}), json!({"task": "Count.", "agent": ""})] {
        let round = calls([call("a", "delegate", arguments)]);
        let body = opening(handed_to("tech", shop()).seal(0, round.clone()))["body"].take();
        assert_eq!(system(&child(shop(), &body)), "Mend.");
        let mut session = agent().with_settings(shop());
        assert!(result(session.send("hi").seal(0, round), "a").unwrap_err().contains("`billing`, `tech`"));
    }
}

#[test]
fn an_agent_delegates_only_to_those_in_its_list() {
    let mut settings = shop();
    settings["delegate_to"] = json!([]);
    settings["agents"]["tech"]["delegate_to"] = json!(["billing"]);
    assert_eq!(request(agent().with_settings(&settings).send("hi")).allow.unwrap(), ["faq"]);
    let mut session = handed_to("tech", settings);
    assert_eq!(choices(&session, "delegate"), json!(["billing", "tech"]));
    session.seal(0, calls([delegate("a", "main"), delegate("b", "nobody"), delegate("c", "billing")]));
    assert_eq!(opening(&session)["body"], for_billing());
    assert!(["a", "b"].iter().all(|id| result(&session, id).unwrap_err().contains("`billing`, `tech`")));
}

#[test]
fn a_child_is_opened_on_the_topic_of_the_turn() {
    let mut session = agent().with_settings(shop());
    for topic in ["support", "chat"] {
        session.deliver(Message::new(topic, "hi")).seal(0, calls([delegate("a", "billing")]));
        assert_eq!(opening(&session)["topic"], topic);
        session.seal(0, Seal::ok("Seven.")).seal(0, says("Seven.", "stop"));
    }
}

#[test]
fn only_the_parents_message_chooses_an_agent() {
    let as_text = Cell::user(for_billing().to_string());
    for (id, sender) in [("test", "ada"), ("test", "session:other"), ("test~7", "ada")] {
        let (mut session, mut message) = (agent().with_settings(shop()), Message::new("chat", for_billing()));
        (session.id, message.sender) = (id.to_owned(), sender.to_owned());
        assert_eq!((system(session.deliver(message)).as_str(), &session.cells()[0]), ("Triage.", &as_text));
    }
    let mut child = child(shop(), &json!({"delegated_task": "Mend it.", "agent": "tech"}));
    let mut message = Message::new("chat", for_billing());
    message.sender = "session:test".to_owned();
    child.deliver(message.clone()).seal(0, says("Mended.", "stop"));
    assert_eq!(system(child.deliver(message)), "Mend.");
}

#[test]
fn a_delegate_whose_agent_is_dropped_never_runs_as_main() {
    assert!(
        child(json!({}), &for_billing()).abort_reason().contains("`billing`, which is not in the settings")
    );
    let mut child = child(shop(), &for_billing()).with_settings(json!({}));
    assert!(
        child.seal(0, calls([call("a", "billing_refund", json!({}))])).abort_reason().contains("`billing`")
    );
}

#[test]
fn a_delegate_is_held_to_its_own_schema_alone() {
    let mut settings = shop();
    settings["output_schema"] = json!(true);
    assert_eq!(request(&child(settings.clone(), &for_billing())).output_schema, None);
    settings["agents"]["billing"]["output_schema"] = json!({"type": "integer"});
    let seal = Seal::ok(json!({"text": "7", "finish": "stop", "output": 7}));
    assert_eq!(child(settings, &for_billing()).seal(0, seal).reply::<Value>(), 7);
}
