//! Writes sessions as JSON Lines. Only journals and blobs are exported, since every other table can be
//! rebuilt from them.
//!
//! The export reads from one snapshot of the store, so it is safe to delete sessions meanwhile.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use flatrun_kernel::adoptions::Adoption;
use flatrun_kernel::error::{Error, Result};
use flatrun_kernel::json::Json;
use flatrun_kernel::line::Line;
use flatrun_kernel::state::{State, Tables};
use flatrun_sandbox::script::runtime_needed;
use flatrun_store::{HOST, Head, Snapshot};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use sha2::{Digest, Sha256};
use tokio::sync::mpsc;

use super::journal::{PAGE, damaged, missing, read_line};
use super::transfer::{BLOB_PART, FORMAT, Frame};
use super::{History, Task};
use crate::deploy::adoptions::stored_adoptions;

const CHUNK: usize = 256 * 1024;
const CHUNKS_AHEAD: usize = 4;
const FIRST_POLL: Duration = Duration::from_millis(1);
const LONGEST_POLL: Duration = Duration::from_millis(100);
/// How long the reader may stall. The store keeps every replaced row while a snapshot is open, so the export
/// cannot wait for ever.
const STALL_TIMEOUT: Duration = Duration::from_secs(600);

/// An export in progress. It is written no faster than it is read.
pub struct Export {
    chunks: mpsc::Receiver<Vec<u8>>,
    task: Option<BoxFuture<'static, Result<()>>>,
}

/// The last record to export from each journal.
struct Heads {
    /// When the whole store is exported: the host's last record, and the line that starts its journal.
    host: Option<(u64, Frame)>,
    sessions: Vec<(String, Head)>,
    adoptions: Vec<Adoption>,
}

struct Lines<'a> {
    task: &'a Task,
    chunks: mpsc::Sender<Vec<u8>>,
    chunk: Vec<u8>,
    hash: Sha256,
}

impl Export {
    /// Exports `session` and its descendants or, with `None`, every session and the host's journal.
    pub fn start(history: &Arc<History>, session: Option<String>) -> Self {
        let (sender, chunks) = mpsc::channel(CHUNKS_AHEAD);
        let task = super::run(history, move |task| {
            // Take this lock first, so that an export that waits for another export does not block deletions.
            let _exporting = task.runtime.is_shared().then(|| lock_exports(task)).transpose()?;
            // Under this lock journals only grow, so the snapshot has every record that the heads refer to.
            let changing = task.lock_changes()?;
            let (heads, snapshot) =
                (heads_at_one_instant(task, session.as_deref())?, task.store().snapshot()?);
            drop(changing);
            write(&*snapshot, &heads, Lines { task, chunks: sender, chunk: Vec::new(), hash: Sha256::new() })
        });
        Self { chunks, task: Some(task.boxed()) }
    }

    pub async fn next(&mut self) -> Option<Result<Vec<u8>>> {
        match self.chunks.recv().await {
            Some(chunk) => Some(Ok(chunk)),
            None => self.task.take()?.await.err().map(Err),
        }
    }
}

fn lock_exports(task: &Task) -> Result<parking_lot::MutexGuard<'_, ()>> {
    loop {
        if let Some(guard) = task.history.exporting.try_lock_for(LONGEST_POLL) {
            return Ok(guard);
        }
        task.check_active()?;
    }
}

/// Reads all heads at one instant. Otherwise a post could have left its sender's journal and not yet be in
/// its target's.
fn heads_at_one_instant(task: &Task, session: Option<&str>) -> Result<Heads> {
    let adoptions = stored_adoptions(task.store())?;
    if let Some(session) = session {
        let adoptions = adoptions.of_session(session).collect();
        return Ok(Heads { host: None, sessions: family_heads(task, session)?, adoptions });
    }
    // A schedule's progress is stored after its firing, so the sessions will have every firing that this counts.
    let schedules = crate::runtime::schedule_progress(task.store())?;
    // Read the host's head last, so that its journal covers the reducer and all code that the sessions have
    // run.
    let sessions = task.store().heads(HOST, usize::MAX)?;
    let reducer = task.runtime.deployer.confirmed_reducer()?;
    let seq = task.store().head(HOST)?.map_or(0, |head| head.seq);
    Ok(Heads {
        host: Some((seq, Frame::Host { reducer, schedules })),
        sessions,
        adoptions: adoptions.iter().cloned().collect(),
    })
}

