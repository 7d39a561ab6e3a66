use flatrun_kernel::limits::JSON_DEPTH;

use super::*;

fn with_memory(memory_mb: u64, items: &str, body: &str) -> Ran {
    run_within(&program(items, body), &Bounds { memory_mb, ..BOUNDS })
}

#[test]
fn r6_a_trap_faults_with_the_guests_words_and_backtrace() {
    let items = r#"(data (i32.const 256) "out of cheese\nnoise") (func $melt unreachable)"#;
    let body = "(call $write (call $stderr) (i32.const 256) (i32.const 14) (i32.const 0))
                (call $print (i32.const 270) (i32.const 5)) (call $melt)";
    let Ran::Finished { outcome: Outcome::Fault(reason), log, fuel } = run(items, body) else { panic!() };
    let trap = "the program trapped (wasm `unreachable` instruction executed)";
    assert_eq!(reason, format!("{trap}: out of cheese\n  at melt\n  at run"));
    assert_eq!(log, "out of cheese\nnoise");
    assert!(fuel > 0);
}

#[test]
fn r6_a_trap_while_starting_faults() {
    assert_faults(run("(func $start unreachable) (start $start)", ""), &["trapped"]);
}

#[test]
fn r6_a_stack_overflow_faults() {
    assert_faults(run("(func $dive (call $dive))", "(call $dive)"), &["overflowed its stack", "at dive"]);
}

#[test]
fn r6_the_memory_limit_is_exact() {
    let grow = |pages| format!("(call $say32 (memory.grow (i32.const {pages})))");
    // The wrapper's own table takes a few bytes of the last page.
    assert_eq!(said(with_memory(1, "", &grow(14))), [1]);
    assert_faults(with_memory(1, "", &grow(15)), &["memory_mb = 1)"]);
    assert_faults(with_memory(1, "", &grow(-1)), &["memory_mb = 1)"]);
    assert_faults(with_memory(0, "", ""), &["memory_mb = 0)"]);
}

#[test]
fn r6_the_memory_limit_covers_all_memories_and_tables() {
    assert_eq!(said(with_memory(1, "(memory 10)", "(call $say (i64.const 1))")), [1]);
    assert_faults(with_memory(1, "(memory 10)", "(drop (memory.grow (i32.const 10)))"), &["memory_mb = 1)"]);
    let grow = |elements| format!("(drop (table.grow (ref.null func) (i32.const {elements})))");
    assert_faults(with_memory(1, "(table 0 funcref)", &grow(200_000)), &["memory_mb = 1)"]);
    assert_faults(with_memory(256, "(table 0 funcref)", &grow(2_000_000)), &["elements in a table"]);
}

#[test]
fn a_guest_may_have_4096_mb() {
    let body = "(drop (memory.grow (i32.const 65534)))
                (i32.store (i32.const 0xfffe0000) (i32.const 9)) (call $say32 (i32.load (i32.const 0xfffe0000)))";
    assert_eq!(said(with_memory(4096, "", body)), [9]);
}

#[test]
fn r6_more_random_bytes_than_fit_fault() {
    assert_faults(run("", "(call $random_bytes (i64.const -1) (i32.const 0))"), &["memory_mb = 256)"]);
}

#[test]
fn r6_too_large_an_outcome_faults() {
    let body = "(drop (memory.grow (i32.const 1100)))
                (return (call $outcome (i32.const 2) (i32.const 65536) (i32.const 0x4000001)))";
    assert_faults(run("", body), &["limit on an outcome is 64 MiB"]);
}

#[test]
fn r6_an_outcome_that_breaks_the_abi_faults() {
    for (case, address, length, why) in
        [(3, 0, 0, "discriminant"), (2, -9, 5, "bounds"), (2, 256, 1, "utf-8")]
    {
        let body =
            format!("(return (call $outcome (i32.const {case}) (i32.const {address}) (i32.const {length})))");
        assert_faults(run(r#"(data (i32.const 256) "\ff")"#, &body), &[why]);
    }
}

#[test]
fn r6_bad_json_faults_and_says_where() {
    let reason = |outcome| match lift::outcome(outcome) {
        Outcome::Fault(reason) => reason,
        other => panic!("{other:?}"),
    };
    let second = |effect| reason(wit::Outcome::Done(vec![wit::Effect::Reply("1".into()), effect]));
    let set = wit::Effect::KvSet(wit::Entry { key: "k".into(), value: "{oops".into() });
    assert_says(&second(set), &["effect 1 (kv-set), value: not valid JSON"]);

    let deep = "[".repeat(JSON_DEPTH + 1) + &"]".repeat(JSON_DEPTH + 1);
    assert_says(&second(wit::Effect::Reply(deep)), &["effect 1 (reply)", "deeper than the limit of 128"]);

    let work = |input: &str| wit::Work {
        executor: "echo".into(),
        input: input.into(),
        call_id: None,
        timeout_ms: None,
        retries: 0,
        extra: None,
    };
    let work = vec![work("1"), work("2"), work("")];
    let batch = wit::Batch { work, join: wit::Join::All, after: None, limit: None, background: false };
    assert_says(&second(wit::Effect::Spawn(batch)), &["effect 1 (spawn), item 2, input: not valid JSON"]);

    let control = wit::Control { condition: wit::Condition::NeedElicit, meta: "1 2".into(), after: None };
    assert_says(&reason(wit::Outcome::Control(control)), &["control (need-elicit), meta: not valid JSON"]);
}

#[test]
fn r6_only_a_marked_abort_is_a_fault() {
    let lifted = |text: &str| lift::outcome(wit::Outcome::Abort(text.into()));
    assert_eq!(lifted("\0fault:oops\n  at f"), Outcome::Fault("oops\n  at f".into()));
    for meant in ["", "no", "fault: no", " \0fault:no", "\0other"] {
        assert_eq!(lifted(meant), Outcome::Abort(meant.into()));
    }
    for meant in ["no", "\0fault:no", "\0abort:no"] {
        assert_eq!(lifted(&format!("\0abort:{meant}")), Outcome::Abort(meant.into()));
    }
}

#[test]
fn a_failed_store_is_not_the_programs_fault() {
    for body in [
        "(call $get (i32.const 0) (i32.const 1) (i32.const 0))",
        "(call $scan (i32.const 0) (i32.const 0) (i32.const 0) (i32.const 0) (i32.const 0) (i32.const 1) (i32.const 0))",
        "(call $cells (i64.const 0) (i32.const 1) (i32.const 0))",
        "(call $blob (i32.const 0) (i32.const 1) (i64.const 0) (i32.const 1) (i32.const 0))",
    ] {
        let session = Arc::new(Session { broken: true, ..Session::default() });
        let ran = SANDBOX.run(&program("", body), &env(), session, &BOUNDS);
        assert_eq!(ran, Ran::StoreFailed("the disk is gone".into()));
    }
}
