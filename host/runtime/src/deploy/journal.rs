//! The host's own journal: adoptions, failed loads, and controls that named no session.

use std::sync::Arc;

use flatrun_kernel::error::{Error, Result};
use flatrun_kernel::line::{self, Line};
use flatrun_kernel::record::Record;
use flatrun_kernel::state::Tables;
use flatrun_store::{HOST, Head, Store, Write};
use flatrun_system::now_ms;
use parking_lot::Mutex;

pub struct HostJournal {
    store: Arc<dyn Store>,
    on_commit: Box<dyn Fn(u64) + Send + Sync>,
    writing: Mutex<()>,
}

impl HostJournal {
    /// `on_commit` is called after each commit, with the number of the newest durable record.
    pub fn new(store: Arc<dyn Store>, on_commit: impl Fn(u64) + Send + Sync + 'static) -> Self {
        Self { store, on_commit: Box::new(on_commit), writing: Mutex::new(()) }
    }

    pub fn append(&self, records: &[Record], tables: Tables) -> Result<()> {
        self.append_after(&[], records, tables)
    }

    /// Appends `past`, the lines of another store's journal, with their own times, and then `records`.
    pub fn append_after(&self, past: &[Line], records: &[Record], tables: Tables) -> Result<()> {
        self.append_if(past, records, tables, |_| Ok(true)).map(drop)
    }

    /// Appends only if `condition` is true, and returns whether it was. Hosts that share a store share
    /// this journal, so `condition` is checked again whenever another host appends first.
    pub fn append_if(
        &self,
        past: &[Line],
        records: &[Record],
        tables: Tables,
        condition: impl Fn(&dyn Store) -> Result<bool>,
    ) -> Result<bool> {
        let count = (past.len() + records.len()) as u64;
        if count == 0 && tables == Tables::default() {
            return Ok(true);
        }
        let (_writing, tables) = (self.writing.lock(), Arc::new(tables));
        loop {
            let after = self.store.head(HOST)?.map_or(0, |head| head.seq);
            if !condition(&*self.store)? {
                return Ok(false);
            }
            let head = Head { seq: after + count, at: now_ms(), ..Head::default() };
            let mut journal = Vec::new();
            let dated = past.iter().map(|line| (line.at, &line.record));
            let dated = dated.chain(records.iter().map(|record| (head.at, record)));
            for (seq, (at, record)) in (after + 1..).zip(dated) {
                line::write(&mut journal, seq, at, record);
            }
            let tables = Arc::clone(&tables);
            let write = Write { session: HOST.into(), after, head, journal, tables, ..Write::default() };
            match self.store.commit(&[&write]) {
                Err(Error::Conflict(_)) => continue,
                written => written?,
            }
            (self.on_commit)(write.head.seq);
            return Ok(true);
        }
    }
}
