//! A run on an instance that was made before it is the same as any other run.

use std::sync::atomic::Ordering;

use super::running::{MARK, MARKS, UNMARKED};
use super::stopping::wait_until;
use super::*;

struct Alone;

impl Supervisor for Alone {
    fn may_go_on(&self) -> bool {
        true
    }

    fn may_hold(&self, _: u64) -> bool {
        true
    }

    fn is_alone(&self) -> bool {
        true
    }
}

/// A sandbox of its own, so that no other test's programs take the place of its spare.
struct Subject(Sandbox, Loaded);

impl Subject {
    fn new(items: &str, body: &str) -> Self {
        let sandbox = Sandbox::new("/dev/null/cache".into(), 1 + SPARE_SLOTS).unwrap();
        let program = sandbox.load(&module(items, body)).unwrap();
        Self(sandbox, program)
    }

    fn run_alone(&self, env: &Env, bounds: &Bounds) -> Ran {
        self.0.run_under(Arc::new(Alone), &self.1, env, Arc::new(Session::default()), bounds)
    }

    /// Runs on a spare and on an instance of the run's own, which must agree to the last unit of fuel.
    #[track_caller]
    fn run_on_a_spare(&self, env: &Env, bounds: &Bounds) -> Ran {
        wait_until("a spare", || {
            self.0.spares.has(&self.1.linked) || {
                self.run_alone(env, &BOUNDS);
                false
            }
        });
        let ran = self.run_alone(env, bounds);
        assert_eq!(ran, self.0.run(&self.1, env, Arc::new(Session::default()), bounds));
        ran
    }
}

#[test]
fn r2_nothing_reaches_the_next_run_after_growth_a_trap_or_spent_fuel() {
    let open_handle = "(call $say32 (call $stdin))";
    let ends = "(if (i64.eq (call $monotonic) (i64.const 1000000)) (then unreachable))
                (loop $again (br_if $again (i64.eq (call $monotonic) (i64.const 2000000))))";
    let subject = Subject::new(MARKS, &format!("{MARK} {open_handle} {ends}"));
    let bounds = Bounds { fuel: 1_000_000, ..BOUNDS };
    let at = |now_ms| Env { now_ms, ..env() };
    let first = said(subject.run_on_a_spare(&at(0), &bounds));
    assert_eq!(first[..5], UNMARKED);
    for _ in 0..10 {
        assert_faults(subject.run_on_a_spare(&at(1), &bounds), &["unreachable"]);
        assert_eq!(said(subject.run_on_a_spare(&at(0), &bounds)), first);
        assert!(matches!(subject.run_alone(&at(2), &bounds), Ran::OutOfFuel { .. }));
        assert_eq!(said(subject.run_on_a_spare(&at(0), &bounds)), first);
    }
}

#[test]
fn a_spare_is_charged_for_its_start_and_held_to_the_run_s_bounds() {
    let start = "(global $left (mut i32) (i32.const 5000)) (start $start)
        (func $start (drop (memory.grow (i32.const 40)))
            (loop $again (global.set $left (i32.sub (global.get $left) (i32.const 1))) (br_if $again (global.get $left))))";
    let subject = Subject::new(start, "(drop (memory.grow (i32.const 40)))");
    assert!(matches!(subject.run_on_a_spare(&env(), &BOUNDS), Ran::Finished { fuel: 25_000.., .. }));
    assert!(matches!(
        subject.run_on_a_spare(&env(), &Bounds { fuel: 1000, ..BOUNDS }),
        Ran::OutOfFuel { .. }
    ));
    for memory_mb in [2, 4] {
        assert_faults(subject.run_on_a_spare(&env(), &Bounds { memory_mb, ..BOUNDS }), &["memory limit"]);
    }
}

#[test]
fn a_program_that_asks_the_host_as_it_starts_gets_no_spare() {
    let start = r#"(global $began (mut i64) (i64.const 0)) (func (export "_initialize") (global.set $began (call $monotonic)))"#;
    let subject = Subject::new(start, "(call $say (global.get $began))");
    for now_ms in 1..4 {
        assert_eq!(said(subject.run_alone(&Env { now_ms, ..env() }, &BOUNDS)), [now_ms * 1_000_000]);
        wait_until("the try at a spare", || subject.1.linked.must_start_in_its_run.load(Ordering::Relaxed));
    }
}
