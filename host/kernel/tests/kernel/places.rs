//! W3: work has started only once it holds its place.

use flatrun_kernel::driver::Limit;

use crate::driver::*;

fn full_host() -> Host {
    let mut host = Host::new(&["a"]);
    host.executor("shell", |rules| rules.limit = Some(4)).occupy("shell");
    host
}

#[test]
fn w3_work_that_waits_has_no_time_out_counts_no_attempt_and_is_not_abandoned() {
    let mut host = full_host();
    host.tell([spawn([Work { timeout_ms: Some(10), ..shell() }, inbox("never")])]).wait(1000).crash();
    is!((host.seals(), host.status().open_work[0].attempts), [[], 0]);
    assert!(host.session().standstill().is_none() && !host.session().can_sleep());
    host.free_place().wait(9);
    is!((host.started(), host.seals()), [["shell"], []]);
    is!(host.wait(1).seals(), ["timeout"]);
}

#[test]
fn w3_no_time_out_runs_while_work_waits_and_a_wide_batch_starves_nobody() {
    let mut host = Host::new(&["a"]);
    host.executor("shell", |rules| rules.limit = Some(1));
    host.tell([post("wide", json!({ "a": done([spawn(vec![shell(); 20])]) }))]);
    host.tell([spawn([Work { timeout_ms: Some(3000), ..shell() }])]).wait(3100);
    is!((host.started().len(), host.status().open_work[0].attempts), [1, 0]);

    (0..21).for_each(|dispatch| _ = host.finish(dispatch));
    is!(
        Vec::from_iter(host.dispatches().into_iter().take(3).map(|(session, _)| session)),
        ["wide", S, "wide"]
    );
    is!(
        (host.seals(), host.state(), host.all_in("wide", "turn-ended", "status")),
        [["ok"], "idle", ["done"]]
    );
}

#[test]
fn w3_a_session_that_waits_for_a_place_as_its_host_shuts_down_stays_due() {
    let mut host = full_host();
    let session = host.tell([spawn([shell()])]).session();
    session.handle_shutdown(false);
    is!((session.wanted_places(), session.due()), [[], 0]);
}

#[test]
fn w3_a_chained_step_with_a_free_place_is_one_commit() {
    let mut host = Host::new(&["a"]);
    host.executor("shell", |rules| rules.limit = Some(1))
        .tell([spawn_then([shell()], done([spawn([shell()])]))]);
    let (_, Dispatch { work, attempt, .. }) = host.dispatches().remove(0);
    let session = host.session();
    session.handle_attempt(work, attempt, Attempt::Ok(Json::null()));
    let Next::Run(step) = session.advance() else { panic!() };
    let runs =
        step.run(|input| Ok::<_, ()>(Ran { outcome: Some(puppet(input)), fuel: 1, log: String::new() }));
    session.handle_step(&step, runs.unwrap());
    assert!(matches!(session.advance(), Next::Rest));
    is!(session.wanted_places(), [["shell", 1]]);
    session.handle_places("shell", 1);
    assert!(matches!(session.advance(), Next::Rest));
    assert!(matches!(session.take_commit().actions[..], [Action::Start(_)]));
}

#[test]
fn work_that_waits_for_a_place_keeps_its_turn_in_its_batch() {
    let mut host = full_host();
    host.tell([Effect::Spawn(Batch { limit: Some(1), ..batch([shell(), echo()]) })]);
    is!((host.started(), host.session().wanted_places()), [[], [["shell", 1]]]);
    is!(host.free_place().finish(0).started(), ["shell", "echo"]);
}

#[test]
fn a_model_call_waits_for_its_place_and_cancelled_work_wants_none() {
    let mut host = full_host();
    host.executor("model", |rules| rules.limit = Some(1)).occupy("model").tell([spawn([model()])]);
    is!((host.started(), host.free_place().started()), [[], ["model"]]);
    host.control(stop());
    is!(host.tell([spawn(vec![shell(); 9])]).session().wanted_places(), [["shell", 4]]);
    host.control(stop());
    assert!(host.session().wanted_places().is_empty() && host.session().can_sleep());
}

#[test]
fn work_waits_for_its_executors_code_and_so_does_its_recovery() {
    let mut host = Host::new(&["a"]);
    let read = Work { timeout_ms: Some(10), ..work("read", json!({})) };
    let loading = |host: &mut Host, loading: bool| {
        host.executor("read", |rules| (rules.loading, rules.repeatable) = (loading, !loading));
    };
    loading(&mut host, true);
    is!(host.tell([spawn([read])]).wait(100).started(), []);
    loading(&mut host, false);
    loading(&mut host, true);
    is!((host.crash().wait(100).started(), host.seals()), [["read"], []]);
    loading(&mut host, false);
    is!(host.finish(1).seals(), ["ok"]);
}

#[test]
fn w3_a_crash_repeats_a_get_or_a_head_and_no_other_request() {
    let mut host = Host::new(&["a"]);
    let requests =
        [json!({}), json!({ "method": "head" }), json!({ "method": "POST" }), json!({ "method": "PUT" })];
    host.tell([spawn(requests.map(|input| work("http", input)))]).crash();
    is!((host.seals(), host.started().len()), [["abandoned", "abandoned"], 6]);
}

#[test]
fn sessions_that_wait_get_places_in_turn() {
    let mut places = Limit::new(2);
    assert_eq!(
        [places.ask(&"wide", 100), places.ask(&"a", 1), places.ask(&"gone", 1), places.ask(&"b", 2)],
        [2, 0, 0, 0]
    );
    places.ask(&"gone", 0);
    let mut next = || {
        assert_eq!(places.hand_out(), None);
        places.release();
        places.hand_out().unwrap()
    };
    assert_eq!([(); 7].map(|()| next()), ["wide", "a", "b", "wide", "b", "wide", "wide"]);
    places.release();
    assert_eq!((places.ask(&"late", 1), places.hand_out(), places.hand_out()), (0, Some("wide"), None));
    places.resize(3);
    assert_eq!(places.hand_out(), Some("late"));
}

#[test]
fn a_parent_sleeps_once_its_child_has_reported_and_wakes_no_child() {
    let mut host = Host::new(&["a"]);
    host.tell([spawn([child(done([spawn([timer(60_000)])]))])]);
    is!(Vec::from_iter(host.nodes.values().map(|node| node.session.due())), [null, 61_000]);
    for Node { session, .. } in host.nodes.values() {
        let mut woken =
            Session::wake(session.state().clone(), Arc::clone(session.setup()), host.now, [0; 32]);
        assert!(matches!(woken.advance(), Next::Rest) && woken.take_commit().actions.is_empty());
    }
}
