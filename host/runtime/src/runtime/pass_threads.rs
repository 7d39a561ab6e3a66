//! The pass threads, each of which is an environment for the driver.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use flatrun_kernel::attempt::Attempt;
use flatrun_kernel::driver::{Callback, Driver, Environment, Mail, Resource, Run, Storage, Task, Update};
use flatrun_kernel::error::{Error, Result};
use flatrun_kernel::foreign::{Charge, Reached};
use flatrun_kernel::record::Record;
use flatrun_kernel::report::{Answer, ControlOutcome};
use flatrun_kernel::session::{Action, Dispatch, Next, Step};
use flatrun_kernel::setup::Setup;
use flatrun_kernel::state::Tables;
use flatrun_store::Write;
use parking_lot::Mutex;

use super::attempt::{self, Described, Running, Unstarted};
use super::{Actor, EVERY_SESSION, Mailbox, Runtime, STACK, StoreReads, runs};
use crate::deploy::Deployment;
use crate::telemetry::Spans;

/// While this many sessions wait for a thread, commits are spaced out, since each takes processor time from them.
const CROWD: usize = 8;
const BETWEEN_COMMITS: Duration = Duration::from_millis(2);

/// What the runtime keeps for one session in memory.
pub struct Local {
    /// The one in force when the pass began.
    pub(super) deployment: Arc<Deployment>,
    session: Arc<str>,
    /// The session's own setup, with the deployment's and the count of changes to adoptions that it was made from.
    setup: Option<(Arc<Setup>, Arc<Setup>, u64)>,
    pub(super) spans: Spans,
    /// By work and attempt.
    pub(super) attempts: HashMap<(u64, u32), Running>,
    /// What the model was told of its folder, with the turn and whether it had a shell.
    pub(super) described: Option<((u64, bool), Described)>,
}

#[derive(Default)]
pub(super) struct PassThreads {
    threads: Mutex<Vec<JoinHandle<()>>>,
    busy: AtomicUsize,
    last_commit: Mutex<Option<Instant>>,
    /// Held by the one that polls an attempt.
    in_attempt: Mutex<()>,
}

impl PassThreads {
    pub fn start(&self, runtime: &Arc<Runtime>, count: usize) -> Result<()> {
        for _ in 0..count {
            let (builder, runtime) =
                (thread::Builder::new().name("flatrun-pass".into()), Arc::clone(runtime));
            let thread = builder.stack_size(STACK).spawn(move || work(&runtime));
            let thread =
                thread.map_err(|error| Error::Store(format!("cannot start a pass thread: {error}")))?;
            self.threads.lock().push(thread);
        }
        Ok(())
    }

    /// How many are doing a task.
    pub fn busy(&self) -> usize {
        self.busy.load(Ordering::Relaxed)
    }

    /// They end once the driver is aborted.
    pub fn join(&self) {
        let threads = std::mem::take(&mut *self.threads.lock());
        threads.into_iter().for_each(|thread| drop(thread.join()));
    }
}

fn work(runtime: &Arc<Runtime>) {
    let mut unfinished = None;
    while let Some(task) = runtime.driver.scheduler.queue.next(unfinished) {
        let storage = StoreReads(&runtime.store);
        let mut thread = PassThread { runtime, storage, quick: None, began_advancing: None };
        runtime.pass_threads.busy.fetch_add(1, Ordering::Relaxed);
        unfinished = runtime.driver.work(&mut thread, task);
        if unfinished.is_none() {
            unfinished = thread.begin_quick_attempt();
        }
        thread.spawn_quick_attempt();
        runtime.pass_threads.busy.fetch_sub(1, Ordering::Relaxed);
    }
}

/// A pass thread during one task.
struct PassThread<'a> {
    runtime: &'a Arc<Runtime>,
    storage: StoreReads<'a>,
    /// The newest attempt of a quick executor, which this thread begins itself if it has nothing else to do.
    quick: Option<Unstarted>,
    began_advancing: Option<Instant>,
}

