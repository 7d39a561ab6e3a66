//! Operations on whole stored sessions: replaying, checking, copying and removing them.
//!
//! These operations block, so each task gets its own thread while the host keeps running.

mod adopt;
mod create;
mod delete;
mod export;
mod family;
mod fork;
mod import;
mod journal;
mod outline;
mod reclaim;
mod replay;
mod retention;
mod transfer;
mod undo;
mod verify;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use flatrun_kernel::error::{Error, Result};
use flatrun_store::{CHANGING, Store};
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::oneshot;

pub use self::adopt::{Adopted, AdoptedStatus, Code, Proposed, adopt};
pub use self::create::undo_unfinished;
pub use self::delete::delete;
pub use self::export::Export;
pub use self::fork::{ForkPoint, fork};
pub use self::import::Spool;
pub use self::journal::find_aborts;
pub use self::outline::outline;
pub use self::replay::{Continuations, Difference, Example, Finding, FindingKind, Replayed, replay};
pub use self::retention::{follow_retention, prune};
pub use self::transfer::{HEADER_BYTES, check_header};
pub use self::undo::{Undone, undo};
pub use self::verify::{Damage, Verified, verify};
use crate::runtime::{CancelOnDrop, Runtime, SessionLock, StoreReads, now_ms};

/// A replay runs guests on the task's stack, so the stack must be large.
const STACK: usize = 8 << 20;
const LOCK_POLL: Duration = Duration::from_millis(2);
const LONGEST_POLL: Duration = Duration::from_millis(100);

/// What one host's history tasks share.
pub struct History {
    runtime: Arc<Runtime>,
    /// Held while a task creates or erases sessions or blobs.
    changing: Mutex<()>,
    /// Allows one export at a time, since a shared store has only one spare connection for snapshots.
    exporting: Mutex<()>,
    swaps: Mutex<reclaim::Swaps>,
    adopting: adopt::Adopting,
    opened_at: u64,
}

impl History {
    pub fn new(runtime: &Arc<Runtime>) -> Arc<Self> {
        let (changing, exporting, swaps, adopting) = Default::default();
        Arc::new(Self {
            runtime: Arc::clone(runtime),
            changing,
            exporting,
            swaps,
            adopting,
            opened_at: now_ms(),
        })
    }
}

/// While this lock is held, no other task on any host creates or erases sessions or blobs.
struct ChangeLock<'a> {
    _among_hosts: SessionLock,
    _among_tasks: MutexGuard<'a, ()>,
}

pub struct Task {
    history: Arc<History>,
    runtime: Arc<Runtime>,
    /// Set once nobody waits for the result.
    abandoned: Arc<AtomicBool>,
    /// Whether a closing host lets this task finish.
    finishes_on_close: bool,
}

impl Task {
    fn store(&self) -> &(dyn Store + 'static) {
        &*self.runtime.store
    }

    fn check_active(&self) -> Result<()> {
        if self.abandoned.load(Ordering::Acquire) {
            Err(Error::Closing)
        } else if self.finishes_on_close && !self.runtime.over().is_cancelled() {
            self.runtime.reachable()
        } else {
            self.runtime.health()
        }
    }

    fn lock_changes(&self) -> Result<ChangeLock<'_>> {
        let _among_tasks = self.history.changing.lock();
        Ok(ChangeLock { _among_hosts: self.await_lock(CHANGING, || Ok(()))?, _among_tasks })
    }

    fn try_lock(&self, session: &str) -> Result<Option<SessionLock>> {
        SessionLock::take(&self.runtime.driver, &StoreReads(&self.runtime.store), session)
    }

    /// Polls until the session is locked or `check` fails. `check` also runs once with the lock held.
    fn await_lock(&self, session: &str, check: impl Fn() -> Result<()>) -> Result<SessionLock> {
        let mut poll = LOCK_POLL;
        loop {
            let lock = self.try_lock(session)?;
            check()?;
            if let Some(lock) = lock {
                return Ok(lock);
            }
            self.check_active()?;
            thread::sleep(poll);
            poll = (poll * 2).min(LONGEST_POLL);
        }
    }

    /// A failed write stops the host, even when a history task made the write.
    fn check_write<T>(&self, written: Result<T>) -> Result<T> {
        written.inspect_err(|error| self.runtime.fail(error.clone()))
    }
}

/// Starts `work` at once. Dropping the future tells the task to give up.
pub fn run<T: Send + 'static, F: FnOnce(&Task) -> Result<T> + Send + 'static>(
    history: &Arc<History>,
    work: F,
) -> impl Future<Output = Result<T>> + use<T, F> {
    start(history, false, work)
}

/// Like [`run`], for work that creates or erases sessions. A closing host lets such work finish.
pub async fn change<T: Send + 'static>(
    history: &Arc<History>,
    work: impl FnOnce(&Task) -> Result<T> + Send + 'static,
) -> Result<T> {
    let _under_way = history.runtime.requests.begin()?;
    history.runtime.health()?;
    start(history, true, work).await
}

fn start<T: Send + 'static, F: FnOnce(&Task) -> Result<T> + Send + 'static>(
    history: &Arc<History>,
    finishes_on_close: bool,
    work: F,
) -> impl Future<Output = Result<T>> + use<T, F> {
    let guard = CancelOnDrop::default();
    let (history, runtime) = (Arc::clone(history), &history.runtime);
    let task =
        Task { history, runtime: Arc::clone(runtime), abandoned: Arc::clone(&guard.0), finishes_on_close };
    let (reply, result) = oneshot::channel();
    let over = runtime.over().clone();
    let thread = thread::Builder::new().name("flatrun-history".into()).stack_size(STACK);
    let started = thread.spawn(move || drop(reply.send(task.runtime.reachable().and_then(|()| work(&task)))));
    async move {
        let _guard = guard;
        started.map_err(|error| Error::Store(format!("cannot start a thread: {error}")))?;
        tokio::select! {
            biased;
            result = result => result.unwrap_or_else(|_| Err(Error::Store("a fault in flatrun ended the task".into()))),
            () = over.cancelled() => Err(Error::Closing),
        }
    }
}
