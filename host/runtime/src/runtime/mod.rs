//! Drives the kernel against the sandbox, the store and the executors.
//!
//! Each session in memory is an actor with a mailbox. A worker thread takes an actor through one
//! pass: mail in, runs, one commit, and then the commit's actions. Tokio's threads only wait.

mod actions;
mod actor;
mod admission;
mod advance;
mod alarms;
mod attempt;
mod cluster;
mod committer;
mod discovery;
mod feeds;
mod forward;
mod give_up;
mod held;
mod housekeeping;
mod mail;
mod model_context;
mod places;
mod queue;
mod reach;
mod runs;
mod shutdown;
mod slots;
mod snapshot;
mod waiters;
mod watcher;
mod workspace;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::thread::{self, JoinHandle};

use flatrun_config::DatabaseConfig;
use flatrun_kernel::error::{Error, Result};
use flatrun_store::{Folder, Store};
pub use flatrun_system::now_ms;
use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

pub use self::attempt::redact;
pub use self::feeds::{Feeds, Live, News};
pub use self::mail::{Mail, Reply};
pub use self::shutdown::Cause;
pub use self::slots::Fence;
pub use self::snapshot::Reads;
use crate::deploy::Deployer;
use crate::telemetry::Telemetry;

/// Guests run on these threads' own stacks.
const STACK: usize = 8 << 20;

pub struct Runtime {
    pub store: Arc<dyn Store>,
    pub deployer: Deployer,
    pub feeds: Arc<Feeds>,
    pub telemetry: Telemetry,
    pub history: crate::history::Shared,
    /// Cancelled when the host has failed or closed. Every task of the host ends with it.
    pub over: CancellationToken,
    tokio: tokio::runtime::Handle,
    slots: slots::Slots,
    queue: queue::Queue,
    committer: committer::Committer,
    admission: admission::Admission,
    alarms: alarms::Alarms,
    places: Arc<places::HostPlaces>,
    held: held::HeldSessions,
    reach: reach::Reach,
    relay: Arc<cluster::Relay>,
    desk: cluster::Desk,
    releases: cluster::Releases,
    long_runs: runs::LongRuns,
    watched: Arc<watcher::Watched>,
    back_offs: give_up::BackOffs,
    workers: Mutex<Vec<JoinHandle<()>>>,
    closing: AtomicBool,
    failure: OnceLock<Error>,
    /// Dropped last, so that its lock outlasts the store.
    pub folder: Folder,
}

/// How many runs may be in flight: on workers, and on threads of their own.
pub fn run_slots(database: Option<&DatabaseConfig>) -> (usize, usize) {
    let cores = thread::available_parallelism().map_or(1, usize::from);
    // One worker is usually waiting on the disk, or several on the database.
    (cores + database.map_or(1, |database| database.connections.div_ceil(2)), (3 * cores).max(16))
}

/// Takes items from the front, until they come to `bytes` or more.
fn take_up_to<T>(items: &mut Vec<T>, bytes: usize, size: impl Fn(&T) -> usize) -> Vec<T> {
    let mut total = 0;
    let count = items.iter().take_while(|item| {
        let before = total;
        total += size(item);
        before < bytes
    });
    let rest = items.split_off(count.count());
    std::mem::replace(items, rest)
}

impl Runtime {
    pub fn start(
        folder: Folder,
        store: Arc<dyn Store>,
        deployer: Deployer,
        feeds: Arc<Feeds>,
        (workers, long_runs): (usize, usize),
    ) -> Result<Arc<Self>> {
        let runtime = Arc::new(Self {
            folder,
            store,
            deployer,
            feeds,
            telemetry: Telemetry::default(),
            history: Default::default(),
            over: CancellationToken::new(),
            tokio: tokio::runtime::Handle::current(),
            slots: Default::default(),
            queue: Default::default(),
            committer: Default::default(),
            admission: Default::default(),
            alarms: Default::default(),
            places: Default::default(),
            held: Default::default(),
            reach: Default::default(),
            relay: Default::default(),
            desk: Default::default(),
            releases: Default::default(),
            long_runs: runs::LongRuns::new(long_runs),
            watched: Default::default(),
            back_offs: Default::default(),
            workers: Mutex::default(),
            closing: AtomicBool::new(false),
            failure: OnceLock::new(),
        });
        for _ in 0..workers {
            let worker = Arc::clone(&runtime);
            match thread::Builder::new()
                .name("flatrun-worker".into())
                .stack_size(STACK)
                .spawn(move || worker.work())
            {
                Ok(thread) => runtime.workers.lock().push(thread),
                Err(error) => {
                    runtime.abort();
                    return Err(Error::Store(format!("cannot start a worker thread: {error}")));
                }
            }
        }
        runtime.spawn(Arc::clone(&runtime).ring_alarms());
        runtime.spawn(Arc::clone(&runtime).hand_out_places());
        runtime.spawn(Arc::clone(&runtime).follow_config());
        runtime.spawn(Arc::clone(&runtime).lull_sessions());
        runtime.spawn(runtime.telemetry.failures.clone().report_regularly());
        if runtime.store.cluster().is_some() {
            runtime.join_cluster();
        } else {
            runtime.spawn(Arc::clone(&runtime).tidy_store());
        }
        Ok(runtime)
    }

