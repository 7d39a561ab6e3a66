//! V4: a retry brings back all that an Abort took.

use crate::driver::*;

/// `a` aborts on the joins with this label, until [`mend`].
fn aborting_on(label: &'static str) -> Host {
    let mut host = Host::new(&["a"]);
    host.code("a", move |input| match &input.env.call {
        Call::Mapper(Event::Joined(joined)) if joined.after.label == label => abort("no"),
        _ => puppet(input),
    });
    host
}

fn mend(host: &mut Host) -> &mut Host {
    host.mapper(0, |a| a.digest = "mended".into()).runs.clear();
    is!(host.crash().retry(None), "retried");
    host
}

#[test]
fn v4_a_timer_comes_back_with_its_time_and_a_wait_with_its_time_out() {
    let mut host = aborting_on("next");
    let wait = Work { timeout_ms: Some(7000), ..inbox("paid") };
    host.tell([labelled("rung", [timer(5000)]), labelled("waited", [wait]), spawn([timer(1000)])]).wait(1000);
    mend(host.aborted("no").wait(1000));
    is!((host.wait(2999).ran(), host.failed()), [["mended:next"], null]);
    is!(host.wait(1).ran()[1..], ["mended:rung"]);
    is!((&host.wait(2000).ran()[2..], host.terminals()), [["mended:waited"], ["aborted", "done"]]);
    host.rejects(host.nodes[S].store.find(AbortFinder::new(Some(1))), "duplicate");
}

#[test]
fn v4_a_retry_that_read_only_part_of_a_turn_is_refused() {
    let mut host = Host::new(&["a", "b"]);
    host.send(json!({ "a": done([spawn([shell()])]), "b": abort("no") }));
    let early = host.nodes[S].store.find(AbortFinder::new(Some(1)));
    host.control(stop());
    is!(host.rejects(early, "busy").retry(Some(1)), "retried");
}

#[test]
fn v4_each_of_ten_is_seen_once_with_its_own_index() {
    for limit in [None, Some(1), Some(3)] {
        let mut host = aborting_on("next");
        host.tell([Effect::Spawn(Batch { join: Join::Each, limit, ..batch(vec![echo(); 10]) })]);
        let joins = mend(host.aborted("no")).joins();
        assert_eq!(joins, Vec::from_iter((0..10).map(|index| vec![(index, Seal::Ok(Json::of(&1)))])));
        let Some(Event::Joined(last)) = host.events().pop() else { panic!() };
        is!((last.remaining, host.terminals()), [0, ["aborted", "done"]]);
    }
}

#[test]
fn v4_what_cannot_come_back_is_a_cancelled_seal_and_the_rest_keeps_its_key() {
    let mut host = aborting_on("next");
    let items = [echo(), shell(), work("read", json!({})), child(done([spawn([timer(9999)])])), shell()];
    let all = Batch { limit: Some(3), after: then("all", done([])), ..batch(items) };
    host.tell([Effect::Spawn(all), spawn([timer(10)])]);
    let names = |host: &Host| {
        let state = host.nodes[S].session.state();
        let open =
            host.status().open_work.into_iter().filter(|it| ["read", "shell"].contains(&&*it.executor));
        Vec::from_iter(open.map(|it| state.work_name(it.work)))
    };
    let before = names(&host);
    mend(host.wait(10).aborted("no"));
    assert_eq!(names(&host), before[1..]);
    is!(host.started(), ["echo", "shell", "read", "read", "shell"]);
    let seals = host.finish(3).finish(4).joins().pop().unwrap();
    let kinds = seals.iter().map(|(index, seal)| (*index, matches!(seal, Seal::Cancelled(_))));
    is!(Vec::from_iter(kinds), [[0, false], [1, true], [2, false], [3, true], [4, false]]);
}

#[test]
fn v4_work_that_started_only_on_paper_comes_back() {
    let mut host = aborting_on("next");
    host.tell([Effect::Spawn(Batch { join: Join::Each, limit: Some(1), ..batch([shell(), shell()]) })])
        .finish(0);
    assert_eq!(host.aborted("no").started().len(), 1);
    let joins = mend(&mut host).finish(1).joins();
    assert_eq!(joins, [[(0, Seal::Ok(Json::of(&0)))], [(1, Seal::Ok(Json::of(&1)))]]);
}

