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
        self.live.loaded.insert(seq, value);
        Ok(())
    }

    /// Whether they are all in `live.loaded`. If not, the next advance asks for the rest.
    pub(super) fn load(&mut self, values: &[StoredValue]) -> bool {
        let mut has_all = true;
        for StoredValue { record, .. } in values {
            if let Some(value) = self.tables.values.get(record) {
                self.live.loaded.insert(*record, value.clone());
            } else if !self.live.loaded.contains_key(record) {
                self.live.unloaded.insert(*record);
                has_all = false;
            }
        }
        has_all
    }

    pub(super) fn next_load(&mut self) -> Option<Next> {
        let records = Vec::from_iter(std::mem::take(&mut self.live.unloaded));
        (!records.is_empty()).then_some(Next::Load(records))
    }
}
