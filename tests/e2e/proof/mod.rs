//! The real binary under kills, a full disk, damage, mutated input and each of its limits.

mod damage;
pub mod fixtures;
mod full_disk;
mod fuzz;
mod kills;
mod limits;
pub mod load;
mod syncs;

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::{Client, PATIENCE, Project, Running, until};

/// The status and the body, unless the host went away first.
fn try_post(store: &Path, path: &str, body: &[u8]) -> Option<(u16, Value)> {
    Client::Socket(store.join("socket")).try_post(path, body, PATIENCE)
}

/// Whether the host acknowledged the message.
fn try_send(store: &Path, session: &str, message: &Value) -> bool {
    let answer = try_post(store, &format!("/v1/sessions/{session}/messages"), message.to_string().as_bytes());
    matches!(answer, Some((200 | 202, _)))
}

/// `flatrun serve` as the last arguments of `wrapper`, which must end by becoming it. Waits until it is ready.
fn serve_under(project: &Project, wrapper: &[&str]) -> Running {
    let host = Running::start(project.command_under(wrapper, &["--json", "serve"]), Stdio::null());
    host.ready();
    host
}

/// Text that does not compress.
fn noise(rng: &mut fastrand::Rng, bytes: usize) -> String {
    (0..bytes).map(|_| rng.alphanumeric()).collect()
}

/// The puppet's counter `key` in a session.
fn counter(project: &Project, session: &str, key: &str) -> u64 {
    project.run(&["kv", session, key]).lines().pop().map_or(0, |entry| entry["value"].as_u64().unwrap())
}

#[track_caller]
fn verify(project: &Project) {
    project.run(&["verify"]).exits(0);
}
