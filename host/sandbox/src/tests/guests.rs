//! The same rules with programs that a real toolchain built.

use flatrun_kernel::program::{Effect, Ending};
use serde_json::Value;

use super::*;

/// Its cache is beside the test binary, so that the tests' processes share what any of them has compiled.
static CACHING: LazyLock<Sandbox> =
    LazyLock::new(|| Sandbox::new(std::env::current_exe().unwrap().with_file_name("compiled"), 8).unwrap());
static PUPPET: LazyLock<Loaded> = LazyLock::new(|| CACHING.load(&guest("puppet")).unwrap());

fn guest(name: &str) -> Vec<u8> {
    let root = env!("CARGO_MANIFEST_DIR");
    let path = format!("{root}/../../guests/target/wasm32-unknown-unknown/release/{name}.wasm");
    std::fs::read(&path).unwrap_or_else(|error| panic!("{path}: {error}; run `make guests`"))
}

fn told(body: &str) -> Env {
    Env { call: Call::Mapper(message(body)), ..env() }
}

fn play(steps: &str) -> Ran {
    let env = told(&format!(r#"{{"do": {steps}}}"#));
    CACHING.run(&PUPPET, &env, Arc::new(Session::default()), &Bounds { memory_mb: 128, ..BOUNDS })
}

#[track_caller]
fn reply<T: serde::de::DeserializeOwned>(ran: Ran) -> T {
    match &outcome(ran) {
        Outcome::Done(effects) if let [Effect::Reply(reply)] = &effects[..] => reply.read().unwrap(),
        other => panic!("not one reply: {other:?}"),
    }
}

#[test]
fn a_program_built_with_the_sdk_runs() {
    let steps = CACHING.load(&guest("steps")).unwrap();
    let ran = CACHING.run(&steps, &told(r#"{"fanout": 3}"#), Arc::new(Session::default()), &BOUNDS);
    let Outcome::Done(effects) = outcome(ran) else { panic!("not done") };
    let [Effect::Spawn(batch)] = &effects[..] else { panic!("{effects:?}") };
    assert_eq!(batch.work.iter().map(|work| work.input.as_str()).collect::<Vec<_>>(), ["0", "1", "2"]);
}

#[test]
fn a_program_is_told_its_env() {
    let views = Views {
        turn: 1,
        last_terminal: Some(Ending::Stopped),
        open_work: 2,
        cells: 3,
        context_tokens: 4,
        context_window: Some(5),
        input_tokens: 6,
        output_tokens: 7,
        cost: None,
        unscreened: false,
        open_programs: 0,
        more_reports: false,
    };
    let env = Env { views, seed: u64::MAX, settings: json("[8]"), ..told(r#"{"do": ["reply-env"]}"#) };
    let expected = serde_json::json!({
        "session": "s", "now_ms": env.now_ms, "seed": u64::MAX, "settings": [8], "extra": {"program": "test"},
        "views": env.views,
    });
    assert_eq!(reply::<Value>(CACHING.run(&PUPPET, &env, Arc::new(Session::default()), &BOUNDS)), expected);
}

#[test]
fn a_program_is_told_its_event() {
    let events = r#"[
        {"message": {"id": "i", "sender": "s", "topic": "t", "body": {"do": SCRIPT}, "delivery": "steer",
            "attachments": [{"media_type": "image/png", "digest": "d"}]}},
        {"message": {"id": "i", "sender": "s", "topic": "t", "body": {"do": SCRIPT},
            "delivery": "interrupt_immediate"}},
        {"message": {"id": "i", "sender": "s", "topic": "t", "body": {"do": SCRIPT}, "delivery": "queue",
            "opens_turn": true}},
        {"joined": {"after": {"label": "l", "captured": SCRIPT}, "remaining": 9, "seals": [
            {"index": 0, "seal": {"ok": 1}}, {"index": 1, "seal": {"failed": {"kind": "k", "message": "m"}}},
            {"index": 2, "seal": {"cancelled": "why"}}, {"index": 3, "seal": "abandoned"}]}},
        {"settled": {"restart": "answer", "payload": 1,
            "control": {"condition": "need-elicit", "meta": 2, "after": {"label": "l", "captured": SCRIPT}}}},
        {"signal": {"source": "a", "name": "b", "payload": SCRIPT}}
    ]"#;
    for event in serde_json::from_str::<Vec<Event>>(&events.replace("SCRIPT", r#"["reply-event"]"#)).unwrap()
    {
        let env = Env { call: Call::Mapper(event.clone()), ..env() };
        assert_eq!(reply::<Event>(CACHING.run(&PUPPET, &env, Arc::new(Session::default()), &BOUNDS)), event);
    }
}

#[test]
fn r2_a_static_starts_afresh() {
    assert_eq!([(); 3].map(|()| reply::<u64>(play(r#"["reply-static"]"#))), [1; 3]);
}

#[test]
fn r6_a_panic_faults_with_its_message_and_the_programs_frames() {
    assert_faults(play(r#"[{"panic": "out of cheese"}]"#), &["panicked at", "out of cheese\n  at puppet::"]);
}

#[test]
fn r6_hoarding_and_bad_outcomes_fault() {
    assert_faults(play(r#"[{"hoard": 200}]"#), &["memory_mb = 128)"]);
    assert_faults(play(r#"[{"reply": 1}, {"reply-raw": "{"}]"#), &["effect 1 (reply): not valid JSON"]);
}

#[test]
fn r6_a_program_says_whether_it_meant_to_end() {
    assert_eq!(outcome(play(r#"[{"abort": "no"}]"#)), Outcome::Abort("no".into()));
    assert_eq!(outcome(play(r#"[{"fault": "oops"}]"#)), Outcome::Fault("oops".into()));
}

#[cfg(feature = "bench")]
#[test]
fn the_benchmark_times_both_loops() {
    let (bare, ours) = bench_floor(&guest("steps"), &told(r#"{"chain": 1}"#), 20);
    assert!(!bare.is_zero() && !ours.is_zero());
}
