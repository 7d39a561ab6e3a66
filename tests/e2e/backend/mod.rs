//! Hooks, schedules, rates and queues, and search. Those that several hosts share are in `cluster`.

pub mod hooks;
mod queues;
mod receipts;
mod schedules;
pub mod search;

use serde_json::{Value, json};

use crate::support::*;

/// A step that spawns the work, and does nothing on its join.
pub fn spawn_all(work: impl IntoIterator<Item = Value>) -> Value {
    json!({ "spawn": { "work": Value::from_iter(work), "join": "all" } })
}

pub fn in_queue(executor: &str, input: Value, extra: Value) -> Value {
    json!({ "executor": executor, "input": input, "extra": extra })
}

/// In order, the times of the sessions' records of one kind.
pub fn times(api: &Client, sessions: &[String], kind: &str) -> Vec<u64> {
    let records = sessions.iter().flat_map(|session| api.records(session, kind));
    let mut times = Vec::from_iter(records.map(|record| record["at"].as_u64().unwrap()));
    times.sort_unstable();
    times
}

/// A slow machine can only make the starts sparser.
#[track_caller]
pub fn assert_at_most(count: usize, period_ms: u64, starts: &[u64]) {
    assert!(
        starts.len() > count && starts.windows(count + 1).all(|it| it[count] - it[0] >= period_ms),
        "{starts:?}"
    );
}

/// The times, in seconds, for which the schedule `tick` has sent a message to the session `s`.
pub fn firings(api: &Client) -> Vec<i64> {
    let ids = api
        .records("s", "message-admitted")
        .into_iter()
        .map(|record| record["id"].as_str().unwrap().to_owned());
    ids.filter_map(|id| {
        Some(id.strip_prefix("schedule:tick:")?.parse::<jiff::Timestamp>().unwrap().as_second())
    })
    .collect()
}

#[track_caller]
pub fn assert_every_second(firings: &[i64]) {
    assert!(firings.windows(2).all(|pair| pair[1] == pair[0] + 1), "{firings:?}");
}

fn assert_sound(project: &Project) {
    assert_eq!(project.run(&["verify"]).exits(0).line()["damage"], json!([]));
}
