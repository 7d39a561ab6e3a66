//! New code for the puppet, and scripts that leave something open.

use super::*;

pub const WITH: &str = "p=edited.wasm";

/// With `edited.wasm`: a puppet that differs only where a script has [`edited`].
pub fn project(more: &str) -> Project {
    let project = Project::puppet(more);
    let (mut code, mark) = (std::fs::read(guest("puppet")).unwrap(), b"puppet edition A");
    let at = code.windows(mark.len()).position(|it| it == mark).expect("run `make guests`");
    code[at + mark.len() - 1] = b'B';
    project.write("edited.wasm", code);
    project
}

/// Steps for the new code, and for the old.
pub fn edited(new: Value, old: Value) -> Value {
    json!([{ "if-edited": [new, old] }])
}

pub fn breaks(why: &str) -> Value {
    edited(json!([{ "fault": why }]), json!([]))
}

pub fn batch(label: &str, join: Value, work: &[Value], then: Value) -> Value {
    json!({ "spawn": { "work": work, "join": join, "after": { "label": label, "captured": then } } })
}

pub fn timer() -> Value {
    json!({ "executor": "timer", "input": { "ms": HOUR } })
}

pub fn wait(topic: &str) -> Value {
    json!({ "executor": "inbox", "input": { "topic": topic } })
}

pub fn later(label: &str, then: Value) -> Value {
    in_background(batch(label, json!("all"), &[timer()], then))
}

pub fn send(project: &Project, session: &str, topic: &str, body: Value) -> Ran {
    project.run(&["send", session, "--topic", topic, "--data", &body.to_string()])
}

/// Each finding's kind, whether it is open, its label, words and sessions.
pub fn findings(found: &Value) -> Value {
    let all = found["findings"].as_array().into_iter().flatten();
    all.map(|it| json!([it["kind"], it["open"], it["label"], it["what"], it["sessions"]])).collect()
}
