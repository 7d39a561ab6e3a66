//! Erasing the blobs that deleted sessions leave behind.

use std::collections::BTreeMap;

use flatrun_kernel::error::{Error, Result};
use flatrun_kernel::line;
use flatrun_kernel::record::Record;
use flatrun_store::{HOST, Reclaim};

use super::Task;
use super::journal::PAGE;
use crate::deploy::adoptions::disown_erased_code;
use crate::deploy::digests_in_force;
use crate::runtime::now_ms;

/// How long replaced code is kept. A run that began before a swap may be recorded after the swap, and then
/// refers to the old code.
const SWAP_GRACE_MS: u64 = 3_600_000;

/// The program swaps in the host's journal. They are cached, since each deletion makes that journal longer.
#[derive(Default)]
pub(super) struct Swaps {
    /// The last record that was read.
    seq: u64,
    in_force: BTreeMap<String, Option<String>>,
    /// When each digest was last replaced.
    replaced: BTreeMap<String, u64>,
}

impl Task {
    /// Erases the blobs that nothing refers to, and frees their disk space.
    pub(super) fn reclaim(&self, when: Reclaim) -> Result<()> {
        let store = self.store();
        // With a shared store, another host may have begun a run before this host opened.
        let opened_at = if self.runtime.is_shared() { 0 } else { self.history.opened_at };
        let since = opened_at.max(now_ms().saturating_sub(SWAP_GRACE_MS));
        loop {
            let seq = store.head(HOST)?.map_or(0, |head| head.seq);
            let mut unused = self.check_write(store.unused_blobs(&digests_in_force(store)?))?;
            if !unused.is_empty() {
                let mut swaps = self.history.swaps.lock();
                self.read_swaps(&mut swaps, seq)?;
                unused.retain(|digest| swaps.replaced.get(digest).is_none_or(|&at| at < since));
            }
            if self.check_write(store.erase_blobs(&unused, seq))? {
                if !unused.is_empty() {
                    self.check_write(
                        self.runtime.deployer.journal.append(&[], disown_erased_code(store, None, &unused)?),
                    )?;
                }
                self.runtime.owners.mark_stale();
                return self.check_write(store.reclaim(when));
            }
        }
    }

    fn read_swaps(&self, swaps: &mut Swaps, end: u64) -> Result<()> {
        // The journal only gets shorter when the database is restored from a backup.
        if swaps.seq > end {
            *swaps = Swaps::default();
        }
        while swaps.seq < end {
            let page = self.store().journal(HOST, swaps.seq, PAGE)?;
            if page.is_empty() {
                return Err(Error::damaged(format!("the host's journal lacks record {}", swaps.seq + 1)));
            }
            for text in &page {
                let line = line::read(text).map_err(Error::damaged)?;
                let replaced = match line.record {
                    Record::ProgramAdopted { program, digest, .. } => {
                        Vec::from_iter(swaps.in_force.insert(program, digest).flatten())
                    }
                    Record::CodeAdopted { released, .. } => released,
                    _ => Vec::new(),
                };
                for old in replaced {
                    let at = swaps.replaced.entry(old).or_default();
                    *at = line.at.max(*at);
                }
                swaps.seq += 1;
            }
        }
        Ok(())
    }
}
