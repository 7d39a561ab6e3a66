//! The host's own journal: adoptions, failed loads, and controls that named no session.

use std::sync::Arc;

use flatrun_kernel::line;
use flatrun_kernel::record::Record;
use flatrun_kernel::state::Tables;
use parking_lot::Mutex;

use crate::error::Result;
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
        if records.is_empty() && tables == Tables::default() {
            return Ok(());
        }
        let _writing = self.writing.lock();
        let after = self.store.head(HOST)?.map_or(0, |head| head.seq);
        let head = Head { seq: after + records.len() as u64, at: now_ms(), ..Head::default() };
        let mut journal = Vec::new();
        for (seq, record) in (after + 1..).zip(records) {
            line::write(&mut journal, seq, head.at, record);
        }
        self.store.commit(&[&Write {
            session: HOST.into(),
            after,
            head,
            journal,
            tables: Arc::new(tables),
            checkpoint: None,
        }])?;
        self.feeds.publish(HOST, || Live::Committed(head.seq));
        Ok(())
    }
}
