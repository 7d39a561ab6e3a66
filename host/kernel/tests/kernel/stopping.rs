//! Stops, withdrawals and shutdown.

use crate::driver::*;

fn stop_turn(turn: u64) -> Command {
    Command::Stop { turn: Some(turn), reason: None, hold: false }
}

#[test]
fn s1_nothing_runs_or_starts_after_a_stop() {
    let mut host = Host::new(&["a"]);
    host.tell([
        spawn([shell(), timer(5)]),
        background([timer(5)]),
        Effect::Spawn(Batch { limit: Some(1), ..batch([shell(), shell()]) }),
    ]);
    host.control(stop());
    host.finish(0).finish(1).wait(10).crash();
    is!((host.runs.len(), host.started().len(), host.state()), [1, 2, "idle"]);
    assert_eq!(host.seals(), ["cancelled"; 5]);
}

#[test]
fn s1_a_run_that_a_stop_overtakes_changes_nothing() {
    let mut host = Host::new(&["a"]);
    host.session().handle_message(message("m", "chat", json!(1)), Origin::default, None).unwrap();
    let Next::Run(step) = host.session().advance() else { panic!() };
    host.control(stop());
    assert!(!host.session().is_running());
    host.session()
        .handle_step(&step, vec![Ran { outcome: Some(done([set("k", 1)])), fuel: 1, log: String::new() }]);
    is!((host.run().kv(), host.terminals()), [{}, ["stopped"]]);
}

#[test]
fn s1_work_that_a_stop_overtakes_within_its_commit_is_never_dispatched() {
    let mut host = Host::new(&["a"]);
    host.tell([spawn([Work { retries: 1, ..shell() }])]).end(0, Attempt::failed("error", "")).now += 200;
    host.session().advance();
    host.control(stop());
    is!((host.all("work-started", "attempt"), host.started().len()), [[1, 2], 1]);
}

#[test]
fn s1_all_that_it_started_dies_first_and_nothing_of_another_session() {
    let mut host = Host::new(&["a"]);
    host.lingers = true;
    host.tell([background([shell()]), post("t", json!({ "a": done([spawn([shell()])]) }))]);
    assert_eq!(host.control(stop()), "stopped");
    let work = host.dispatches().iter().find(|(id, _)| id == S).unwrap().1.work;
    assert_eq!(host.ends(), [(S.into(), Scope::Attempt { work, attempt: 1 }), (S.into(), Scope::Session)]);
    is!(host.say("next").crash().pending(), ["m2"]);
    is!((host.ends().len(), host.drain().pending()), [3, []]);
}

#[test]
fn s1_what_sealed_work_left_running_dies_too() {
    let mut host = Host::new(&["a"]);
    host.tell([spawn([shell()])]).finish(0).crash().control(stop());
    assert_eq!(host.ends(), [(S.into(), Scope::Session)]);
}

#[test]
fn s1_the_terminal_names_the_control_however_finished_the_turn_looked() {
    let mut host = Host::new(&["a"]);
    host.tell([reply("all done"), spawn([timer(5)])]).control(stop());
    let (terminal, control) = (host.last("turn-ended"), host.last("control-outcome"));
    is!(
        ["status", "control", "actor", "reply"].map(|field| &terminal[field]),
        ["stopped", control["seq"], "person", null]
    );
}

#[test]
fn s1_a_stop_ends_a_pause_and_drops_every_question() {
    let mut host = Host::new(&["a"]);
    host.tell([spawn([work("ask", json!({ "question": "?" }))]), spawn([timer(5)])])
        .code("a", |_| None)
        .wait(5);
    is!(host.state(), "paused");
    host.control(stop());
    is!((host.state(), host.status().obligations), ["idle", []]);
}

#[test]
fn s1_a_stop_in_a_tool_gives_every_open_call_a_cancelled_result() {
    let mut host = Host::new(&["agent"]);
    host.say("go").utter("", &["x", "y"]).finish(1).control(stop());
    let cancelled = result("y", "cancelled: the turn was stopped", true);
    assert_eq!(host.say("again").contexts[1][2..], [result("x", "1", false), cancelled, user("again")]);
}

#[test]
fn s1_streamed_text_is_kept_and_silence_is_not() {
    for (streamed, kept) in [("so far", vec![said("so far", &[])]), ("", vec![]), ("\n", vec![])] {
        let mut host = Host::new(&["agent"]);
        host.say("go").stream(streamed).control(stop());
        assert_eq!(host.cells()[1..], kept);
    }
}

