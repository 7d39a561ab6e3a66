//! Garbage-collected objects.

use std::sync::atomic::Ordering;

use parking_lot::Mutex;

use super::*;

const MIB: u64 = 1 << 20;

/// `$make` makes so many nodes of about 1 KiB, keeps one in `$every`, and sums the kept ones' numbers.
const NODES: &str = "(type $bytes (array (mut i8)))
    (type $node (struct (field (ref $bytes)) (field $number i32) (field $next (ref null $node))))
    (global $kept (mut (ref null $node)) (ref.null $node))
    (func $make (param $count i32) (param $every i32) (result i32)
      (local $at (ref null $node)) (local $sum i32)
      (loop $again
        (local.set $at (struct.new $node
          (array.new_default $bytes (i32.const 1000)) (local.get $count) (global.get $kept)))
        (if (i32.eqz (i32.rem_u (local.get $count) (local.get $every)))
          (then (global.set $kept (local.get $at))))
        (br_if $again (local.tee $count (i32.sub (local.get $count) (i32.const 1)))))
      (local.set $at (global.get $kept))
      (block $done (loop $again
        (struct.get $node $number (br_on_null $done (local.get $at)))
        (local.set $sum (i32.add (local.get $sum)))
        (local.set $at (struct.get $node $next (local.get $at)))
        (br $again)))
      (local.get $sum))";

fn make(count: u32, every: u32) -> String {
    format!("(call $say32 (call $make (i32.const {count}) (i32.const {every})))")
}

/// Refuses more than `most` bytes, and records each request.
struct Share {
    most: u64,
    asked: Mutex<Vec<u64>>,
}

impl Supervisor for Share {
    fn may_go_on(&self) -> bool {
        true
    }

    fn may_hold(&self, bytes: u64) -> bool {
        self.asked.lock().push(bytes);
        bytes <= self.most
    }
}

fn run_with_share(program: &Loaded, most: u64) -> (Ran, Vec<u64>) {
    let share = Arc::new(Share { most, asked: Mutex::default() });
    let ran = SANDBOX.run_under(share.clone(), program, &env(), Arc::new(Session::default()), &BOUNDS);
    (ran, share.asked.lock().clone())
}

#[test]
fn r5_garbage_is_collected_and_what_is_kept_survives() {
    let ran = run_on_both(NODES, &make(50_000, 100), &Bounds { memory_mb: 4, ..BOUNDS });
    assert_eq!(said(ran), [100 * 500 * 501 / 2]);
}

#[test]
fn r6_the_heap_shares_the_memory_limit() {
    let within = |body: &str| run_on_both(NODES, body, &Bounds { memory_mb: 10, ..BOUNDS });
    let (objects, pages) = (make(3000, 1), "(drop (memory.grow (i32.const 80)))");
    assert_eq!(said(within(&objects)), [3000 * 3001 / 2]);
    let one_array = "(drop (array.new_default $bytes (i32.const 100000000)))";
    for body in [&make(20_000, 1), &format!("{pages} {objects}"), &format!("{objects} {pages}"), one_array] {
        assert_faults(within(body), &["passed its memory limit (memory_mb = 10)"]);
    }
}

#[test]
fn r5_the_heap_grows_alike_on_both_engines_and_in_every_run() {
    let [pooled, on_demand] = on_both_engines(NODES, &make(30_000, 10));
    let first = run_with_share(&pooled, u64::MAX);
    assert!(first.1.last().is_some_and(|bytes| *bytes > 6 * MIB), "{first:?}");
    for program in [&pooled, &on_demand] {
        assert_eq!(run_with_share(program, u64::MAX), first);
    }
}

