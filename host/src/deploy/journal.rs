//! The host's own journal: adoptions, failed loads, and controls that named no session.

use std::sync::Arc;

use flatrun_kernel::line;
use flatrun_kernel::record::Record;
use flatrun_kernel::state::Tables;
use parking_lot::Mutex;

use crate::error::{Error, Result};
use crate::runtime::{Feeds, Live, now_ms};
use crate::store::{HOST, Head, Store, Write};

pub(crate) struct HostJournal {
    store: Arc<dyn Store>,
    feeds: Arc<Feeds>,
    writing: Mutex<()>,
}

impl HostJournal {
    pub fn new(store: Arc<dyn Store>, feeds: Arc<Feeds>) -> Self {
        Self { store, feeds, writing: Mutex::new(()) }
    }

    pub fn append(&self, records: &[Record], tables: Tables) -> Result<()> {
        self.append_if(records, tables, || Ok(true)).map(drop)
    }

    /// Hosts that share a store share this journal, so `holds` is asked afresh for each record
    /// that another of them adds meanwhile. Says whether it held.
    pub(super) fn append_if(
        &self,
        records: &[Record],
        tables: Tables,
        holds: impl Fn() -> Result<bool>,
    ) -> Result<bool> {
        if records.is_empty() && tables == Tables::default() {
            return Ok(true);
        }
        let (_writing, tables) = (self.writing.lock(), Arc::new(tables));
        loop {
            let after = self.store.head(HOST)?.map_or(0, |head| head.seq);
            if !holds()? {
                return Ok(false);
            }
            let head = Head { seq: after + records.len() as u64, at: now_ms(), ..Head::default() };
            let mut journal = Vec::new();
            for (seq, record) in (after + 1..).zip(records) {
                line::write(&mut journal, seq, head.at, record);
            }
            let tables = Arc::clone(&tables);
            let write = Write { session: HOST.into(), after, head, journal, tables, checkpoint: None };
            match self.store.commit(&[&write]) {
                Err(Error::Conflict(_)) => continue,
                written => written?,
            }
            self.feeds.publish(HOST, || Live::Committed(head.seq));
            return Ok(true);
        }
    }
}