fn family_heads(task: &Task, session: &str) -> Result<Vec<(String, Head)>> {
    let family = task.family(session)?;
    task.refuse_child(session, "export")?;
    if family.len() == 1 || family[0].1.seq == task.head(session)?.seq {
        return Ok(family);
    }
    let mut heads = task.store().heads(HOST, usize::MAX)?;
    let members: BTreeSet<String> = task.family(session)?.into_iter().map(|(id, _)| id).collect();
    heads.retain(|(id, _)| members.contains(id));
    Ok(heads)
}

fn write(snapshot: &dyn Snapshot, heads: &Heads, mut lines: Lines) -> Result<()> {
    lines.frame(&Frame::FlatrunExport { format: FORMAT })?;
    heads.adoptions.iter().try_for_each(|adoption| lines.frame(&Frame::Adoption(adoption.clone())))?;
    if let Some((seq, frame)) = &heads.host {
        lines.frame(frame)?;
        lines.journal(snapshot, HOST, *seq, |_| Ok(()))?;
    }
    let mut written = BTreeSet::new();
    for (session, head) in &heads.sessions {
        lines.frame(&Frame::Session { session: session.clone() })?;
        let (mut state, mut digests, mut code) = (State::new(session), BTreeSet::new(), BTreeSet::new());
        lines.journal(snapshot, session, head.seq, |line| {
            let mut tables = Tables::default();
            state.apply(line, &mut tables).map_err(|misfit| damaged(session, misfit))?;
            code.extend(tables.components.iter().cloned());
            digests.extend(tables.components.into_iter().chain(tables.attached));
            Ok(())
        })?;
        while let Some(digest) = digests.pop_first() {
            if written.insert(digest.clone()) {
                let missing = || damaged(session, format_args!("the blob {digest} is missing"));
                let bytes = snapshot.blob(&digest)?.ok_or_else(missing)?;
                digests.extend(runtime_needed(&bytes).filter(|_| code.contains(&digest)));
                lines.blob(&digest, &bytes)?;
            }
        }
    }
    for digest in
        heads.adoptions.iter().flat_map(Adoption::digests).filter(|it| written.insert(it.to_string()))
    {
        let missing = || Error::damaged(format_args!("the code {digest} is missing"));
        lines.blob(digest, &snapshot.blob(digest)?.ok_or_else(missing)?)?;
    }
    lines.frame(&Frame::End { sha256: format!("{:x}", lines.hash.clone().finalize()) })?;
    lines.flush()
}

impl Lines<'_> {
    /// Writes records 1 to `end`, calling `check` on each record first.
    fn journal(
        &mut self,
        snapshot: &dyn Snapshot,
        session: &str,
        end: u64,
        mut check: impl FnMut(Line) -> Result<()>,
    ) -> Result<()> {
        let mut seq = 0;
        while seq < end {
            let page = snapshot.journal(session, seq, PAGE)?;
            if page.is_empty() {
                return Err(missing(session, seq + 1));
            }
            for (text, _) in page.iter().zip(seq..end) {
                seq += 1;
                check(read_line(session, seq, text)?)?;
                self.line(text)?;
            }
        }
        Ok(())
    }

    fn blob(&mut self, digest: &str, bytes: &[u8]) -> Result<()> {
        let mut rest = bytes;
        loop {
            let (part, more) = rest.split_at(rest.len().min(BLOB_PART));
            let (data, last) = (BASE64_STANDARD.encode(part), more.is_empty());
            self.frame(&Frame::Blob { digest: digest.to_owned(), data, last })?;
            if last {
                return Ok(());
            }
            rest = more;
        }
    }

    fn frame(&mut self, frame: &Frame) -> Result<()> {
        self.line(Json::of(frame).as_str())
    }

    fn line(&mut self, text: &str) -> Result<()> {
        for part in [text, "\n"] {
            self.hash.update(part);
            self.chunk.extend_from_slice(part.as_bytes());
        }
        if self.chunk.len() >= CHUNK { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<()> {
        let began = Instant::now();
        self.task.check_active()?;
        while self.chunks.capacity() == 0 {
            if began.elapsed() > STALL_TIMEOUT {
                let minutes = STALL_TIMEOUT.as_secs() / 60;
                let why = format!("the export's reader took nothing for {minutes} minutes");
                return Err(Error::Invalid(why));
            }
            std::thread::sleep((began.elapsed() / 8).clamp(FIRST_POLL, LONGEST_POLL));
            self.task.check_active()?;
        }
        self.chunks.try_send(std::mem::take(&mut self.chunk)).map_err(|_reader_is_gone| Error::Closing)
    }
}
