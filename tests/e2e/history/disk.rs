//! The disk that a step takes, retention, and the disk that it and `delete` give back.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::*;

const MIB: u64 = 1 << 20;
const PUPPET: &str = "[[mapper]]\nname = 'p'\ncomponent = '$GUESTS/puppet.wasm'\nallow = ['*']\n";

/// Files come and go under a running host.
fn bytes_on_disk(path: &Path) -> u64 {
    let inside = fs::read_dir(path).into_iter().flatten().flatten().map(|entry| bytes_on_disk(&entry.path()));
    inside.sum::<u64>() + path.metadata().map_or(0, |found| found.blocks() * 512)
}

pub(super) fn size(project: &Project) -> u64 {
    bytes_on_disk(&project.path(".flatrun"))
}

/// Gives the session 2 MiB of messages, and an attachment of 4 MiB that comes from `seed`.
fn fill(project: &Project, session: &str, seed: u64) {
    project.write("large.bin", noise(seed, 4 << 20));
    project.run(&["send", session, "see", "--attach", "large.bin"]).exits(0);
    project.send_lines(session, json!(noise(seed + 100, 2 << 20)).to_string()).exits(0);
}

fn journal_bytes(project: &Project) -> usize {
    let db = fjall::Database::builder(project.path(".flatrun/data")).open().unwrap();
    let rows = db.keyspace("journal", Default::default).unwrap();
    rows.prefix("j").map(|row| row.into_inner().unwrap()).map(|(key, row)| key.len() + row.len()).sum()
}

#[test]
fn a_step_stores_under_400_bytes() {
    let project = Project::new(&PUPPET.replace("puppet", "steps"));
    project.run(&["send", &"s".repeat(32), "--data", r#"{"chain": 1000}"#]).exits(0);
    assert!(journal_bytes(&project) < 400 * 1000, "{}", journal_bytes(&project));
    assert_sound(&project);
}

#[test]
fn a_value_that_a_message_a_run_and_its_effects_all_hold_is_stored_once_or_twice() {
    for size in [3_000, 50_000, 200_000] {
        let (project, value) = (Project::new(PUPPET), noise(1, size));
        let steps = json!({ "do": [{ "kv-set": { "key": "a", "value": value } }, { "kv-set": { "key": "b", "value": value } }] });
        project.send_lines("s", steps.to_string()).exits(0);
        assert_eq!(project.run(&["log", "s"]).exits(0).stdout.matches(&value).count(), 6);
        // Once for the message, and once for the run and all that follows from it.
        assert!(journal_bytes(&project) < 2 * size, "{} for {size}", journal_bytes(&project));
        assert_sound(&project);
    }
}

#[test]
fn a_delete_frees_its_journal_and_the_blobs_that_nothing_else_has() {
    let (project, _host) = Project::new(PUPPET).served();
    fill(&project, "a", 1);
    fill(&project, "b", 2);
    project.run(&["fork", "b", "b2", "--turn", "1"]).exits(0);
    assert!(size(&project) > 11 * MIB);
    // A checkpoint of `b` may hold its message a second time.
    for (session, left) in [("a", 5..9), ("b", 4..5), ("b2", 0..1)] {
        project.run(&["delete", session]).exits(0);
        assert!(left.contains(&(size(&project) / MIB)), "{}", size(&project));
        assert_sound(&project);
    }
    fill(&project, "a", 1);
    assert_sound(&project);
}

#[test]
fn a_small_delete_rewrites_nothing_and_many_give_their_disk_back() {
    let project = Project::new(PUPPET);
    project.write("large.bin", noise(1, 4 << 20));
    project.run(&["send", "large", "see", "--attach", "large.bin"]).exits(0);
    // The file that holds the attachment, now that the command has closed the store. A rewrite would replace it.
    let tables = fs::read_dir(project.path(".flatrun/data/keyspaces/1/tables")).unwrap();
    let large = tables.map(|file| file.unwrap().path()).max_by_key(|path| bytes_on_disk(path)).unwrap();
    assert!(bytes_on_disk(&large) > 3 * MIB);

    let _host = project.serve(&[]);
    let api = Client::local(&project);
    for number in 0..20 {
        let message = json!({ "body": noise(number, 50_000), "wait": true });
        assert_eq!(api.send(&format!("s{number}"), &message).0, 200);
    }
    let (full, delete) =
        (size(&project), |number| api.call(&format!("DELETE /v1/sessions/s{number}"), &[], "").0);
    assert!(delete(0) == 200 && large.exists());
    (1..20).for_each(|number| assert_eq!(delete(number), 200));
    assert!(!large.exists() && size(&project) < full - MIB / 2, "{} of {full}", size(&project));
    assert_sound(&project);
}

#[test]
fn old_code_stays_for_as_long_as_a_session_has_run_it() {
    let project = Project::new(PUPPET);
    project.tell("old", json!([])).exits(0);
    project.configure(&PUPPET.replace("puppet", "steps"));
    for session in ["new", "newer"] {
        project.run(&["send", session, "--data", r#"{"chain": 1}"#]).exits(0);
    }
    let stored = || {
        let key = |name| format!("b{}\0", sha256(fs::read(guest(name)).unwrap()));
        tamper(&project, "journal", |blobs| {
            ["puppet", "steps"].map(|name| blobs.contains_key(key(name)).unwrap())
        })
    };
    for (session, left) in [("new", [true, true]), ("old", [false, true]), ("newer", [false, true])] {
        project.run(&["delete", session]).exits(0);
        assert_eq!(stored(), left);
    }
}

#[test]
fn retention_is_off_until_it_is_set_and_spares_what_is_open() {
    let (project, host) = Project::new(PUPPET).served();
    fill(&project, "old", 1);
    project.tell("old", json!([child(json!([]), json!([]))])).exits(0);
    project.tell("timed", json!([in_background(spawn_timer(HOUR, json!([])))])).exits(0);
    let asks = json!([spawn_ask("Go?", json!([]))]);
    project.tell("asking", json!([child(asks, json!([]))])).exits(3);
    assert_says(&project.run(&["prune"]).exits(2).stderr, &["no `retention`"]);
    assert_says(&project.run(&["prune", "--older-than", "30"]).exits(2).stderr, &["such as \"30d\""]);
    assert_eq!(project.run(&["prune", "--older-than", "1d"]).exits(0).line()["sessions"], 0);
    assert!(sessions(&project).len() == 5 && size(&project) > 5 * MIB);

    project.configure(&format!("retention = '1s'\n{PUPPET}"));
    wait_until("the disk to be freed", || sessions(&project).len() == 3 && size(&project) < MIB);
    assert!(sessions(&project).iter().all(|session| !session.starts_with("old")));
    project.run(&["settle", "asking", "confirm"]).exits(0);
    drop(host);
    wait_until("a command to prune the rest", || {
        project.run(&["prune"]).exits(0);
        sessions(&project) == ["timed"]
    });
    assert_sound(&project);

    project.configure(&format!("retention = '1 week'\n{PUPPET}"));
    assert_says(&project.run(&["sessions"]).exits(2).stderr, &["line 1", "`retention` must be"]);
}
