//! Sessions that set others going.

use super::*;

#[test]
fn w4_a_child_seals_its_work_with_its_reply_or_its_abort() {
    let project = Project::puppet("");
    let seal = |steps| {
        project.tell("s", json!([child(steps, json!(["reply-event"]))])).reply()["joined"]["seals"][0]["seal"]
            .take()
    };
    assert_eq!(
        seal(json!([child(json!([]), json!([{ "reply": "from below" }]))])),
        json!({ "ok": "from below" })
    );
    assert_eq!(seal(json!([{ "abort": "cannot" }]))["failed"]["kind"], "aborted");

    let sessions = project.run(&["sessions"]).lines();
    assert_eq!(column(&sessions, "/state"), json!(["idle", "idle", "idle", "idle"]));
    assert_eq!(project.status(sessions[1]["session"].as_str().unwrap())["parent"], "s");
}

#[test]
fn w4_a_childs_question_is_answered_at_the_root_by_a_later_host() {
    let project = Project::puppet("");
    let asks = json!([spawn_ask("Go?", json!([{ "reply": "went" }]))]);
    assert_eq!(
        project.tell("s", json!([child(asks, json!(["reply-event"]))])).exits(3).line()["status"],
        "blocked"
    );
    let joined = project.run(&["settle", "s", "confirm"]).reply();
    assert_eq!(joined["joined"]["seals"][0]["seal"]["ok"], "went");
}

#[test]
fn w5_a_command_sees_its_posts_through_in_order() {
    let project = Project::puppet("");
    project.tell("a", (0..50).map(|n| post("b", json!([{ "reply": n }]))).collect()).exits(0);
    assert_eq!(column(&project.records("b", "turn-ended"), "/reply"), Value::from_iter(0..50));
}

#[test]
fn w5_a_command_sees_through_posts_that_come_back() {
    let project = Project::puppet("");
    let hop = |then, to| json!([spawn("echo", json!(0), json!([post(to, then)]))]);
    let rally = ["a", "b"].repeat(3).into_iter().fold(json!([{ "incr": "home" }]), hop);
    project.tell("a", rally).exits(0);
    assert_eq!(kv(&project, "a", "home"), 1);
}

#[test]
fn w5_a_command_sees_through_a_post_whose_sender_has_gone_to_sleep() {
    let project = Project::puppet("[shell]\napproval = 'allow'");
    let last = json!([spawn_shell("sleep 3.5", json!([spawn_shell("true", json!([{ "incr": "done" }]))]))]);
    project
        .tell("a", json!([post("b", json!([post("c", last)])), spawn_shell("sleep 3", json!([]))]))
        .exits(0);
    assert_eq!(kv(&project, "c", "done"), 1);
}

#[test]
fn a_command_drives_only_the_session_that_it_was_asked_about() {
    let project = Project::puppet("");
    let tick = json!({ "again": { "executor": "timer", "input": { "ms": 10 } } });
    send(&project, "ticking", json!({ "do": [tick] }), &["--no-wait"]).exits(0);
    let left = project.status("ticking");
    assert_eq!(left["state"], "running");
    project.tell("other", json!([spawn_timer(300, json!([]))])).exits(0);
    assert_eq!(project.status("ticking"), left);

    let _host = project.serve(&[]);
    wait_until("serve to take it up", || project.status("ticking")["seq"] != left["seq"]);
}
