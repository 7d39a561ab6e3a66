//! A run's cost beside the least that wasmtime can do it for.

use std::hint::black_box;
use std::sync::Arc;
use std::time::{Duration, Instant};

use flatrun_kernel::program::{Env, Outcome};
use wasmtime::component::Component;
use wasmtime::{Config, Store};

use super::deadline::Deadline;
use super::guest::{EmptySession, Guest};
use super::{Bounds, Ran, Sandbox, Snapshot, engine, link, lower, wrap};

/// The two loops take turns, so that a busy machine slows both alike.
const ROUNDS: u32 = 20;

/// The time of one run in a bare wasmtime loop, and in [`Sandbox::run`]: each the median of its rounds.
///
/// The bare loop has the same pool and imports, fuel, a fresh instance for each run and an argument
/// built once. It has no epochs, memory limit, canonical NaNs or checks of the outcome.
///
/// # Panics
/// If the program does not load, aborts or faults.
pub fn bench_floor(bytes: &[u8], env: &Env, runs: u32) -> (Duration, Duration) {
    let snapshot: Arc<dyn Snapshot> = Arc::new(EmptySession);
    let bounds = Bounds { fuel: 2_000_000_000, memory_mb: 256, slice: true, cancel: Some(Arc::default()) };

    let cache = tempfile::tempdir().expect("a temporary directory");
    let sandbox = Sandbox::new(cache.path().to_owned(), 1).expect("a sandbox");
    let program = sandbox.load(bytes).expect("the program loads");
    let unsliced = Bounds { slice: false, ..bounds.clone() };
    let run = |bounds| sandbox.run(&program, env, Arc::clone(&snapshot), bounds);
    let ours = || {
        let ran = match run(&bounds) {
            Ran::Interrupted => run(&unsliced),
            ran => ran,
        };
        let worked = matches!(&ran, Ran::Finished { outcome, .. } if !matches!(outcome, Outcome::Abort(_) | Outcome::Fault(_)));
        assert!(worked, "{ran:?}");
    };

    let engine = engine::pooled(Config::new().consume_fuel(true).clone(), 1).expect("a pooled engine");
    let encoded = program.wrapped.then(|| wrap::into_component(bytes).expect("the module wraps"));
    let component = Component::from_binary(&engine, encoded.as_deref().unwrap_or(bytes));
    let linked = link::link(&component.expect("the program compiles")).expect("the program links");
    let (argument, deadline) = (lower::env(env), Deadline::from_now(&unsliced));
    let bare = || {
        let guest = Guest::new(env, Arc::clone(&snapshot), bounds.memory_mb, deadline.clone());
        let mut store = Store::new(&engine, guest);
        store.set_fuel(bounds.fuel).expect("fuel is on");
        let instance = linked.instantiate(&mut store).expect("an instance");
        black_box(instance.call_run(&mut store, &argument).expect("the program runs"));
    };

    let each = runs.div_ceil(ROUNDS).max(1);
    let (floors, costs) = (0..ROUNDS).map(|_| (time(each, bare), time(each, ours))).unzip();
    (median(floors), median(costs))
}

fn time(runs: u32, run: impl Fn()) -> Duration {
    let start = Instant::now();
    (0..runs).for_each(|_| run());
    start.elapsed() / runs
}

fn median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times[times.len() / 2]
}
