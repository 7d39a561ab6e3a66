//! What it costs that sessions bring their own code, and what a quiet session feels of code that spins or hoards.

use std::path::Path;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use rustix::process::Signal;
use serde_json::json;
use tempfile::TempDir;

use crate::served::Served;
use crate::{guest, percentile, scratch};

const PROGRAMS: usize = 10_000;
const CLIENTS: usize = 8;
const RULES: &str = include_str!("../../../examples/billing/main.ts");

pub async fn measure() {
    first_answers().await;
    many_programs().await;
    neighbours().await;
}

/// With the default limits.
fn project() -> TempDir {
    let (dir, puppet) = (scratch(), guest("puppet"));
    let config = format!("[[mapper]]\nname = 'p'\ncomponent = '{}'\nreplaceable = true", puppet.display());
    std::fs::write(dir.path().join("flatrun.toml"), config).unwrap();
    dir
}

/// The billing example, with a handler that makes it differ from every other.
fn source(body: &str) -> String {
    format!("{RULES}\nexport const asked = onMessage('chat', (cx) => {{ {body} }});")
}

async fn adopt_and_ask(served: &Served, n: usize) {
    let session = format!("s{n}");
    served.adopt(&session, &source(&format!("cx.reply({n})"))).await;
    assert_eq!(served.tell(&session, json!([])).await, n);
}

async fn first_answers() {
    let dir = project();
    // The first use on a machine compiles the interpreter.
    adopt_and_ask(&Served::start(dir.path()).await, 0).await;
    let (served, mut times) = (Served::start(dir.path()).await, Vec::new());
    for n in 1..=101 {
        let began = Instant::now();
        adopt_and_ask(&served, n).await;
        times.push(began.elapsed());
    }
    let [p50, worst] = [50, 100].map(|percent| percentile(&mut times[1..], percent));
    println!(
        "from an upload to its first answer: p50 {p50:.1?}, worst {worst:.1?}; a host's first {:.1?}",
        times[0]
    );
}

fn megabytes_in(folder: &Path) -> f64 {
    use std::os::unix::fs::MetadataExt;
    let size = |entry: std::fs::DirEntry| match entry.metadata().unwrap() {
        found if found.is_dir() => megabytes_in(&entry.path()),
        found => found.blocks() as f64 * 512.0 / 1e6,
    };
    std::fs::read_dir(folder).unwrap().flatten().map(size).sum()
}

async fn many_programs() {
    let dir = project();
    let served = Served::start(dir.path()).await;
    adopt_and_ask(&served, PROGRAMS).await;
    served.end(Signal::TERM);
    let before = megabytes_in(dir.path());
    let (served, began) = (Served::start(dir.path()).await, Instant::now());
    let client = async |first| {
        for n in (first..PROGRAMS).step_by(CLIENTS) {
            adopt_and_ask(&served, n).await;
        }
    };
    join_all((0..CLIENTS).map(client)).await;
    let (took, peak) = (began.elapsed(), served.peak_mb());
    served.end(Signal::TERM);
    let (sources, disk) = ((PROGRAMS * source("").len()) as f64 / 1e6, megabytes_in(dir.path()) - before);
    println!(
        "{PROGRAMS} programs, {sources:.0} MB of source: {took:.1?}, {peak:.0} MB at most, {disk:.0} MB more on disk"
    );
}

async fn neighbours() {
    let hogs = [
        ("nothing", ""),
        ("spins", "for (;;);"),
        ("hoards memory", "const all = []; for (;;) all.push(new Uint8Array(1 << 22).fill(1));"),
        (
            "hoards storage",
            "cx.set(crypto.randomUUID(), Buffer.from(crypto.getRandomValues(new Uint8Array(65_000))).toString('hex').repeat(7));",
        ),
        (
            "hoards storage in small pieces",
            "cx.set(crypto.randomUUID(), Buffer.from(crypto.getRandomValues(new Uint8Array(7500))).toString('hex'));",
        ),
        ("hoards work", "cx.spawn(Array(5000).fill(timer({ ms: 1e9 })), { background: true });"),
    ];
    for ((name, hog), sessions) in hogs.into_iter().flat_map(|hog| [1, 8].map(|count| (hog, count))).skip(1) {
        let dir = project();
        let served = Served::start(dir.path()).await;
        served.adopt("hog-*", &source(hog)).await;
        adopt_and_ask(&served, 0).await;
        let until = Instant::now() + Duration::from_secs(10);
        let hog = async |n| {
            while !hog.is_empty() && Instant::now() < until {
                let (session, message) = (format!("hog-{n}"), json!({ "body": 0, "wait": true }));
                let _may_time_out =
                    tokio::time::timeout_at(until.into(), served.post(&session, &message)).await;
            }
        };
        let quiet = async {
            let mut waits = [Vec::new(), Vec::new()];
            while Instant::now() < until {
                for (session, waits) in ["plain", "s0"].into_iter().zip(&mut waits) {
                    let began = Instant::now();
                    served.tell(session, json!([])).await;
                    waits.push(began.elapsed());
                    tokio::time::sleep(Duration::from_millis(2)).await;
                }
            }
            waits.map(|mut waits| [50, 99].map(|percent| percentile(&mut waits, percent)))
        };
        let ([plain, own], _) = tokio::join!(quiet, join_all((0..sessions).map(hog)));
        println!(
            "p50 and p99 beside {sessions} that {name}: the config's code {plain:.1?}, its own {own:.1?}"
        );
    }
}
