//! One budget for all of an instance's memories and tables.

use std::sync::Arc;

use wasmtime::{Error, ResourceLimiter, Result, Trap};

use super::Supervisor;
use super::halt::fault;

/// The most elements that one table may hold, whether or not its instance is pooled.
pub(super) const TABLE_ELEMENTS: usize = 1 << 20;

/// What a table element takes on a 64-bit host. It is fixed so that the limit is the same on every machine.
const ELEMENT_BYTES: u64 = 8;
const MAX_MB: u64 = 4096;

/// Growth past the limit traps. If the guest saw it fail, its outcome could depend on the host's limit.
pub struct MemoryLimiter {
    limit_mb: u64,
    used: u64,
    pub(super) supervisor: Option<Arc<dyn Supervisor>>,
}

impl MemoryLimiter {
    pub fn new(limit_mb: u64) -> Self {
        Self { limit_mb: limit_mb.min(MAX_MB), used: 0, supervisor: None }
    }

    /// Refuses a size that the guest could never hold, before the host builds it.
    pub fn check_fits(&self, bytes: u64) -> Result<()> {
        if bytes <= self.limit_mb << 20 {
            return Ok(());
        }
        Err(fault(format!("the program passed its memory limit (memory_mb = {})", self.limit_mb)))
    }

    fn grow(&mut self, bytes: u64, desired: usize, maximum: Option<usize>) -> Result<bool> {
        let used = self.used.saturating_add(bytes);
        self.check_fits(used)?;
        // The module's own maximum is the same everywhere, so the guest may see that refusal.
        let allowed = maximum.is_none_or(|maximum| desired <= maximum);
        if allowed {
            if self.supervisor.as_ref().is_some_and(|supervisor| !supervisor.may_hold(used)) {
                return Err(Trap::Interrupt.into());
            }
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
