//! Each condition, its restarts, and what follows.

use crate::driver::*;

fn raising(condition: Condition, meta: Value) -> Host {
    let mut host = Host::new(&["a"]);
    host.send(json!({ "a": raise(condition, meta) }));
    host
}

#[test]
fn need_elicit_takes_its_own_restarts_and_gives_the_payload() {
    for restart in ["confirm", "reject", "answer"] {
        let mut host = raising(Condition::NeedElicit, json!("sure?"));
        let standstill = host.crash().session().standstill().unwrap();
        is!(
            (standstill.status, standstill.condition, standstill.reason),
            ["blocked", "need-elicit", "sure?"]
        );
        host.rejects(settle("abort"), "unknown-restart")
            .rejects(resume(), "nothing-open")
            .control(settle(restart));
        let settled = &json!(host.events())[1]["settled"];
        is!(
            [&settled["restart"], &settled["payload"], &settled["control"]["meta"]],
            [restart, "payload", "sure?"]
        );
        is!(host.rejects(settle(restart), "nothing-open").terminals(), ["done"]);
    }
}

#[test]
fn need_credential_is_resolved_only_once_the_secret_exists() {
    let mut host = raising(Condition::NeedCredential, json!({ "secret": "key" }));
    host.rejects(settle("resolved"), "secret-missing");
    let (id, _, awaited) = host.session().awaited().remove(0);
    is!((awaited.secret, host.session().can_sleep()), ["key", false]);
    host.session().handle_ready(id);
    is!(host.run().ran(), ["a:m1", "a:resolved"]);
}

#[test]
fn need_attach_is_attached_or_aborted() {
    for restart in ["attached", "abort"] {
        let mut host = raising(Condition::NeedAttach, json!({}));
        host.rejects(settle("confirm"), "unknown-restart").control(settle(restart));
        is!(host.ran()[1], format!("a:{restart}"));
    }
}

#[test]
fn each_condition_lists_its_own_restarts_and_takes_no_other() {
    for (condition, restarts, foreign, own) in [
        (Condition::NeedElicit, json!(["confirm", "reject", "answer"]), "abort", "reject"),
        (Condition::NeedCredential, json!(["resolved", "abort"]), "confirm", "abort"),
        (Condition::NeedAttach, json!(["attached", "abort"]), "resolved", "abort"),
    ] {
        let mut host = raising(condition, json!({}));
        let Status { state, obligations, .. } = host.crash().status();
        is!((state, &obligations[0].condition, &obligations[0].restarts), ["blocked", condition, restarts]);
        host.rejects(settle(foreign), "unknown-restart").crash().control(settle(own));
        is!((&json!(host.events())[1]["settled"]["restart"], host.terminals()), [own, ["done"]]);
    }

    let mut host = Host::new(&["a"]);
    host.code("a", |input| (input.fuel > 100).then(|| done([reply("cooled")]))).say("hot").crash();
    is!((host.state(), &host.status().obligations[0].condition), ["paused", "need-fuel-pause"]);
    host.rejects(settle("confirm"), "unknown-restart").control(Command::Resume { id: None, fuel: Some(101) });
    is!(host.all("turn-ended", "reply"), ["cooled"]);
}

#[test]
fn need_interrupt_settle_drains_its_own_work_before_anything_new() {
    for (after, next) in [(None, json!(["b:next"])), (then("x", done([])), json!(["b:next", "a:drained"]))] {
        let barrier = Outcome::Control(Control {
            condition: Condition::NeedInterruptSettle,
            meta: Json::null(),
            after,
        });
        let mut host = Host::new(&["a", "b"]);
        host.lingers = true;
        host.send(json!({ "a": done([background([shell()]), spawn_then([timer(5)], barrier)]), "b": done([spawn([shell()])]) }));
        host.wait(5).finish(1).rejects(settle("drained"), "nothing-open");
        is!((host.seals(), host.runs.len()), [["ok", "cancelled", "ok"], 3]);
        is!((&host.drain().ran()[3..].to_vec(), host.terminals()), [next, ["done"]]);
    }
}

#[test]
fn a_policy_picks_only_what_needs_no_person() {
    let mut host = Host::new(&["a"]);
    host.configure(|setup| {
        setup.restarts =
            [(Condition::NeedElicit, Restart::Reject), (Condition::NeedCredential, Restart::Resolved)].into();
    });
    host.send(json!({ "a": raise(Condition::NeedElicit, json!({})) }));
    host.send(json!({ "a": raise(Condition::NeedCredential, json!({})) }));
    is!((host.all("condition-settled", "actor"), host.state()), [["policy"], "blocked"]);
    host.configure(|setup| setup.restarts = [(Condition::NeedCredential, Restart::Abort)].into());
    is!(host.ran(), ["a:m1", "a:reject", "a:m2", "a:abort"]);
}

