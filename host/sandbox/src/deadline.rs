//! When a run is interrupted: at the end of its time slice, or once it is cancelled.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};
use wasmtime::{Result, Trap};

use super::Bounds;

/// A run's slice of processor time. Its end is noticed at wasmtime's next epoch tick, so it lasts a little longer.
const SLICE: Duration = Duration::from_millis(2);

#[derive(Clone, Default)]
pub(super) struct Deadline {
    /// In [`thread_time`].
    slice_end: Option<Duration>,
    cancel: Option<Arc<AtomicBool>>,
}

impl Deadline {
    pub fn from_now(bounds: &Bounds) -> Self {
        Self { slice_end: bounds.slice.then(|| thread_time() + SLICE), cancel: bounds.cancel.clone() }
    }

    pub fn has_slice(&self) -> bool {
        self.slice_end.is_some()
    }

    pub fn is_cancelled(&self) -> bool {
        self.cancel.as_ref().is_some_and(|cancel| cancel.load(Ordering::Relaxed))
    }

    pub fn check(&self) -> Result<()> {
        if self.is_cancelled() || self.slice_end.is_some_and(|end| thread_time() >= end) {
            return Err(Trap::Interrupt.into());
        }
        Ok(())
    }
}

/// The processor time that this thread has had. By the wall clock, every run on a busy machine looks long.
pub fn thread_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}
