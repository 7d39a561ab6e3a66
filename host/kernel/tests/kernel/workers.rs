//! W3 for workers: work starts when one takes it, and lasts as long as its lease.

use flatrun_kernel::tasks::{Assignment, Take, TaskResult, WorkerCall, WorkerReply};

use crate::driver::*;
use crate::mutate::{naming, seeds};

const LEASE_MS: u64 = 3000;

/// The worker `w` has declared `pay`, and the repeatable `look`.
fn host() -> Host {
    let mut host = Host::new(&["a"]);
    host.driver.open_to_workers();
    host.configure(|setup| {
        for name in ["w_pay", "w_look", "w_*"] {
            let worker = Some(WorkerRules { lease_ms: LEASE_MS, is_declared: name != "w_*" });
            let rules = ExecutorRules { worker, repeatable: name == "w_look", ..ExecutorRules::default() };
            setup.executors.insert(name.into(), rules);
        }
    });
    host
}

fn task(name: &str) -> Work {
    work(&format!("w_{name}"), json!(1))
}

fn take(lease: &str) -> Take {
    Take { worker: "w".into(), tasks: names(&["pay", "look"]), lease: lease.into() }
}

fn failure(may_retry: bool) -> TaskResult {
    TaskResult::Failed { kind: "declined".into(), message: "no".into(), may_retry, wait_ms: Some(5) }
}

impl Host {
    /// There is no reply if the host died first.
    fn call_in(&mut self, session: &str, call: WorkerCall) -> Option<WorkerReply> {
        let (tell, told) = std::sync::mpsc::channel();
        self.post(session, Mail::Worker { call, reply: Reply::new(move |reply| drop(tell.send(reply))) });
        told.try_recv().unwrap()?.ok()
    }

    fn take(&mut self, lease: &str) -> Option<Assignment> {
        self.call_in(S, WorkerCall::Start(take(lease))).unwrap().started
    }

    fn beat(&mut self, lease: &str) -> bool {
        let call = WorkerCall::Heartbeat { worker: "w".into(), lease: lease.into(), progress: String::new() };
        !self.call_in(S, call).unwrap().was_over
    }

    fn end_task(&mut self, lease: &str, result: TaskResult, next: Option<&str>) -> WorkerReply {
        self.call_in(S, finish(lease, result, next)).unwrap()
    }

    fn succeed(&mut self, lease: &str) -> bool {
        !self.end_task(lease, TaskResult::Output(Json::null()), None).was_over
    }

    fn poll(&mut self, most: usize) -> Vec<String> {
        let (tell, told) = std::sync::mpsc::channel();
        let (reply, _interest) = Reply::with_interest(move |offers| drop(tell.send(offers)));
        self.driver.offers.poll(take("any"), most, reply);
        told.try_recv()
            .map_or(Vec::new(), |offers| offers.unwrap().unwrap().iter().map(ToString::to_string).collect())
    }
}

fn finish(lease: &str, result: TaskResult, next: Option<&str>) -> WorkerCall {
    WorkerCall::Finish {
        worker: "w".into(),
        lease: lease.into(),
        result,
        next: next.map(take),
        may_start: true,
    }
}

#[test]
fn w3_work_waits_for_a_worker_with_no_time_out_and_no_attempt() {
    let mut host = host();
    host.tell([spawn([Work { timeout_ms: Some(10), ..task("pay") }])]).wait(60_000).crash();
    is!((host.seals(), host.status().open_work[0].attempts, host.session().standstill()), [[], 0, null]);
    is!((host.poll(5), host.poll(5)), [[S], []]);
    is!(host.wait(2000).poll(5), [S]);
    let taken = host.take("1").unwrap();
    is!((&taken.name, taken.attempt, &taken.sender, host.wait(2000).poll(5)), ["pay", 1, "person", []]);
    is!((host.seals(), host.beat("1"), host.succeed("1")), [["timeout"], false, false]);
}

#[test]
fn the_same_lease_gives_the_same_task_and_only_its_worker_can_end_it() {
    let mut host = host();
    let first = host.tell([spawn([task("pay"), task("pay")])]).take("1");
    assert_eq!(host.crash().take("1"), first);
    is!(host.all("work-started", "lease"), ["1"]);
    let other = WorkerCall::Finish {
        worker: "v".into(),
        lease: "1".into(),
        result: failure(false),
        next: None,
        may_start: false,
    };
    assert!(host.call_in(S, other).unwrap().was_over);
    is!((host.succeed("1"), host.succeed("1"), host.seals()), [true, false, ["ok"]]);
}

