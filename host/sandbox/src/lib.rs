//! Loads programs with wasmtime, refuses those that are not flat, and runs them.

#![allow(missing_docs, reason = "not a public API; what `flatrun` re-exports is documented")]

#[cfg(feature = "bench")]
mod bench;
mod cache;
mod compiler;
mod deadline;
mod ending;
mod engine;
mod error;
mod flat;
mod foreign;
mod guest;
mod halt;
mod instance;
mod lift;
mod link;
mod log;
mod lower;
mod memory;
#[cfg(test)]
#[path = "../../../tests/support/mutate.rs"]
mod mutate;
mod random;
mod reads;
mod run;
pub mod script;
mod spares;
#[cfg(test)]
mod tests;
mod ticker;
mod wasi;
mod world;
mod wrap;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use flatrun_kernel::cell::Cell;
use flatrun_kernel::json::Json;
use flatrun_kernel::limits::OUTCOME;
use flatrun_kernel::program::{Env, Outcome};
use wasmtime::Engine;
use wasmtime::component::Component;

#[cfg(feature = "bench")]
pub use self::bench::bench_floor;
pub use self::cache::Cache;
pub use self::deadline::thread_time;
pub use self::error::LoadError;
use self::instance::{Code, Linked};
use self::script::Interpreters;
pub use self::spares::SPARE_SLOTS;
use self::spares::Spares;
use self::ticker::Ticker;
use self::world::{PACKAGE, VERSION};
pub use self::{engine::on_demand, memory::MemoryLimiter, wrap::is_core_module};

mod bindings {
    wasmtime::component::bindgen!({ path: "wit", world: "program" });
}
use self::bindings::flatrun::program::types as wit;

/// Loads and runs programs. All threads of a host share one.
pub struct Sandbox {
    /// Fastest first. A component runs on the first engine whose limits it fits.
    tiers: Vec<Tier>,
    ticker: Ticker,
    spares: Spares,
    pub cache_dir: PathBuf,
    pub interpreters: Arc<Interpreters>,
}

struct Tier {
    engine: Engine,
    cache: Cache,
}

/// A program that is ready to run, in the sandbox that loaded it.
#[derive(Clone)]
pub struct Loaded {
    /// The SHA-256 of the file as it was given.
    pub digest: String,
    /// Whether the file was a core module.
    pub wrapped: bool,
    pub imports: Vec<String>,
    pub world: String,
    linked: Arc<Linked>,
}

/// A session as it stood when the run began. An error means that the store failed.
///
/// A long `scan` or `cells` of the guest's arrives as several short ones, until one is not full.
pub trait Snapshot: Send + Sync {
    fn get(&self, key: &str) -> Result<Option<Json>, String>;
    fn scan(&self, prefix: &str, after: Option<&str>, limit: u32) -> Result<Vec<(String, Json)>, String>;
    fn cells(&self, start: u64, limit: u32) -> Result<Vec<Cell>, String>;
    fn blob(&self, digest: &str, offset: u64, length: u32) -> Result<Option<Vec<u8>>, String>;
}

/// Decides whether a run may have more time and memory. If it refuses, the run ends as
/// [`Ran::Interrupted`], which the guest cannot observe. It is called on the run's own thread.
pub trait Supervisor: Send + Sync {
    /// Asked about every millisecond.
    fn may_go_on(&self) -> bool;
    /// Asked before the instance's memories and tables grow to this many bytes in all.
    fn may_hold(&self, bytes: u64) -> bool;
    /// Whether the host has nothing else to do, so that another thread may make the program's next instance.
    fn is_alone(&self) -> bool {
        false
    }
}

/// What one run may spend.
#[derive(Clone, Debug)]
pub struct Bounds {
    pub fuel: u64,
    /// For all of the instance's memories and tables together. Over 4096 counts as 4096.
    pub memory_mb: u64,
    /// Whether to interrupt the run after a few milliseconds of processor time.
    pub slice: bool,
    /// The run is interrupted once this is set.
    pub cancel: Option<Arc<AtomicBool>>,
}

/// How a run ended.
#[derive(Debug, PartialEq)]
pub enum Ran {
    /// A bug of the guest's is an [`Outcome::Fault`].
    Finished {
        outcome: Outcome,
        fuel: u64,
        log: String,
    },
    OutOfFuel {
        log: String,
    },
    /// Its slice ran out, or it was cancelled.
    Interrupted,
    StoreFailed(String),
}

impl Sandbox {
    /// `slots` is the most runs that are in flight at once; any more wait for a slot. Runs whose
    /// supervisor [is alone](Supervisor::is_alone) need [`SPARE_SLOTS`] more.
    pub fn new(cache_dir: PathBuf, slots: u32) -> Result<Self, String> {
        Self::sharing(cache_dir, None, slots)
    }

