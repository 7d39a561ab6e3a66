//! Hooks, schedules, rates, queues and indexes.

use flatrun_kernel::queues::Rate;
use flatrun_kernel::schedule::{Missed, Overlap};

use super::*;

/// `text` starts on line 6, within the mapper's table.
fn parse(text: &str) -> Result<Config, ConfigError> {
    let start = "[secrets]\nkey = { env = 'KEY' }\n[[mapper]]\nname = 'a'\ncomponent = 'a.wasm'";
    Config::parse(&format!("{start}\n{text}"), Path::new("/project"))
}

fn assert_last_line_is_refused(text: &str, words: &str) {
    let error = parse(text).unwrap_err();
    assert!(error.cause.contains(words), "{text}\ngave: {error}");
    assert_eq!(error.line, Some(5 + text.lines().count()), "{text}\ngave: {error}");
}

#[test]
fn a_rate_is_a_count_and_a_time() {
    for (text, count, period_ms) in [("5/s", 5, 1000), ("100 / m", 100, 60_000), ("1/30s", 1, 30_000)] {
        let config = parse(&format!("[queue.q]\nrate = '{text}'")).unwrap();
        assert_eq!(config.queues["q"].all.rate, Some(Rate { count, period_ms }));
    }
    for rate in ["5", "'5'", "'0/s'", "'-1/s'", "'0.5/s'", "'5/0s'", "'5/sec'", "'5/'", "'1/367d'"] {
        for table in ["queue.q", "queue.q.per_key", "http", "executor.echo", "worker.w"] {
            assert_last_line_is_refused(&format!("[{table}]\nrate = {rate}"), "such as \"5/s\"");
        }
    }
}

#[test]
fn a_schedule_has_safe_defaults() {
    let policy = |more: &str| {
        let config = parse(&format!("[schedule.s]\ncron = '0 0 * * *'\nsession = 's'\n{more}")).unwrap();
        (config.schedules[0].missed, config.schedules[0].overlap)
    };
    assert_eq!(policy(""), (Missed::Once, Overlap::Wait));
    assert_eq!(policy("missed = 'all'"), (Missed::All, Overlap::Queue));
}

#[test]
fn a_mistake_is_named_with_its_line() {
    let hook = "[hook.h]\nverify = 'github'\nsecret = 'key'";
    let schedule = "[schedule.s]\nsession = 's'";
    for (start, text, words) in [
        ("[queue.q]", "limit = 0", "from 1 to"),
        ("[queue.q]", "per-key = { limit = 1 }", "did you mean `per_key`?"),
        ("[queue.q]", "per_key = { priority = 1 }", "unknown key"),
        ("[hook.h]", "verify = 'strip'", "did you mean `stripe`?"),
        (
            "[hook.h]\nverify = 'slack'",
            "secret = 'whsec_pasted'",
            "`hook.h.secret` must be a name in [secrets], and not",
        ),
        ("[hook.h]\nverify = 'slack'", "secret = []", "at least one"),
        (hook, "session = 'order-{id}'", "{/"),
        (hook, "session = 'order-{/id'", "}"),
        (hook, "session = 'a'\nid = 'fixed'", "only the first delivery"),
        (hook, "session = 'a'\ntolerance = '5m'", "signs no time"),
        (hook, "session = 'a'\nmax_bytes = 0", "from 1 to"),
        (schedule, "cron = '0 0 * *'", "five"),
        (schedule, "cron = '60 0 * * *'", "60"),
        (schedule, "cron = '0 0 30 2 *'", "never"),
        (schedule, "cron = '0 0 * * *'\nzone = 'Europe/Berln'", "Europe/Berln"),
        (schedule, "cron = '0 0 * * *'\nmissed = 'all'\noverlap = 'skip'", "must be \"queue\""),
        (
            "topics = ['tick']\n[schedule.s]\nsession = 's'\ncron = '@daily'",
            "topic = 'tik'",
            "in no mapper's",
        ),
        ("", "index = 'status'", "an array"),
        ("", "index = ['a', 'a']", "twice"),
        ("", "index = ['a=b']", "one of = ! < >"),
    ] {
        assert_last_line_is_refused(&format!("{start}\n{text}"), words);
    }
}
