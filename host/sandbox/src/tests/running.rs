use flatrun_kernel::program::Proposal;

use super::*;

/// Says how many items the last call found.
const SAY_COUNT: &str = "(call $say32 (i32.load (i32.const 4)))";

/// Leaves a mark in a global, in its data, in a grown page and in its table, after saying what it finds there.
pub(super) const MARKS: &str = r#"(global $runs (mut i32) (i32.const 0)) (data (i32.const 256) "\05")
                       (table $marks 1 funcref) (elem declare func $say)"#;
pub(super) const MARK: &str = "(call $say32 (global.get $runs)) (global.set $runs (i32.const 1))
    (call $say32 (i32.load (i32.const 256))) (i32.store (i32.const 256) (i32.const 1))
    (call $say32 (memory.grow (i32.const 400)))
    (call $say32 (i32.load (i32.const 0x1800000))) (i32.store (i32.const 0x1800000) (i32.const 1))
    (call $say32 (ref.is_null (table.get $marks (i32.const 0)))) (table.set $marks (i32.const 0) (ref.func $say))";
pub(super) const UNMARKED: [u64; 5] = [0, 5, 1, 0, 1];

#[test]
fn r2_nothing_reaches_the_next_run() {
    let program = program(MARKS, MARK);
    for _ in 0..20 {
        assert_eq!(said(run_within(&program, &BOUNDS)), UNMARKED);
    }
}

#[test]
fn r2_more_threads_than_slots_all_get_fresh_instances() {
    let sandbox = Sandbox::new("/dev/null/cache".into(), 1).unwrap();
    let program = sandbox.load(&module(MARKS, MARK)).unwrap();
    let run = || said(sandbox.run(&program, &env(), Arc::new(Session::default()), &BOUNDS));
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| (0..50).for_each(|_| assert_eq!(run(), UNMARKED)));
        }
    });
}

#[test]
fn a_component_too_wide_for_the_pool_still_runs() {
    let program = program(&format!("{MARKS} {}", "(memory 1) (table 1 funcref)".repeat(9)), MARK);
    assert!(program.linked.engine().pooling_allocator_metrics().is_none());
    assert_eq!(said(run_within(&program, &BOUNDS)), UNMARKED);
}

#[test]
fn a_pool_that_cannot_be_reserved_is_done_without() {
    // More address space than any machine has.
    let sandbox = Sandbox::new("/dev/null/cache".into(), 1 << 26).unwrap();
    assert_eq!(sandbox.tiers.len(), 1);
    let program = sandbox.load(&module(MARKS, MARK)).unwrap();
    assert_eq!(said(sandbox.run(&program, &env(), Arc::new(Session::default()), &BOUNDS)), UNMARKED);
}

#[test]
fn r5_nans_are_canonical_and_relaxed_simd_is_fixed() {
    // The operands come from memory, so that the compiler cannot work the answers out.
    let body =
        "(call $say32 (i32.reinterpret_f32 (f32.div (f32.load (i32.const 256)) (f32.load (i32.const 256)))))
        (i64.store (i32.const 264) (i64.const 0xfff8000000001234))
        (call $say (i64.reinterpret_f64 (f64.add (f64.load (i32.const 264)) (f64.const 1))))
        (i32.store (i32.const 272) (i32.const 0x7fc00000))
        (call $say32 (i32x4.extract_lane 0 (i32x4.relaxed_trunc_f32x4_s (v128.load (i32.const 272)))))";
    assert_eq!(said(run("", body)), [0x7fc0_0000, 0x7ff8_0000_0000_0000, 0]);
}

#[test]
fn r5_the_same_env_gives_the_same_run() {
    let program = program("", "(call $say (call $random)) (call $say (call $monotonic))");
    let first = run_within(&program, &BOUNDS);
    assert!(matches!(first, Ran::Finished { outcome: Outcome::Done(_), fuel: 1.., .. }));
    assert_eq!(run_within(&program, &BOUNDS), first);
}

