//! Creates sessions from existing records. Either all of the sessions are created, or none.
//!
//! The records may be too large for one commit, so the session ids are first written to a marker in the
//! host's KV. After a failure or a crash, the sessions in that marker are erased. A shared store erases them
//! itself when it removes the host that was creating them.

use std::sync::Arc;

use flatrun_kernel::error::{Error, Result};
use flatrun_kernel::json::Json;
use flatrun_kernel::line::Line;
use flatrun_kernel::record::Record;
use flatrun_kernel::session::Commit;
use flatrun_kernel::state::{Misfit, State, Tables};
use flatrun_sandbox::script::runtime_needed;
use flatrun_store::{Checkpoints, HOST, Head, Reclaim, Store, UNFINISHED, Write};

use super::Task;
use crate::deploy::{HostJournal, digests_in_force, keep_runtime};
use crate::runtime::{SessionLock, StoreReads, Update};

/// The approximate size of one commit.
const COMMIT_BYTES: usize = 4 << 20;
/// How many sessions one call to the store locks.
const LOCKS_AT_ONCE: usize = 500;

/// A session that is being created, with the records that have not been written yet.
pub(super) struct NewSession {
    pub state: State,
    written: u64,
    journal: Vec<u8>,
    tables: Tables,
}

pub(super) struct Creation<'a> {
    task: &'a Task,
    writes: Vec<Write>,
    blobs: Tables,
    bytes: usize,
    finished: Vec<(String, Head)>,
}

impl NewSession {
    pub fn new(session: &str) -> Self {
        Self { state: State::new(session), written: 0, journal: Vec::new(), tables: Tables::default() }
    }

    pub fn push(&mut self, text: &str, line: Line) -> Result<(), Misfit> {
        self.journal.extend([text.as_bytes(), b"\n"].concat());
        self.state.apply(line, &mut self.tables)
    }

    /// Continues a session whose earlier records are written, with the `commit` that the kernel added.
    pub fn continued(state: State, commit: Commit) -> Self {
        let tables = Arc::unwrap_or_clone(commit.tables);
        Self { state, written: commit.after, journal: commit.journal, tables }
    }

    fn take_write(&mut self, is_last: bool) -> Write {
        let state = &self.state;
        let due = (is_last && !state.is_at_rest()).then_some(0);
        let head = Head::of(state, due);
        let unsaved = if self.written == 0 { self.journal.len() } else { COMMIT_BYTES };
        Write {
            session: state.id().to_owned(),
            after: std::mem::replace(&mut self.written, head.seq),
            head,
            journal: std::mem::take(&mut self.journal),
            tables: Arc::new(std::mem::take(&mut self.tables)),
            checkpoint: is_last.then(|| Checkpoints::default().take_if_due(state, unsaved, false)).flatten(),
            ..Write::default()
        }
    }
}

impl Creation<'_> {
    pub fn write_if_large(&mut self, new_session: &mut NewSession) -> Result<()> {
        if new_session.journal.len() > COMMIT_BYTES { self.write(new_session) } else { Ok(()) }
    }

    pub fn write(&mut self, new_session: &mut NewSession) -> Result<()> {
        self.writes.push(new_session.take_write(false));
        self.commit()
    }

    /// Small sessions share a commit.
    pub fn finish(&mut self, mut new_session: NewSession) -> Result<()> {
        self.bytes += new_session.journal.len();
        let write = new_session.take_write(true);
        self.finished.push((write.session.clone(), write.head.clone()));
        self.writes.push(write);
        if self.bytes > COMMIT_BYTES { self.commit() } else { Ok(()) }
    }

    pub fn blob(&mut self, digest: String, bytes: Vec<u8>) -> Result<()> {
        self.bytes += bytes.len();
        runtime_needed(&bytes).inspect(|runtime| keep_runtime(runtime, &mut self.blobs));
        self.blobs.blobs.insert(digest, bytes);
        if self.bytes > COMMIT_BYTES { self.commit() } else { Ok(()) }
    }

    fn commit(&mut self) -> Result<()> {
        let (task, writes) = (self.task, std::mem::take(&mut self.writes));
        task.check_active()?;
        self.bytes = 0;
        task.check_write(task.runtime.deployer.journal.append(&[], std::mem::take(&mut self.blobs)))?;
        task.check_write(task.store().commit(&Vec::from_iter(&writes)))
    }
}

