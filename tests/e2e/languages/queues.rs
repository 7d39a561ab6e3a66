//! Work in a queue, and timers with a cron expression.

use super::*;

in_every_language!(
    work_joins_a_queue_and_a_timer_follows_cron,
    a_priority_out_of_range_is_a_fault_that_names_the_field
);

fn work_joins_a_queue_and_a_timer_follows_cron(language: &str) {
    let served = Served::new(&mapper(language, "[queue.api]\nlimit = 1"));
    served.send("s", "queues", &json!(null));
    let queued = |extra: Value| json!({ "executor": "echo", "input": 0, "extra": extra });
    let timer = |input: Value| json!({ "executor": "timer", "input": input });
    // Only these have a key that may be of either type. The host goes by its text.
    let number = if ["python", "js"].contains(&language) { json!(0) } else { json!("0") };
    let work = json!([
        queued(json!({ "queue": "api" })),
        queued(json!({ "queue": "api", "key": TEXT, "priority": -100, "retry": { "attempts": 3 } })),
        queued(json!({ "queue": "api", "key": number, "priority": 100 })),
        timer(json!({ "cron": "* * * * * *" })),
        timer(json!({ "cron": "*/2 * * * * *", "zone": "Europe/Berlin" })),
    ]);
    let ended = served.project.await_record("s", "turn-ended", 1);
    assert_eq!(served.project.records("s", "run")[0]["outcome"]["done"][0]["spawn"]["work"], work);

    let seals = ended["reply"]["seals"].as_array().unwrap();
    let results = Vec::from_iter(seals.iter().map(|it| it["seal"]["ok"].as_u64().unwrap()));
    let sent = served.project.records("s", "message-admitted")[0]["at"].as_u64().unwrap();
    assert!(matches!(*results, [0, 0, 0, first, second] if first > sent && second > sent), "{results:?}");
}

fn a_priority_out_of_range_is_a_fault_that_names_the_field(language: &str) {
    let served = Served::new(&mapper(language, "[queue.api]\nlimit = 1"));
    let field = if language == "go" { "Priority" } else { "priority" };
    for priority in [-101, 101] {
        let words = format!("`{field}` must be a whole number from -100 to 100, not {priority}");
        assert_says(&served.fault("priority", &json!(priority)), &[&words]);
    }
}

#[test]
fn python_and_javascript_name_a_mistake_in_a_queue_or_a_timer() {
    for (language, place) in [("python", "src/main.py:"), ("js", "src/main.ts:")] {
        let served = Served::new(&mapper(language, ""));
        for (topic, given, words) in [
            ("terms", json!({ "key": "a" }), "`key` and `priority` need a `queue`"),
            ("terms", json!({ "priority": 0 }), "`key` and `priority` need a `queue`"),
            ("terms", json!({ "queue": 7 }), "`queue` must be a string, not 7"),
            ("terms", json!({ "queue": "api", "key": true }), "`key` must be a string or a number"),
            ("terms", json!({ "queue": "api", "key": [1] }), "`key` must be a string or a number"),
            ("terms", json!({ "queue": "api", "priority": 1.5 }), "`priority` must be a whole number"),
            ("terms", json!({ "queue": "api", "priority": "1" }), "`priority` must be a whole number"),
            ("when", json!({}), "a timer takes one of"),
            ("when", json!({ "cron": "@daily", "ms": 1 }), "a timer takes one of"),
            ("when", json!({ "ms": 1, "zone": "UTC" }), "`zone` goes only with `cron`"),
            ("when", json!({ "cron": 5 }), "`cron` must be a string, not 5"),
            ("when", json!({ "cron": "@daily", "zone": 1 }), "`zone` must be a name"),
        ] {
            assert_says(&served.fault(topic, &given), &[words, place]);
        }
    }
}