#[test]
fn a_lease_outlasts_any_time_in_which_the_host_is_dead_or_frozen() {
    let mut host = host();
    host.tell([spawn([task("pay")])]).take("1");
    host.now += LEASE_MS;
    host.crash().wait(LEASE_MS - 1);
    assert!(host.beat("1"));
    host.wait(100 * LEASE_MS).wait(LEASE_MS - 1);
    is!((host.succeed("1"), host.terminals()), [true, ["done"]]);
}

#[test]
fn a_vanished_workers_task_is_run_again_only_if_that_is_safe() {
    for (name, retries, attempts) in [("pay", 0, 1), ("pay", 2, 3), ("look", 0, 10)] {
        let (mut host, mut keys) = (host(), BTreeSet::new());
        host.tell([spawn([Work { retries, ..task(name) }])]);
        for attempt in 1..=attempts {
            let taken = host.take(&attempt.to_string()).unwrap();
            assert_eq!(taken.attempt, attempt);
            keys.insert(taken.idempotency_key);
            assert!(!host.wait(LEASE_MS).succeed(&attempt.to_string()), "a late result is refused");
        }
        is!((host.seals(), keys.len()), [["abandoned"], 1]);
    }
}

#[test]
fn a_failure_is_tried_again_unless_the_task_says_not_to() {
    let mut host = host();
    host.tell([spawn([Work { retries: 5, ..task("pay") }])]).take("1");
    host.end_task("1", failure(true), None);
    assert!(host.wait(4).take("2").is_none() && host.wait(1).take("2").is_some());
    host.end_task("2", failure(false), None);
    is!(host.seals(), ["declined"]);
}

#[test]
fn s1_a_stop_ends_the_lease_and_the_offer() {
    let mut host = host();
    host.tell([spawn([task("pay"), task("pay")])]).take("1");
    host.control(stop());
    is!((host.beat("1"), host.succeed("1"), host.poll(5), host.take("2")), [false, false, [], null]);
    is!((host.seals(), host.state()), [["cancelled", "cancelled"], "idle"]);
}

#[test]
fn only_work_for_no_declared_task_fails_as_unknown() {
    let mut host = host();
    host.tell([spawn([task("typo"), task("pay")])]);
    let older = Take { tasks: names(&["look"]), ..take("1") };
    assert!(host.call_in(S, WorkerCall::Start(older)).unwrap().started.is_none());
    is!((host.seals(), host.take("2").map(|it| it.name)), [["unknown-task"], "pay"]);
}

#[test]
fn a_result_starts_the_next_task_and_says_so_again_when_it_is_repeated() {
    let mut host = host();
    host.tell([spawn_then([task("pay")], done([spawn([task("look")])]))]).take("1");
    let first = host.end_task("1", TaskResult::Output(Json::null()), Some("2"));
    let again = host.crash().end_task("1", TaskResult::Output(Json::null()), Some("2"));
    is!((again.was_over, first.started == again.started, again.started.unwrap().name), [false, true, "look"]);
}

#[test]
fn sessions_take_turns_and_a_limit_holds_across_them_and_a_restart() {
    let mut host = host();
    host.tell([post("wide", json!({ "a": done([spawn(vec![task("look"); 9])]) }))])
        .tell([spawn([task("pay")])]);
    is!(host.poll(3), ["wide", S, "wide"]);

    let mut host = self::host();
    host.executor("w_pay", |rules| rules.limit = Some(1));
    host.tell([
        spawn([task("pay"), task("pay")]),
        post("other", json!({ "a": done([spawn([task("pay")])]) })),
    ]);
    is!(host.poll(9), [S]);
    assert!(host.take("1").is_some() && host.take("2").is_none());
    // `other` loads first, and is offered the place before the lease counts again.
    host.crash().wait(2000);
    assert!(host.take("2").is_none() && host.succeed("1"));
    is!(host.poll(9), ["other"]);
}

#[test]
fn a_host_that_no_worker_can_reach_says_so_and_ends_no_lease() {
    let mut host = host();
    host.tell([spawn([task("pay"), task("pay")])]).take("1");
    host.session().set_hears_workers(false);
    let session = host.session();
    is!((session.standstill().unwrap().status, session.is_busy(), session.alarm()), ["waiting", false, null]);
}

#[test]
fn work_is_for_the_sender_of_its_own_message_in_a_child_and_after_a_retry() {
    let mut host = host();
    let send = |host: &mut Host, sender: &str, effects: Vec<Effect>| {
        let message = message(sender, "chat", json!({ "a": done(effects) }));
        host.admit(Incoming { sender: sender.into(), ..message }).unwrap();
    };
    let later =
        Batch { after: then("next", done([spawn([task("pay")])])), background: true, ..batch([timer(5000)]) };
    send(&mut host, "ada", vec![Effect::Spawn(later)]);
    send(&mut host, "bob", vec![spawn([task("look")]), spawn_then([echo()], abort("no"))]);
    send(&mut host, "cy", vec![spawn([child(done([spawn([task("pay")])]))])]);
    let child = host.poll(1).remove(0);
    is!(host.call_in(&child, WorkerCall::Start(take("1"))).unwrap().started.unwrap().sender, "cy");
    host.call_in(&child, finish("1", failure(false), None));
    is!(host.wait(5000).crash().take("2").unwrap().sender, "ada");
    host.succeed("2");
    host.mapper(0, |it| it.digest = "mended".into()).code("mended", |_| done([])).retry(Some(2));
    is!(host.take("3").unwrap().sender, "bob");
}