#[test]
fn r5_a_heap_that_the_supervisor_refuses_interrupts_the_run() {
    // In the second, a collection makes room for the array after the heap has failed to grow.
    let array = "(drop (array.new_default $bytes (i32.const 300000)))";
    for body in [make(3000, 1), array.repeat(3)] {
        for program in on_both_engines(NODES, &body) {
            let (ran, asked) = run_with_share(&program, u64::MAX);
            assert!(matches!(ran, Ran::Finished { outcome: Outcome::Done(_), .. }), "{ran:?}");
            for bytes in asked.into_iter().filter(|bytes| *bytes > 0) {
                assert_eq!(run_with_share(&program, bytes - 1).0, Ran::Interrupted, "at {bytes}");
            }
        }
    }
}

#[test]
fn fuel_a_slice_or_a_cancel_ends_a_run_that_keeps_collecting() {
    let garbage = "(loop $again (drop (array.new_default $bytes (i32.const 1000))) (br $again))";
    let body = format!("{} {garbage}", make(3500, 1));
    assert!(matches!(
        run_on_both(NODES, &body, &Bounds { fuel: 20_000_000, ..BOUNDS }),
        Ran::OutOfFuel { .. }
    ));
    let endless = Bounds { fuel: u64::MAX, ..BOUNDS };
    assert_eq!(run_on_both(NODES, &body, &Bounds { slice: true, ..endless.clone() }), Ran::Interrupted);

    /// Cancels the run once its heap has reached its full size.
    struct Cancel(Arc<AtomicBool>);
    impl Supervisor for Cancel {
        fn may_go_on(&self) -> bool {
            true
        }
        fn may_hold(&self, bytes: u64) -> bool {
            self.0.store(bytes > 8 * MIB, Ordering::Relaxed);
            true
        }
    }
    let cancel = Arc::new(AtomicBool::new(false));
    let (supervisor, bounds) = (Arc::new(Cancel(cancel.clone())), Bounds { cancel: Some(cancel), ..endless });
    let ran =
        SANDBOX.run_under(supervisor, &program(NODES, &body), &env(), Arc::new(Session::default()), &bounds);
    assert_eq!(ran, Ran::Interrupted);
}

#[test]
fn r6_a_run_that_does_little_but_collect_runs_out_of_fuel() {
    let items = "(type $node (struct (field (ref null $node))))
        (global $kept (mut (ref null $node)) (ref.null $node))
        (global $last (mut (ref null $node)) (ref.null $node))";
    let run_keeping = |nodes: u32| {
        let next = "(local.tee $n (i32.add (local.get $n) (i32.const 1)))";
        let body = format!(
            "(loop $again (global.set $kept (struct.new $node (global.get $kept)))
               (br_if $again (i32.ne (i32.const {nodes}) {next})))
             (loop $again (global.set $last (struct.new_default $node)) (global.set $last (ref.null $node))
               (br_if $again (i32.ne (i32.const 500000) {next})))"
        );
        run_within(&program(items, &body), &Bounds { fuel: 10_000_000, ..BOUNDS })
    };
    // At 32 bytes a node, these leave room for only eleven more in half of an 8 MiB heap.
    assert!(matches!(run_keeping(131_060), Ran::OutOfFuel { .. }));
    // These make the heap double, and then the same fuel is enough.
    assert_eq!(outcome(run_keeping(131_072)), Outcome::Done(Vec::new()));
}

#[test]
fn r2_one_slot_holds_two_memories_and_a_fresh_heap() {
    let sandbox = Sandbox::new("/dev/null/cache".into(), 1).unwrap();
    let program = sandbox.load(&module(&format!("(memory 1) {NODES}"), &make(100, 1))).unwrap();
    let pool = program.linked.engine().pooling_allocator_metrics().unwrap();
    for _ in 0..5 {
        assert_eq!(said(sandbox.run(&program, &env(), Arc::new(Session::default()), &BOUNDS)), [5050]);
        assert_eq!((pool.memories(), pool.gc_heaps()), (0, 0));
    }
}

#[test]
fn a_program_with_no_objects_or_exceptions_gets_no_heap() {
    // The limiter is asked once as each memory, table or heap is made, even an empty one.
    let made = |items: &str| run_with_share(&program(items, ""), u64::MAX).1.len();
    assert_eq!(made("") + 1, made(NODES));
}