impl PassThread<'_> {
    /// A quick executor may still block. So this holds no session, and only one thread does it at a time.
    fn begin_quick_attempt(&mut self) -> Option<Task<Local>> {
        let _alone = self.quick.as_ref().and_then(|_| self.runtime.pass_threads.in_attempt.try_lock())?;
        self.quick.take()?.begin_here(self.runtime)
    }

    fn spawn_quick_attempt(&mut self) {
        self.quick.take().into_iter().for_each(|attempt| attempt.spawn(self.runtime));
    }
}

impl Environment for PassThread<'_> {
    type Local = Local;

    fn storage(&self) -> &dyn Storage {
        &self.storage
    }

    fn commit(&mut self, group: &[(Box<Actor>, Write)]) -> Result<()> {
        let writes = Vec::from_iter(group.iter().map(|(_, write)| write));
        self.spawn_quick_attempt();
        *self.runtime.pass_threads.last_commit.lock() = Some(Instant::now());
        self.runtime.telemetry.commit(|| self.runtime.store.commit(&writes))
    }

    fn puts_off_commit(&mut self, queued: usize) -> bool {
        queued >= CROWD
            && self.runtime.pass_threads.last_commit.lock().is_some_and(|at| at.elapsed() < BETWEEN_COMMITS)
    }

    fn prepare(&mut self, write: &Write) {
        self.spawn_quick_attempt();
        self.runtime.store.prepare(write);
    }

    fn open(&mut self, session: &Arc<str>) -> Result<Local> {
        // The session's last host may have run it on newer programs.
        self.runtime.catch_up()?;
        let (deployment, spans) = (self.runtime.deployer.current()?, self.runtime.telemetry.spans(session));
        Ok(Local {
            deployment,
            session: Arc::clone(session),
            setup: None,
            spans,
            attempts: HashMap::new(),
            described: None,
        })
    }

    fn setup(&mut self, local: &mut Local) -> Result<Arc<Setup>> {
        local.deployment = self.runtime.deployer.current()?;
        let (host, adoptions) = (&local.deployment.setup, &self.runtime.deployer.adoptions);
        let changes = adoptions.changes();
        local.setup.take_if(|(_, from, as_of)| !Arc::ptr_eq(from, host) || *as_of != changes);
        let own = || (adoptions.get().setup_for(host, &local.session, None), Arc::clone(host), changes);
        Ok(Arc::clone(&local.setup.get_or_insert_with(own).0))
    }

    fn reached(&mut self, owner: &str) -> Result<Reached> {
        let bounds = self.runtime.deployer.current()?.config.owner_bounds;
        self.runtime.owners.reached(&*self.runtime.store, owner, bounds)
    }

    fn charged(&mut self, owner: &str, session: &str, charge: Charge) {
        self.runtime.owners.set(owner, session, charge);
    }

    fn entropy(&mut self, _: &str) -> [u8; 32] {
        flatrun_system::random::key()
    }

    fn salt(&mut self) -> u64 {
        flatrun_system::random::number()
    }

    fn run(&mut self, actor: &mut Actor, step: Box<Step>) -> Result<Run> {
        self.spawn_quick_attempt();
        runs::run(self.runtime, actor, step)
    }

    fn must_yield(&mut self) -> bool {
        self.began_advancing.is_some_and(|began| began.elapsed() > runs::PASS)
    }

    fn start(&mut self, actor: &mut Actor, dispatch: Dispatch) -> Result<Option<Attempt>> {
        attempt::start(self.runtime, actor, dispatch, |attempt| {
            let to_spawn = if attempt.is_quick { self.quick.replace(attempt) } else { Some(attempt) };
            to_spawn.into_iter().for_each(|attempt| attempt.spawn(self.runtime));
        })
    }

    fn end_attempt(&mut self, actor: &mut Actor, work: u64, attempt: u32, then: Callback) {
        let (running, session) = (actor.local.attempts.remove(&(work, attempt)), Arc::clone(actor.id()));
        self.runtime.tasks.spawn(async move {
            if let Some(running) = running {
                running.end(&session, work, attempt).await;
            }
            then();
        });
    }

    fn end_processes(&mut self, session: &Arc<str>, then: Box<dyn FnOnce(Vec<String>) + Send>) {
        let (runtime, session) = (Arc::clone(self.runtime), Arc::clone(session));
        self.runtime.tasks.spawn(async move { then(runtime.end_processes(&session).await) });
    }

    fn output(&self, local: &Local, work: u64, attempt: u32) -> Option<String> {
        local.attempts.get(&(work, attempt)).map(Running::output)
    }

    fn secrets(&self, local: &Local) -> Vec<String> {
        let secrets = &local.deployment.config.secrets;
        let names = secrets.references().map(|(name, _)| name.to_owned());
        names.filter(|name| secrets.get(name).is_some()).collect()
    }

    fn watch(
        &mut self,
        mailbox: &Arc<Mailbox>,
        resource: &Resource,
        is_urgent: bool,
    ) -> Option<Box<dyn Send>> {
        Some(Box::new(self.runtime.watchers.watch(self.runtime, mailbox, resource, is_urgent)))
    }

    fn decide_reducer(&mut self, digest: String, confirmed: bool, actor: String) {
        let runtime = Arc::clone(self.runtime);
        runtime.deployer.decide_reducer(digest, confirmed, actor);
        let decide = move || runtime.redeploy(crate::deploy::Deployer::refresh);
        let _goes_on_unawaited = self.runtime.tasks.blocking(decide);
    }

    fn record_stray_control(&mut self, outcome: &ControlOutcome) -> Result<()> {
        self.runtime.deployer.journal.append(&[Record::ControlOutcome(outcome.clone())], Tables::default())
    }

    fn gave_up(&mut self, session: &str, error: &Error, retry_in_ms: u64) {
        tracing::error!(retry_in_ms, "cannot drive the session `{session}`: {error}");
    }

    fn host_failed(&mut self) {
        self.runtime.end_after_failure();
    }

    fn deliver(&mut self, driver: &Arc<Driver<Local>>, actor: &mut Actor, mail: Mail) -> Result<()> {
        if let Mail::Attempted { work, attempt, .. } = mail {
            actor.local.attempts.remove(&(work, attempt));
        }
        actor.receive(driver, self, mail)
    }

    fn publish(&mut self, session: &str, update: &dyn Fn() -> Update) {
        self.runtime.feeds.publish(session, update);
    }

    fn advanced(&mut self, _: &Actor, _: &Next) {
        self.began_advancing.get_or_insert_with(Instant::now);
    }

    fn passed(&mut self, actor: &mut Actor) {
        self.runtime.telemetry.observe(&mut actor.session, &mut actor.local.spans);
    }

    fn committed(&mut self, actor: &Actor, actions: &[Action]) {
        self.runtime.feeds.publish(actor.id(), || Update::Committed(actor.session.state().seq()));
        for action in actions {
            match action {
                Action::Send { target: recipient, .. } | Action::OpenChild { child: recipient, .. } => {
                    self.runtime.recipients.note(actor.id(), recipient);
                }
                // The parent of a standing program does not wait for it, and goes on when it ends.
                Action::Report { parent, result: Some(_), .. }
                    if actor.session.state().own_program().is_some() =>
                {
                    self.runtime.recipients.note(actor.id(), parent);
                }
                Action::Answer { answer: Answer { session, turn: Some(turn), .. }, .. } => {
                    let ended = || Update::TurnEnded { session: session.clone(), turn: *turn };
                    self.runtime.feeds.publish(EVERY_SESSION, ended);
                }
                _ => {}
            }
        }
    }
}
