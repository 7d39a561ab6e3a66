//! Asks the driver for the large values that the state leaves in the journal.

use super::{Next, Session};
use crate::program::Seal;
use crate::record::{Record, StoredValue};

impl Session {
    /// The reply to [`Next::Load`], once for each record.
    pub fn handle_loaded(&mut self, seq: u64, record: Record) -> Result<(), crate::state::Misfit> {
        let value = match record {
            Record::MessageAdmitted(message) => message.body,
            Record::WorkSealed { seal: Seal::Ok(value), .. } => value,
            _ => return Err(crate::state::Misfit(seq)),
        };
        self.volatile.loaded.insert(seq, value);
        Ok(())
    }

    /// Returns whether all of `values` are loaded. If not, the next advance asks the driver for the rest.
    pub(super) fn load(&mut self, values: &[StoredValue]) -> bool {
        let mut has_all = true;
        for StoredValue { record, .. } in values {
            if let Some(value) = self.tables.values.get(record) {
                self.volatile.loaded.insert(*record, value.clone());
            } else if !self.volatile.loaded.contains_key(record) {
                self.volatile.unloaded.insert(*record);
                has_all = false;
            }
        }
        has_all
    }

    pub(super) fn next_load(&mut self) -> Option<Next> {
        let records = Vec::from_iter(std::mem::take(&mut self.volatile.unloaded));
        (!records.is_empty()).then_some(Next::Load(records))
    }
}
