//! W3: work under a rate or in a queue starts only when that allows it.

use flatrun_kernel::driver::SessionLock;
use flatrun_kernel::record::Minted;

use crate::driver::*;

const fn rate(count: u32, period_ms: u64) -> Bounds {
    Bounds { rate: Some(Rate { count, period_ms }), limit: None }
}

const fn limit(limit: u32) -> Bounds {
    Bounds { rate: None, limit: Some(limit) }
}

const FREE: Bounds = Bounds { rate: None, limit: None };

fn host_with(all: Bounds, per_key: Bounds) -> Host {
    let mut host = Host::new(&["a"]);
    host.configure(|setup| setup.queues = [("q".into(), QueueRules { all, per_key })].into());
    host
}

/// The input is a label, by which a test tells the attempts apart.
fn queued(label: &str, key: Option<&str>, priority: i8) -> Work {
    Work {
        extra: Some(json!({ "queue": "q", "key": key, "priority": priority }).into()),
        ..work("read", json!(label))
    }
}

impl Host {
    /// Opens another session, which spawns the work.
    fn spawn_in(&mut self, id: &str, work: impl IntoIterator<Item = Work>) -> &mut Self {
        let message = message("m", "chat", json!({ "a": done([spawn(work)]) }));
        self.post(id, Mail::Message { message, cwd: None, admitted: Reply::new(drop), answer: None })
    }
}

fn labels(host: &mut Host) -> Vec<String> {
    host.dispatches().into_iter().map(|(_, it)| it.input.read().unwrap()).collect()
}

/// Ends each attempt as soon as it has started.
fn finish_all(host: &mut Host) -> Vec<String> {
    for dispatch in 0.. {
        if dispatch == host.dispatches().len() {
            break;
        }
        host.finish(dispatch);
    }
    labels(host)
}

fn start_times(host: &Host) -> Vec<u64> {
    let lines = host.nodes.values().flat_map(|node| &node.store.lines);
    let mut times =
        Vec::from_iter(lines.filter(|it| matches!(it.record, Record::WorkStarted { .. })).map(|it| it.at));
    times.sort_unstable();
    times
}

fn wait_for_permits(host: &mut Host, until: u64) {
    while let Some(at) = host.next_permit.filter(|at| *at <= until) {
        host.wait(at - host.now);
    }
}

#[test]
fn a_rate_spaces_starts_evenly_and_saves_nothing_up_while_idle_or_down() {
    let mut host = Host::new(&["a"]);
    host.configure(|setup| setup.rates = [("echo".into(), Rate { count: 5, period_ms: 1000 })].into());
    (0..4).for_each(|n| _ = host.spawn_in(&format!("s{n}"), vec![echo(); 3]));
    wait_for_permits(&mut host, 1500);
    is!(start_times(&host), [1000, 1200, 1400]);
    wait_for_permits(host.crash(), 2700);
    host.now = 60_000;
    wait_for_permits(host.crash(), 60_500);
    is!(start_times(&host)[3..], [2400, 2600, 60_000, 60_200, 60_400]);
}

#[test]
fn a_slow_rate_holds_for_each_key_through_a_crash() {
    let mut host = host_with(FREE, rate(1, 86_400_000));
    host.tell([spawn([queued("a1", Some("a"), 0), queued("a2", Some("a"), 0), queued("b1", Some("b"), 0)])]);
    is!(finish_all(&mut host), ["a1", "b1"]);
    is!((labels(host.wait(3_600_000).crash()).len(), host.next_permit), [2, 86_401_000]);
    is!(labels(host.wait(82_800_000))[2..], ["a2"]);
}

#[test]
fn w3_queued_work_sleeps_has_no_time_out_and_says_what_it_waits_for() {
    let mut host = host_with(limit(1), FREE);
    host.configure(|setup| setup.rates = [("read".into(), Rate { count: 1000, period_ms: 1000 })].into());
    host.spawn_in("first", [queued("first", None, 0)]).wait(10);
    host.tell([spawn([Work { timeout_ms: Some(10), ..queued("second", Some("ada"), 0) }])]).wait(5000);
    let session = host.session();
    let work = &session.state().status_under(Some(session.setup())).open_work[0];
    is!((work.attempts, &work.waits_for), [0, "queue q (key ada) and the rate of read"]);
    assert!(session.can_sleep() && session.due().is_none() && session.standstill().is_none());
    is!(finish_all(&mut host), ["first", "second"]);
    is!(host.seals(), ["ok"]);
}

