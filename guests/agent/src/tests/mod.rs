mod agents;
mod delegates;
mod finishes;
mod hand_overs;
mod output;
mod recall;
mod stored;
mod turns;
mod watch;

use flatrun_guest::executor::Model;
use flatrun_guest::testing::Session;
use flatrun_guest::{Cell, Message, Seal, json};
use serde_json::Value;

fn agent() -> Session {
    Session::new(crate::program())
}

/// The settings of a triage agent with two others.
fn shop() -> Value {
    json!({
        "system": "Triage.",
        "tools": ["faq"],
        "agents": {
            "billing": {"description": "Refunds.", "system": "Bill.", "model": "big", "tools": ["billing_*"]},
            "tech": {"description": "Faults.", "system": "Mend.", "tools": ["shell", "ask", "session"]},
        },
    })
}

/// A session that `main` has just handed over to the agent `name`.
fn handed_to(name: &str, settings: Value) -> Session {
    let mut session = agent().with_settings(settings);
    session.send("hi").seal(0, calls([hand_over("first", name)]));
    session
}

fn hand_over(id: &str, to: &str) -> Value {
    call(id, "hand_over", json!({"agent": to}))
}

/// A child session that has taken its parent's message.
fn child(settings: Value, body: &Value) -> Session {
    let mut session = agent().with_settings(settings);
    session.id = "test~7".to_owned();
    let mut message = Message::new("chat", body);
    message.sender = "session:test".to_owned();
    session.deliver(message);
    session
}

/// The input of the model call that is open.
fn request(session: &Session) -> Model {
    assert_eq!(executors(session), ["model"], "{:?}", session.outcome());
    session.work()[0].input.parse().unwrap()
}

fn system(session: &Session) -> String {
    request(session).system.unwrap()
}

/// The agents that the open call lets `tool` name, or null.
fn choices(session: &Session, tool: &str) -> Value {
    let tool = request(session).tools.into_iter().find(|it| it.name == tool);
    let parameters = tool.map(|tool| tool.parameters.parse::<Value>().unwrap()).unwrap_or_default();
    parameters["properties"]["agent"]["enum"].clone()
}

fn says(text: &str, finish: &str) -> Seal {
    Seal::ok(json!({"text": text, "calls": [], "finish": finish}))
}

fn calls(calls: impl IntoIterator<Item = Value>) -> Seal {
    Seal::ok(json!({"text": "", "calls": Vec::from_iter(calls), "finish": "tool-calls"}))
}

fn call(id: &str, name: &str, arguments: Value) -> Value {
    json!({"id": id, "name": name, "arguments": arguments})
}

fn executors(session: &Session) -> Vec<&str> {
    session.work().iter().map(|work| &*work.executor).collect()
}

/// The newest result for the call `id`: its text, as an error if it failed.
fn result(session: &Session, id: &str) -> Result<String, String> {
    let found = session.cells().iter().rev().find_map(|cell| match cell {
        Cell::ToolResult(result) if result.call_id == id => Some(result),
        _ => None,
    });
    let result = found.unwrap();
    if result.failed { Err(result.content.text.clone()) } else { Ok(result.content.text.clone()) }
}
