//! SIGINT and SIGTERM.

use std::io::Read;
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};

use super::*;

#[test]
fn s5_a_signal_is_one_stop_and_no_pending_message_starts_after_it() {
    for (served, signal, name, code) in [
        (false, Signal::INT, "SIGINT", 130),
        (false, Signal::TERM, "SIGTERM", 143),
        (true, Signal::INT, "SIGINT", 130),
    ] {
        let project = Project::puppet(TRUSTING);
        let _host = served.then(|| project.serve(&[]));
        let sender =
            begin(&project, "s", json!([shell(&format!("{}; {GATE}", Sleeper::command("it")))]), &[]);
        let sleeper = Sleeper::find(&project, "it");
        submit(&project, "s", json!([]), &["--id", "pending"]);

        sender.signal(signal);
        let answer = sender.wait().exits(code).line();
        assert_eq!(answer["status"], "stopped");
        assert!(answer["reason"].as_str().unwrap().contains(name), "{answer}");
        sleeper.await_death();
        project.await_record("s", "condition-settled", 1);
        assert_eq!(project.records("s", "control-outcome").len(), 1);
        assert_eq!(project.status("s")["pending"][0]["id"], "pending");
        assert_eq!(project.tell("s", json!([])).exits(0).line()["turn"], 3);
    }
}

#[test]
fn s5_a_signal_to_a_send_that_is_still_queued_stops_nobodys_turn() {
    let (project, _host) = Project::puppet("").served();
    submit(&project, "s", json!([spawn_timer(600_000, json!([]))]), &[]);
    let queued = begin(&project, "s", json!([]), &["--id", "mine"]);
    project.await_record("s", "message-admitted", 2);
    queued.signal(Signal::TERM);
    assert_says(&queued.wait().exits(143).stderr, &["flatrun withdraw s mine"]);
    let status = project.status("s");
    assert_eq!(
        (&status["open_work"][0]["executor"], &status["pending"][0]["id"]),
        (&json!("timer"), &json!("mine"))
    );
}

#[test]
fn s5_the_wait_is_bounded_when_the_holder_does_not_answer() {
    let (project, host) = Project::puppet(TRUSTING).served();
    let sender = begin(&project, "s", json!([shell(GATE)]), &[]);
    project.await_file("began");
    host.signal(Signal::STOP);
    sender.signal(Signal::TERM);
    sender.wait().exits(143);
}

#[test]
fn s5_serve_lets_work_seal_and_a_second_signal_cuts_the_rest_short() {
    let (project, host) = Project::puppet(TRUSTING).served();
    submit(&project, "quick", json!([shell(GATE)]), &[]);
    submit(&project, "slow", json!([shell(&format!("{}; sleep 100", Sleeper::command("it")))]), &[]);
    let sleeper = Sleeper::find(&project, "it");
    project.await_file("began");

    let api = Client::local(&project);
    host.signal(Signal::TERM);
    wait_until("the host to close", || api.get("/healthz").0 == 503);
    assert_eq!(api.post("/v1/sessions/late/messages", r#"{"body": 1}"#).1["error"], "closing");
    project.write("go", "");
    project.await_record("quick", "work-sealed", 1);
    host.signal(Signal::INT);
    host.wait().exits(143);
    assert!(!sleeper.is_alive());
    let cut = project.records("slow", "control-outcome").remove(0);
    assert_eq!([&cut["outcome"], &cut["reason"]], ["cut-short", "SIGTERM"]);

    let _next = project.serve(&[]);
    assert_eq!(seal(&project.await_record("quick", "turn-ended", 1))["ok"]["exit"], 0);
    assert_eq!(seal(&project.await_record("slow", "turn-ended", 1)), "abandoned");
}

#[test]
fn s5_serve_cuts_work_short_once_the_grace_of_its_config_has_passed() {
    let (project, host) = Project::puppet(&format!("{TRUSTING}[serve]\ngrace = '1d'")).served();
    project.reconfigure("'1d'", "'1s'");
    submit(&project, "s", json!([shell(GATE)]), &[]);
    project.await_file("began");
    host.signal(Signal::TERM);
    host.wait().exits(143);
    assert_eq!(project.records("s", "control-outcome")[0]["outcome"], "cut-short");
}

#[test]
fn s5_signals_end_a_command_whose_output_nobody_reads() {
    let project = Project::puppet("");
    project.tell("s", json!([{ "reply-bytes": 2_000_000 }])).exits(0);
    let mut log = project.command(&["--json", "log", "s"]).stdout(Stdio::piped()).spawn().unwrap();
    // This much ends inside the long line, so the command is in a write that cannot finish.
    log.stdout.as_mut().unwrap().read_exact(&mut [0; 10_000]).unwrap();
    let status = until("flatrun to exit", || {
        kill_process(Pid::from_child(&log), Signal::TERM).unwrap();
        log.try_wait().unwrap()
    });
    assert_eq!(status.code(), Some(143));
}
