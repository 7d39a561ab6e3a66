//! A store of sessions that sleep on timers: memory, the restart after a crash, and one command.

use std::time::Instant;

use futures_util::{StreamExt, stream};
use serde_json::json;

use crate::percentile;
use crate::served::{Served, flatrun, project, spawn};

const CLIENTS: usize = 64;
const DAY_MS: u64 = 24 * 60 * 60 * 1000;
const SENDS: usize = 21;

pub async fn measure(sessions: usize) {
    let dir = project();
    let served = Served::start(dir.path()).await;
    let nap = spawn(vec![json!({ "executor": "timer", "input": { "ms": DAY_MS } })], "all", json!([]));
    let fall_asleep = async |n| served.submit(&format!("sleeper-{n}"), json!([nap])).await;
    stream::iter(0..sessions).for_each_concurrent(CLIENTS, fall_asleep).await;
    let peak = served.peak_mb();

    // At once, so that the host has had no quiet spell in which to tidy its store.
    drop(served);
    let began = Instant::now();
    let served = Served::start(dir.path()).await;
    let restart = began.elapsed();
    drop(served);

    let send = |n: usize| {
        let began = Instant::now();
        let sent = flatrun(dir.path()).args(["send", &format!("new-{n}"), "--data", r#"{"do":[]}"#]).output();
        assert!(sent.unwrap().status.success());
        began.elapsed()
    };
    let mut sends: Vec<_> = (0..SENDS).map(send).collect();
    let (first, send) = (sends[0], percentile(&mut sends, 50));
    let resident = Served::start(dir.path()).await.resident_mb();
    println!(
        "{sessions} asleep: {peak:.0} MB at most while they were made, {resident:.0} MB in a new host; \
         answers {restart:.0?} after kill -9; send {send:.0?}, and {first:.0?} as the first after kill -9"
    );
}
