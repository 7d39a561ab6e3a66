//! What a quiet session feels of a busy one, and what a host does when it is sent more than it can do.

use std::time::{Duration, Instant};

use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::percentile;
use crate::served::{Served, project, spawn};

const CLIENTS: usize = 500;

pub async fn measure() {
    let echo = json!({ "executor": "echo", "input": 0 });
    let hogs = [
        ("nothing", json!([])),
        ("an endless chain", json!([{ "again": echo }])),
        ("a spinning guest", json!(["spin"])),
        (
            "100,000 `each` joins",
            json!([spawn(vec![echo.clone(); 100_000], "each", json!([{ "incr": "n" }]))]),
        ),
    ];
    for (name, hog) in hogs {
        let dir = project();
        let served = Served::start(dir.path()).await;
        served.submit("hog", hog).await;
        let (mut waits, since) = (Vec::new(), Instant::now());
        while since.elapsed() < Duration::from_secs(2) {
            let began = Instant::now();
            served.tell("quiet", json!([])).await;
            waits.push(began.elapsed());
        }
        let [p50, p99, worst] = [50, 99, 100].map(|percent| percentile(&mut waits, percent));
        println!("a turn beside {name}: p50 {p50:.1?}, p99 {p99:.1?}, worst {worst:.1?}");
    }
    for seconds in [3, 30] {
        flood(Duration::from_secs(seconds), &echo).await;
    }
}

/// Clients that never wait for an answer start sessions that take 20 steps each.
async fn flood(time: Duration, echo: &Value) {
    let dir = project();
    let served = Served::start(dir.path()).await;
    let steps = (0..20).fold(json!([]), |then, _| json!([spawn(vec![echo.clone()], "all", then)]));
    let (began, message) = (Instant::now(), json!({ "body": { "do": steps } }));
    let client = async |client: usize| {
        let mut taken = 0;
        while began.elapsed() < time {
            taken += usize::from(served.post(&format!("{client}-{taken}"), &message).await.0.is_success());
        }
        taken
    };
    let taken: usize = join_all((0..CLIENTS).map(client)).await.into_iter().sum();
    let after = Instant::now();
    served.tell("last", steps).await;
    println!(
        "flood of {time:?}: {taken} sessions taken, {:.0} MB at most, caught up {:.1?} after it",
        served.peak_mb(),
        after.elapsed()
    );
}
