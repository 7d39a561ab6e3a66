//! When a run is interrupted: at the end of its time slice, or once it is cancelled.

use std::cell::OnceCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use rustix::time::{ClockId, clock_gettime};
use wasmtime::{Result, Trap};

use super::Bounds;
use super::ticker::TICK;

/// A run's slice of processor time. Its end is noticed at wasmtime's next epoch tick, so it lasts a little longer.
const SLICE: Duration = Duration::from_millis(2);

#[derive(Clone, Default)]
pub(super) struct Deadline {
    /// Present if the run has a slice.
    began: Option<Instant>,
    /// In [`thread_time`]. Reading that is a system call, so it waits for the first check, which most runs
    /// do not reach.
    slice_end: OnceCell<Duration>,
    cancel: Option<Arc<AtomicBool>>,
}

impl Deadline {
    pub fn from_now(bounds: &Bounds) -> Self {
        Self {
            began: bounds.slice.then(Instant::now),
            slice_end: OnceCell::new(),
            cancel: bounds.cancel.clone(),
        }
    }

    pub fn has_slice(&self) -> bool {
        self.began.is_some()
    }

    pub fn is_cancelled(&self) -> bool {
        self.cancel.as_ref().is_some_and(|cancel| cancel.load(Ordering::Relaxed))
    }

    pub fn check(&self) -> Result<()> {
        if self.is_cancelled() || self.began.is_some_and(|began| self.is_slice_over(began)) {
            return Err(Trap::Interrupt.into());
        }
        Ok(())
    }

    fn is_slice_over(&self, began: Instant) -> bool {
        let now = thread_time();
        now >= *self.slice_end.get_or_init(|| now + SLICE - began.elapsed().min(TICK))
    }
}

/// The processor time that this thread has had. By the wall clock, every run on a busy machine looks long.
pub fn thread_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}
