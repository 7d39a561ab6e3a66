use std::sync::atomic::Ordering;
use std::thread;
use std::time::{Duration, Instant};

use super::*;

const ENDLESS: Bounds = Bounds { fuel: u64::MAX, ..BOUNDS };

/// Loops that spend their time in the guest, and in each kind of host call.
fn spinners() -> Vec<Loaded> {
    let calls = [
        "",
        "(call $get (i32.const 0) (i32.const 1) (i32.const 0))",
        "(call $scan (i32.const 0) (i32.const 0) (i32.const 0) (i32.const 0) (i32.const 0) (i32.const -1) (i32.const 0))",
        "(call $blob (i32.const 0) (i32.const 1) (i64.const 0) (i32.const -1) (i32.const 0))",
        "(call $random_bytes (i64.const 10000) (i32.const 0))",
        "(call $print (i32.const 0) (i32.const 10000))",
    ];
    let spin = |call| format!("(loop $again (global.set $heap (i32.const 4096)) {call} (br $again))");
    calls.into_iter().map(|call| program("", &spin(call))).collect()
}

fn session() -> Arc<Session> {
    let kv = (0..100).map(|n| (n.to_string(), Json::null())).collect();
    Arc::new(Session { kv, blob: vec![0; 10_000], ..Session::default() })
}

pub(super) fn wait_until(what: &str, done: impl Fn() -> bool) {
    let start = Instant::now();
    while !done() {
        assert!(start.elapsed() < Duration::from_secs(60), "never {what}");
        thread::sleep(Duration::from_millis(1));
    }
}

#[test]
fn fuel_a_slice_or_a_cancel_ends_any_loop() {
    for program in spinners() {
        let run = |bounds| SANDBOX.run(&program, &env(), session(), &bounds);
        assert!(matches!(run(Bounds { fuel: 1_000_000, ..BOUNDS }), Ran::OutOfFuel { .. }));
        assert_eq!(run(Bounds { slice: true, ..ENDLESS }), Ran::Interrupted);

        let cancel = Arc::new(AtomicBool::new(false));
        thread::scope(|scope| {
            let running = scope.spawn(|| run(Bounds { cancel: Some(cancel.clone()), ..ENDLESS }));
            thread::sleep(Duration::from_millis(10));
            assert!(!running.is_finished());
            cancel.store(true, Ordering::Relaxed);
            assert_eq!(running.join().unwrap(), Ran::Interrupted);
        });
    }
}

#[test]
fn a_run_that_is_cancelled_already_does_not_start() {
    let cancel = Some(Arc::new(AtomicBool::new(true)));
    assert_eq!(run_within(&program("", ""), &Bounds { cancel, ..BOUNDS }), Ran::Interrupted);
}

#[test]
fn a_run_that_spends_its_fuel_keeps_its_log() {
    let program = program("", &format!("(call $say (i64.const 1)) {SPIN}"));
    let ran = run_within(&program, &Bounds { fuel: 100_000, ..BOUNDS });
    assert_eq!(ran, Ran::OutOfFuel { log: "1\n".into() });
}

#[test]
fn host_calls_cost_fuel_by_the_byte() {
    for call in [
        "(call $blob (i32.const 0) (i32.const 1) (i64.const 0) (i32.const SIZE) (i32.const 0))",
        "(call $random_bytes (i64.const SIZE) (i32.const 0))",
        "(call $print (i32.const 0) (i32.const SIZE))",
    ] {
        let fuel =
            |size| match SANDBOX.run(&program("", &call.replace("SIZE", size)), &env(), session(), &BOUNDS) {
                Ran::Finished { fuel, .. } => fuel,
                other => panic!("{other:?}"),
            };
        assert_eq!(fuel("9000") - fuel("1000"), 8000, "{call}");
    }
}

#[test]
fn r6_a_scan_that_cannot_fit_faults() {
    let value = Json::from("x".repeat(10_000).as_str());
    let kv = (0..1000).map(|n| (n.to_string(), value.clone())).collect();
    let session = Arc::new(Session { kv, ..Session::default() });
    let scan = "(call $scan (i32.const 0) (i32.const 0) (i32.const 0) (i32.const 0) (i32.const 0)
                            (i32.const -1) (i32.const 0))";
    let ran = SANDBOX.run(&program("", scan), &env(), session, &Bounds { memory_mb: 1, ..BOUNDS });
    assert_faults(ran, &["memory_mb = 1)"]);
}

#[test]
fn the_ticker_parks_when_idle_and_wakes_for_a_run() {
    let sandbox = Sandbox::new("/dev/null/cache".into(), 1).unwrap();
    let program = sandbox.load(&module("", SPIN)).unwrap();
    for _ in 0..3 {
        wait_until("parked", || sandbox.ticker.is_parked());
        let ran = sandbox.run(&program, &env(), session(), &Bounds { slice: true, ..ENDLESS });
        assert_eq!(ran, Ran::Interrupted);
    }
    let engine = sandbox.tiers[0].engine.weak();
    drop((program, sandbox));
    assert!(engine.upgrade().is_none(), "the thread still holds the engine");
}

#[test]
fn a_slice_is_not_spent_while_its_thread_is_off_the_processor() {
    let deadline = crate::deadline::Deadline::from_now(&Bounds { slice: true, ..BOUNDS });
    thread::sleep(Duration::from_millis(50));
    assert!(deadline.check().is_ok());
    while deadline.check().is_ok() {}
}
