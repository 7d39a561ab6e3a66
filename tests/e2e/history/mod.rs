//! What is done with stored sessions: replay, fork, retry, export, import, delete, retention and verify.

mod deleting;
mod disk;
pub mod exporting;
pub mod failures;
mod forks;
mod library;
mod moves;
mod replays;
mod restoring;
mod retries;
mod transfers;
pub mod upgrades;
mod verifying;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::support::{Client, Project, Ran, assert_says, child, guest, in_background, post, spawn, until};

const AGENT: &str = "[[mapper]]\nname = 'agent'\ncomponent = 'builtin:agent'\nallow = ['model']\n\
                     [model]\nprovider = 'script'\nfile = 'script.jsonl'\n";
const HOUR: u64 = 3_600_000;

/// The session `s` of an agent, after six turns that start `turn 1` to `turn 6`. `more` ends the config.
fn chatted(more: &str) -> Project {
    let project = Project::new(&format!("{AGENT}{more}"));
    project.write("script.jsonl", "{\"text\": \"Fine.\"}\n".repeat(20));
    let turns = (1..=6).map(|turn| format!("\"turn {turn} {}\"\n", "word ".repeat(80)));
    project.write("turns.jsonl", turns.collect::<String>());
    project.run(&["send", "s", "--file", "turns.jsonl"]).exits(0);
    project
}

#[track_caller]
fn reply(ran: Ran) -> Value {
    ran.exits(0).line()["reply"].take()
}

/// The values that the session's programs have under `key`.
fn kv(project: &Project, session: &str, key: &str) -> Value {
    project.run(&["kv", session, key]).exits(0).lines().iter().map(|entry| entry["value"].clone()).collect()
}

fn sessions(project: &Project) -> Vec<String> {
    let listed = project.run(&["sessions"]).exits(0).lines();
    listed.iter().map(|summary| summary["session"].as_str().unwrap().to_owned()).collect()
}

fn log(project: &Project, session: &str) -> String {
    project.run(&["log", session]).exits(0).stdout
}

fn sha256(bytes: impl AsRef<[u8]>) -> String {
    format!("{:x}", Sha256::digest(bytes))
}

/// Letters that do not compress.
fn noise(seed: u64, bytes: usize) -> String {
    let mut rng = fastrand::Rng::with_seed(seed);
    (0..bytes).map(|_| rng.alphanumeric()).collect()
}

/// What a person sees.
#[track_caller]
fn plainly(project: &Project, args: &[&str]) -> Ran {
    crate::support::Running::start(project.command(args), std::process::Stdio::null()).wait()
}

/// The store's own files, opened behind the back of a host that is not running.
pub fn tamper<T>(project: &Project, keyspace: &str, change: impl FnOnce(&fjall::Keyspace) -> T) -> T {
    let open = || fjall::Database::builder(project.path(".flatrun/data")).open().unwrap();
    // fjall numbers new writes above the stored rows only if it finds a log. The first opening makes one.
    drop(open());
    let db = open();
    let changed = change(&db.keyspace(keyspace, Default::default).unwrap());
    db.persist(fjall::PersistMode::SyncAll).unwrap();
    changed
}

#[track_caller]
fn assert_sound(project: &Project) {
    assert_eq!(project.run(&["verify"]).exits(0).line()["damage"], json!([]));
    assert_eq!(project.run(&["replay"]).exits(0).line()["changed"], 0);
}
