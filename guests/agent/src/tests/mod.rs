mod finishes;
mod output;
mod recall;
mod stored;
mod turns;
mod watch;

use flatrun_guest::testing::Session;
use flatrun_guest::{Cell, Seal, json};
use serde_json::Value;

fn agent() -> Session {
    Session::new(crate::program())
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
