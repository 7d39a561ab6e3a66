//! WebAssembly's exceptions.

use super::*;

/// `$deep` throws the number 7 from so many calls down.
const THROWS: &str = "(tag $oops (param i32))
    (func $deep (param $depth i32)
      (if (i32.eqz (local.get $depth)) (then (throw $oops (i32.const 7))))
      (call $deep (i32.sub (local.get $depth) (i32.const 1))))";
const CATCH: &str = "(block $caught (result i32)
    (try_table (catch $oops $caught) (call $deep (i32.const 20))) (unreachable))";

#[test]
fn r5_exceptions_are_caught_and_their_memory_is_used_again() {
    let body = format!(
        "(loop $again (drop {CATCH})
           (br_if $again (i32.ne (i32.const 100000) (local.tee $n (i32.add (local.get $n) (i32.const 1))))))
         (call $say32 {CATCH})"
    );
    let ran = run_on_both(THROWS, &body, &Bounds { memory_mb: 1, ..BOUNDS });
    assert_eq!(said(ran), [7]);
}

#[test]
fn an_exception_that_is_not_caught_is_a_fault() {
    assert_faults(run_on_both(THROWS, "(call $deep (i32.const 3))", &BOUNDS), &["exception"]);
}

#[test]
fn a_program_cannot_catch_the_end_of_its_run() {
    let catching = |inner: &str, bounds| {
        run_on_both("", &format!("(block $caught (try_table (catch_all $caught) {inner}))"), &bounds)
    };
    assert!(matches!(catching(SPIN, Bounds { fuel: 100_000, ..BOUNDS }), Ran::OutOfFuel { .. }));
    assert_eq!(catching(SPIN, Bounds { fuel: u64::MAX, slice: true, ..BOUNDS }), Ran::Interrupted);
    assert_faults(catching("(call $exit (i32.const 0))", BOUNDS), &["exited"]);
    assert_faults(catching("(drop (memory.grow (i32.const 5000)))", BOUNDS), &["memory_mb = 256"]);
}

#[test]
fn fuel_or_a_slice_ends_a_loop_of_throws() {
    let body = "(loop $again (try_table (catch_all $again) (throw $oops (i32.const 7))))";
    assert!(matches!(
        run_on_both(THROWS, body, &Bounds { fuel: 1_000_000, ..BOUNDS }),
        Ran::OutOfFuel { .. }
    ));
    assert_eq!(
        run_on_both(THROWS, body, &Bounds { fuel: u64::MAX, slice: true, ..BOUNDS }),
        Ran::Interrupted
    );
}

#[test]
fn a_throw_costs_as_much_fuel_as_a_wasi_call() {
    let fuel = |inner: &str| match run(THROWS, &format!("(block $out (try_table (catch_all $out) {inner}))"))
    {
        Ran::Finished { fuel, .. } => fuel,
        other => panic!("{other:?}"),
    };
    assert_eq!(fuel("(throw $oops (i32.const 7))") - fuel("(drop (i32.const 7))"), 100);
}