#[test]
fn keys_take_turns_and_within_a_key_sessions_do() {
    let mut host = host_with(limit(1), FREE);
    host.spawn_in("gate", [queued("gate", Some("z"), 0)]);
    host.wait(1).spawn_in("wide", ["w1", "w2", "w3"].map(|it| queued(it, Some("big"), 0)));
    for (id, key) in [("y", "big"), ("x", "big"), ("small", "small")] {
        host.wait(1).spawn_in(id, [queued(id, Some(key), 0)]);
    }
    is!(finish_all(host.wait(1)), ["gate", "w1", "small", "y", "x", "w2", "w3"]);
}

#[test]
fn a_key_with_thousands_waiting_holds_back_no_other_and_new_keys_cannot_starve_an_old_one() {
    let mut host = host_with(limit(2), limit(1));
    (0..40).for_each(|n| _ = host.spawn_in(&format!("big{n}"), vec![queued("big", Some("big"), 0); 50]));
    host.wait(1).spawn_in("k0", [queued("new", Some("k0"), 0)]);
    is!(labels(&mut host), ["big", "new"]);

    let mut host = host_with(limit(1), FREE);
    host.spawn_in("old", vec![queued("old", Some("a"), 0); 2]);
    for n in 0..3 {
        host.wait(1).spawn_in(&format!("k{n}"), [queued("new", Some(&format!("k{n}")), 0)]).finish(n);
    }
    assert_eq!(labels(&mut host).iter().filter(|it| *it == "old").count(), 2);
}

#[test]
fn a_higher_priority_goes_first_whatever_its_executor() {
    let mut host = host_with(limit(1), FREE);
    host.spawn_in("gate", [queued("gate", None, 0)]);
    let urgent = Work { executor: "shell".into(), ..queued("urgent", None, 9) };
    host.tell([spawn([queued("low", None, -1), queued("usual", None, 0), urgent])]);
    is!(finish_all(&mut host), ["gate", "urgent", "usual", "low"]);
}

#[test]
fn each_attempt_needs_room_and_a_back_off_a_stop_and_a_crash_all_give_it_back() {
    let mut host = host_with(limit(1), FREE);
    host.tell([spawn([Work { retries: 1, timeout_ms: Some(10), ..queued("flaky", None, 0) }])]);
    host.spawn_in("other", [Work { executor: "shell".into(), ..queued("other", None, 0) }]);
    is!(labels(host.wait(10).wait(1000)), ["flaky", "other"]);
    is!(labels(host.crash()), ["flaky", "other", "flaky"]);
    host.control(stop());
    is!(labels(host.spawn_in("last", [queued("last", None, 0)]))[3..], ["last"]);
}

#[test]
fn work_that_awaits_approval_or_is_paused_holds_nobody_up() {
    let mut host = host_with(limit(1), FREE);
    host.spawn_in("gate", [queued("gate", None, 0)]);
    host.wait(1).tell([spawn([Work { executor: "shell".into(), ..queued("asks", None, 1) }])]);
    host.executor("shell", |rules| rules.approval = Approval::Ask);
    host.wait(1).spawn_in("next", [queued("next", None, 0)]);
    is!(finish_all(&mut host), ["gate", "next"]);
    host.control(Command::Approve { id: None, always: false });
    is!(labels(&mut host)[2..], ["asks"]);
}

#[test]
fn an_executor_with_no_free_place_gives_way_to_the_rest_of_its_queue() {
    let mut host = host_with(limit(1), FREE);
    host.executor("shell", |rules| rules.limit = Some(1)).occupy("shell");
    host.tell([spawn([Work { executor: "shell".into(), ..queued("stuck", None, 9) }])]);
    host.spawn_in("other", [queued("other", None, 0)]);
    is!(finish_all(host.wait(2000)), ["other"]);
    is!(labels(host.free_place()), ["other", "stuck"]);
}

#[test]
fn queued_work_keeps_its_turn_in_its_batch_and_a_model_call_waits_too() {
    let mut host = host_with(rate(1, 5000), FREE);
    let work = [queued("one", None, 0), queued("two", None, 0), work("read", json!("free"))];
    host.tell([Effect::Spawn(Batch { limit: Some(1), ..batch(work) })]).finish(0).crash();
    is!(labels(&mut host), ["one"]);
    is!(finish_all(host.wait(5000)), ["one", "two", "free"]);

    let mut host = Host::new(&["a"]);
    host.configure(|setup| setup.rates = [("model".into(), Rate { count: 1, period_ms: 5000 })].into());
    host.spawn_in("first", [model()]).tell([spawn([model()])]);
    assert!(host.dispatches().len() == 1 && host.session().can_sleep());
    assert_eq!(host.wait(5000).dispatches().len(), 2);
}

