//! What is done with stored sessions as wholes: replaying, checking, copying and removing them.
//!
//! All of it blocks, so each task has a thread of its own, and the host goes on meanwhile.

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
mod requests;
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

pub use self::create::undo_unfinished;
pub use self::delete::delete;
pub use self::export::Export;
pub use self::fork::{ForkPoint, fork};
pub use self::import::Spool;
pub use self::journal::find_aborts;
pub use self::outline::outline;
pub use self::replay::replay;
pub use self::replay::{Continuations, Difference, Example, Finding, FindingKind, Replayed};
pub use self::retention::{attend, prune};
pub use self::transfer::{HEADER_BYTES, check_header};
pub use self::undo::Undone;
pub use self::undo::undo;
pub use self::verify::verify;
pub use self::verify::{Damage, Verified};
use crate::runtime::{Fence, Runtime, now_ms};

/// Guests run on a task's own stack.
const STACK: usize = 8 << 20;
const FENCE_POLL: Duration = Duration::from_millis(2);
const LONGEST_POLL: Duration = Duration::from_millis(100);

/// What a host's tasks have in common.
pub struct Shared {
    /// Held by whoever makes or erases sessions or blobs.
    changing: Mutex<()>,
    /// A shared store has one connection to spare for snapshots.
    exporting: Mutex<()>,
    pub requests: requests::Requests,
    swaps: Mutex<reclaim::Swaps>,
    opened_at: u64,
    drives_all: AtomicBool,
}

impl Default for Shared {
    fn default() -> Self {
        let (changing, exporting, requests, swaps, drives_all) = Default::default();
        Self { changing, exporting, requests, swaps, opened_at: now_ms(), drives_all }
    }
}

/// The sole right, among all hosts, to make or erase sessions or blobs.
struct Changing<'a> {
    _among_hosts: Fence,
    _among_tasks: MutexGuard<'a, ()>,
}

pub struct Task {
    runtime: Arc<Runtime>,
    /// Set once nobody waits for the result.
    abandoned: Arc<AtomicBool>,
    /// Whether a host that is closing lets it finish.
    is_waited_for: bool,
}

struct Waiting(Arc<AtomicBool>);

impl Drop for Waiting {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Release);
    }
}

impl Task {
    fn store(&self) -> &(dyn Store + 'static) {
        &*self.runtime.store
    }

    fn go_on(&self) -> Result<()> {
        if self.abandoned.load(Ordering::Acquire) {
            Err(Error::Closing)
        } else if self.is_waited_for && !self.runtime.over.is_cancelled() {
            self.runtime.reachable()
        } else {
            self.runtime.health()
        }
    }

    fn changing(&self) -> Result<Changing<'_>> {
        let _among_tasks = self.runtime.history.changing.lock();
        Ok(Changing { _among_hosts: self.await_fence(CHANGING, || Ok(()))?, _among_tasks })
    }

    /// It goes on trying for as long as `is_wanted` passes, which is asked last under the fence.
    fn await_fence(&self, session: &str, is_wanted: impl Fn() -> Result<()>) -> Result<Fence> {
        let mut poll = FENCE_POLL;
        loop {
            let fence = self.runtime.fence(session)?;
            is_wanted()?;
            if let Some(fence) = fence {
                return Ok(fence);
            }
            self.go_on()?;
            thread::sleep(poll);
            poll = (poll * 2).min(LONGEST_POLL);
        }
    }

    /// A write that fails ends the host, whoever made it.
    fn wrote<T>(&self, written: Result<T>) -> Result<T> {
        written.inspect_err(|error| self.runtime.fail(error.clone()))
    }
}

/// Starts `work` at once. Dropping the future tells it to give up.
pub fn run<T: Send + 'static, F: FnOnce(&Task) -> Result<T> + Send + 'static>(
    runtime: &Arc<Runtime>,
    work: F,
) -> impl Future<Output = Result<T>> + use<T, F> {
    start(runtime, false, work)
}

/// As [`run`], for work that makes or erases sessions. A host that is closing lets it finish.
pub async fn change<T: Send + 'static>(
    runtime: &Arc<Runtime>,
    work: impl FnOnce(&Task) -> Result<T> + Send + 'static,
) -> Result<T> {
    let _under_way = runtime.history.requests.begin()?;
    runtime.health()?;
    start(runtime, true, work).await
}

fn start<T: Send + 'static, F: FnOnce(&Task) -> Result<T> + Send + 'static>(
    runtime: &Arc<Runtime>,
    is_waited_for: bool,
    work: F,
) -> impl Future<Output = Result<T>> + use<T, F> {
    let waiting = Waiting(Arc::default());
    let task = Task { runtime: Arc::clone(runtime), abandoned: Arc::clone(&waiting.0), is_waited_for };
    let (reply, result) = oneshot::channel();
    let over = runtime.over.clone();
    let thread = thread::Builder::new().name("flatrun-history".into()).stack_size(STACK);
    let started = thread.spawn(move || drop(reply.send(task.runtime.reachable().and_then(|()| work(&task)))));
    async move {
        let _waiting = waiting;
        started.map_err(|error| Error::Store(format!("cannot start a thread: {error}")))?;
        tokio::select! {
            biased;
            result = result => result.unwrap_or_else(|_| Err(Error::Store("a fault in flatrun ended the task".into()))),
            () = over.cancelled() => Err(Error::Closing),
        }
    }
}
