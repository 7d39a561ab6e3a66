//! A run beside a bare wasmtime loop, a chained step beside a bare sync, throughput, and bytes for a step.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;
use std::time::{Duration, Instant};

use fjall::{Database, KeyspaceCreateOptions, PersistMode};
use flatrun::{Executor, Failure, Host, Json, Message, Work};
use flatrun_kernel::program::{self, Call, Delivery, Env, Event, Views};
use futures_util::future::join_all;
use serde_json::json;

use crate::{guest, percentile, scratch};

const STEPS: u32 = 1000;
const ROUNDS: usize = 9;
const CLIENTS: u32 = 64;
/// What fjall's log adds to a batch of one row, whose key has 12 bytes.
const FRAMING: usize = 59;

/// An executor that does nothing, and takes the path of any other.
struct Same;

impl Executor for Same {
    type Input = u64;
    type Output = u64;

    async fn run(&self, input: u64, _: &Work) -> Result<u64, Failure> {
        Ok(input)
    }
}

pub async fn measure() {
    let (bare_run, run) = flatrun::bench_floor(&fs::read(guest("steps")).unwrap(), &env(), 20_000);
    println!(
        "run            {run:.1?}, {:.2}x a bare wasmtime loop's {bare_run:.1?}",
        run.div_duration_f64(bare_run)
    );
    let (logged, stored) = bytes_of_a_step().await;
    println!("bytes          {logged} written to the log and {stored} stored, for a step");

    let dirs = [(); 3].map(|()| scratch());
    fs::write(dirs[2].path().join("key"), "a secret in a file").unwrap();
    let host = open(dirs[0].path(), "").await;
    let through_executor = open(dirs[1].path(), "settings.executor = 'same'").await;
    let with_secret = open(dirs[2].path(), "settings.executor = 'same'\n[secrets]\nkey.file = 'key'").await;
    let bare = Database::builder(dirs[0].path().join("bare")).open().unwrap();
    // In turns, so that a slow spell of the disk falls on all.
    let mut samples = [const { Vec::new() }; 7];
    for round in 0..ROUNDS {
        let times = [
            file_sync(dirs[0].path(), logged),
            fjall_sync(&bare, round, logged),
            sum(&host, format!("chain-{round}"), "chain", STEPS).await / STEPS,
            sum(&through_executor, format!("chain-{round}"), "chain", STEPS).await / STEPS,
            sum(&with_secret, format!("chain-{round}"), "chain", STEPS).await / STEPS,
            sum(&host, format!("fanout-{round}"), "fanout", STEPS).await / STEPS,
            crowd(&host, round).await,
        ];
        samples.iter_mut().zip(times).for_each(|(samples, time)| samples.push(time));
    }
    for host in [host, through_executor, with_secret] {
        host.close().await.unwrap();
    }
    let [file, fjall, step, real, secret, item, shared] = samples.map(|mut it| percentile(&mut it, 50));
    println!("chained step   {step:.1?}");
    for (name, sync) in [("a file's sync", file), ("fjall's sync", fjall)] {
        println!("  {:.2}x a run and {name} of {sync:.1?}", step.div_duration_f64(sync + bare_run));
    }
    for (name, each) in [("an Executor", real), ("an Executor, with a secret in a file", secret)] {
        println!("  {:.2}x that through {name}", each.div_duration_f64(step));
    }
    for (name, each) in [("chain", step), ("fanout", item), ("sessions", shared)] {
        println!("{name:<14} {:.0} steps/s", 1.0 / each.as_secs_f64());
    }
}

async fn open(dir: &Path, more: &str) -> Host {
    let program = guest("steps");
    let config = format!(
        "[[mapper]]\nname = 'steps'\ncomponent = '{}'\nallow = ['echo', 'same']\n{more}",
        program.display()
    );
    Host::builder().config_text(config, dir).executor("same", Same).open().await.unwrap()
}

async fn sum(host: &Host, session: String, shape: &str, steps: u32) -> Duration {
    let began = Instant::now();
    let answer = host.session(session).send(Message::new(json!({ shape: steps }))).await.unwrap();
    assert_eq!(answer.reply, Some(json!((0..steps).sum::<u32>()).into()), "{answer:?}");
    began.elapsed()
}

/// The time for a step, when each client runs 8 sessions of 10.
async fn crowd(host: &Host, round: usize) -> Duration {
    let client = async |client: u32| {
        for session in 0..8 {
            sum(host, format!("crowd-{round}-{client}-{session}"), "chain", 10).await;
        }
    };
    let began = Instant::now();
    join_all((0..CLIENTS).map(client)).await;
    began.elapsed() / (CLIENTS * 8 * 10)
}

/// In the log, and in the closed store. The sessions' ids have 32 characters, and the program's bytes count too.
async fn bytes_of_a_step() -> (usize, u64) {
    const SESSIONS: u32 = 20;
    let dir = scratch();
    let (host, data) = (open(dir.path(), "").await, dir.path().join(".flatrun/data"));
    for session in 0..SESSIONS {
        sum(&host, format!("{session:032}"), "chain", STEPS).await;
    }
    let logged = fs::read(data.join("0.jnl")).unwrap().iter().rposition(|&byte| byte != 0).unwrap();
    host.close().await.unwrap();
    (logged / (SESSIONS * STEPS) as usize, bytes_on_disk(&data) / u64::from(SESSIONS * STEPS))
}

fn bytes_on_disk(path: &Path) -> u64 {
    let inside = fs::read_dir(path).into_iter().flatten().map(|entry| bytes_on_disk(&entry.unwrap().path()));
    inside.sum::<u64>() + path.metadata().unwrap().blocks() * 512
}

/// A write and a sync, in blocks that the file has already.
fn file_sync(dir: &Path, bytes: usize) -> Duration {
    let (mut file, commit) = (File::create(dir.join("file")).unwrap(), vec![7; bytes]);
    (0..bytes as u64 * u64::from(STEPS))
        .step_by(4096)
        .for_each(|at| file.write_all_at(&[0; 4096], at).unwrap());
    file.sync_all().unwrap();
    let began = Instant::now();
    (0..STEPS).for_each(|_| file.write_all(&commit).and_then(|()| file.sync_data()).unwrap());
    began.elapsed() / STEPS
}

/// A batch of one row, synced as the store syncs.
fn fjall_sync(db: &Database, round: usize, bytes: usize) -> Duration {
    let (keyspace, row) =
        (db.keyspace("bare", KeyspaceCreateOptions::default).unwrap(), vec![7; bytes - FRAMING]);
    let began = Instant::now();
    for step in 0..STEPS {
        let mut batch = db.batch().durability(Some(PersistMode::SyncData));
        batch.insert(&keyspace, format!("{round:06}{step:06}"), &row[..]);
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
