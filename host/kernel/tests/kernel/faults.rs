//! R6 and `need-fix`: a bug holds work, and never destroys it.

use crate::driver::*;

/// `a` has a timer open, and has faulted on the join of an echo.
fn held(mappers: &[&str]) -> Host {
    let mut host = Host::new(mappers);
    host.break_mapper(0, true).tell([labelled("rung", [timer(5000)]), labelled("echoed", [echo()])]);
    host
}

#[test]
fn r6_a_fault_on_a_join_cancels_nothing_and_new_code_runs_the_same_event() {
    let mut host = held(&["a"]);
    is!((host.state(), host.seals(), host.failed()), ["blocked", ["ok"], ["need-fix", 1]]);
    is!(host.status().obligations[0].meta,
        { "program": "a", "reason": "a bug\n  at line 1", "event": "joined", "label": "echoed" });
    is!(host.status().failed.unwrap().reason, "a bug");
    let faulted_on = host.runs.last().unwrap().env.clone();

    host.wait(5000).crash();
    is!((host.seals(), host.ran()), [["ok", "ok"], ["broken:m1", "broken:echoed"]]);
    assert!(host.session().can_sleep());
    host.break_mapper(0, false);
    is!(host.ran()[2..], ["a:echoed", "a:rung"]);
    assert_eq!((&host.runs[2].env.call, host.runs[2].env.now_ms), (&faulted_on.call, faulted_on.now_ms));
    is!((host.terminals(), host.failed(), host.answers()), [["done"], null, ["m1:Done"]]);
}

#[test]
fn a_change_of_settings_or_limits_is_a_new_try_and_another_programs_is_not() {
    let mut host = held(&["a", "b"]);
    let tries = |host: &Host| host.ran().iter().filter(|run| *run == "broken:echoed").count();
    assert_eq!(tries(host.mapper(1, |b| b.fuel += 1).crash()), 1);
    assert_eq!(tries(host.mapper(0, |a| a.settings = "new".into())), 2);
    assert_eq!(tries(host.mapper(0, |a| a.memory_mb += 1)), 3);
    is!((host.retry(None), tries(&host), host.failed()), ["retried", 4, ["need-fix", 1]]);
}

#[test]
fn other_programs_joins_go_on_and_a_signal_waits_only_for_the_held_program() {
    let mut host = Host::new(&["a", "b"]);
    host.mapper(0, |a| a.signals = names(&["*"])).break_mapper(0, true);
    host.send(
        json!({ "a": done([spawn([echo()])]), "b": done([spawn_then([timer(10)], done([emit("ping")]))]) }),
    );
    host.wait(10).steer("later");
    is!((&host.ran()[2..], host.pending()), [["broken:next", "b:next", "b:ping"], ["m2"]]);
    host.break_mapper(0, false);
    is!(host.ran()[5..], ["a:next", "a:ping", "a:m2", "b:m2"]);
}

#[test]
fn a_fault_on_a_signal_or_a_settlement_is_held_for_that_program_alone() {
    let mut host = Host::new(&["a", "b"]);
    host.mapper(1, |b| b.signals = names(&["*"])).break_mapper(1, true).tell([emit("ping")]);
    is!(host.break_mapper(1, false).ran()[2..], ["a:ping", "broken:ping", "b:ping"]);

    host.break_mapper(0, true).send(json!({ "a": raise(Condition::NeedElicit, json!({})) }));
    host.control(settle("confirm"));
    is!(host.failed(), ["need-fix", 1]);
    is!((host.break_mapper(0, false).ran().last(), host.terminals()), ["a:confirm", ["done", "done"]]);
}

#[test]
fn a_reducers_fault_holds_every_event_while_work_goes_on() {
    let mut host = Host::new(&["a", "b"]);
    let reducer =
        |digest: &str| Some(Arc::new(Program { digest: digest.into(), ..Program::clone(&program(REDUCER)) }));
    host.configure(|setup| setup.reducer = reducer("broken"));
    let two = Batch { limit: Some(1), ..batch([timer(10), timer(10)]) };
    host.send(
        json!({ "a": done([spawn_then([echo()], done([set("k", 1)]))]), "b": done([Effect::Spawn(two)]) }),
    );
    host.wait(10).wait(10);
    is!((host.seals(), host.kv(), host.state()), [["ok", "ok", "ok"], {}, "blocked"]);
    assert!(!host.ran().contains(&"b:next".to_owned()));

    host.configure(|setup| setup.unconfirmed_reducer = Some("new".into()));
    is!(host.control(settle("confirm")), "settled");
    host.configure(|setup| (setup.reducer, setup.unconfirmed_reducer) = (reducer("new"), None));
    is!((host.kv(), host.terminals()), [{ "a": { "k": 1 } }, ["done"]]);
}

