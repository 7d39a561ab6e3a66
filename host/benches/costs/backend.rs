//! Search among many sessions, and work that waits behind a rate or goes through a queue.

use std::path::Path;
use std::time::{Duration, Instant};

use futures_util::{StreamExt, stream};
use serde_json::{Value, json};

use crate::percentile;
use crate::served::{Served, flatrun, project, spawn};

const CLIENTS: usize = 64;
const SEARCHES: usize = 21;
const WAITING: usize = 100_000;
const THROUGH_A_QUEUE: usize = 10_000;

/// Adds to the config, whose last table is the mapper's.
fn configure(dir: &Path, more: &str) {
    let file = dir.join("flatrun.toml");
    std::fs::write(&file, format!("{}\n{more}", std::fs::read_to_string(&file).unwrap())).unwrap();
}

/// A command leaves the store with no log, which the next host would hold in memory.
fn tidy(dir: &Path) {
    assert!(flatrun(dir).args(["send", "tidy", "--data", r#"{"do":[]}"#]).output().unwrap().status.success());
}

/// A hundred of the sessions are overdue.
pub async fn search(dir: &Path, sessions: usize) {
    let served = Served::start(dir).await;
    let set = |key, value| json!({ "kv-set": { "key": key, "value": value } });
    let make = async |n: usize| {
        let status = if n.is_multiple_of(sessions / 100) { "overdue" } else { "paid" };
        let steps = json!([set("status", json!(status)), set("due", json!(n * 7919 % sessions))]);
        served.tell(&format!("customer-{n}"), steps).await;
    };
    stream::iter(0..sessions).for_each_concurrent(CLIENTS, make).await;
    configure(dir, "index = ['status', 'due']");
    let began = Instant::now();
    served.get("sessions?where=status%3Doverdue").await;
    println!("{sessions} sessions: two indexes built from what is stored in {:.1?}", began.elapsed());
    drop(served);

    let served = Served::start(dir).await;
    for query in [
        "where=status%3Doverdue",
        "where=due%3C100",
        "where=status%3Doverdue&where=due%3E%3D0&state=idle&sort=due",
        "where=status%3Dpaid&sort=due&descending=true&limit=100",
    ] {
        let mut times = Vec::new();
        for _ in 0..SEARCHES {
            let began = Instant::now();
            let found = served.get(&format!("sessions?{query}")).await;
            times.push(began.elapsed());
            assert_eq!(found.as_array().unwrap().len(), 100);
        }
        println!("  first {:.1?}, median {:.1?}: {query}", { times[0] }, percentile(&mut times, 50));
    }
}

/// Sessions that sleep on timers are the yardstick. Their host runs the program as often, so it has that in memory too.
pub async fn waiting() {
    for (executor, input) in [("timer", json!({ "ms": 86_400_000 })), ("echo", json!(1))] {
        let dir = project();
        configure(dir.path(), "[executor.echo]\nrate = '5/s'");
        let served = Served::start(dir.path()).await;
        let step = spawn(vec![json!({ "executor": executor, "input": input })], "all", json!([]));
        let wait = async |n| served.submit(&format!("waiter-{n}"), json!([step])).await;
        stream::iter(0..WAITING).for_each_concurrent(CLIENTS, wait).await;
        let peak = served.peak_mb();
        drop(served);
        tidy(dir.path());
        let served = Served::start(dir.path()).await;
        let before = served.processor_time();
        for n in 0..100 {
            if executor == "timer" {
                served.tell(&format!("new-{n}"), json!([])).await;
            }
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
        println!(
            "{WAITING} sessions that wait on `{executor}`: {peak:.0} MB at most while they were made, \
             {:.0} MB in a new host after 20 s, which took {:?} of processor time",
            served.resident_mb(),
            served.processor_time() - before
        );
    }

    let dir = project();
    configure(dir.path(), "[executor.echo]\nrate = '5/s'");
    let served = Served::start(dir.path()).await;
    served
        .submit(
            "wide",
            json!([spawn(vec![json!({ "executor": "echo", "input": 1 }); WAITING], "all", json!([]))]),
        )
        .await;
    tokio::time::sleep(Duration::from_secs(5)).await;
    drop(served);
    tidy(dir.path());
    let served = Served::start(dir.path()).await;
    tokio::time::sleep(Duration::from_secs(5)).await;
    println!("one batch of {WAITING} behind 5/s: {:.0} MB in a new host", served.resident_mb());
}

pub async fn throughput(dir: &Path) {
    configure(dir, "[queue.q]\nlimit = 100\nper_key.limit = 10");
    let served = Served::start(dir).await;
    let work = |key: Value| json!({ "executor": "echo", "input": 1, "extra": { "queue": "q", "key": key } });
    let began = Instant::now();
    let send = async |n: usize| {
        drop(served.tell(&format!("s{n}"), json!([spawn(vec![work(json!(n % 50))], "all", json!([]))])).await)
    };
    stream::iter(0..THROUGH_A_QUEUE).for_each_concurrent(CLIENTS, send).await;
    let (sessions, began) = (began.elapsed(), Instant::now());
    served.tell("wide", json!([spawn(vec![work(Value::Null); THROUGH_A_QUEUE], "all", json!([]))])).await;
    let [sessions, batch] =
        [sessions, began.elapsed()].map(|took| THROUGH_A_QUEUE as f64 / took.as_secs_f64());
    println!(
        "through a queue: {sessions:.0} starts/s from many sessions, {batch:.0} from one batch with one key"
    );
}
