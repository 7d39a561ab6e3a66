//! Programs on a real host: runs, verdicts, work, durability, the commands and the library.

pub mod bad_deploys;
mod bad_input;
mod commands;
mod crashes;
mod crowds;
mod embedding;
mod pipeline;
mod places;
mod reducers;
mod runs;
mod sessions;
mod store;
mod swaps;
mod work;

use serde_json::{Value, json};

use crate::support::*;

fn bytes_of(name: &str) -> Vec<u8> {
    std::fs::read(guest(name)).unwrap()
}

fn digest_of(name: &str) -> String {
    sha256(bytes_of(name))
}

#[track_caller]
fn send(project: &Project, session: &str, body: Value, flags: &[&str]) -> Ran {
    project.run(&[&["send", session, "--data", &body.to_string()], flags].concat())
}

/// The one value that the session has under `key`, or null.
fn kv(project: &Project, session: &str, key: &str) -> Value {
    project.run(&["kv", session, key]).lines().pop().map_or(Value::Null, |mut entry| entry["value"].take())
}

fn json_lines(values: impl IntoIterator<Item = Value>) -> String {
    values.into_iter().map(|value| format!("{value}\n")).collect()
}

/// The value at a JSON pointer in each of `values`, as an array.
fn column(values: &[Value], pointer: &str) -> Value {
    values.iter().map(|value| value.pointer(pointer).cloned().unwrap_or_default()).collect()
}

fn host_records(project: &Project, kind: &str) -> Vec<Value> {
    project.run(&["log"]).exits(0).lines().into_iter().filter(|record| record["kind"] == kind).collect()
}

fn now_ms() -> u64 {
    std::time::UNIX_EPOCH.elapsed().unwrap().as_millis() as u64
}