#[test]
fn a_reducer_cannot_drop_a_join_on_which_its_mapper_faulted() {
    let mut host = Host::new(&["a"]);
    host.configure(|setup| setup.reducer = Some(program(REDUCER)))
        .break_mapper(0, true)
        .tell([spawn([echo()])]);
    is!((host.ran(), host.failed()), [["broken:m1", "reducer:m1", "broken:next"], ["need-fix", 1]]);
    is!(host.break_mapper(0, false).ran()[3..], ["a:next", "reducer:next"]);
}

#[test]
fn v3_a_series_that_the_host_refuses_is_a_fault() {
    let mut host = Host::new(&["a"]);
    host.mapper(0, |a| a.allow.clear());
    host.tell([spawn([timer(10)]), spawn_then([echo()], done([set("k", 1), post("t", json!(1))]))]);
    is!((host.failed(), host.kv(), host.seals()), [["need-fix", 1], {}, ["ok"]]);
    host.mapper(0, |a| a.allow = names(&["post"])).wait(10);
    is!((host.kv(), host.terminals()), [{ "a": { "k": 1 } }, ["done"]]);
}

#[test]
fn r6_a_fault_on_a_message_fails_that_message_alone() {
    let mut host = Host::new(&["a"]);
    host.send(json!({ "a": fault("bad input") })).aborted("bad input");
    is!(host.status().last_turn, { "status": "aborted", "reason": "bad input", "at": 1000 });

    host.tell([spawn([echo()]), spawn([shell()]), labelled("rung", [timer(10)])]);
    host.deliver("steer", "chat", json!({ "a": fault("bad steer") })).wait(10);
    is!((host.answers(), host.state()), [["m1:Aborted", "m3:Aborted"], "running"]);
    host.finish(1);
    is!(
        (host.seals(), host.terminals(), host.failed()),
        [["ok", "ok", "ok"], ["aborted", "done"], ["aborted", 2]]
    );
}

#[test]
fn abort_turn_gives_up_by_a_persons_word_or_a_policys_and_a_retry_undoes_it() {
    let by_policy = |host: &mut Host| {
        host.configure(|setup| setup.restarts = [(Condition::NeedFix, Restart::AbortTurn)].into());
    };
    let by_person = |host: &mut Host| drop(host.control(settle("abort-turn")));
    for give_up in [by_policy, by_person] {
        let mut host = held(&["a"]);
        give_up(&mut host);
        is!((host.aborted("a bug").seals(), host.failed()), [["ok", "cancelled"], ["aborted", 1]]);
        host.break_mapper(0, false).retry(None);
        is!(host.wait(5000).ran()[2..], ["a:echoed", "a:rung"]);
    }
}

#[test]
fn a_stop_ends_a_held_turn() {
    let mut host = held(&["a"]);
    host.control(stop());
    is!((host.terminals(), host.failed(), host.break_mapper(0, false).ran().len()), [["stopped"], null, 2]);
}

#[test]
fn a_childs_fault_on_its_parents_message_is_held_too() {
    let mut host = Host::new(&["a"]);
    host.code("a", |input| if input.env.session == S { puppet(input) } else { fault("a bug") });
    host.tell([spawn([child(done([reply("hi")]))])]);
    is!((host.state(), &host.status().obligations[0].condition), ["blocked", "need-fix"]);
    host.mapper(0, |a| a.digest = "mended".into());
    assert_eq!(host.joins(), [[(0, Seal::Ok("hi".into()))]]);
}

#[test]
fn r4_each_run_has_a_key_that_a_second_try_repeats_and_a_session_of_0_1_gets_one() {
    let mut host = held(&["a", "b"]);
    host.crash().break_mapper(0, false);
    let keys = Vec::from_iter(host.runs.iter().map(|input| input.env.random_key.unwrap()));
    assert!(BTreeSet::from_iter(&keys).len() == 3 && keys[2] == keys[3]);

    let mut old = Host::new(&["a"]);
    old.say("one");
    let Record::SessionOpened(origin) = &mut old.node(S).store.lines[0].record else { panic!() };
    origin.key = None;
    old.crash().say("two").say("three");
    assert!(old.all("session-keyed", "key").len() == 1 && old.runs[1].env.random_key.is_some());
}

#[test]
fn a_side_mappers_bug_keeps_no_steer_from_the_lead_and_loses_none() {
    let mut host = Host::new(&["agent", "b"]);
    host.break_mapper(1, true).send(json!({ "b": done([spawn([echo()])]) })).interrupt("wait");
    is!((host.seals(), host.pending(), host.failed()), [["ok", "cancelled"], [], ["need-fix", 1]]);
    host.runs.clear();
    is!(host.break_mapper(1, false).ran(), ["b:next", "b:m2"]);
}

#[test]
fn an_interrupt_that_waits_for_a_fix_cancels_nothing() {
    let mut host = Host::new(&["a"]);
    host.break_mapper(0, true).tell([spawn([echo()]), spawn([model()])]).interrupt("wait");
    is!((host.seals(), host.pending()), [["ok"], ["m2"]]);
}
