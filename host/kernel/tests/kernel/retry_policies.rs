//! `extra.retry`, and what plain `retries` shares with it.

use crate::driver::*;

const DAY: u64 = 86_400_000;

fn retrying(executor: &str, retry: Value) -> Work {
    Work { extra: Some(json!({ "retry": retry }).into()), ..work(executor, json!({ "method": "POST" })) }
}

fn response(status: u16, headers: Value) -> Attempt {
    Attempt::Ok(json!({ "status": status, "headers": headers, "body": "" }).into())
}

/// Ends the newest attempt, and waits out the back-off. Gives how long that was.
fn wait_after(host: &mut Host, result: Attempt) -> u64 {
    let wait = host.end_last(result).status().open_work[0].due.unwrap() - host.now;
    let started = host.crash().wait(wait - 1).started().len();
    assert_eq!(host.wait(1).started().len(), started + 1);
    wait
}

#[test]
fn waits_grow_within_their_bounds_survive_a_crash_and_the_last_result_is_the_seal() {
    let mut host = Host::new(&["a"]);
    let policy = json!({ "attempts": 5, "initial_ms": DAY, "factor": 1.5, "max_ms": 3 * DAY });
    host.tell([spawn([retrying("http", policy)])]);
    let days = [(); 4].map(|()| wait_after(&mut host, response(503, json!({}))) as f64 / DAY as f64);
    let bounds = [1.0..=1.2, 1.5..=1.8, 2.25..=2.7, 2.5..=3.0];
    assert!(days.iter().zip(bounds).all(|(days, bounds)| bounds.contains(days)), "{days:?}");
    host.end_last(response(503, json!({})));
    is!((&host.last("work-sealed")["seal"]["ok"]["status"], host.terminals()), [503, ["done"]]);
}

#[test]
fn work_that_fails_together_does_not_come_back_together_and_its_session_sleeps() {
    let mut host = Host::new(&["a"]);
    host.tell([spawn(vec![retrying("shell", json!({ "initial_ms": DAY })); 20])]);
    (0..20).for_each(|at| _ = host.end(at, Attempt::failed("error", "down")));
    let times = BTreeSet::from_iter(host.status().open_work.iter().map(|work| work.due.unwrap()));
    assert!(times.len() == 20 && times.last().unwrap() - times.first().unwrap() > DAY / 10, "{times:?}");
    assert!(host.session().can_sleep() && !host.session().is_busy());
}

#[test]
fn retry_after_is_honoured_in_seconds_or_as_a_date_even_under_plain_retries() {
    let mut host = Host::new(&["a"]);
    host.tell([spawn([Work { retries: 9, ..work("http", json!({})) }])]);
    let after = |host: &mut Host, header| wait_after(host, response(429, json!({ "retry-after": header })));
    assert_eq!(after(&mut host, "120"), 120_000);
    assert_eq!(after(&mut host, "Thu, 01 Jan 1970 01:00:00 GMT"), 3_600_000 - 121_000);
    assert_eq!([after(&mut host, "soon"), after(&mut host, "99999999999")], [800, 7 * DAY]);
    is!(host.end_last(response(404, json!({}))).seals(), ["ok"]);

    host.tell([spawn([retrying("http", json!({ "max_ms": 1000 }))])]);
    assert!((60_000..=72_000).contains(&after(&mut host, "60")));
}

#[test]
fn only_the_statuses_and_exits_that_are_named_are_tried_again() {
    let exit = |code: u8| Attempt::Ok(json!({ "exit": code }).into());
    for (work, result, is_retried) in [
        (retrying("http", json!({ "statuses": [404] })), response(404, json!({})), true),
        (retrying("http", json!({ "statuses": [404] })), response(503, json!({})), false),
        (retrying("http", json!({ "attempts": 1.0 })), response(503, json!({})), false),
        (work("http", json!({})), response(503, json!({})), false),
        (retrying("shell", json!({ "exits": [75] })), exit(75), true),
        (retrying("shell", json!({})), exit(75), false),
        (retrying("shell", json!({})), Attempt::failed("denied", "no"), false),
    ] {
        let mut host = Host::new(&["a"]);
        assert_eq!(
            host.tell([spawn([work.clone()])]).end(0, result).seals().is_empty(),
            is_retried,
            "{work:?}"
        );
    }
}

#[test]
fn a_policy_tries_its_own_statuses_again_and_seals_the_last_response_as_it_is() {
    let mut host = Host::new(&["a"]);
    let request =
        || [spawn([retrying("http", json!({ "attempts": 3, "initial_ms": 0.5, "statuses": [409] }))])];
    host.tell(request());
    (0..3).for_each(|_| _ = host.end_last(response(409, json!({}))).wait(100));
    is!((host.all("work-sealed", "seal/ok/status"), host.started().len()), [[409], 3]);
    host.tell(request()).end_last(response(503, json!({}))).wait(100);
    is!((host.all("work-sealed", "seal/ok/status"), host.started().len()), [[409, 503], 4]);
    is!(host.terminals(), ["done", "done"]);
}

#[test]
fn a_wait_that_a_server_asks_for_survives_a_crash() {
    let mut host = Host::new(&["a"]);
    host.tell([spawn([retrying("http", json!({ "attempts": 2 }))])]);
    assert!(wait_after(&mut host, response(429, json!({ "retry-after": "3" }))) >= 3000);
    host.end_last(Attempt::Ok(json!({ "status": 200, "body": "done" }).into()));
    is!((&host.joins()[0][0].1, host.started().len()), [{ "ok": { "status": 200, "body": "done" } }, 2]);
    is!(host.terminals(), ["done"]);
}

#[test]
fn a_bad_policy_is_a_fault_that_names_the_field() {
    for (policy, why) in [
        (json!({ "attemps": 3 }), "unknown field `attemps`"),
        (json!({ "attempts": 0 }), "`attempts`"),
        (json!({ "factor": 0.5 }), "`factor`"),
        (json!({ "statuses": [5] }), "5 is not an HTTP status"),
        (json!(3), "it must be an object"),
    ] {
        Host::new(&["a"]).tell([spawn([retrying("http", policy)])]).aborted(why);
    }
}

#[test]
fn a_time_out_comes_with_what_was_printed() {
    let mut host = Host::new(&["a"]);
    host.tell([spawn([Work { timeout_ms: Some(10), ..shell() }])]).now += 10;
    let [(work, 1)] = host.session().overdue()[..] else { panic!() };
    host.session().handle_output(work, "half way".into());
    is!(
        host.run().last("work-sealed")["seal"]["failed"]["message"],
        "no result within 10 ms\nIt had printed:\nhalf way"
    );
}
