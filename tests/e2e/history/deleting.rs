//! `delete`, and what comes after it.

use std::fs;

use rustix::process::Signal;

use super::*;

#[test]
fn a_session_that_is_made_again_shares_nothing_with_the_deleted_one() {
    let (project, _host) = Project::puppet("[shell]\napproval = 'allow'").served();
    let note_key = spawn_shell("echo $FLATRUN_IDEMPOTENCY_KEY >> keys", json!([]));
    let below = child(json!([{ "incr": "n" }, "reply-env"]), json!(["reply-event"]));
    let body = json!({ "do": [{ "incr": "n" }, post("other", json!([])), note_key, below] }).to_string();
    let send = || project.run(&["send", "s", "--data", &body, "--id", "same"]).exits(0).line();

    // The third session is imported from an early export of the first, so the two have the same salt.
    project.tell("s", json!([])).exits(0);
    project.run(&["export", "s", "-o", "s.jsonl"]).exits(0);
    for life in 1..=3 {
        assert_eq!((&send()["turn"], kv(&project, "s", "n")), (&json!(2), json!([1])));
        project.await_record("other", "turn-ended", life);
        assert_eq!(project.run(&["delete", "s"]).exits(0).line(), json!({ "sessions": 2 }));
        assert_eq!(sessions(&project), ["other"]);
        match life {
            1 => project.tell("s", json!([])).exits(0),
            _ => project.run(&["import", "s.jsonl"]).exits(0),
        };
    }
    let keys = project.read("keys");
    assert_eq!(std::collections::BTreeSet::from_iter(keys.lines()).len(), 3, "{keys}");
    assert_sound(&project);
}

#[test]
fn a_follower_ends_with_its_session_even_if_another_has_the_id_by_then() {
    let (project, _host) = Project::puppet("").served();
    for turns_of_the_next in [0, 1, 3] {
        project.tell("s", json!([])).exits(0);
        project.tell("s", json!([])).exits(0);
        let (follower, journal) = (project.start(&["log", "s", "--follow"]), log(&project, "s"));
        wait_until("the follower", || follower.stdout() == journal);
        follower.signal(Signal::STOP);
        project.run(&["delete", "s"]).exits(0);
        for _ in 0..turns_of_the_next {
            project.tell("s", json!([])).exits(0);
        }
        follower.signal(Signal::CONT);
        let ended = follower.wait().exits(1);
        assert_says(&ended.stderr, &["there is no session `s`"]);
        let rest = ended.stdout.strip_prefix(&journal).unwrap();
        assert!(!rest.contains("turn-ended"), "{rest}");
    }
}

#[test]
fn a_busy_session_is_stopped_first_with_its_children_and_their_processes() {
    let (project, _host) = Project::puppet("[shell]\napproval = 'allow'").served();
    let sleeper = |name| spawn_shell(&format!("echo $$ > {name}; exec sleep 600"), json!([]));
    let pid = |name| project.await_pid(name);
    let body = json!({ "do": [child(json!([sleeper("below")]), json!([]))] }).to_string();
    let waiter = project.start(&["send", "s", "--data", &body]);
    let below = pid("below");
    project.run(&["send", "s", "queued", "--no-wait"]).exits(0);
    let left = spawn_shell("sleep 600 >/dev/null 2>&1 & echo $! > left", json!([]));
    project.tell("s1", json!([left])).exits(0);

    let child = sessions(&project).pop().unwrap();
    assert_says(&project.run(&["delete", &child]).exits(1).stderr, &["`s` waits for its child"]);
    assert_eq!(project.run_plain(&["delete", "s"]).exits(0).stdout, "deleted 2 sessions\n");
    assert_eq!(waiter.wait().exits(1).line()["status"], "stopped");
    let is_alive = |pid| fs::read(format!("/proc/{pid}/cmdline")).is_ok_and(|command| !command.is_empty());
    assert!(!is_alive(below) && is_alive(pid("left")));
    assert_eq!(sessions(&project), ["s1"]);
    project.run(&["delete", "s1"]).exits(0);
    assert!(!is_alive(pid("left")));

    assert_eq!(project.run(&["delete", "s"]).exits(1).line()["error"], "unknown-session");
    let told = project.run(&["log"]).lines().pop().unwrap();
    assert_eq!(json!([told["kind"], told["target"], told["sessions"]]), json!(["sessions-deleted", "s1", 1]));
}

#[test]
fn a_session_that_no_host_drives_is_deleted_with_its_timer_and_a_finished_child_alone() {
    let project = Project::puppet("");
    let timer = in_background(spawn_timer(HOUR, json!([])));
    project.tell("s", json!([timer, child(json!([]), json!([]))])).exits(0);
    project.run(&["delete", &sessions(&project)[1]]).exits(0);
    assert_eq!(project.status("s")["open_work"][0]["executor"], "timer");
    project.run(&["delete", "s"]).exits(0);
    let rows = |keyspace| -> Vec<Vec<u8>> {
        tamper(&project, keyspace, |rows| rows.iter().map(|row| row.key().unwrap().to_vec()).collect())
    };
    let is_shared = |key: &Vec<u8>| key == b"~" || key[1] == 0 && key[0] != b'd' || b"bl".contains(&key[0]);
    assert!(rows("tables").iter().chain(&rows("journal")).all(is_shared), "{:?}", rows("tables"));
}

#[test]
fn long_ids_that_start_alike_keep_their_own_children() {
    let project = Project::puppet("");
    let ids = ["x".repeat(223), "x".repeat(255), "x".repeat(256)];
    for id in &ids {
        project.tell(id, json!([child(json!([child(json!([]), json!([]))]), json!([]))])).exits(0);
    }
    for (id, left) in ids.iter().zip([6, 3, 0]) {
        assert_eq!(project.run(&["delete", id]).exits(0).line()["sessions"], 3);
        assert_eq!(sessions(&project).len(), left);
    }
}

/// Sends `count` messages to the session `s` through `sender`, while `other` deletes it and forks it anew
/// from the session `seed`.
pub fn race_messages_with_deletes_and_forks(count: usize, sender: &Client, other: &Client) {
    let (message, mut deleted) = (json!({ "body": { "do": [{ "incr": "n" }] }, "wait": true }), 0);
    std::thread::scope(|scope| {
        let sending = scope.spawn(|| {
            for _ in 0..count {
                let (status, answer) = sender.send("s", &message);
                assert!(status == 200 || answer["error"] == "unknown-session", "{answer}");
            }
        });
        while !sending.is_finished() || deleted == 0 {
            deleted += usize::from(other.call("DELETE /v1/sessions/s", &[], "").0 == 200);
            let (status, answer) = other.post("/v1/sessions/seed/fork", r#"{"session": "s"}"#);
            assert!([201, 409].contains(&status), "{answer}");
        }
    });
}

#[test]
fn messages_that_race_with_deletes_and_forks_each_get_an_answer() {
    let (project, _host) = Project::puppet("").served();
    project.tell("seed", json!([])).exits(0);
    let api = Client::local(&project);
    race_messages_with_deletes_and_forks(60, &api, &api);
    assert_eq!(api.get("/healthz").0, 200);
    assert_sound(&project);
}
