//! Steps for the puppet, and what it answers.

use serde_json::{Value, json};

/// The body of a message that has the puppet do `steps`.
pub fn doing(steps: Value) -> String {
    json!({ "do": steps }).to_string()
}

/// Spawns one piece of work, and runs `then` on its join.
pub fn spawn(executor: &str, input: Value, then: Value) -> Value {
    let work = json!({ "executor": executor, "input": input });
    json!({ "spawn": { "work": [work], "join": "all", "after": { "label": executor, "captured": then } } })
}

pub fn spawn_shell(command: &str, then: Value) -> Value {
    spawn("shell", json!({ "command": command }), then)
}

pub fn spawn_timer(ms: u64, then: Value) -> Value {
    spawn("timer", json!({ "ms": ms }), then)
}

pub fn spawn_ask(question: &str, then: Value) -> Value {
    spawn("ask", json!({ "question": question }), then)
}

/// Posts `steps` to another session's puppet.
pub fn post(session: &str, steps: Value) -> Value {
    json!({ "post": { "session": session, "topic": "chat", "body": { "do": steps } } })
}

/// Has a child session do `steps`.
pub fn child(steps: Value, then: Value) -> Value {
    spawn("session", json!({ "body": { "do": steps } }), then)
}

pub fn in_background(mut step: Value) -> Value {
    step["spawn"]["background"] = true.into();
    step
}

/// The first seal of the join that an answer's reply holds.
pub fn seal(answer: &Value) -> &Value {
    &answer["reply"]["joined"]["seals"][0]["seal"]
}
