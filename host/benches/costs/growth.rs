//! Whether time and memory grow faster than the job: each job at its usual size and at ten times that.

use std::time::{Duration, Instant};

use futures_util::{StreamExt, stream};
use serde_json::{Value, json};

use crate::percentile;
use crate::served::{Served, project, spawn};

/// What one message adds.
const KEYS: usize = 100;
const CELLS: usize = 10;

pub async fn measure() {
    compare("batch width", 10_000, async |served, n| batch(served, n, "all").await).await;
    compare("each joins", 10_000, async |served, n| batch(served, n, "each").await).await;
    compare("KV keys", 100_000, keys).await;
    compare("pending", 1_000, pending).await;
    compare("transcript", 10_000, transcript).await;
}

async fn compare(name: &str, usual: usize, job: impl AsyncFn(&Served, usize)) {
    print!("{name:<14}");
    for size in [usual, 10 * usual] {
        let (mut times, mut peak) = (Vec::new(), 0_f64);
        for _ in 0..3 {
            let dir = project();
            // The first host compiles, which takes more memory than most jobs.
            drop(Served::start(dir.path()).await);
            let served = Served::start(dir.path()).await;
            let (before, began) = (served.resident_mb(), Instant::now());
            job(&served, size).await;
            times.push(began.elapsed() / size as u32);
            peak = peak.max(served.peak_mb() - before);
        }
        let each: Duration = percentile(&mut times, 50);
        print!(" {size:>8}: {each:>8.1?} each, {peak:>4.0} MB;");
    }
    println!();
}

fn echo() -> Value {
    json!({ "executor": "echo", "input": 0 })
}

async fn batch(served: &Served, width: usize, join: &str) {
    let count = json!([{ "incr": "joins" }, { "reply": "joined" }]);
    served.tell("s", json!([spawn(vec![echo(); width], join, count)])).await;
    let joins = served.tell("s", json!([{ "reply-get": "joins" }])).await;
    assert_eq!(joins, if join == "all" { 1 } else { width });
}

/// Reads and writes keys that lie all over the session's.
async fn keys(served: &Served, keys: usize) {
    let key = |n: usize| (n as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15).to_string();
    for first in (0..keys).step_by(KEYS) {
        served.tell("s", (first..first + KEYS).map(|n| json!({ "incr": key(n) })).collect()).await;
    }
    assert_eq!(served.tell("s", json!([{ "reply-get": key(keys - 1) }])).await, 1);
}

/// Queues messages behind a turn that waits, and then lets them all through.
async fn pending(served: &Served, messages: usize) {
    let gate = json!({ "executor": "inbox", "input": { "topic": "go" } });
    served.submit("s", json!([spawn(vec![gate], "all", json!([]))])).await;
    let queue = async |_| served.submit("s", json!([{ "incr": "n" }])).await;
    stream::iter(1..messages).for_each_concurrent(16, queue).await;
    served.post("s", &json!({ "body": null, "topic": "go", "wait": true })).await;
    assert_eq!(served.tell("s", json!([{ "reply-get": "n" }])).await, messages - 1);
}

/// Never folds.
async fn transcript(served: &Served, cells: usize) {
    let cell = json!({ "user": { "text": "a line of a transcript. ".repeat(8) } });
    for _ in 0..cells / CELLS {
        served.tell("s", vec![json!({ "append": cell }); CELLS].into()).await;
    }
    assert_eq!(served.tell("s", json!(["reply-env"])).await["views"]["cells"], cells);
}