#[test]
fn c1_spent_fuel_applies_nothing_and_only_a_person_resumes() {
    let mut host = Host::new(&["a", "b"]);
    host.code("b", |input| (input.fuel > 100).then(|| done([])));
    host.configure(|setup| setup.restarts = [(Condition::NeedFuelPause, Restart::ManualResume)].into());
    host.tell([set("k", 1)]).crash().wait(1_000_000).say("later");
    is!((host.state(), host.kv(), host.runs.len()), ["paused", {}, 2]);
    host.rejects(Command::Resume { id: None, fuel: Some(0) }, "invalid");
    host.control(Command::Resume { id: None, fuel: Some(101) });
    is!((host.kv(), host.terminals(), host.state()), [{ "a": { "k": 1 } }, ["done"], "paused"]);
}

#[test]
fn c1_only_the_host_raises_a_pause() {
    raising(Condition::NeedFuelPause, json!({})).aborted("only the host");
}

#[test]
fn c1_every_chain_with_no_outside_cause_is_paused() {
    let chains: [fn() -> Outcome; 6] = [
        || done([emit("again")]),
        || done([spawn([work("echo", json!(1))])]),
        || done([background([timer(0)])]),
        || done([post(S, json!(1))]),
        || done([spawn([work("ask", json!({ "question": "?" }))])]),
        || raise(Condition::NeedElicit, json!({})),
    ];
    for chain in chains {
        let mut host = Host::new(&["a"]);
        host.configure(|setup| {
            (setup.lane_depth, setup.restarts) = (5, [(Condition::NeedElicit, Restart::Reject)].into())
        });
        host.code("a", move |_| chain()).say("go");
        is!((host.state(), host.runs.len()), ["paused", 6]);
        host.control(resume());
        is!((host.state(), host.runs.len()), ["paused", 12]);
    }
}

#[test]
fn c1_depth_follows_children_and_the_root_resumes_them() {
    let mut host = Host::new(&["a"]);
    host.configure(|setup| setup.lane_depth = 2).code("a", |_| done([spawn([child(done([]))])])).say("go");
    is!((host.state(), host.runs.len()), ["paused", 3]);
    is!((host.control(resume()), host.runs.len()), ["resumed", 6]);
}

#[test]
fn c1_width_and_long_timers_are_not_depth() {
    let mut host = Host::new(&["a"]);
    host.configure(|setup| setup.lane_depth = 1).tell([spawn_joining(Join::Each, vec![timer(0); 50])]);
    is!(host.terminals(), ["done"]);
    for (ms, state) in [(1000, "running"), (999, "paused")] {
        let mut host = Host::new(&["a"]);
        host.configure(|setup| setup.lane_depth = 1).code("a", move |_| done([spawn([timer(ms)])]));
        is!(host.say("go").wait(ms).wait(ms).wait(ms).state(), state);
    }
}

#[test]
fn c1_depth_pauses_a_chain_until_a_person_resumes_it_and_width_does_not() {
    let mut host = Host::new(&["a"]);
    host.configure(|setup| setup.lane_depth = 20)
        .tell([spawn_then(vec![echo(); 100], done([reply("wide")]))]);
    is!((host.all("turn-ended", "reply"), host.joins()[0].len()), [["wide"], 100]);

    host.code("a", |input| {
        let step = match &input.env.call {
            Call::Mapper(Event::Joined(joined)) => joined.after.label.parse().unwrap(),
            _ => 0,
        };
        done([if step < 30 { labelled(&(step + 1).to_string(), [echo()]) } else { reply("deep") }])
    });
    let paused = host.say("go").status();
    is!((paused.state, host.crash().status()), ["paused", paused]);
    host.control(resume());
    is!((host.all("turn-ended", "reply"), host.joins().len()), [["wide", "deep"], 31]);
}

#[test]
fn c2_an_obligation_holds_the_turn_while_other_joins_go_on() {
    let mut host = Host::new(&["a"]);
    let asks = || spawn_then([], raise(Condition::NeedElicit, json!({})));
    host.tell([asks(), asks(), spawn([shell()])]).finish(0).rejects(settle("confirm"), "ambiguous");
    is!((host.joins().len(), host.terminals()), [3, []]);
    for question in host.status().obligations {
        host.control(Command::Settle {
            id: Some(question.id),
            restart: "confirm".into(),
            payload: Json::null(),
            secrets: vec![],
            by_end_user: false,
        });
    }
    is!(host.terminals(), ["done"]);
}

#[test]
fn c2_settling_starts_or_seals_the_work_that_it_was_raised_for() {
    let mut host = Host::new(&["a"]);
    host.tell([spawn([shell()])]).end(0, Attempt::NeedAttach { model: None, why: "down".into() }).crash();
    host.control(settle("attached"));
    host.end(1, Attempt::NeedCredential { secret: "key".into() }).control(settle("abort"));
    is!((host.started().len(), host.seals()), [2, ["need-credential"]]);
}

#[test]
fn c2_a_question_shares_a_join_and_goes_with_its_work() {
    let ask = || spawn_joining(Join::First(1), [work("ask", json!({ "question": "sure?" })), timer(5)]);
    let mut host = Host::new(&["a"]);
    host.tell([ask()]).crash().control(settle("answer"));
    is!(host.joins()[0][0].1, { "ok": { "restart": "answer", "payload": "payload" } });
    host.tell([ask()]).wait(5).rejects(settle("answer"), "nothing-open");
}