#[test]
fn s1_an_abort_closes_the_transcript_too() {
    let mut host = Host::new(&["a"]);
    host.tell([
        Effect::Append(said("", &["x", "y"])),
        spawn([answering("x", shell())]),
        spawn_then([], abort("no")),
    ]);
    assert!(matches!(&host.cells()[1..], [Cell::ToolResult(x), Cell::ToolResult(y)] if x.failed && y.failed));
    host.tell([spawn([model()]), spawn_then([timer(5)], abort("no"))]).stream("so far").wait(5);
    assert_eq!(host.cells()[3..], [said("so far", &[])]);
}

#[test]
fn s2_every_control_leaves_its_outcome() {
    let mut host = Host::new(&["a"]);
    host.say("hi").control(Command::Stop { turn: None, reason: Some("why".into()), hold: false });
    let record = host.last("control-outcome");
    let fields = ["method", "outcome", "status", "actor", "target", "reason"];
    is!(fields.map(|field| &record[field]), ["stop", "idle", "accepted", "person", "s", "why"]);
    host.rejects(Command::Withdraw { id: "m1".into() }, "not-pending")
        .rejects(approve(None, false), "nothing-open");
    host.rejects(approve(Some("1.2.x"), false), "unknown-question").rejects(compact(""), "invalid");
    let unknown = request(stop()).unknown_session("nobody");
    is!((unknown.outcome, unknown.status, unknown.target), ["unknown-session", "rejected", "nobody"]);
}

#[test]
fn s4_a_stop_that_names_another_turn_hits_nothing() {
    let mut host = Host::new(&["a"]);
    host.say("one")
        .tell([spawn([shell()])])
        .rejects(stop_turn(1), "turn-over")
        .rejects(stop_turn(3), "unknown-turn");
    assert_eq!(host.control(stop_turn(2)), "stopped");
    host.rejects(stop_turn(2), "turn-over");
}

#[test]
fn s4_pending_steers_open_the_next_turn_together_and_queued_messages_follow() {
    let mut host = Host::new(&["agent"]);
    host.say("go")
        .say("q1")
        .steer("s1")
        .say("gone")
        .say("q2")
        .steer("s2")
        .control(Command::Withdraw { id: "m4".into() });
    host.control(stop());
    assert_eq!(host.contexts[1], [user("go"), user("s1"), user("s2")]);
    let opens: Vec<_> =
        host.events().iter().map(|event| json!(event)["message"]["opens_turn"] == true).collect();
    is!(opens, [true, true, false]);
    host.utter("a", &[]).utter("b", &[]).utter("c", &[]);
    is!(host.answers(), ["m4:Rejected", "m1:Stopped", "m3:Done", "m6:Done", "m2:Done", "m5:Done"]);
    is!(host.terminals(), ["stopped", "done", "done", "done"]);
}

#[test]
fn s5_no_pending_message_starts_after_a_signal_until_a_person_sends_one() {
    let mut host = Host::new(&["a"]);
    host.tell([
        post("t", json!({ "a": done([spawn_then([timer(5)], done([post(S, json!(1))]))]) })),
        spawn([shell()]),
    ]);
    host.say("pending").control(Command::Stop { turn: None, reason: Some("SIGINT".into()), hold: true });
    is!((host.wait(5).pending().len(), host.all("turn-ended", "reason")), [2, ["SIGINT"]]);
    assert_eq!(host.session().due(), Some(0));
    is!(host.say("go on").pending(), []);
}

#[test]
fn s5_shutdown_lets_started_work_seal_and_leaves_the_rest_to_recovery() {
    let mut host = Host::new(&["a"]);
    host.tell([spawn([shell()]), Effect::Spawn(Batch { limit: Some(1), ..batch([shell(), shell()]) })]);
    host.session().handle_shutdown(false);
    host.finish(1).session().handle_cut_short("signal", "SIGTERM");
    is!((host.run().started().len(), host.all("control-outcome", "reason")), [2, ["SIGTERM"]]);
    is!((host.crash().finish(2).seals(), host.terminals()), [["ok", "abandoned", "ok"], ["done"]]);
    host.session().handle_shutdown(false);
    host.run().session().handle_cut_short("signal", "SIGTERM");
    assert_eq!(host.run().all("control-outcome", "").len(), 1);
}
