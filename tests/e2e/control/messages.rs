//! Messages that arrive during a turn.

use serde_json::{Value, json};

use super::{GATE, TRUSTING, await_file, begin, shell, submit};
use crate::support::{Project, Running, until};

/// A session `s` in mid-turn, and the `send` that holds the store.
fn busy(project: &Project) -> Running {
    let sender = begin(project, "s", json!([shell(GATE)]), &["--id", "first"]);
    await_file(project, "began");
    sender
}

/// Each delivered message's id, and whether it opened a turn.
fn delivered(project: &Project) -> Value {
    let records = project.records("s", "message-delivered");
    records.iter().map(|record| json!([record["id"], record["opens_turn"] == true])).collect()
}

#[test]
fn s3_a_steer_joins_the_turn_a_queued_message_waits_and_a_withdrawn_one_never_comes() {
    let project = Project::puppet(TRUSTING);
    let _host = project.serve(&[]);
    let first = busy(&project);
    let senders =
        [("queued", "queue"), ("steered", "steer"), ("regretted", "steer")].map(|(id, delivery)| {
            let sender =
                begin(&project, "s", json!([{ "reply": id }]), &["--id", id, "--delivery", delivery]);
            until(id, || {
                project.status("s")["pending"].as_array()?.iter().any(|it| it["id"] == id).then_some(())
            });
            sender
        });
    assert_eq!(project.run(&["withdraw", "s", "regretted"]).exits(0).line()["outcome"], "withdrawn");
    assert_eq!(project.run(&["withdraw", "s", "first"]).exits(1).line()["outcome"], "not-pending");
    project.write("go", "");

    let [queued, steered, regretted] = senders.map(|sender| sender.wait().line());
    assert_eq!(first.wait().exits(0).line(), steered);
    assert_eq!(json!([steered["turn"], steered["reply"]]), json!([1, "steered"]));
    assert_eq!(json!([queued["turn"], queued["reply"]]), json!([2, "queued"]));
    assert_eq!([&regretted["status"], &regretted["reason"]], ["rejected", "withdrawn"]);
    assert_eq!(delivered(&project), json!([["first", true], ["steered", false], ["queued", true]]));
}

#[test]
fn s4_after_a_stop_steers_open_one_turn_and_a_late_stop_misses_it() {
    let project = Project::puppet(TRUSTING);
    let _host = project.serve(&[]);
    let first = busy(&project);
    for (id, delivery) in [("queued", "queue"), ("one", "steer"), ("two", "steer")] {
        submit(&project, "s", json!([shell(GATE)]), &["--id", id, "--delivery", delivery]);
    }
    project.run(&["stop", "s", "--turn", "1"]).exits(0);
    assert_eq!(first.wait().exits(1).line()["status"], "stopped");
    project.await_record("s", "turn-started", 2);
    assert_eq!(project.run(&["stop", "s", "--turn", "1"]).exits(1).line()["outcome"], "turn-over");
    assert_eq!(project.run(&["stop", "s", "--turn", "9"]).exits(1).line()["outcome"], "unknown-turn");

    project.write("go", "");
    project.await_record("s", "turn-ended", 3);
    let endings: Vec<_> = project.records("s", "turn-ended").iter().map(|it| it["status"].clone()).collect();
    assert_eq!(endings, ["stopped", "done", "done"]);
    assert_eq!(
        delivered(&project),
        json!([["first", true], ["one", true], ["two", false], ["queued", true]])
    );
}

#[test]
fn s3_a_misspelled_delivery_is_refused_with_the_mode_in_force() {
    let project =
        Project::new("delivery = 'steer'\n[[mapper]]\nname = 'p'\ncomponent = '$GUESTS/puppet.wasm'");
    let refusal = project.run(&["send", "s", "hi", "--delivery", "interrupt-immediate"]).exits(2).line();
    let message = refusal["message"].as_str().unwrap();
    assert_eq!(refusal["error"], "unknown-delivery");
    assert!(message.contains("interrupt-immediate") && message.contains("steer"), "{message}");
    assert_eq!(project.run(&["sessions"]).exits(0).stdout, "");
}
