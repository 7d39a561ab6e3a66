//! The commands and flags for messages that arrive during a turn.

use super::*;

#[test]
fn s4_withdraw_and_stop_hit_only_the_message_or_the_turn_that_they_name() {
    let project = Project::puppet("");
    project.tell("s", json!([spawn("inbox", json!({ "topic": "never" }), json!([]))])).exits(3);
    let send = ["send", "s", "later", "--id", "m"];
    project.run(&[&send[..], &["--no-wait"]].concat()).exits(0);
    for (args, code, outcome) in [
        (&["withdraw", "s", "m"][..], 0, "withdrawn"),
        (&["withdraw", "s", "m"], 1, "not-pending"),
        (&["stop", "s", "--turn", "9"], 1, "unknown-turn"),
        (&["stop", "s", "--turn", "1"], 0, "stopped"),
        (&["stop", "s", "--turn", "1"], 1, "turn-over"),
    ] {
        assert_eq!(project.run(args).exits(code).line()["outcome"], outcome);
    }
    let answer = project.run(&send).exits(1).line();
    assert_eq!([&answer["status"], &answer["reason"]], ["rejected", "withdrawn"]);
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
