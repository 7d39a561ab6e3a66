//! The kernel's driver on real threads, with the sandbox, the store and the executors.
//!
//! Pass threads take sessions through their passes. Tokio's threads only wait.

mod admission;
mod attempt;
mod cluster;
mod duties;
mod feeds;
mod indexes;
mod owners;
mod pass_threads;
mod permits;
mod recipients;
mod replies;
mod requests;
mod role;
mod runs;
mod schedules;
mod shutdown;
mod snapshot;
mod storage;
mod tasks;
mod watchers;

use std::sync::Arc;
use std::thread;

use flatrun_config::DatabaseConfig;
pub use flatrun_kernel::driver::{Cause, EVERY_SESSION, Mail, Reply, Update};
use flatrun_kernel::driver::{Driver, Offers, Peers, Placement, SingleHost};
use flatrun_kernel::error::{Error, Result};
use flatrun_store::{Folder, Store};
pub use flatrun_system::now_ms;
use tokio::sync::SemaphorePermit;
use tokio_util::sync::CancellationToken;

use self::admission::Admission;
pub use self::attempt::redact;
pub use self::feeds::{FeedUpdate, Feeds};
use self::owners::Owners;
use self::pass_threads::{Local, PassThreads};
use self::recipients::Recipients;
use self::requests::Requests;
use self::runs::LongRuns;
pub(crate) use self::schedules::progress_tables;
pub use self::schedules::schedule_progress;
pub use self::snapshot::Reads;
pub use self::storage::StoreReads;
pub(crate) use self::tasks::CancelOnDrop;
use self::tasks::Tasks;
use self::watchers::Watchers;
use crate::deploy::Deployer;
use crate::telemetry::Telemetry;

type Actor = flatrun_kernel::driver::Actor<Local>;
type Mailbox = flatrun_kernel::driver::Mailbox<Local>;
pub type SessionLock = flatrun_kernel::driver::SessionLock<Local>;

/// Guests run on these threads' own stacks.
const STACK: usize = 8 << 20;

/// The parts of one host. Each part owns its state, and this only connects them.
pub struct Runtime {
    pub store: Arc<dyn Store>,
    pub deployer: Deployer,
    pub feeds: Arc<Feeds>,
    pub telemetry: Telemetry,
    pub requests: Requests,
    pub(crate) owners: Owners,
    pub(crate) driver: Arc<Driver<Local>>,
    pub(crate) tasks: Arc<Tasks>,
    admission: Admission,
    recipients: Recipients,
    long_runs: LongRuns,
    watchers: Arc<Watchers>,
    pass_threads: PassThreads,
    /// Dropped last, so that its lock outlasts the store.
    pub folder: Folder,
}

/// How many runs may be in flight: on pass threads, and on threads of their own.
pub fn run_slots(database: Option<&DatabaseConfig>) -> (usize, usize) {
    let cores = thread::available_parallelism().map_or(1, usize::from);
    // One thread is usually waiting on the disk, or several on the database.
    (cores + database.map_or(1, |database| database.connections.div_ceil(2)), (3 * cores).max(16))
}

impl Runtime {
    pub fn start(
        folder: Folder,
        store: Arc<dyn Store>,
        deployer: Deployer,
        feeds: Arc<Feeds>,
        (pass_threads, long_runs): (usize, usize),
    ) -> Result<Arc<Self>> {
        let tasks = Arc::new(Tasks::on_current_runtime());
        let shared = Arc::clone(&store).into_cluster();
        let shared = shared.map(|cluster| (Arc::new(Peers::new(cluster.clone(), tasks.clone())), cluster));
        let placement: Arc<dyn Placement> = match &shared {
            Some((peers, _)) => peers.clone(),
            None => Arc::new(SingleHost::default()),
        };
        feeds.share(Arc::clone(&placement));
        let driver = Driver::new(tasks.clone(), placement);
        let runtime = Arc::new(Self {
            telemetry: Telemetry::default(),
            requests: Requests::default(),
            owners: Owners::default(),
            admission: Admission::new(Arc::clone(&driver)),
            recipients: Recipients::default(),
            long_runs: LongRuns::new(long_runs),
            watchers: Arc::default(),
            pass_threads: PassThreads::default(),
            store,
            deployer,
            feeds,
            driver,
            tasks,
            folder,
        });
        runtime.pass_threads.start(&runtime, pass_threads).inspect_err(|_| runtime.abort())?;
        duties::start(&runtime);
        match shared {
            Some((peers, cluster)) => cluster::join(&runtime, peers, cluster),
            None => drop(runtime.tasks.spawn(duties::tidy_store(Arc::clone(&runtime)))),
        }
        Ok(runtime)
    }

    /// From now on the host loads every stored session that has something due, now or later.
    pub async fn drive_all(self: &Arc<Self>) -> Result<()> {
        duties::start_reading_store(self).await
    }

