//! A store, as the driver reads it.

use std::ops::Range;
use std::sync::Arc;

use flatrun_kernel::context::{Cutoff, StoredCell};
use flatrun_kernel::driver::Storage;
use flatrun_kernel::error::Result;
use flatrun_kernel::state::{Id, State};
use flatrun_store::{Checkpoints, Due, Head, Store};

pub struct StoreReads<'a>(pub &'a Arc<dyn Store>);

impl Storage for StoreReads<'_> {
    fn head(&self, session: &str) -> Result<Option<Head>> {
        self.0.head(session)
    }

    fn load(&self, session: &str) -> Result<(State, Checkpoints)> {
        self.0.load(session)
    }

    fn journal(&self, session: &str, after: u64, bytes: usize) -> Result<Vec<String>> {
        self.0.journal(session, after, bytes)
    }

    fn ended(&self, session: &str, id: &Id) -> Result<Option<u64>> {
        self.0.ended(session, id)
    }

    fn live_cells(&self, session: &str, cutoff: Option<&Cutoff>, end: u64) -> Result<Vec<StoredCell>> {
        self.0.live_cells(session, cutoff, end)
    }

    fn due(&self, after: &Due, until: u64, limit: usize) -> Result<Vec<Due>> {
        self.0.due(after, until, limit)
    }

    fn queued(&self, ranges: &[Range<Vec<u8>>], limit: usize) -> Result<Vec<Vec<Vec<u8>>>> {
        self.0.queued(ranges, limit)
    }
}