#[test]
fn a_message_for_inbox_work_changes_the_sender_of_its_join_and_not_of_its_siblings() {
    let mut host = host();
    let batch =
        spawn_then([task("pay"), work("inbox", json!({ "topic": "vote" }))], done([spawn([task("pay")])]));
    host.admit(Incoming { sender: "ada".into(), ..message("1", "chat", json!({ "a": done([batch]) })) })
        .unwrap();
    host.admit(Incoming { sender: "bob".into(), ..message("2", "vote", json!(1)) }).unwrap();
    is!(
        (host.take("1").unwrap().sender, host.succeed("1"), host.take("2").unwrap().sender),
        ["ada", true, "bob"]
    );
}

#[test]
fn an_end_user_steers_only_a_turn_of_their_own() {
    let mut host = host();
    let sent = [("ada", "steer"), ("bob", "interrupt_immediate"), ("ada", "steer"), ("cli:root", "steer")];
    for (number, (sender, delivery)) in sent.into_iter().enumerate() {
        let message = message(&number.to_string(), "chat", json!({ "a": done([spawn([task("pay")])]) }));
        host.admit(Incoming { sender: sender.into(), delivery: Some(delivery.into()), ..message }).unwrap();
    }
    is!(host.all("message-admitted", "delivery"), ["steer", "queue", "steer", "steer"]);
}

#[test]
fn a_result_is_taken_while_a_new_host_still_compiles_a_plugin_of_the_session() {
    let mut host = host();
    host.tell([spawn_then([task("pay"), work("read", json!(1))], done([]))]).take("1");
    host.executor("read", |rules| rules.loading = true).crash();
    is!((host.beat("1"), host.succeed("1")), [true, true]);
    host.executor("read", |rules| rules.loading = false).end_last(Attempt::Ok(Json::null()));
    is!((host.seals(), host.terminals()), [["ok", "ok"], ["done"]]);
}

#[test]
fn a_start_frees_its_offer_whichever_task_it_takes() {
    let mut host = host();
    host.tell([spawn([task("pay"), task("look")])]);
    is!((host.poll(1), host.take("1").unwrap().name, host.poll(1)), [[S], "pay", [S]]);
}

/// Workers that follow the protocol, while the host dies around commits and answers are lost.
#[test]
fn no_task_of_a_living_worker_is_lost_or_done_twice() {
    for seed in seeds("FLATRUN_SEEDS", 0..100) {
        naming("FLATRUN_SEEDS", seed, || {
            let (mut rng, mut host) = (fastrand::Rng::with_seed(seed), host());
            host.executor("w_pay", |rules| rules.limit = rng.bool().then(|| rng.u32(1..3)));
            let step = |then| done([spawn_then([task("pay"), task("pay"), task("look")], then)]);
            host.send(json!({ "a": step(step(step(done([])))) }));
            let (mut running, mut done) = (Vec::<Assignment>::new(), Vec::new());
            for number in 0..1000 {
                let next = number.to_string();
                let call = match rng.choice(0..running.len()).filter(|_| rng.bool()) {
                    Some(at) => {
                        let task = running.swap_remove(at);
                        done.push(task.work);
                        finish(
                            &task.lease,
                            TaskResult::Output(Json::of(&task.work)),
                            rng.bool().then_some(&*next),
                        )
                    }
                    None if host.poll(1).is_empty() => {
                        running.iter().for_each(|task| assert!(host.beat(&task.lease)));
                        host.wait(500);
                        continue;
                    }
                    None => WorkerCall::Start(take(&next)),
                };
                let reply = loop {
                    host.dies_at = (rng.u8(..4) == 0).then(|| (host.commits.len(), rng.bool()));
                    if let Some(reply) = host.call_in(S, call.clone()).filter(|_| rng.u8(..4) > 0) {
                        break reply;
                    }
                };
                host.dies_at = None;
                running.extend(reply.started);
            }
            done.sort_unstable();
            is!(
                (host.terminals(), host.seals(), host.all("work-minted", "work")),
                [["done"], vec!["ok"; 9], done]
            );
            assert_eq!(host.driver.places.taken(), 0);
        });
    }
}