impl Task {
    /// Calls `fill` to write the `sessions`. If that succeeds, appends `past` (lines from another host's
    /// journal) and `records` to this host's journal.
    pub(super) fn create(
        &self,
        sessions: &[String],
        past: &[Line],
        records: &[Record],
        fill: impl FnOnce(&mut Creation) -> Result<()>,
    ) -> Result<()> {
        let runtime = &self.runtime;
        let (_changing, journal) = (self.lock_changes()?, &runtime.deployer.journal);
        let mut locks = Vec::new();
        for chunk in sessions.chunks(LOCKS_AT_ONCE) {
            let taken = SessionLock::take_new(&runtime.driver, &StoreReads(&runtime.store), chunk)?;
            for (lock, session) in taken.into_iter().zip(chunk) {
                locks.push(lock.map_or_else(|| self.lock_vacant(session), Ok)?);
            }
        }
        self.check_write(journal.append(&[], unfinished_marker(Some(sessions))))?;
        let (writes, blobs, finished) = Default::default();
        let mut creation = Creation { task: self, writes, blobs, bytes: 0, finished };
        let filled = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| fill(&mut creation)));
        let filled = filled.unwrap_or_else(|_| Err(Error::Store("a fault in flatrun ended the task".into())));
        if let Err(error) = filled.and_then(|()| creation.commit()) {
            let erased = self.store().erase(sessions);
            self.check_write(erased.and_then(|()| journal.append(&[], unfinished_marker(None))))?;
            return self.reclaim(Reclaim::WhenItPays).and(Err(error));
        }
        self.check_write(journal.append_after(past, records, unfinished_marker(None)))?;
        runtime.owners.mark_stale();
        locks.iter_mut().for_each(SessionLock::drop_actor);
        for (session, head) in &creation.finished {
            runtime.feeds.publish(session, || Update::Committed(head.seq));
            if head.due.is_some() && runtime.driver.alarms.reads_store() {
                runtime.driver.alarms.set(&Arc::from(session.as_str()), None, Some(0));
            }
        }
        Ok(())
    }

    fn lock_vacant(&self, session: &str) -> Result<SessionLock> {
        self.await_lock(session, || match self.store().head(session)? {
            Some(_) => Err(Error::Conflict(format!(
                "there is a session `{session}` already, so nothing was stored; to replace it, delete it first"
            ))),
            None => Ok(()),
        })
    }
}

/// Erases the sessions of a fork or an import that the previous host left unfinished. Call this before any
/// session or task runs.
pub fn undo_unfinished(store: &dyn Store, journal: &HostJournal) -> Result<()> {
    let Some(sessions) = store.get(HOST, UNFINISHED.0, UNFINISHED.1)? else { return Ok(()) };
    store.erase(&sessions.read::<Vec<String>>().map_err(Error::damaged)?)?;
    let unused = store.unused_blobs(&digests_in_force(store)?)?;
    store.erase_blobs(&unused, store.head(HOST)?.map_or(0, |head| head.seq))?;
    journal.append(&[], unfinished_marker(None))?;
    store.reclaim(Reclaim::WhenItPays)
}

fn unfinished_marker(sessions: Option<&[String]>) -> Tables {
    let mut tables = Tables::default();
    tables.kv.entry(UNFINISHED.0.into()).or_default().insert(UNFINISHED.1.into(), sessions.map(Json::of));
    tables
}
