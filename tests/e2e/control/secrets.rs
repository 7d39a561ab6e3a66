//! Where a secret's value goes, and where it never does.

use std::fs;
use std::path::Path;

use rustix::process::Signal;

use super::*;

const GRANTED: &str = "gK7vQ2xR9mZ4wT1c";
const WITHHELD: &str = "wH3nB8yL5pD0sJ6f";
const PLAIN: &str = "pV1eU4aC7iN2oX9k";

fn holds(path: &Path, text: &str) -> bool {
    match fs::read_dir(path) {
        Ok(folder) => folder.flatten().any(|entry| holds(&entry.path(), text)),
        // The store sizes some files ahead, so most of their bytes are zeros.
        Err(_) => fs::read(path).is_ok_and(|bytes| String::from_utf8_lossy(&bytes).contains(text)),
    }
}

#[test]
fn c3_a_secret_reaches_only_where_it_is_granted_and_is_stored_nowhere() {
    let project = Project::puppet(
        "[secrets]\ngranted = { env = 'GRANTED' }\nwithheld = { env = 'WITHHELD' }\n\
         [shell]\napproval = 'allow'\nsecrets = ['granted']",
    );
    project.write(".env", format!("KEY={WITHHELD}\nOTHER={PLAIN}\n"));
    let (host, _) = project.serve_with(&[], &[("GRANTED", GRANTED), ("WITHHELD", WITHHELD)]);
    let follower = project.start_plain(&["log", "s", "--follow"]);
    project.tell("s", json!([])).exits(0);
    follower.await_output("turn-ended");

    let answer = project.tell("s", json!([shell("env > seen; cat seen .env; cat .env >&2")])).exits(0).line();
    let seen = project.read("seen");
    assert!(seen.contains(&format!("GRANTED={GRANTED}")) && !seen.contains("WITHHELD"), "{seen}");
    assert!(seal(&answer)["ok"]["stdout"].as_str().unwrap().contains("GRANTED=[redacted]"), "{answer}");
    assert_eq!(seal(&answer)["ok"]["stderr"], format!("KEY=[redacted]\nOTHER={PLAIN}\n"));

    let live = until("live output", || Some(follower.stdout()).filter(|live| live.contains("| OTHER=")));
    drop(follower);
    host.signal(Signal::TERM);
    let told = [live, host.wait().stderr, project.run(&["log", "s"]).stdout, project.run(&["log"]).stdout];
    let store = project.path(".flatrun");
    // Journals are compressed, so they are searched apart.
    let journals = crate::history::tamper(&project, "journal", |rows| {
        Vec::from_iter(rows.prefix("j").flat_map(|row| row.value().unwrap().to_vec()))
    });
    project.write(".flatrun/journals", journals);
    assert!(holds(&store, PLAIN), "the search cannot see into the store");
    for secret in [GRANTED, WITHHELD] {
        assert!(!holds(&store, secret) && !told.concat().contains(secret), "{secret} got out");
    }
}

#[test]
fn c_only_the_host_resolves_a_credential_and_only_once_it_exists() {
    let project =
        Project::puppet("[secrets]\nkey = { file = 'key' }\n[shell]\napproval = 'allow'\nsecrets = ['key']");
    let _host = project.serve(&[]);
    let blocked = project.tell("s", json!([shell("echo ${#KEY}")])).exits(3).line();
    assert_eq!(blocked["condition"], "need-credential");
    assert_eq!(project.run(&["settle", "s", "resolved"]).exits(1).line()["outcome"], "secret-missing");

    project.write("key", format!("\u{feff}{GRANTED}\r\n"));
    let terminal = project.await_record("s", "turn-ended", 1);
    assert_eq!(seal(&terminal)["ok"]["stdout"], format!("{}\n", GRANTED.len()));
    let settled = project.records("s", "condition-settled").remove(0);
    assert_eq!([&settled["restart"], &settled["actor"]], ["resolved", "host"]);
}
