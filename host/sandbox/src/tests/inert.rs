use flatrun_kernel::limits::RUN_LOG;

use super::*;

#[test]
fn r4_clocks_stand_at_now_ms() {
    let body = "(call $wall (i32.const 0)) (call $say (i64.load (i32.const 0))) (call $say32 (i32.load (i32.const 8)))
                (call $say (call $monotonic)) (call $say (call $monotonic))";
    let nanos = 1_700_000_000_123_000_000;
    assert_eq!(said(run("", body)), [1_700_000_000, 123_000_000, nanos, nanos]);
}

/// Says a random word, and then 11 random bytes as two words.
const DRAW: &str = "(call $say (call $random))
                    (call $random_bytes (i64.const 11) (i32.const 0))
                    (call $say (i64.load (i32.load (i32.const 0))))
                    (call $say (i64.load offset=8 (i32.load (i32.const 0))))";

#[test]
fn r4_randomness_is_chacha20_under_the_key_whatever_the_seed() {
    let program = program("", DRAW);
    let draw = |key, seed| {
        let env = Env { random_key: Some([key; 32]), seed, ..env() };
        said(SANDBOX.run(&program, &env, Arc::new(Session::default()), &BOUNDS))
    };
    // The start of the key stream for a key of zeros: RFC 8439, A.1, test vector 1.
    assert_eq!(draw(0, 0), [0x903d_f1a0_ade0_b876, 0x28bd_8653_e56a_5d40, 0x19_d2bd]);
    assert_eq!(draw(0, 1), draw(0, 0));
    assert_ne!(draw(1, 0), draw(0, 0));
}

#[test]
fn r4_a_run_recorded_with_no_key_draws_splitmix64_of_the_seed() {
    let program = program("", DRAW);
    let draw =
        |seed| said(SANDBOX.run(&program, &Env { seed, ..env() }, Arc::new(Session::default()), &BOUNDS));
    assert_eq!(draw(0), [0xe220_a839_7b1d_cdaf, 0x6e78_9e6a_a1b9_65f4, 0x09_454f]);
    assert_ne!(draw(1), draw(0));
}

#[test]
fn r4_there_is_no_environment_file_terminal_input_or_network() {
    let body = "(call $environment (i32.const 0)) (call $say32 (i32.load (i32.const 4)))
                (call $arguments (i32.const 0)) (call $say32 (i32.load (i32.const 4)))
                (call $directories (i32.const 0)) (call $say32 (i32.load (i32.const 4)))
                (call $terminal (i32.const 0)) (call $say32 (i32.load8_u (i32.const 0)))
                (call $read (call $stdin) (i64.const 1) (i32.const 0))
                (call $say32 (i32.load8_u (i32.const 0))) (call $say32 (i32.load8_u (i32.const 4)))
                (call $tcp (i32.const 0) (i32.const 0))
                (call $say32 (i32.load8_u (i32.const 0))) (call $say32 (i32.load8_u (i32.const 4)))";
    let (none, error, closed, access_denied) = (0, 1, 1, 1);
    assert_eq!(said(run("", body)), [none, none, none, none, error, closed, error, access_denied]);
}

#[test]
fn r4_a_sleep_or_a_blocking_poll_names_the_timer() {
    assert_faults(run("", "(call $block (call $after (i64.const 1)))"), &["`timer` executor"]);
    let poll = "(i32.store (i32.const 256) (call $after (i64.const 1)))
                (call $poll (i32.const 256) (i32.const 1) (i32.const 0))";
    assert_faults(run("", poll), &["`timer` executor"]);
}

#[test]
fn r4_a_poll_that_need_not_wait_is_fine() {
    let body = "(call $block (call $after (i64.const 0)))
                (i32.store (i32.const 256) (call $after (i64.const 1)))
                (i32.store (i32.const 260) (call $writable (call $stdout)))
                (call $say32 (call $ready (i32.load (i32.const 256))))
                (call $poll (i32.const 256) (i32.const 2) (i32.const 0))
                (call $say32 (i32.load (i32.const 4))) (call $say32 (i32.load (i32.load (i32.const 0))))";
    assert_eq!(said(run("", body)), [0, 1, 1]);
}

#[test]
fn r4_exit_and_unknown_functions_fault() {
    assert_faults(run("", "(call $exit (i32.const 0))"), &["exited with status 0"]);
    assert_faults(run("", "(call $added_later)"), &["`added-later`", "wasi:random/random@0.2.99"]);
}

#[test]
fn r4_a_call_of_wasi_http_names_the_http_executor() {
    assert_faults(run("", "(drop (call $headers))"), &["wasi:http/types@0.2.3", "spawn `http` work"]);
}

#[test]
fn r4_a_long_log_keeps_its_head_and_tail() {
    let body = "(loop $again (call $say32 (local.get $n))
                  (br_if $again (i32.ne (i32.const 20000) (local.tee $n (i32.add (local.get $n) (i32.const 1))))))";
    let log = printed(run("", body));
    assert!(log.len() <= RUN_LOG && log.len() > RUN_LOG - 200);
    assert!(log.starts_with("0\n1\n") && log.ends_with("19998\n19999\n"));
    assert_says(&log, &["cut from 108890 bytes"]);
}

#[test]
fn r4_the_log_is_bounded_text_whatever_is_written() {
    let text = |unit: &[u8], times: usize| {
        let mut log = log::Log::default();
        unit.repeat(times).chunks(1000).for_each(|chunk| log.write(chunk, false));
        log.into_text()
    };
    let fits = RUN_LOG / "€".len();
    assert_eq!(text("€".as_bytes(), fits), "€".repeat(fits));
    for times in [fits + 1, fits + 2, 100_000] {
        let cut = text("€".as_bytes(), times);
        assert!(cut.len() <= RUN_LOG && !cut.contains('\u{fffd}'));
        assert!(text(b"\xff", times).len() <= RUN_LOG);
    }
}

#[test]
fn r4_open_handles_are_limited() {
    assert_faults(run("", "(loop $again (drop (call $stdout)) (br $again))"), &["100000 open WASI handles"]);
}