#[test]
fn work_waits_for_a_queue_that_the_config_lacks_and_says_so() {
    let mut host = Host::new(&["a"]);
    let answer = host.tell([spawn([queued("kept", None, 0)])]).session().standstill().unwrap();
    is!(
        (answer.status, answer.reason),
        ["waiting", "its work waits for the queue `q`, which the config lacks"]
    );
    host.configure(|setup| setup.queues = [("q".into(), QueueRules::default())].into());
    is!(labels(&mut host), ["kept"]);
}

#[test]
fn a_wrong_option_is_a_fault_and_a_number_may_be_a_key() {
    for (extra, why) in [
        (json!({ "key": "a" }), "need a `queue`"),
        (json!({ "queue": "" }), "cannot be empty"),
        (json!({ "queue": "q", "key": "a\0b" }), "control character"),
        (json!({ "queue": "q", "key": [] }), "a string or a number"),
        (json!({ "queue": "q", "priority": 101 }), "from -100 to 100"),
        (json!({ "queue": "q", "priority": 0.5 }), "whole number"),
    ] {
        let mut host = host_with(FREE, FREE);
        host.tell([spawn([Work { extra: Some(extra.into()), ..echo() }])]);
        assert!(host.nodes[S].store.text.contains(why) && host.seals().is_empty(), "{why}");
    }
    let mut host = host_with(FREE, FREE);
    host.tell([spawn([Work { extra: Some(json!({ "queue": "q", "key": 42 }).into()), ..echo() }])]);
    let has_key = |minted: &Minted| minted.queue.as_ref().unwrap().key == "42";
    assert!(
        host.nodes[S]
            .store
            .lines
            .iter()
            .any(|it| matches!(&it.record, Record::WorkMinted(it) if has_key(it)))
    );
}

#[test]
fn a_familys_rate_is_shared_by_its_members_beside_their_own() {
    let mut host = Host::new(&["a"]);
    host.configure(|setup| {
        setup.executors.insert("w_*".into(), ExecutorRules::default());
        setup.rates = [("w_*", 1000), ("w_b", 5000)]
            .map(|(name, period_ms)| (name.into(), Rate { count: 1, period_ms }))
            .into();
    });
    host.tell([spawn(["w_a", "w_a", "w_b", "w_b"].map(|task| work(task, json!(task))))]);
    wait_for_permits(&mut host, 60_000);
    is!((labels(&mut host), start_times(&host)), [["w_a", "w_b", "w_a", "w_b"], [1000, 2000, 3000, 7000]]);
}

#[test]
fn a_wide_batch_of_a_higher_priority_takes_all_the_room() {
    let mut host = host_with(limit(4), FREE);
    host.tell([spawn([vec![queued("low", None, 0); 4], vec![queued("high", None, 5); 4]].concat())]);
    is!(labels(&mut host), ["high", "high", "high", "high"]);
}

/// The session `old` has waited longest, and cannot be loaded. The config has no queue yet.
fn host_with_two_waiting() -> Host {
    let mut host = Host::new(&["a"]);
    host.spawn_in("old", [queued("old", None, 0)]).wait(1).spawn_in("new", [queued("new", None, 0)]);
    host.damaged = Some("old");
    host.crash();
    host
}

#[test]
fn a_session_that_cannot_be_loaded_does_not_take_every_start_of_a_slow_rate() {
    let mut host = host_with_two_waiting();
    host.configure(|setup| {
        setup.queues = [("q".into(), QueueRules { all: rate(1, 2000), per_key: FREE })].into()
    });
    wait_for_permits(&mut host, 10_000);
    is!(labels(&mut host), ["new"]);
}

#[test]
fn a_session_that_is_locked_for_an_import_holds_nobody_up() {
    let mut host = host_with_two_waiting();
    host.damaged = None;
    let lock = SessionLock::take(&host.driver, &host.nodes, "old").unwrap().unwrap();
    host.configure(|setup| setup.queues = [("q".into(), QueueRules { all: limit(1), per_key: FREE })].into());
    is!(finish_all(&mut host), ["new"]);
    drop(lock);
    is!(labels(host.wait(5000)), ["new", "old"]);
}
