//! Gives each session of format 1 the head and checkpoint of format 2, from its journal. No record is changed.
//!
//! The store is marked as format 2 first, so that no older host writes to it again. Sessions are then
//! rebuilt a page at a time, and a host that is killed meanwhile leaves the rest to the next. No host
//! runs a session until all are done.

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use flatrun_kernel::error::{Error, Result};
use flatrun_kernel::line;
use flatrun_kernel::state::{State, Tables};

use super::{Checkpoints, Head, Store, Write};

const SESSIONS: usize = 256;
const JOURNAL_PAGE: usize = 1 << 20;
const MOST_THREADS: usize = 8;
/// An upgrade that is over by then is not worth a line at the default level.
const QUIET: Duration = Duration::from_secs(2);
const BETWEEN_LINES: Duration = Duration::from_secs(10);

pub(super) trait Upgrade {
    /// The id up to which sessions have been rebuilt. There is none once the upgrade is over.
    fn progress(&self) -> Result<Option<String>>;
    /// Stores `writes`, which add no record, and moves the progress. If another host has moved it
    /// from `from` meanwhile, nothing is done.
    fn advance(&self, from: &str, to: Option<&str>, writes: &[Write]) -> Result<()>;
}

pub(super) fn finish(store: &dyn Store, upgrade: &dyn Upgrade) -> Result<()> {
    let (began, mut next_line, mut done) = (Instant::now(), QUIET, 0);
    while let Some(from) = upgrade.progress()? {
        let page = store.journaled(&from, SESSIONS)?;
        let to = page.last().map(|(session, _)| session.as_str());
        upgrade.advance(&from, to, &rebuild_all(store, &page)?)?;
        done += page.len();
        if to.is_some() && began.elapsed() >= next_line {
            tracing::warn!("upgrading the store, which reads each journal once: {done} sessions so far");
            next_line = began.elapsed() + BETWEEN_LINES;
        }
    }
    if next_line > QUIET {
        tracing::warn!("upgraded the store in {} s", began.elapsed().as_secs());
    } else if done > 0 {
        tracing::info!("upgraded the store");
    }
    Ok(())
}

fn rebuild_all(store: &dyn Store, page: &[(String, bool)]) -> Result<Vec<Write>> {
    let rebuild_each = |sessions: &[(String, bool)]| {
        let rebuilt = sessions.iter().map(|(session, _)| match rebuild(store, session) {
            // One damaged session must not keep the others shut away.
            Err(Error::Store(why)) => {
                tracing::warn!("`{session}` is left as it is, and `flatrun verify` will list it: {why}");
                Ok(None)
            }
            rebuilt => rebuilt,
        });
        rebuilt.filter_map(Result::transpose).collect::<Result<Vec<_>>>()
    };
    let threads = thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS);
    thread::scope(|scope| {
        let shares = page.chunks(page.len().div_ceil(threads).max(1));
        let threads = Vec::from_iter(shares.map(|share| scope.spawn(|| rebuild_each(share))));
        let mut writes = Vec::new();
        for thread in threads {
            writes.extend(thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?);
        }
        Ok(writes)
    })
}

fn rebuild(store: &dyn Store, session: &str) -> Result<Option<Write>> {
    let Some(stored) = store.head(session)? else { return Ok(None) };
    let (mut state, mut bytes) = (State::new(session), 0);
    while state.seq() < stored.seq {
        let lines = store.journal(session, state.seq(), JOURNAL_PAGE)?;
        if lines.is_empty() {
            return Err(Error::damaged(format_args!("record {} is missing", state.seq() + 1)));
        }
        let mut unwanted = Tables::default();
        for text in &lines {
            state.apply(line::read(text).map_err(Error::damaged)?, &mut unwanted).map_err(Error::damaged)?;
            bytes += text.len();
        }
    }
    Ok(Some(Write {
        session: session.to_owned(),
        after: stored.seq,
        head: Head::of(&state, stored.due),
        journal: Vec::new(),
        tables: Arc::default(),
        checkpoint: Checkpoints::default().take_if_due(&state, bytes, false),
    }))
}
