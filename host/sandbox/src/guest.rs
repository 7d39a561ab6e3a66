//! The host's side of one running instance, and the ways in which the host ends it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use flatrun_kernel::program::Env;
use rustix::time::{ClockId, clock_gettime};
use wasmtime::{Error, Result, StoreContextMut, Trap};

use super::log::Log;
use super::memory::Memory;
use super::wasi::Wasi;
use super::{Bounds, Snapshot};

/// It is noticed at the next tick, so a slice lasts a little longer.
const SLICE: Duration = Duration::from_millis(2);

pub(super) type Context<'a> = StoreContextMut<'a, Guest>;

pub(super) struct Guest {
    pub snapshot: Arc<dyn Snapshot>,
    pub memory: Memory,
    pub log: Log,
    pub wasi: Wasi,
    pub patience: Patience,
}

/// When to give up on a run.
#[derive(Clone)]
pub(super) struct Patience {
    deadline: Option<Duration>,
    cancel: Option<Arc<AtomicBool>>,
}

/// Unwinds the guest from inside a host call.
#[derive(Debug, thiserror::Error)]
pub(super) enum Halt {
    #[error("{0}")]
    Fault(String),
    #[error("{0}")]
    StoreFailed(String),
}

impl Guest {
    pub fn new(env: &Env, snapshot: Arc<dyn Snapshot>, memory_mb: u64, patience: Patience) -> Self {
        let wasi = Wasi::new(env);
        Self { snapshot, memory: Memory::new(memory_mb), log: Log::default(), wasi, patience }
    }
}

impl Patience {
    pub fn from_now(bounds: &Bounds) -> Self {
        Self { deadline: bounds.slice.then(|| thread_time() + SLICE), cancel: bounds.cancel.clone() }
    }

    pub fn is_cancelled(&self) -> bool {
        self.cancel.as_ref().is_some_and(|cancel| cancel.load(Ordering::Relaxed))
    }

    pub fn check(&self) -> Result<()> {
        if self.is_cancelled() || self.deadline.is_some_and(|deadline| thread_time() >= deadline) {
            return Err(Trap::Interrupt.into());
        }
        Ok(())
    }
}

/// The processor time that this thread has had. By the wall clock, every run on a busy machine looks long.
pub fn thread_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}

pub(super) fn fault(reason: impl Into<String>) -> Error {
    Halt::Fault(reason.into()).into()
}

/// Charges for the host's time, so that fuel also bounds a loop of host calls.
pub(super) fn burn(context: &mut Context<'_>, fuel: u64) -> Result<()> {
    context.set_fuel(context.get_fuel()?.checked_sub(fuel).ok_or(Trap::OutOfFuel)?)
}