    /// As `new`, but what does not depend on the project is kept in `shared_dir`, if that can be made.
    pub fn sharing(cache_dir: PathBuf, shared_dir: Option<PathBuf>, slots: u32) -> Result<Self, String> {
        let pooled = engine::pooled(engine::config(), slots)
            .inspect_err(|error| tracing::debug!("no instance pool, so runs are slower: {error:#}"));
        let failed = |error| format!("cannot start wasmtime: {error:#}");
        let on_demand = engine::on_demand().map_err(failed)?;
        let unpooled = if pooled.is_ok() { Engine::new(&engine::config()) } else { engine::on_demand() };
        let interpreters = Arc::new(Interpreters::new(unpooled.map_err(failed)?, &cache_dir, shared_dir));
        let engines: Vec<Engine> = pooled.into_iter().chain([on_demand]).collect();
        let ticker = Ticker::start(engines.clone())
            .map_err(|error| format!("cannot start the sandbox's timer thread: {error}"))?;
        let spares = Spares::start()
            .map_err(|error| format!("cannot start the sandbox's thread for instances: {error}"))?;
        let tier = |engine| Tier { cache: Cache::new(&cache_dir, &engine), engine };
        Ok(Self { tiers: engines.into_iter().map(tier).collect(), ticker, spares, cache_dir, interpreters })
    }

    /// Checks, compiles and links a component, a core module or a script. It may block for seconds.
    pub fn load(&self, bytes: &[u8]) -> Result<Loaded, LoadError> {
        let wrapped = wrap::is_core_module(bytes)?;
        let digest = flatrun_kernel::digest(bytes);
        if script::Manifest::of(bytes).is_some() {
            return self.load_script(bytes, digest).map_err(LoadError::Script);
        }
        if let Some(component) = self.tiers.iter().find_map(|tier| tier.cache.get(&tier.engine, &digest)) {
            return Loaded::new(&component, digest, wrapped, OUTCOME);
        }
        let encoded = wrapped.then(|| wrap::into_component(bytes)).transpose()?;
        let bytes = encoded.as_deref().unwrap_or(bytes);
        flat::check(bytes)?;
        let (tier, component) = self.compile(bytes)?;
        let loaded = Loaded::new(&component, digest, wrapped, OUTCOME)?;
        tier.cache.put(&loaded.digest, &component);
        Ok(loaded)
    }

    /// Makes the checks of `load` that need no compile.
    pub fn check(bytes: &[u8]) -> Result<(), LoadError> {
        if script::Manifest::of(bytes).is_some() {
            return Ok(());
        }
        let encoded = wrap::is_core_module(bytes)?.then(|| wrap::into_component(bytes)).transpose()?;
        flat::check(encoded.as_deref().unwrap_or(bytes))
    }

    /// Whether `load` can expect to skip compiling the file with this digest.
    pub fn is_cached(&self, digest: &str) -> bool {
        self.tiers.iter().any(|tier| tier.cache.has(digest)) || self.interpreters.is_prepared(digest)
    }

    /// Runs a fresh instance on this thread, whose stack must hold 2 MiB or more.
    pub fn run(&self, program: &Loaded, env: &Env, snapshot: Arc<dyn Snapshot>, bounds: &Bounds) -> Ran {
        let _ticking = self.ticker.keep_ticking();
        run::run(&program.linked, &self.spares, env, snapshot, bounds, None)
    }

    /// As `run`, for as long as `supervisor` lets it.
    pub fn run_under(
        &self,
        supervisor: Arc<dyn Supervisor>,
        program: &Loaded,
        env: &Env,
        snapshot: Arc<dyn Snapshot>,
        bounds: &Bounds,
    ) -> Ran {
        let _ticking = self.ticker.keep_ticking();
        run::run(&program.linked, &self.spares, env, snapshot, bounds, Some(supervisor))
    }

    fn load_script(&self, bytes: &[u8], digest: String) -> Result<Loaded, String> {
        let script = self.interpreters.prepare(bytes)?;
        if !script.is_program() {
            return Err("it has a plugin's tools, and no mapper, reducer or strategy".to_owned());
        }
        let linked =
            script::Linked::new(&script, &self.tiers[0].engine).map_err(|error| format!("{error:#}"))?;
        let (imports, world) = (link::imports(linked.pre.component()), format!("{PACKAGE}@{VERSION}"));
        Ok(Loaded {
            digest,
            wrapped: false,
            imports,
            world,
            linked: Arc::new(Linked::new(Code::Script(linked), OUTCOME)),
        })
    }

    fn compile(&self, bytes: &[u8]) -> Result<(&Tier, Component), LoadError> {
        let mut refusal = String::new();
        for tier in &self.tiers {
            match Component::from_binary(&tier.engine, bytes) {
                Ok(component) => return Ok((tier, component)),
                Err(error) => refusal = format!("{error:#}"),
            }
        }
        Err(LoadError::Invalid(refusal))
    }
}

impl Loaded {
    fn new(
        component: &Component,
        digest: String,
        wrapped: bool,
        most_outcome: usize,
    ) -> Result<Self, LoadError> {
        let program = link::link(component)?;
        let run = component.get_export_index(None, "run").expect("linking has found it");
        let linked = Arc::new(Linked::new(Code::Component(program, run), most_outcome));
        // Otherwise the first run would spend its slice on building the image.
        if let Err(error) = component.initialize_copy_on_write_image() {
            tracing::debug!("cannot prepare the memory image of {digest}: {error:#}");
        }
        let world = format!("{PACKAGE}@{VERSION}");
        Ok(Self { digest, wrapped, imports: link::imports(component), world, linked })
    }
}

impl std::fmt::Debug for Loaded {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Loaded").field("digest", &self.digest).finish_non_exhaustive()
    }
}
