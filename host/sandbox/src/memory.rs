//! One budget for all of an instance's memories and tables, and its heap of garbage-collected objects.

use std::sync::Arc;
use std::time::Duration;

use wasmtime::{Error, GcHeapOutOfMemory, ResourceLimiter, Result, Trap};

use super::Supervisor;
use super::deadline::thread_time;
use super::halt::{Halt, fault};

/// The most elements that one table may hold, whether or not its instance is pooled.
pub(super) const TABLE_ELEMENTS: usize = 1 << 20;

/// What a table element takes on a 64-bit host. It is fixed so that the limit is the same on every machine.
const ELEMENT_BYTES: u64 = 8;
const MAX_MB: u64 = 4096;

/// The processor time of a run that has a garbage-collected heap: so much at least, and more for each unit of
/// its fuel. Ordinary code takes about a nanosecond for a unit.
const LEAST_TIME: Duration = Duration::from_secs(1);
const NANOS_PER_FUEL: u64 = 50;

/// Growth past the limit traps. If the guest saw it fail, its outcome could depend on the host's limit.
pub struct MemoryLimiter {
    limit_mb: u64,
    used: u64,
    /// Whether the supervisor has refused a growth. wasmtime drops the limiter's errors when it grows the
    /// garbage-collected heap, so the run may have gone on.
    refused: bool,
    /// When the garbage-collected heap was made, in [`thread_time`].
    heap_made: Option<Duration>,
    pub(super) supervisor: Option<Arc<dyn Supervisor>>,
}

impl MemoryLimiter {
    pub fn new(limit_mb: u64) -> Self {
        Self { limit_mb: limit_mb.min(MAX_MB), used: 0, refused: false, heap_made: None, supervisor: None }
    }

    pub(super) fn used(&self) -> u64 {
        self.used
    }

    pub(super) fn has_heap(&self) -> bool {
        self.heap_made.is_some()
    }

    /// Counts what an instance was given under `earlier`, if that fits, and says whether it did.
    pub(super) fn take_over(&mut self, earlier: &Self) -> bool {
        let fits = self.check_fits(earlier.used).is_ok()
            && self.supervisor.as_ref().is_none_or(|supervisor| supervisor.may_hold(earlier.used));
        self.used = if fits { earlier.used } else { 0 };
        fits
    }

    /// Refuses a size that the guest could never hold, before the host builds it.
    pub fn check_fits(&self, bytes: u64) -> Result<()> {
        if bytes <= self.limit_mb << 20 {
            return Ok(());
        }
        Err(self.passed().into())
    }

    /// wasmtime charges no fuel for a collection, and a heap that is almost full is collected at almost every
    /// allocation. So time stands in for that fuel. It can only pause a run, and never changes an outcome.
    pub(super) fn check_may_go_on(&self, fuel: u64) -> Result<()> {
        self.check_not_refused()?;
        let allowed = LEAST_TIME + Duration::from_nanos(fuel.saturating_mul(NANOS_PER_FUEL));
        match self.heap_made {
            Some(made) if thread_time() > made + allowed => Err(Trap::OutOfFuel.into()),
            _ => Ok(()),
        }
    }

    fn check_not_refused(&self) -> Result<()> {
        if self.refused { Err(Trap::Interrupt.into()) } else { Ok(()) }
    }

    /// Restores the errors that wasmtime dropped, so that a busy host never changes a run's outcome.
    pub(super) fn check_ended<T>(&self, returned: Result<T>) -> Result<T> {
        self.check_not_refused()?;
        returned.map_err(|error| match error.is::<GcHeapOutOfMemory<()>>() {
            true => error.context(self.passed()),
            false => error,
        })
    }

    fn passed(&self) -> Halt {
        Halt::Fault(format!("the program passed its memory limit (memory_mb = {})", self.limit_mb))
    }

    fn grow(&mut self, bytes: u64, desired: usize, maximum: Option<usize>) -> Result<bool> {
        self.check_not_refused()?;
        let used = self.used.saturating_add(bytes);
        self.check_fits(used)?;
        // The module's own maximum is the same everywhere, so the guest may see that refusal.
        let allowed = maximum.is_none_or(|maximum| desired <= maximum);
        if allowed {
            self.refused = self.supervisor.as_ref().is_some_and(|supervisor| !supervisor.may_hold(used));
            self.check_not_refused()?;
            self.used = used;
        }
        Ok(allowed)
    }

    fn failed(&self, error: &Error) -> Error {
        fault(format!("the program's memory could not grow (memory_mb = {}): {error:#}", self.limit_mb))
    }
}

impl ResourceLimiter for MemoryLimiter {
    fn memory_growing(&mut self, current: usize, desired: usize, maximum: Option<usize>) -> Result<bool> {
        // wasmtime does not say which memory it asks for. The heap is the one that starts empty.
        if desired == 0 {
            self.heap_made.get_or_insert_with(thread_time);
        }
        self.grow(desired.saturating_sub(current) as u64, desired, maximum)
    }

    fn table_growing(&mut self, current: usize, desired: usize, maximum: Option<usize>) -> Result<bool> {
        if desired > TABLE_ELEMENTS {
            let why = format!("the program passed the limit of {TABLE_ELEMENTS} elements in a table");
            return Err(fault(why));
        }
        self.grow(desired.saturating_sub(current) as u64 * ELEMENT_BYTES, desired, maximum)
    }

    fn memory_grow_failed(&mut self, error: Error) -> Result<()> {
        Err(self.failed(&error))
    }

    fn table_grow_failed(&mut self, error: Error) -> Result<()> {
        Err(self.failed(&error))
    }
}