#[test]
fn v4_a_question_comes_back_and_a_message_that_missed_its_wait_is_taken() {
    let mut host = aborting_on("next");
    host.mapper(0, |a| a.topics = Some(names(&["chat"])));
    let paid =
        Batch { join: Join::First(1), after: then("paid", done([])), ..batch([inbox("paid"), timer(100)]) };
    host.tell([Effect::Spawn(paid), spawn_then([echo()], done([])), labelled("x", [echo()])]);
    host.deliver("queue", "paid", json!(5)).wait(500);
    is!(host.failed(), ["rejected", 2]);
    let seals = mend(&mut host).joins().pop().unwrap();
    assert!(matches!(&seals[..], [(0, Seal::Ok(_)), (1, Seal::Cancelled(_))]), "{seals:?}");
    is!((host.failed(), host.answers()), [null, ["m1:Aborted", "m2:Rejected", "m1:Done", "m2:Done"]]);

    let mut host = aborting_on("next");
    let asks = Batch { after: then("asks", raise(Condition::NeedElicit, json!("?"))), ..batch([echo()]) };
    host.tell([Effect::Spawn(asks), spawn([timer(10)])]).wait(10).aborted("no");
    is!(mend(&mut host).control(settle("confirm")), "settled");
    is!(host.ran(), ["mended:next", "mended:confirm"]);
}

#[test]
fn v4_a_reducers_abort_gives_back_everyones_work() {
    let mut host = Host::new(&["a", "b"]);
    host.code(REDUCER, |input| match &input.env.call {
        Call::Reducer { event: Event::Joined(_), .. } => abort("over budget"),
        _ => puppet(input),
    });
    host.configure(|setup| setup.reducer = Some(program(REDUCER)));
    host.send(json!({ "a": done([spawn([echo()])]), "b": done([spawn([timer(10)])]) }))
        .aborted("over budget");
    host.configure(|setup| setup.reducer = None);
    is!(mend(&mut host).wait(10).ran(), ["mended:next", "b:next"]);
}

#[test]
fn rejected_messages_are_taken_in_again_in_order() {
    let mut host = Host::new(&[]);
    host.say("one").say("two").configure(|setup| setup.mappers.push(program("a")));
    is!((host.failed(), host.retry(None), host.failed()), [["rejected", 2], "retried", null]);
    is!((host.ran(), host.retry(None)), [["a:m1", "a:m2"], "nothing-aborted"]);
}

#[test]
fn one_retry_delivers_every_message_that_no_mapper_took() {
    let mut host = Host::new(&["a"]);
    host.mapper(0, |a| a.topics = Some(names(&["other"])));
    (1..=50).for_each(|n| _ = host.tell([set("n", n)]));
    assert_eq!(host.answers(), Vec::from_iter((1..=50).map(|n| format!("m{n}:Rejected"))));
    is!((host.mapper(0, |a| a.topics = None).retry(None), host.failed()), ["retried", null]);
    assert_eq!(host.all("kv-set", "value"), Vec::from_iter(1..=50));
}

#[test]
fn a_join_of_an_earlier_turn_runs_again_and_its_work_does_not() {
    let mut host = Host::new(&["a"]);
    let paid = spawn_then([work("echo", json!("paid"))], done([post("other", json!(1)), reply("posted")]));
    is!(host.mapper(0, |a| a.allow.clear()).tell([set("n", 1), paid]).state(), "blocked");
    host.control(settle("abort-turn"));
    is!((host.answers(), host.tell([spawn([inbox("never")])]).state()), [["m1:Aborted"], "waiting"]);

    is!(host.mapper(0, |a| a.allow = names(&["post"])).retry(Some(1)), "busy");
    is!((host.control(stop()), host.retry(Some(1))), ["stopped", "retried"]);
    is!((host.joins().last(), &host.last("turn-ended")["reply"]), [[[0, { "ok": "paid" }]], "posted"]);
    is!((host.all("kv-set", "value"), host.all("work-minted", "").len()), [[1], 2]);
}