    /// Sends mail to a session, and waits for the reply.
    pub async fn ask<T>(self: &Arc<Self>, session: &str, mail: impl FnOnce(Reply<T>) -> Mail) -> Result<T> {
        self.asked(session, mail).await
    }

    /// As `ask`, but the mail is in the mailbox, in order, before this returns.
    pub fn asked<T, F: FnOnce(Reply<T>) -> Mail>(
        self: &Arc<Self>,
        session: &str,
        mail: F,
    ) -> impl Future<Output = Result<T>> + use<T, F> {
        let (reply, answer) = oneshot::channel();
        self.post(session, mail(reply));
        let runtime = Arc::clone(self);
        async move { answer.await.unwrap_or_else(|_| Err(runtime.why_over())) }
    }

    /// For a thread of the host's own, which may block.
    pub fn wait_for<T>(&self, reply: impl Future<Output = Result<T>>) -> Result<T> {
        self.tokio.block_on(self.over.run_until_cancelled(reply)).unwrap_or_else(|| Err(self.why_over()))
    }

    /// Takes up a changed config or component, and waits until that is done.
    pub async fn refresh(self: &Arc<Self>) -> Result<()> {
        if self.deployer.is_stale() {
            self.read(|runtime| runtime.redeploy(Deployer::refresh)).await?;
        }
        Ok(())
    }

    pub fn redeploy(&self, change: impl FnOnce(&Deployer) -> Result<()>) -> Result<()> {
        change(&self.deployer).inspect_err(|error| self.fail(error.clone()))?;
        self.slots.tell_all(&self.queue, || Mail::Wake);
        self.held.wake_all();
        Ok(())
    }

    /// For the store's reads and the compiler, which would hold up tokio's threads.
    pub async fn blocking<T: Send + 'static>(
        self: &Arc<Self>,
        task: impl FnOnce(&Arc<Self>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let runtime = Arc::clone(self);
        match self.tokio.spawn_blocking(move || task(&runtime)).await {
            Ok(result) => result,
            Err(error) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
            Err(_) => Err(Error::Closing),
        }
    }

    pub fn spawn(
        &self,
        task: impl Future<Output = ()> + Send + 'static,
    ) -> tokio::task::JoinHandle<Option<()>> {
        self.tokio.spawn(self.over.clone().run_until_cancelled_owned(task))
    }

    /// As `blocking`, for a caller who is better told at once that the database is away.
    pub async fn read<T: Send + 'static>(
        self: &Arc<Self>,
        task: impl FnOnce(&Arc<Self>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.reachable()?;
        self.blocking(task).await
    }

    /// The store has failed, so nothing more is taken or acknowledged: for good, or in a cluster
    /// until the host has joined again.
    pub fn fail(&self, error: Error) {
        if let Some(cluster) = self.store.cluster() {
            // That one tells of a lease which is over already, and there may be a new one.
            if !matches!(error, Error::Unavailable(_)) {
                cluster.resign(&error);
            }
            return;
        }
        if !self.over.is_cancelled() && self.failure.set(error).is_ok() {
            tracing::error!("the host takes no more work: {}", self.why_over());
        }
        self.abort();
    }

    /// Lets go of every session at once, as a crash would.
    pub fn abort(&self) {
        self.over.cancel();
        self.telemetry.failures.report();
        self.store.cluster().into_iter().for_each(|cluster| cluster.retire());
        self.queue.close();
        self.slots.close();
        self.relay.forget(&Error::Closing);
    }

    /// Why a caller was left without a reply.
    pub fn why_over(&self) -> Error {
        match self.store.cluster().filter(|_| !self.over.is_cancelled()) {
            Some(cluster) => cluster.lease().err().unwrap_or_else(|| {
                Error::Unavailable("this host lost the session before it could answer".to_owned())
            }),
            None if self.health().is_ok() => {
                Error::Store("the host could not drive the session, and its log says why".to_owned())
            }
            None => self.failure.get().cloned().unwrap_or(Error::Closing),
        }
    }

    /// Fails once this host's claims may be another's.
    fn lease(&self) -> Result<()> {
        self.store.cluster().map_or(Ok(()), |cluster| cluster.lease())
    }

    /// Fails while the database is away.
    pub fn reachable(&self) -> Result<()> {
        self.store.cluster().map_or(Ok(()), |cluster| cluster.reachable())
    }

    /// Whether the host takes new work.
    pub fn health(&self) -> Result<()> {
        if self.over.is_cancelled() || self.closing.load(Ordering::Acquire) {
            Err(self.failure.get().cloned().unwrap_or(Error::Closing))
        } else {
            self.reachable()
        }
    }

    pub fn sessions_in_memory(&self) -> usize {
        self.slots.len()
    }

    /// The metrics in Prometheus's format. It blocks.
    #[cfg(feature = "metrics")]
    pub fn metrics_text(&self) -> Result<String> {
        let figures = crate::telemetry::HostFigures {
            setup: self.deployer.current().ok().map(|deployment| Arc::clone(&deployment.setup)),
            sessions_in_memory: self.sessions_in_memory(),
            config_problems: self.deployer.problems().len(),
        };
        self.telemetry.metrics().text(&*self.store, figures)
    }

    fn post(&self, session: &str, mail: Mail) {
        self.slots.post(&self.queue, session, mail);
    }
}
