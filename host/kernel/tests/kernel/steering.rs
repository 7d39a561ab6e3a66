//! The three deliveries.

use crate::driver::*;

/// Each delivered message's id, and whether it opened a turn.
fn delivered(host: &Host) -> Value {
    host.all("message-delivered", "").iter().map(|it| json!([it["id"], it["opens_turn"] == true])).collect()
}

#[test]
fn s3_a_steer_waits_for_the_round_and_comes_before_the_next_model_call() {
    let mut host = Host::new(&["agent"]);
    host.say("go").steer("left").utter("", &["c"]).steer("right");
    is!(host.pending(), ["m2", "m3"]);
    assert_eq!(host.finish(1).contexts[1][2..], [result("c", "1", false), user("left"), user("right")]);
    is!(host.utter("there", &[]).answers(), ["m1:Done", "m2:Done", "m3:Done"]);
    is!(host.terminals(), ["done"]);
}

#[test]
fn s3_a_steer_that_comes_as_the_turn_ends_keeps_it_open() {
    let mut host = Host::new(&["agent"]);
    is!(host.say("go").steer("also").utter("first", &[]).answers(), []);
    is!(host.utter("second", &[]).all("turn-ended", "reply"), ["second"]);
}

#[test]
fn s3_the_order_is_join_steer_fold_model_call() {
    let mut host = Host::new(&["agent"]);
    host.configure(|setup| setup.compact.keep_rounds = 1).say(&"old ".repeat(50)).utter("a", &[]);
    host.say("go").utter("", &["c"]).steer("left").control(compact("c1"));
    is!(host.finish(2).ran()[4..], ["agent:next", "agent:m3", "compact:fold"]);
    let context = host.contexts.last().unwrap();
    assert_eq!((&context[0], context.last()), (&Cell::Card("card".into()), Some(&user("left"))));
}

#[test]
fn s3_an_interrupt_cancels_the_model_call_and_keeps_its_text() {
    let mut host = Host::new(&["agent"]);
    host.say("go").stream("so ").stream("far").interrupt("no");
    assert_eq!(host.contexts[1], [user("go"), said("so far", &[]), user("no")]);
    is!((host.seals(), host.ends().len(), host.utter("ok", &[]).terminals()), [["cancelled"], 1, ["done"]]);
}

#[test]
fn s3_an_interrupt_cancels_only_the_tools_that_have_not_started() {
    let mut host = Host::new(&["agent"]);
    host.executor("shell", |rules| rules.limit = Some(1))
        .say("go")
        .utter("", &["x", "y"])
        .interrupt("no")
        .finish(1);
    assert_eq!(
        host.contexts[1][2..],
        [result("y", "cancelled: interrupted", true), result("x", "1", false), user("no")]
    );
}

#[test]
fn s3_an_interrupt_that_follows_the_models_seal_still_keeps_its_tools_from_starting() {
    let mut host = Host::new(&["agent"]);
    let work = host.say("go").dispatches()[0].1.work;
    host.session().handle_attempt(
        work,
        1,
        Attempt::Ok(json!({ "text": "", "calls": [call("x", "shell")] }).into()),
    );
    is!(host.interrupt("no").started(), ["model", "model"]);
}

#[test]
fn s3_an_interrupt_leaves_alone_a_turn_that_it_cannot_join() {
    let mut host = Host::new(&["a", "agent"]);
    host.send(json!({ "a": abort("no") })).interrupt("next").utter("hi", &[]);
    is!((host.seals(), host.terminals(), host.started().len()), [["ok"], ["aborted"], 2]);
}

#[test]
fn s3_a_queued_message_opens_a_turn_of_its_own() {
    let mut host = Host::new(&["agent"]);
    host.say("one").say("two").utter("a", &[]).utter("b", &[]);
    is!(host.all("turn-ended", "reply"), ["a", "b"]);
}

#[test]
fn s3_a_steer_joins_the_turn_a_queued_message_waits_and_a_withdrawn_one_never_comes() {
    let mut host = Host::new(&["a"]);
    host.tell([spawn([shell()])]);
    for (text, delivery) in [("queued", "queue"), ("steered", "steer"), ("regretted", "steer")] {
        host.deliver(delivery, "chat", json!({ "a": done([reply(text)]) }));
    }
    is!(
        (host.pending(), host.control(Command::Withdraw { id: "m4".into() })),
        [["m2", "m3", "m4"], "withdrawn"]
    );
    host.rejects(Command::Withdraw { id: "m1".into() }, "not-pending").finish(0);

    is!(host.answers(), ["m4:Rejected", "m1:Done", "m3:Done", "m2:Done"]);
    is!(host.all("message-withdrawn", "id"), ["m4"]);
    is!((host.all("turn-ended", "turn"), host.all("turn-ended", "reply")), [[1, 2], ["steered", "queued"]]);
    is!(delivered(&host), [["m1", true], ["m3", false], ["m2", true]]);
}

#[test]
fn s4_after_a_stop_steers_open_one_turn_and_a_late_stop_misses_it() {
    let stop_turn = |turn| Command::Stop { turn: Some(turn), reason: None, hold: false };
    let mut host = Host::new(&["a"]);
    for delivery in ["queue", "queue", "steer", "steer"] {
        host.deliver(delivery, "chat", json!({ "a": done([spawn([shell()])]) }));
    }
    is!((host.control(stop_turn(1)), host.answers(), host.status().turn), ["stopped", ["m1:Stopped"], 2]);
    host.rejects(stop_turn(1), "turn-over").rejects(stop_turn(9), "unknown-turn");

    is!(host.finish(1).finish(2).finish(3).terminals(), ["stopped", "done", "done"]);
    is!(delivered(&host), [["m1", true], ["m3", true], ["m4", false], ["m2", true]]);
}

#[test]
fn s3_a_wrong_spelling_is_refused_with_the_mode_in_force() {
    let mut host = Host::new(&["a"]);
    host.configure(|setup| setup.delivery = Delivery::Steer);
    for given in ["interrupt-immediate", "Steer", ""] {
        let refusal = host.admit(Incoming { delivery: Some(given.into()), ..message("m", "chat", json!(1)) });
        assert_eq!(
            (refusal, host.seq()),
            (Err(Refusal::UnknownDelivery { given: given.into(), in_force: "steer" }), 0)
        );
    }
    host.admit(message("m", "chat", json!(1))).unwrap();
    is!(host.all("message-admitted", "delivery"), ["steer"]);
}