#[test]
fn each_failure_is_listed_until_it_is_retried() {
    let mut host = aborting_on("next");
    host.tell([spawn([echo()])])
        .wait(50)
        .tell([spawn([echo()])])
        .wait(50)
        .tell([spawn([echo()])])
        .say("fine");
    is!((host.failed(), host.status().last_turn.unwrap().status), [["aborted", 3], "done"]);
    let failed = mend(&mut host).status().failed.unwrap();
    is!((failed.count, failed.at), [2, 1050]);
    let since =
        |host: &mut Host, time| host.control(host.nodes[S].store.find(AbortFinder::oldest(time, u64::MAX)));
    is!(
        (since(&mut host, 1050), since(&mut host, 1050), host.failed()),
        ["retried", "nothing-aborted", ["aborted", 1]]
    );
    is!(
        (since(&mut host, 0), host.failed(), host.all("failures-retried", "turn")),
        ["retried", null, [3, 2, 1]]
    );
}

#[test]
fn a_rejected_message_goes_in_with_the_turn_that_waited_for_it() {
    let oldest = || AbortFinder::oldest(0, u64::MAX);
    for finders in [[oldest(), oldest()], [AbortFinder::new(Some(1)), AbortFinder::new(Some(2))]] {
        let mut host = aborting_on("next");
        host.mapper(0, |a| a.topics = Some(names(&["chat"]))).tell([spawn([echo()])]);
        let race = [inbox("paid"), timer(100)];
        let paid = Batch { join: Join::First(1), after: then("paid", done([])), ..batch(race) };
        host.tell([Effect::Spawn(paid), spawn([echo()])]).deliver("queue", "paid", json!(5)).wait(500);
        host.mapper(0, |a| a.digest = "mended".into());
        finders.into_iter().for_each(|finder| is!(host.control(host.nodes[S].store.find(finder)), "retried"));
        assert!(matches!(host.joins().pop().unwrap()[0], (0, Seal::Ok(_))));
        is!(host.failed(), null);
    }
}

#[test]
fn a_retry_that_aborts_again_starts_none_of_the_work_that_it_brought_back() {
    let mut host = aborting_on("next");
    host.executor("shell", |rules| rules.limit = Some(2)).occupy("shell");
    host.tell([labelled("all", [shell(), shell()]), spawn([echo()])]).free_place().free_place();
    host.retry(None);
    is!((host.all("work-started", "executor"), host.terminals()), [["echo"], ["aborted", "aborted"]]);
    is!(mend(&mut host).started(), ["echo", "shell", "shell"]);
}

#[test]
fn a_side_mappers_abort_in_a_child_is_listed_since_its_parent_is_not_told() {
    let mut host = Host::new(&["a", "b"]);
    host.tell([spawn([work("session", json!({ "body": { "b": abort("no") } })), child(abort("no"))])]);
    let failed = host.nodes.values().map(|node| node.session.state().failed().is_some());
    is!(Vec::from_iter(failed).iter().filter(|failed| **failed).count(), 1);
}

#[test]
fn a_message_whose_retry_succeeds_answers_done_from_then_on() {
    let mut host = aborting_on("next");
    host.tell([spawn([echo()])]).retry(None);
    is!(mend(&mut host).answers(), ["m1:Aborted", "m1:Aborted", "m1:Done"]);
    assert_eq!(host.nodes[S].store.ended(Id::Message("m1".into())), host.last("turn-ended")["seq"].as_u64());
}

#[test]
fn a_failure_that_is_dismissed_is_retried_only_by_name() {
    let mut host = aborting_on("next");
    host.tell([spawn([echo()])]).say("fine");
    is!(
        (host.control(Command::Dismiss), host.crash().failed(), host.retry(None)),
        ["dismissed", null, "nothing-aborted"]
    );
    is!(host.rejects(Command::Dismiss, "nothing-failed").retry(Some(1)), "retried");
}
