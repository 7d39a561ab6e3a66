//! Makes sessions from records that exist already, all of them or none.
//!
//! They may be too large for one commit. So their ids are first noted in the host's own KV, and
//! whoever finds that note, after a failure or a crash, erases them. A shared store does that
//! itself, as it removes the host that was making them.

use std::sync::Arc;

use flatrun_kernel::error::{Error, Result};
use flatrun_kernel::json::Json;
use flatrun_kernel::line::Line;
use flatrun_kernel::record::Record;
use flatrun_kernel::session::Commit;
use flatrun_kernel::state::{Misfit, State, Tables};
use flatrun_store::{Checkpoints, HOST, Head, Reclaim, Store, UNFINISHED, Write};

use super::Task;
use crate::deploy::{HostJournal, digests_in_force};
use crate::runtime::{SessionLock, StoreReads, Update};

/// Bytes of journal in one commit, about.
const COMMIT: usize = 4 << 20;
/// Sessions that are locked with one call on the store.
const LOCKS_AT_ONCE: usize = 500;

/// A session on its way into the store.
pub(super) struct Draft {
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

impl Draft {
    pub fn new(session: &str) -> Self {
        Self { state: State::new(session), written: 0, journal: Vec::new(), tables: Tables::default() }
    }

    pub fn push(&mut self, text: &str, line: Line) -> Result<(), Misfit> {
        self.journal.extend([text.as_bytes(), b"\n"].concat());
        self.state.apply(line, &mut self.tables)
    }

    /// Goes on from a draft that has been written, with what the kernel added to it.
    pub fn continued(state: State, commit: Commit) -> Self {
        let tables = Arc::unwrap_or_clone(commit.tables);
        Self { state, written: commit.after, journal: commit.journal, tables }
    }

    fn take_write(&mut self, is_last: bool) -> Write {
        let state = &self.state;
        let due = (is_last && !state.is_at_rest()).then_some(0);
        let head = Head::of(state, due);
        let unsaved = if self.written == 0 { self.journal.len() } else { COMMIT };
        Write {
            session: state.id().to_owned(),
            after: std::mem::replace(&mut self.written, head.seq),
            head,
            journal: std::mem::take(&mut self.journal),
            tables: Arc::new(std::mem::take(&mut self.tables)),
            checkpoint: is_last.then(|| Checkpoints::default().take_if_due(state, unsaved, false)).flatten(),
        }
    }
}

impl Creation<'_> {
    pub fn write_if_large(&mut self, draft: &mut Draft) -> Result<()> {
        if draft.journal.len() > COMMIT { self.write(draft) } else { Ok(()) }
    }

    pub fn write(&mut self, draft: &mut Draft) -> Result<()> {
        self.writes.push(draft.take_write(false));
        self.commit()
    }

    /// Small sessions share a commit.
    pub fn finish(&mut self, mut draft: Draft) -> Result<()> {
        self.bytes += draft.journal.len();
        let write = draft.take_write(true);
        self.finished.push((write.session.clone(), write.head.clone()));
        self.writes.push(write);
        if self.bytes > COMMIT { self.commit() } else { Ok(()) }
    }

    pub fn blob(&mut self, digest: String, bytes: Vec<u8>) -> Result<()> {
        self.bytes += bytes.len();
        self.blobs.blobs.insert(digest, bytes);
        if self.bytes > COMMIT { self.commit() } else { Ok(()) }
    }

    fn commit(&mut self) -> Result<()> {
        let (task, writes) = (self.task, std::mem::take(&mut self.writes));
        task.go_on()?;
        self.bytes = 0;
        task.wrote(task.runtime.deployer.journal.append(&[], std::mem::take(&mut self.blobs)))?;
        task.wrote(task.store().commit(&Vec::from_iter(&writes)))
    }
}

impl Task {
    /// `fill` makes the `sessions`. Once it has, `past` and `told` go into the host's own journal.
    pub(super) fn create(
        &self,
        sessions: &[String],
        past: &[Line],
        told: &[Record],
        fill: impl FnOnce(&mut Creation) -> Result<()>,
    ) -> Result<()> {
        let runtime = &self.runtime;
        let (_changing, journal) = (self.changing()?, &runtime.deployer.journal);
        let mut locks = Vec::new();
        for some in sessions.chunks(LOCKS_AT_ONCE) {
            for (lock, session) in SessionLock::take_new(&runtime.driver, &StoreReads(&runtime.store), some)?
                .into_iter()
                .zip(some)
            {
                locks.push(lock.map_or_else(|| self.lock_vacant(session), Ok)?);
            }
        }
        self.wrote(journal.append(&[], note(Some(sessions))))?;
        let mut creation = Creation {
            task: self,
            writes: Vec::new(),
            blobs: Tables::default(),
            bytes: 0,
            finished: Vec::new(),
        };
        let filled = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| fill(&mut creation)));
        let filled = filled.unwrap_or_else(|_| Err(Error::Store("a fault in flatrun ended the task".into())));
        if let Err(error) = filled.and_then(|()| creation.commit()) {
            self.wrote(self.store().erase(sessions).and_then(|()| journal.append(&[], note(None))))?;
            return self.reclaim(Reclaim::WhenItPays).and(Err(error));
        }
        self.wrote(journal.append_after(past, told, note(None)))?;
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

/// Erases all that a fork or an import of the last host began and did not finish. Nothing may be running.
pub fn undo_unfinished(store: &dyn Store, journal: &HostJournal) -> Result<()> {
    let Some(sessions) = store.get(HOST, UNFINISHED.0, UNFINISHED.1)? else { return Ok(()) };
    store.erase(&sessions.read::<Vec<String>>().map_err(Error::damaged)?)?;
    let unused = store.unused_blobs(&digests_in_force(store)?)?;
    store.erase_blobs(&unused, store.head(HOST)?.map_or(0, |head| head.seq))?;
    journal.append(&[], note(None))?;
    store.reclaim(Reclaim::WhenItPays)
}

fn note(sessions: Option<&[String]>) -> Tables {
    let mut tables = Tables::default();
    tables.kv.entry(UNFINISHED.0.into()).or_default().insert(UNFINISHED.1.into(), sessions.map(Json::of));
    tables
}
