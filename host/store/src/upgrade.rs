//! Gives each session of format 1 the head and checkpoint of format 2, from its journal. No record is changed.
//!
//! The store is marked as format 2 first, so that no older host writes to it again. Sessions are then
//! rebuilt a page at a time, and a host that is killed meanwhile leaves the rest to the next. No host
//! runs a session until all are done.

use std::thread;
use std::time::{Duration, Instant};

use flatrun_kernel::error::{Error, Result};
use flatrun_kernel::line;
use flatrun_kernel::state::{State, Tables};
use rayon::prelude::*;

use super::{Checkpoints, Head, Store, Write};

const SESSIONS: usize = 256;
const JOURNAL_PAGE: usize = 1 << 20;
const MAX_THREADS: usize = 8;
/// An upgrade that takes less than this logs no warning.
const QUIET: Duration = Duration::from_secs(2);
const BETWEEN_LINES: Duration = Duration::from_secs(10);

pub(super) trait Upgrade {
    /// The last session id that has been rebuilt, or `None` once the upgrade is complete.
    fn progress(&self) -> Result<Option<String>>;
    /// Stores `writes`, which add no record, and sets the progress to `to`. It does nothing if the
    /// progress is no longer `from`, because another host has stored this page.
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
    let rebuild_or_skip = |(session, _): &(String, bool)| match rebuild(store, session) {
        // One damaged session must not stop the others from being upgraded.
        Err(Error::Store(why)) => {
            tracing::warn!("`{session}` is left as it is, and `flatrun verify` will list it: {why}");
            None
        }
        rebuilt => rebuilt.transpose(),
    };
    // A pool of its own, since the store's calls block.
    let threads = thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
    let pool = pool.map_err(|error| Error::Store(format!("cannot upgrade the store: {error}")))?;
    pool.install(|| page.par_iter().filter_map(rebuild_or_skip).collect())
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
    let (session, head) = (session.to_owned(), Head::of(&state, stored.due));
    let checkpoint = Checkpoints::default().take_if_due(&state, bytes, false);
    Ok(Some(Write { session, after: stored.seq, head, checkpoint, ..Write::default() }))
}