#[test]
fn r7_a_program_reads_its_session_through_the_snapshot() {
    let numbered = (0..300).map(|n| (format!("k{n:03}"), Json::of(&n)));
    let session = Arc::new(Session {
        kv: numbered.chain([("z".into(), Json::null())]).collect(),
        cells: (0..200).map(|n| Cell::Notice(format!("cell {n}"))).collect(),
        blob: b"0123456789".to_vec(),
        broken: false,
    });
    let read = |body: &str| {
        let program = program(r#"(data (i32.const 256) "k009")"#, body);
        printed(SANDBOX.run(&program, &env(), session.clone(), &BOUNDS))
    };
    let print_at = |at: &str| format!("(call $print (i32.load {at}) (i32.load offset=4 {at}))");
    let found = print_at("(i32.const 4)");
    assert_eq!(read(&format!("(call $get (i32.const 256) (i32.const 4) (i32.const 0)) {found}")), "9");
    let blob = "(call $blob (i32.const 256) (i32.const 4) (i64.const 7) (i32.const 9) (i32.const 0))";
    assert_eq!(read(&format!("{blob} {found}")), "789");

    let item = |offset: u32| print_at(&format!("(i32.add (i32.load (i32.const 0)) (i32.const {offset}))"));
    for (limit, count) in [(-1, 290), (130, 130), (128, 128), (1, 1)] {
        let scan = format!(
            "(call $scan (i32.const 256) (i32.const 1) (i32.const 1) (i32.const 256) (i32.const 4)
                         (i32.const {limit}) (i32.const 0))"
        );
        let last_key = item((count - 1) * 16);
        assert_eq!(read(&format!("{scan} {SAY_COUNT} {last_key}")), format!("{count}\nk{:03}", count + 9));
    }
    let last_text = item(189 * 32 + 4);
    let cells = "(call $cells (i64.const 10) (i32.const -1) (i32.const 0))";
    assert_eq!(read(&format!("{cells} {SAY_COUNT} {last_text}")), "190\ncell 199");
}

#[test]
fn r1_every_outcome_crosses_the_wall_and_back_unchanged() {
    // Returns the outcome of the first proposal, whose list is at byte 164 of a reducer's env.
    let program = program("", "(return (i32.add (i32.load offset=164 (local.get $env)) (i32.const 8)))");
    let outcomes = r#"[
        {"abort": "no"},
        {"control": {"condition": "need-compact", "meta": null}},
        {"control": {"condition": "need-credential", "meta": {"secret": "S"}}},
        {"control": {"condition": "need-attach", "meta": {}}},
        {"control": {"condition": "need-elicit", "meta": 1, "after": {"label": "l", "captured": [2]}}},
        {"control": {"condition": "need-interrupt-settle", "meta": null}},
        {"done": [
            {"spawn": {"work": [], "join": "all"}},
            {"spawn": {"work": [{"executor": "echo", "input": 1}], "join": "each"}},
            {"spawn": {"join": {"first": 1}, "after": {"label": "l", "captured": 2}, "limit": 3, "background": true,
                "work": [{"executor": "e", "input": 4, "call_id": "c", "timeout_ms": 5, "retries": 6, "extra": {}}]}},
            {"cancel": "l"}, {"kv-set": {"key": "k", "value": 18446744073709551616}}, {"kv-delete": "k"},
            {"post": {"session": "s", "topic": "t", "body": "é"}}, {"emit": {"name": "n", "payload": [1]}},
            {"append": {"user": {"text": "u", "attachments": [{"media_type": "image/png", "digest": "d"}]}}},
            {"append": {"assistant": {"text": "a", "calls": [{"id": "c", "name": "f", "arguments": {}}], "opaque": 7}}},
            {"append": {"tool-result": {"call_id": "c", "content": {"text": "r"}, "failed": true}}},
            {"append": {"card": "c"}}, {"append": {"notice": "n"}},
            {"need-context": {"keep_turns": 2, "focus": "f"}},
            {"reply": {"b": 1, "a": 2}}, {"card": "c"}, {"accept": 3}, {"on-behalf-of": "p"}
        ]}
    ]"#;
    for proposed in serde_json::from_str::<Vec<Outcome>>(outcomes).unwrap() {
        let proposals = vec![Proposal { program: "p".into(), outcome: proposed.clone() }];
        let env = Env { call: Call::Reducer { event: message("1"), proposals }, ..env() };
        assert_eq!(outcome(SANDBOX.run(&program, &env, Arc::new(Session::default()), &BOUNDS)), proposed);
    }
}
