//! Commands: their time-outs, their retries, and what is left of them after a crash.

use std::fs;

use super::*;

fn lines(project: &Project, file: &str) -> Vec<String> {
    fs::read_to_string(project.path(file)).unwrap_or_default().lines().map(str::to_owned).collect()
}

fn item(command: &str) -> Value {
    json!({ "executor": "shell", "input": { "command": command } })
}

#[test]
fn a_time_out_ends_grandchildren_too() {
    let project = Project::puppet(TRUSTING);
    let mut slow = item(&format!("{}; {GATE}", Sleeper::command("it")));
    slow["timeout_ms"] = json!(2500);
    let sender = begin(&project, "s", json!([work(slow)]), &[]);
    let sleeper = Sleeper::find(&project, "it");
    assert_eq!(seal(&sender.wait().exits(0).line())["failed"]["kind"], "timeout");
    assert!(!sleeper.is_alive());
}

#[test]
fn a_command_that_prints_and_then_times_out_fails_with_both_ends_of_its_output() {
    let project = Project::puppet(&format!("{TRUSTING}[secrets]\nkey = {{ file = 'key' }}"));
    project.write("key", "open-sesame");
    let mut slow = item(&format!("echo begun; yes | head -c 600000; cat key; echo ' is stuck.'; {GATE}"));
    slow["timeout_ms"] = json!(2500);
    let failure = sealed(&project, "s", slow)["failed"].take();
    assert_eq!(failure["kind"], "timeout");
    let message = failure["message"].as_str().unwrap();
    assert_says(&message, &["2500 ms", "begun\ny\n", "bytes left out", "y\n[redacted] is stuck."]);
}

#[test]
fn output_is_bounded_and_a_command_has_no_input_or_terminal() {
    let project = Project::puppet(TRUSTING);
    let command = "cat; (: </dev/tty) 2>/dev/null || echo first; yes é | head -c 3000000; echo last; exit 4";
    let answer = project.tell("s", json!([shell(command)])).exits(0).line();
    let (result, stdout) = (&seal(&answer)["ok"], seal(&answer)["ok"]["stdout"].as_str().unwrap());
    assert_eq!(result["exit"], 4);
    assert!(stdout.starts_with("first\né") && stdout.ends_with("é\nlast\n") && stdout.contains("left out"));
    assert!(stdout.len() < 600_000 && !stdout.contains('\u{fffd}'));
}

#[test]
fn w3_attempts_are_counted_across_crashes_under_one_key() {
    let project = Project::puppet(TRUSTING);
    let mut stubborn = item(&format!("echo $FLATRUN_IDEMPOTENCY_KEY >> tries; {GATE}"));
    stubborn["retries"] = json!(2);
    let send = || begin(&project, "s", json!([work(stubborn.clone())]), &["--id", "once"]);
    for tries in 1..=3 {
        let _killed_when_dropped = send();
        wait_until("the next attempt", || lines(&project, "tries").len() == tries);
    }
    assert_eq!(seal(&send().wait().exits(0).line()), "abandoned");
    let attempts: Vec<_> =
        project.records("s", "work-started").iter().map(|it| it["attempt"].clone()).collect();
    assert_eq!(attempts, [1, 2, 3]);
    let keys = lines(&project, "tries");
    assert_eq!((keys[0].len(), &keys), (32, &vec![keys[0].clone(); 3]));
}

#[test]
fn w3_after_a_crash_sealed_work_stands_and_the_rest_is_abandoned_and_dead() {
    let project = Project::puppet(TRUSTING);
    let items =
        [item("echo quick >> ran"), item(&format!("echo slow >> ran; {}; {GATE}", Sleeper::command("it")))];
    let batch =
        json!({ "work": items, "join": "all", "after": { "label": "both", "captured": ["reply-event"] } });
    let send = || begin(&project, "s", json!([{ "spawn": batch }]), &["--id", "once"]);
    let doomed = send();
    let sleeper = Sleeper::find(&project, "it");
    project.await_record("s", "work-sealed", 1);
    drop(doomed);
    assert!(sleeper.is_alive());

    let seals = send().wait().reply()["joined"]["seals"].take();
    assert_eq!((&seals[0]["seal"]["ok"]["exit"], &seals[1]["seal"]), (&json!(0), &json!("abandoned")));
    assert_eq!(lines(&project, "ran").len(), 2);
    assert!(!sleeper.is_alive());
}

#[test]
fn s1_a_sleeper_survives_a_normal_exit_and_dies_at_a_later_stop() {
    let project = Project::puppet(TRUSTING);
    project.tell("s", json!([shell(&Sleeper::command("it"))])).exits(0);
    let sleeper = Sleeper::find(&project, "it");
    project.tell("s", json!([shell("true")])).exits(0);
    assert!(sleeper.is_alive());
    project.run(&["stop", "s"]).exits(0);
    assert!(!sleeper.is_alive());
}