    /// Cancelled when the host has failed or closed. Every task of the host ends with it.
    pub fn over(&self) -> &CancellationToken {
        &self.tasks.over
    }

    /// Posts mail to a session before it returns, and gives the reply to wait for.
    pub fn ask<T: Send + 'static, F: FnOnce(Reply<T>) -> Mail>(
        &self,
        session: &str,
        mail: F,
    ) -> impl Future<Output = Result<T>> + use<T, F> {
        let (reply, answer) = self.reply();
        self.driver.post(session, mail(reply));
        answer
    }

    /// A reply to put in mail, and the future that gets it.
    pub fn reply<T: Send + 'static>(&self) -> (Reply<T>, impl Future<Output = Result<T>> + use<T>) {
        let ((reply, answer), driver) = (replies::channel(), Arc::clone(&self.driver));
        (reply, async move { answer.await.unwrap_or_else(|| Err(driver.why_unanswered())) })
    }

    /// For a thread of the host's own, which may block.
    pub(crate) fn wait_for<T>(&self, reply: impl Future<Output = Result<T>>) -> Result<T> {
        self.tasks.block_on(reply).unwrap_or_else(|| Err(self.why_over()))
    }

    /// For the store's reads and the compiler, which would hold up tokio's threads.
    pub async fn blocking<T: Send + 'static>(
        self: &Arc<Self>,
        task: impl FnOnce(&Arc<Self>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let runtime = Arc::clone(self);
        self.tasks.blocking(move || task(&runtime)).await
    }

    /// As `blocking`, but it fails at once while the database is away.
    pub async fn read<T: Send + 'static>(
        self: &Arc<Self>,
        task: impl FnOnce(&Arc<Self>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.reachable()?;
        self.blocking(task).await
    }

    /// Loads a changed config or component, and waits until that is done.
    pub async fn refresh(self: &Arc<Self>) -> Result<()> {
        if self.deployer.is_stale() {
            self.read(|runtime| runtime.redeploy(Deployer::refresh)).await?;
        }
        Ok(())
    }

    pub fn redeploy(&self, change: impl FnOnce(&Deployer) -> Result<()>) -> Result<()> {
        change(&self.deployer).inspect_err(|error| self.fail(error.clone()))?;
        self.driver.setup_changed();
        Ok(())
    }

    /// Loads the programs that another host has published, if there are any. It blocks.
    fn catch_up(&self) -> Result<()> {
        if self.deployer.is_behind() { self.redeploy(Deployer::refresh) } else { Ok(()) }
    }

    /// Ends what the session's work has left running, on every host. Gives the commands of the jobs among that.
    pub(crate) async fn end_processes(&self, session: &str) -> Vec<String> {
        cluster::end_processes(&self.deployer, &*self.driver.placement, session).await
    }

    /// Waits until a message of this size may be posted. The permit is to be held until it is stored.
    pub async fn admit(&self, bytes: usize) -> Option<SemaphorePermit<'_>> {
        self.admission.admit(bytes).await
    }

    pub fn offers(&self) -> &Offers {
        &self.driver.offers
    }

    pub fn open_to_workers(&self) {
        self.driver.open_to_workers();
    }

    pub fn is_overloaded(&self) -> bool {
        self.admission.is_full()
    }

    /// Starts to keep what `quiesce` needs. A host that drives every session has no use for it.
    pub fn track_recipients(&self) {
        self.recipients.start_tracking();
    }

    /// Waits until nothing is under way in the session, or in any that it has set going.
    pub async fn quiesce(&self, session: &str) -> Result<()> {
        let wait = |session: String| async move {
            match self.driver.scheduler.is_in_memory(&session) {
                true => self.ask(&session, Mail::AwaitQuiet).await,
                false => Ok(()),
            }
        };
        self.recipients.wait_for_each(session, wait).await
    }

    /// A write has failed. That ends the host, or on a shared store its lease.
    pub(crate) fn fail(&self, error: Error) {
        if self.driver.fail(error) {
            self.end_after_failure();
        }
    }

    fn end_after_failure(&self) {
        tracing::error!("the host takes no more work: {}", self.why_over());
        self.abort();
    }

    /// Drops every session at once, as a crash would.
    pub fn abort(&self) {
        self.driver.abort();
        self.tasks.over.cancel();
        self.telemetry.failures.report();
    }

    /// Why a caller was left without a reply.
    pub fn why_over(&self) -> Error {
        self.driver.why_unanswered()
    }

    /// Fails while the database is away.
    pub fn reachable(&self) -> Result<()> {
        self.driver.placement.reachable()
    }

    /// Fails unless the host takes new work.
    pub fn health(&self) -> Result<()> {
        self.driver.health()
    }

    /// Whether other hosts may share the store.
    pub fn is_shared(&self) -> bool {
        self.driver.placement.is_shared()
    }

    pub fn sessions_in_memory(&self) -> usize {
        self.driver.scheduler.sessions_in_memory()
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
}
