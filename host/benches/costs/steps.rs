//! A run beside a bare wasmtime loop, a chained step beside a bare fjall sync, and throughput.

use std::time::{Duration, Instant};

use fjall::{Database, KeyspaceCreateOptions, PersistMode};
use flatrun::{Host, Json, Message};
use flatrun_kernel::program::{self, Call, Delivery, Env, Event, Views};
use futures_util::future::join_all;
use serde_json::json;

use crate::{guest, percentile, scratch};

const STEPS: u32 = 1000;
const ROUNDS: usize = 9;
const CLIENTS: u32 = 64;

pub async fn measure() {
    let (bare_run, run) = flatrun::bench_floor(&std::fs::read(guest("steps")).unwrap(), &env(), 20_000);
    println!(
        "run            {run:.1?}, {:.2}x a bare wasmtime loop's {bare_run:.1?}",
        run.div_duration_f64(bare_run)
    );

    let dir = scratch();
    let config = format!("[[mapper]]\nname = 'steps'\ncomponent = '{}'", guest("steps").display());
    let host = Host::builder().config_text(config, dir.path()).open().await.unwrap();
    let bare = Database::builder(dir.path().join("bare")).open().unwrap();
    // In turns, so that a slow spell of the disk falls on both.
    let (mut syncs, mut chains, mut fanouts, mut crowds) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for round in 0..ROUNDS {
        syncs.push(bare_sync(&bare, round));
        chains.push(sum(&host, format!("chain-{round}"), "chain", STEPS).await / STEPS);
        fanouts.push(sum(&host, format!("fanout-{round}"), "fanout", STEPS).await / STEPS);
        let client = async |client: u32| {
            for session in 0..8 {
                sum(&host, format!("crowd-{round}-{client}-{session}"), "chain", 10).await;
            }
        };
        let began = Instant::now();
        join_all((0..CLIENTS).map(client)).await;
        crowds.push(began.elapsed() / (CLIENTS * 8 * 10));
    }
    host.close().await.unwrap();
    let [sync, step, item, shared] =
        [syncs, chains, fanouts, crowds].map(|mut samples| percentile(&mut samples, 50));
    let (of_sync, of_both) = (step.div_duration_f64(sync), step.div_duration_f64(sync + bare_run));
    println!(
        "chained step   {step:.1?}, {of_sync:.2}x a bare fjall sync's {sync:.1?}, {of_both:.2}x a sync and a run"
    );
    for (name, each) in [("chain", step), ("fanout", item), ("sessions", shared)] {
        println!("{name:<14} {:.0} steps/s", 1.0 / each.as_secs_f64());
    }
}

async fn sum(host: &Host, session: String, shape: &str, steps: u32) -> Duration {
    let began = Instant::now();
    let answer = host.session(session).send(Message::new(json!({ shape: steps }))).await.unwrap();
    assert_eq!(answer.reply, Some(json!((0..steps).sum::<u32>()).into()), "{answer:?}");
    began.elapsed()
}

/// One batch of two small inserts, synced as the store syncs.
fn bare_sync(db: &Database, round: usize) -> Duration {
    let keyspace = db.keyspace("bare", KeyspaceCreateOptions::default).unwrap();
    let began = Instant::now();
    for step in 0..STEPS {
        let mut batch = db.batch().durability(Some(PersistMode::SyncData));
        batch.insert(&keyspace, format!("{round}-{step}"), [7; 100]);
        batch.insert(&keyspace, "head", step.to_be_bytes());
        batch.commit().unwrap();
    }
    began.elapsed() / STEPS
}

fn env() -> Env {
    let message = program::Message {
        id: "1".into(),
        sender: "bench".into(),
        topic: "chat".into(),
        body: json!({ "chain": STEPS }).into(),
        attachments: Vec::new(),
        delivery: Delivery::Queue,
        opens_turn: true,
    };
    let (settings, extra) = (Json::from(json!({})), Json::from(json!({ "program": "steps" })));
    let call = Call::Mapper(Event::Message(message));
    Env {
        session: "bench".into(),
        now_ms: 0,
        seed: 0,
        random_key: None,
        settings,
        views: Views::default(),
        call,
        extra,
    }
}
