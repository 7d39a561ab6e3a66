//! The host's state for one running instance.

use std::any::Any;
use std::sync::Arc;

use flatrun_kernel::cell::Cell;
use flatrun_kernel::json::Json;
use flatrun_kernel::program::Env;
use wasmtime::{Result, StoreContextMut, Trap};

use super::Snapshot;
use super::deadline::Deadline;
use super::log::Log;
use super::memory::MemoryLimiter;
use super::random::Generator;

pub(super) type Context<'a> = StoreContextMut<'a, Guest>;

pub(super) struct Guest {
    pub snapshot: Arc<dyn Snapshot>,
    pub memory: MemoryLimiter,
    pub log: Log,
    pub wasi: WasiState,
    pub deadline: Deadline,
    pub has_called_host: bool,
    /// The files of a script that has no image of its own, and so shares its linker with others.
    pub script: Option<Arc<dyn Any + Send + Sync>>,
}

pub(super) struct WasiState {
    pub now_ms: u64,
    pub random: Generator,
    /// How many handles the guest has open.
    pub handles: u32,
}

impl Guest {
    pub fn new(env: &Env, snapshot: Arc<dyn Snapshot>, memory_mb: u64, deadline: Deadline) -> Self {
        let wasi = WasiState { now_ms: env.now_ms, random: Generator::new(env), handles: 0 };
        let memory = MemoryLimiter::new(memory_mb);
        Self { snapshot, memory, log: Log::default(), wasi, deadline, has_called_host: false, script: None }
    }

    /// The same on every host and at any time.
    pub fn outside_a_session(now_ms: u64, memory_mb: u64) -> Self {
        let wasi = WasiState { now_ms, random: Generator::fixed(), handles: 0 };
        let (snapshot, memory) = (Arc::new(EmptySession), MemoryLimiter::new(memory_mb));
        Self {
            snapshot,
            memory,
            log: Log::default(),
            wasi,
            deadline: Deadline::default(),
            has_called_host: false,
            script: None,
        }
    }

    /// Gives the log, and lets go of the session, which the instance may outlast.
    pub fn end_run(&mut self) -> Log {
        (self.snapshot, self.memory.supervisor) = (Arc::new(EmptySession), None);
        std::mem::take(&mut self.log)
    }
}

pub(super) struct EmptySession;

impl Snapshot for EmptySession {
    fn get(&self, _: &str) -> Result<Option<Json>, String> {
        Ok(None)
    }

    fn scan(&self, _: &str, _: Option<&str>, _: u32) -> Result<Vec<(String, Json)>, String> {
        Ok(Vec::new())
    }

    fn cells(&self, _: u64, _: u32) -> Result<Vec<Cell>, String> {
        Ok(Vec::new())
    }

    fn blob(&self, _: &str, _: u64, _: u32) -> Result<Option<Vec<u8>>, String> {
        Ok(None)
    }
}

/// Charges for the host's time, so that fuel also bounds a loop of host calls. Every host call that
/// returns has called this.
pub(super) fn charge_fuel(context: &mut Context<'_>, fuel: u64) -> Result<()> {
    context.data_mut().has_called_host = true;
    context.set_fuel(context.get_fuel()?.checked_sub(fuel).ok_or(Trap::OutOfFuel)?)
}
