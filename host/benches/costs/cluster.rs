//! Real `serve` processes on one PostgreSQL, whose files are in `TMPDIR`: take-overs, stops and throughput.

#[path = "../../../tests/support/postgres.rs"]
mod postgres;

use std::time::{Duration, Instant};

use futures_util::future::join_all;
use rustix::process::Signal;
use serde_json::json;
use tempfile::TempDir;
use tokio::time::sleep;

use self::postgres::Postgres;
use crate::served::Served;
use crate::{guest, percentile, scratch};

const LEASE: Duration = Duration::from_secs(3);
const TAKE_OVERS: usize = 9;
const STOPS: usize = 500;
const STEPS: u32 = 1000;
const ROUNDS: usize = 9;
const CLIENTS: usize = 64;
const SESSIONS_EACH: u32 = 8;
const SESSION_STEPS: u32 = 10;

pub async fn measure() {
    let mut database = Postgres::start();
    // Its own default, which the tests go below.
    database.configure("shared_buffers = 128MB");
    let folders = [(); 3].map(|()| project(&database));
    let mut hosts = vec![Served::start(folders[0].path()).await];
    throughput(&hosts, "one host").await;

    let mut lapses = take_overs(&folders[1], &hosts[0], Signal::KILL).await;
    let [median, worst] = [50, 100].map(|percent| percentile(&mut lapses, percent).div_duration_f64(LEASE));
    println!("take-over      p50 {median:.2}, worst {worst:.2} lease periods of {LEASE:?} after kill -9");
    let mut handed = take_overs(&folders[1], &hosts[0], Signal::TERM).await;
    let [median, worst] = [50, 100].map(|percent| percentile(&mut handed, percent));
    println!("hand-over      p50 {median:.1?}, worst {worst:.1?} after SIGTERM");

    for folder in &folders[1..] {
        hosts.push(Served::start(folder.path()).await);
    }
    stops(&hosts[0], &hosts[1]).await;
    throughput(&hosts, "three hosts at once, in all").await;
}

pub async fn measure_backend() {
    let mut database = Postgres::start();
    database.configure("shared_buffers = 128MB");
    let folder = crate::served::project();
    let config = std::fs::read_to_string(folder.path().join("flatrun.toml")).unwrap();
    let config = format!("store = '{}'\npostgres.lease = '{LEASE:?}'\n{config}", database.url());
    std::fs::write(folder.path().join("flatrun.toml"), config).unwrap();
    crate::backend::search(folder.path(), 1_000_000).await;
    crate::backend::throughput(folder.path()).await;
}

fn project(database: &Postgres) -> TempDir {
    let dir = scratch();
    let config = format!(
        "store = '{}'\npostgres.lease = '{LEASE:?}'\n\
         limits = {{ lane_depth = 100_000_000, fuel = 100_000_000_000 }}\n\
         [[mapper]]\nname = 'p'\ncomponent = '{}'\ntopics = ['chat']\n\
         [[mapper]]\nname = 'steps'\ncomponent = '{}'\ntopics = ['steps']",
        database.url(),
        guest("puppet").display(),
        guest("steps").display()
    );
    std::fs::write(dir.path().join("flatrun.toml"), config).unwrap();
    dir
}

/// From the signal to a session's owner, until `heir` has stored a message in that session.
async fn take_overs(folder: &TempDir, heir: &Served, signal: Signal) -> Vec<Duration> {
    let mut samples = Vec::new();
    for number in 0..TAKE_OVERS {
        let (owner, session) =
            (Served::start(folder.path()).await, format!("moved-{}-{number}", signal.as_raw()));
        // It is never idle, so it stays with its owner, and has no work that a shutdown would wait for.
        owner.submit(&session, json!([{ "again": { "executor": "timer", "input": { "ms": 20 } } }])).await;
        // So that the tries fall all over the time between two renewals of the lease.
        sleep(LEASE.mul_f64(fastrand::f64())).await;
        let began = Instant::now();
        owner.end(signal);
        heir.submit(&session, json!([])).await;
        samples.push(began.elapsed());
        heir.stop(&session).await;
    }
    samples
}

async fn stops(owner: &Served, other: &Served) {
    let mut terminals = Vec::new();
    for number in 0..STOPS {
        let session = format!("spinner-{number}");
        owner.submit(&session, json!(["spin"])).await;
        sleep(Duration::from_millis(5)).await;
        let began = Instant::now();
        other.stop(&session).await;
        terminals.push(began.elapsed());
    }
    let [median, tail] = [50, 99].map(|percent| percentile(&mut terminals, percent));
    println!("stop           p50 {median:.1?}, p99 {tail:.1?} to the terminal record, through another host");
}

/// Each host has one `chain` or `fanout`, and its share of the clients of `sessions`.
async fn throughput(hosts: &[Served], label: &str) {
    let (mut chains, mut fanouts, mut crowds) = (Vec::new(), Vec::new(), Vec::new());
    for round in 0..ROUNDS {
        let prefix = &format!("{}-{round}", hosts.len());
        for (shape, samples) in [("chain", &mut chains), ("fanout", &mut fanouts)] {
            let each = |(number, host)| sum(host, format!("{shape}-{prefix}-{number}"), shape, STEPS);
            let began = Instant::now();
            join_all(hosts.iter().enumerate().map(each)).await;
            samples.push(began.elapsed() / (STEPS * hosts.len() as u32));
        }
        let client = async |client: usize| {
            for session in 0..SESSIONS_EACH {
                let session = format!("crowd-{prefix}-{client}-{session}");
                sum(&hosts[client % hosts.len()], session, "chain", SESSION_STEPS).await;
            }
        };
        let began = Instant::now();
        join_all((0..CLIENTS).map(client)).await;
        crowds.push(began.elapsed() / (CLIENTS as u32 * SESSIONS_EACH * SESSION_STEPS));
    }
    for (name, mut samples) in [("chain", chains), ("fanout", fanouts), ("sessions", crowds)] {
        println!("{name:<14} {:.0} steps/s on {label}", 1.0 / percentile(&mut samples, 50).as_secs_f64());
    }
}

async fn sum(host: &Served, session: String, shape: &str, steps: u32) {
    let (_, answer) =
        host.post(&session, &json!({ "topic": "steps", "body": { shape: steps }, "wait": true })).await;
    assert_eq!(answer["reply"], (0..steps).sum::<u32>(), "{answer}");
}
