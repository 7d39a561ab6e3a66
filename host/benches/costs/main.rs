//! What flatrun costs, beside the least that it could. `make bench` runs it; a word after it picks parts.

#![allow(clippy::unwrap_used, reason = "in a benchmark, a panic is the failure")]

mod age;
mod agent;
mod backend;
#[cfg(feature = "postgres")]
mod cluster;
mod crowding;
mod edits;
mod foreign;
mod growth;
#[path = "../../../tests/support/provider/mod.rs"]
mod provider;
mod served;
mod sleepers;
mod steps;
mod stops;
mod streams;

use std::path::{Path, PathBuf};
use std::time::Duration;

use tempfile::TempDir;

// As in the binary.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[tokio::main]
async fn main() {
    let picked: Vec<String> = std::env::args().skip(1).filter(|arg| !arg.starts_with('-')).collect();
    let wanted = |part: &str| picked.is_empty() || picked.iter().any(|name| name == part);
    if wanted("steps") {
        steps::measure().await;
    }
    if wanted("stops") {
        stops::measure().await;
    }
    if wanted("agent") {
        agent::measure().await;
    }
    if wanted("streams") {
        streams::measure().await;
    }
    if wanted("edits") {
        edits::measure().await;
    }
    if wanted("age") {
        age::measure().await;
    }
    if wanted("sleepers") {
        sleepers::measure(100_000).await;
    }
    if wanted("million") {
        sleepers::measure(1_000_000).await;
    }
    if wanted("search") {
        backend::search(served::project().path(), 1_000_000).await;
    }
    if wanted("queues") {
        backend::waiting().await;
        backend::throughput(served::project().path()).await;
    }
    if wanted("foreign") {
        foreign::measure().await;
    }
    if wanted("growth") {
        growth::measure().await;
    }
    if wanted("crowding") {
        crowding::measure().await;
    }
    #[cfg(feature = "postgres")]
    if wanted("cluster") {
        cluster::measure().await;
    }
    #[cfg(feature = "postgres")]
    if wanted("cluster-backend") {
        cluster::measure_backend().await;
    }
}

fn guest(name: &str) -> PathBuf {
    let built = Path::new(env!("CARGO_MANIFEST_DIR")).join("../guests/target/wasm32-unknown-unknown/release");
    built.join(format!("{name}.wasm")).canonicalize().expect("run `make guests` first")
}

/// On the build's disk: the system's temporary folder may be in memory, where a sync is free.
fn scratch() -> TempDir {
    tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap()
}

fn percentile(samples: &mut [Duration], percent: usize) -> Duration {
    samples.sort();
    samples[(samples.len() * percent).div_ceil(100) - 1]
}
