//! Times, retry policies, queues, bodies and random bytes.

use std::time::{Duration, SystemTime};

use super::*;

#[test]
fn times_round_up_and_saturate() {
    assert_eq!(Timer::after(Duration::from_micros(1001)), Timer::Ms(2));
    assert_eq!(Timer::after(Duration::MAX), Timer::Ms(u64::MAX));
    assert_eq!(Timer::until(SystemTime::UNIX_EPOCH + Duration::from_secs(2)), Timer::At(2000));
    assert_eq!(Timer::until(SystemTime::UNIX_EPOCH - Duration::from_secs(2)), Timer::At(0));
    assert_eq!(Work::from(Echo(1)).timeout(Duration::from_secs_f64(1.5)).timeout_ms, Some(1500));
}

#[test]
fn a_policy_joins_the_other_options_and_names_only_what_is_set() {
    let mut work = Work::from(Echo(1)).retry(Retry::new());
    assert_eq!(work.extra, Some(Json::new(json!({"retry": {}}))));
    work.extra = Some(Json::new(json!({"other": 1})));
    let extra = work.retry(Retry::new().attempts(3).statuses([])).extra;
    assert_eq!(extra, Some(Json::new(json!({"other": 1, "retry": {"attempts": 3, "statuses": []}}))));
}

#[test]
#[should_panic(expected = "`factor` must be a finite number, not NaN")]
fn a_factor_must_be_a_number() {
    drop(Work::from(Echo(1)).retry(Retry::new().factor(f64::NAN)));
}

#[test]
fn a_queue_replaces_the_one_before_and_leaves_the_policy() {
    let extra = |work: &Work| work.extra.as_ref().unwrap().parse::<serde_json::Value>().unwrap();
    let work = Work::from(Echo(1).queue(Queue::new("a").key(7).priority(-1)).retry(Retry::new()));
    assert_eq!(extra(&work), json!({"queue": "a", "key": "7", "priority": -1, "retry": {}}));
    assert_eq!(extra(&work.queue("b")), json!({"queue": "b", "retry": {}}));
}

#[test]
fn the_harness_runs_queued_work_and_cron_timers() {
    let mut session = mapper(|cx, event| {
        match event {
            Event::Joined(joined) => cx.reply(joined.seals.len()),
            _ => {
                let monthly = Cron::new("0 0 1 * *").zone("Europe/Berlin");
                let work = [Work::from(monthly), Echo(1).queue(Queue::new("api").key("ada")).into()];
                cx.spawn(Batch::all(work).then(Next::Unit));
            }
        }
        Ok(())
    });
    session.send(());
    assert_eq!(session.work()[0].input.to_string(), r#"{"cron":"0 0 1 * *","zone":"Europe/Berlin"}"#);
    assert_eq!(session.seal(0, Seal::ok(5)).seal(0, Seal::ok(1)).reply::<usize>(), 2);
}

#[test]
fn a_request_has_the_last_body_that_was_set() {
    let input = |http: Http| Work::from(http).input.to_string().replace(r#""method":"","url":"""#, "");
    let request = || Http::new("", "");
    assert_eq!(input(request()), "{}");
    for (bytes, text) in [(&b""[..], ""), (b"f", "Zg=="), (b"fo", "Zm8="), (b"foo\xfb\xff\xfe", "Zm9v+//+")] {
        assert_eq!(input(request().body(1).bytes(bytes)), format!(r#"{{,"body_base64":"{text}"}}"#));
    }
    let long = Json("[18446744073709551616]".to_owned());
    assert_eq!(input(request().bytes("x").body(long)), r#"{,"body":[18446744073709551616]}"#);
}

#[test]
fn random_bytes_are_new_at_each_call_and_the_same_in_each_test() {
    let draw = |seed| {
        let mut session = mapper(|cx, _| {
            cx.reply([cx.random_bytes::<11>(), cx.random_bytes()]);
            Ok(())
        });
        session.seed = seed;
        [(); 2].map(|()| session.send(()).reply::<Vec<Vec<u8>>>()).concat()
    };
    let drawn = [draw(0), draw(1)].concat();
    assert!(drawn.iter().enumerate().all(|(at, one)| !drawn[..at].contains(one)));
    assert_eq!(draw(0), draw(0));
}
