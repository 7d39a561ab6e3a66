//! Times, durations and retry policies, in the forms that each language's arithmetic gives.

use super::*;

in_every_language!(times_are_taken_for_what_they_mean, nan_is_a_fault_that_names_the_field);

fn times_are_taken_for_what_they_mean(language: &str) {
    let served = Served::new(&mapper(language, ""));
    served.reply("s", "times", &json!(null));
    let now = served.project.records("s", "message-admitted")[0]["at"].as_u64().unwrap();
    let timer = |input: Value| json!({ "executor": "timer", "input": input });
    let retrying = |policy: Value| json!({ "executor": "echo", "input": 0, "extra": { "retry": policy } });
    let work = json!([
        timer(json!({ "ms": 1500 })),
        timer(json!({ "ms": 1 })),
        timer(json!({ "ms": 0 })),
        timer(json!({ "at": now + 3_600_000 })),
        timer(json!({ "at": 0 })),
        { "executor": "echo", "input": 0, "timeout_ms": 2501, "retries": 2 },
        retrying(json!({
            "attempts": 3, "initial_ms": 250, "max_ms": 86_400_000, "factor": 1.5,
            "statuses": [418, 503], "exits": [75],
        })),
        retrying(json!({})),
    ]);
    let batch = &served.project.records("s", "run")[0]["outcome"]["done"][0]["spawn"];
    assert_eq!((&batch["work"], &batch["limit"]), (&work, &json!(2)));
}

fn nan_is_a_fault_that_names_the_field(language: &str) {
    let served = Served::new(&mapper(language, ""));
    let fields: &[&str] = match language {
        "rust" => &["factor"],
        "go" => &["Factor"],
        "js" => &["ms", "at", "timeoutMs", "initialMs", "maxMs", "factor"],
        _ => &["ms", "at", "timeout_ms", "initial_ms", "max_ms", "factor"],
    };
    for field in fields {
        assert_says(
            &served.fault("not-finite", &json!(field)),
            &[&format!("`{field}` must be a finite number")],
        );
    }
}
