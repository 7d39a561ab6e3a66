//! Stops, steers, questions, the executors that touch the world, and the API.

mod api;
mod attachments;
mod conditions;
mod holders;
mod http;
mod messages;
mod openapi;
mod reloading;
mod retries;
mod secrets;
mod shell;
mod signals;
mod sleeper;
mod stopping;

use serde_json::{Value, json};

use self::sleeper::Sleeper;
use crate::support::*;

const TRUSTING: &str = "[shell]\napproval = 'allow'\n";

/// A step that runs a command, and replies with its join.
fn shell(command: &str) -> Value {
    spawn_shell(command, json!(["reply-event"]))
}

/// A step that spawns this one item, and replies with its join.
fn work(item: Value) -> Value {
    json!({ "spawn": { "work": [item], "join": "all", "after": { "label": "it", "captured": ["reply-event"] } } })
}

/// Has the puppet spawn this one item, and gives its seal.
#[track_caller]
fn sealed(project: &Project, session: &str, item: Value) -> Value {
    seal(&project.tell(session, json!([work(item)])).exits(0).line()).clone()
}

/// A command that makes the file `began`, then runs until the test makes the file `go`, or ends.
const GATE: &str = "touch began; while [ -e flatrun.toml ] && [ ! -e go ]; do sleep 0.05; done";

/// A `send` of the puppet's steps, still running.
fn begin(project: &Project, session: &str, steps: Value, flags: &[&str]) -> Running {
    project.start(&[&["send", session, "--data", &doing(steps)], flags].concat())
}

/// Returns once the message is stored.
#[track_caller]
fn submit(project: &Project, session: &str, steps: Value, flags: &[&str]) {
    begin(project, session, steps, &[flags, &["--no-wait"]].concat()).wait().exits(0);
}

fn journal(project: &Project, session: &str) -> Vec<Value> {
    project.run(&["log", session]).exits(0).lines()
}
