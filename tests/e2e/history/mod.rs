//! What is done with stored sessions: replay, fork, retry, export, import, delete, retention and verify.

pub mod deleting;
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

use crate::support::*;

const AGENT: &str = "[[mapper]]\nname = 'agent'\ncomponent = 'builtin:agent'\nallow = ['model']\n\
                     [model]\nprovider = 'script'\nfile = 'script.jsonl'\n";
const HOUR: u64 = 3_600_000;

/// The session `s` of an agent, after six turns that start `turn 1` to `turn 6`. `more` ends the config.
fn chatted(more: &str) -> Project {
    let project = Project::new(&format!("{AGENT}{more}"));
    project.write("script.jsonl", "{\"text\": \"Fine.\"}\n".repeat(20));
    project.send_six_turns();
    project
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

/// The store's own files, opened behind the back of a host that is not running.
pub fn tamper<T>(project: &Project, keyspace: &str, change: impl FnOnce(&fjall::Keyspace) -> T) -> T {
    let open = || fjall::Database::builder(project.path(".flatrun/data")).open().unwrap();
    // fjall numbers new writes above the stored rows only if it finds a log. The first opening makes one.
    drop(open());
    let db = open();
    let rows = db.keyspace(keyspace, Default::default).unwrap();
    // The store also reads journals and heads as plain JSON, which a test can search and edit.
    for (key, row) in rows.iter().map(|row| row.into_inner().unwrap()) {
        match key[0] {
            b'j' => rows.insert(key, &*flatrun_store::unpack_lines(&row).unwrap()).unwrap(),
            b'h' => {
                let head = flatrun_store::unpack_head(&row).map(|head| serde_json::to_vec(&head).unwrap());
                head.into_iter().for_each(|head| rows.insert(key.clone(), head).unwrap());
            }
            _ => {}
        }
    }
    let changed = change(&rows);
    db.persist(fjall::PersistMode::SyncAll).unwrap();
    changed
}

#[track_caller]
fn assert_sound(project: &Project) {
    assert_eq!(project.run(&["verify"]).exits(0).line()["damage"], json!([]));
    assert_eq!(project.run(&["replay"]).exits(0).line()["changed"], 0);
}
