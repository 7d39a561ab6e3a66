//! The sessions of one case, on the host's driver in virtual time. No executor runs.

use std::collections::BTreeSet;
use std::sync::Arc;

use flatrun_kernel::attempt::Attempt;
use flatrun_kernel::driver::{
    Actor, Callback, Clock, Driver, Environment, Mail, Run, SingleHost, Storage, VirtualClock,
};
use flatrun_kernel::error::{Error, Result};
use flatrun_kernel::line;
use flatrun_kernel::record::Record;
use flatrun_kernel::session::{Action, Dispatch, Ran, RunInput, Session, Step};
use flatrun_kernel::setup::Setup;
use flatrun_sandbox::{self as sandbox, Bounds};
use flatrun_store::Write;
use sha2::{Digest, Sha256};

use super::CaseHost;
use crate::runtime::{Reads, StoreReads};

/// `lane_depth` ends most loops. This ends one that a timer keeps going through a long wait.
const MOST_RUNS: u32 = 100_000;

pub(super) struct World<'a> {
    pub host: &'a CaseHost,
    pub driver: Arc<Driver<()>>,
    pub clock: Arc<VirtualClock>,
    setup: Arc<Setup>,
    storage: StoreReads<'a>,
    /// Those that have been loaded.
    sessions: &'a mut BTreeSet<String>,
    /// Those that have a journal.
    pub recorded: BTreeSet<String>,
    /// Attempts that wait for the case to seal them, oldest first, each with its session.
    pub started: Vec<(String, Dispatch)>,
    /// By sender and target, the posts that have not been answered.
    sending: BTreeSet<(String, String)>,
    /// Why a session was given up.
    error: Option<String>,
    pub seen: Seen,
}

/// What happened in one step of the case.
#[derive(Default)]
pub(super) struct Seen {
    /// Each with its session.
    pub records: Vec<(String, Record)>,
    pub log: String,
    pub called: Option<Attempt>,
    runs: u32,
}

impl<'a> World<'a> {
    pub fn new(host: &'a CaseHost, sessions: &'a mut BTreeSet<String>, setup: Arc<Setup>, now: u64) -> Self {
        let clock = Arc::new(VirtualClock::default());
        clock.set(now);
        let (driver, storage) =
            (Driver::new(clock.clone(), Arc::new(SingleHost::default())), StoreReads(&host.store));
        let (recorded, started, sending, error, seen) = Default::default();
        Self { host, driver, clock, setup, storage, sessions, recorded, started, sending, error, seen }
    }

    /// Posts mail, and drives every session until none can go on by itself.
    pub fn post(&mut self, session: &str, mail: Mail) -> Result<(), String> {
        self.driver.post(session, mail);
        Arc::clone(&self.driver).work_until_idle(self);
        let full = self.sending.first().map(|(_, target)| format!("the inbox of `{target}` is full"));
        self.error.take().or(full).map_or(Ok(()), Err)
    }

    /// The session is loaded for this if nothing has been sent to it yet.
    pub fn look_at<T>(&mut self, id: &str, look: impl FnOnce(&Session) -> T) -> Result<T, String> {
        self.post(id, Mail::Wake)?;
        let seen = self.driver.scheduler.visit(id, |actor| look(&actor.session));
        seen.ok_or_else(|| format!("the session `{id}` could not be loaded"))
    }

    /// Moves the clock on, from one alarm to the next.
    pub fn wait(&mut self, ms: u64) -> Result<(), String> {
        let end = self.clock.now_ms().saturating_add(ms);
        while let Some((at, session)) = self.driver.alarms.next().zip(self.driver.alarms.pop_due(end)) {
            self.clock.set(self.clock.now_ms().max(at));
            self.post(&session, Mail::Wake)?;
        }
        self.clock.set(end);
        Ok(())
    }

    fn run_program(&mut self, actor: &Actor<()>, input: &RunInput) -> Result<Ran, String> {
        self.seen.runs += 1;
        if self.seen.runs > MOST_RUNS {
            return Err(format!("the step passed the limit of {MOST_RUNS} runs"));
        }
        let CaseHost { deployer, deployment, store, .. } = self.host;
        let code = deployment.components[&input.program.digest].code(&deployer.sandbox)?;
        let reads = Reads::of(store, actor.id(), actor.session.staged(), input);
        let bounds =
            Bounds { fuel: input.fuel, memory_mb: input.program.memory_mb, slice: false, cancel: None };
        match deployer.sandbox.run(code, &input.env, Arc::new(reads), &bounds) {
            sandbox::Ran::Finished { outcome, fuel, log } => Ok(Ran { outcome: Some(outcome), fuel, log }),
            sandbox::Ran::OutOfFuel { log } => Ok(Ran { outcome: None, fuel: input.fuel, log }),
            sandbox::Ran::Interrupted => Err("the run was interrupted".to_owned()),
            sandbox::Ran::StoreFailed(why) => Err(why),
        }
    }
}

impl Drop for World<'_> {
    /// The driver's parts hold each other until then.
    fn drop(&mut self) {
        self.driver.abort();
        self.clock.take_delayed();
    }
}

impl Environment for World<'_> {
    type Local = ();

    fn storage(&self) -> &dyn Storage {
        &self.storage
    }

    fn commit(&mut self, group: &[(Box<Actor<()>>, Write)]) -> Result<()> {
        for (_, write) in group {
            self.host.store.commit(&[write])?;
            for text in String::from_utf8_lossy(&write.journal).lines() {
                self.recorded.insert(write.session.clone());
                match line::read(text).map_err(Error::damaged)?.record {
                    Record::Run(run) => self.seen.log.push_str(&run.log),
                    record => self.seen.records.push((write.session.clone(), record)),
                }
            }
        }
        Ok(())
    }

    fn open(&mut self, session: &Arc<str>) -> Result<()> {
        self.sessions.insert(session.to_string());
        Ok(())
    }

    fn setup(&mut self, (): &mut ()) -> Result<Arc<Setup>> {
        Ok(Arc::clone(&self.setup))
    }

    // Neither is random, so that a case has the same keys and seeds each time.
    fn entropy(&mut self, session: &str) -> [u8; 32] {
        Sha256::digest(session).into()
    }

    fn salt(&mut self) -> u64 {
        0
    }

    fn run(&mut self, actor: &mut Actor<()>, step: Box<Step>) -> Result<Run> {
        let runs = step.run(|input| self.run_program(actor, input)).map_err(Error::Invalid)?;
        Ok(Run::Done(step, runs))
    }

    /// So that the work of each run starts, and its log is kept, before the next run.
    fn must_yield(&mut self) -> bool {
        true
    }

    fn start(&mut self, actor: &mut Actor<()>, dispatch: Dispatch) -> Result<Option<Attempt>> {
        self.started.push((actor.id().to_string(), dispatch));
        Ok(None)
    }

    fn end_attempt(&mut self, actor: &mut Actor<()>, work: u64, attempt: u32, then: Callback) {
        self.started.retain(|(session, it)| (&**session, it.work, it.attempt) != (actor.id(), work, attempt));
        then();
    }

    fn end_processes(&mut self, _: &Arc<str>, then: Box<dyn FnOnce(Vec<String>) + Send>) {
        then(Vec::new());
    }

    fn gave_up(&mut self, _: &str, error: &Error, _: u64) {
        self.error.get_or_insert_with(|| error.to_string());
    }

    fn host_failed(&mut self) {
        self.error = Some(self.driver.why_unanswered().to_string());
    }

    fn deliver(&mut self, driver: &Arc<Driver<()>>, actor: &mut Actor<()>, mail: Mail) -> Result<()> {
        if let Mail::Taken { target, .. } = &mail {
            self.sending.remove(&(actor.id().to_string(), target.clone()));
        }
        actor.receive(driver, self, mail)
    }

    fn committed(&mut self, actor: &Actor<()>, actions: &[Action]) {
        for action in actions {
            if let Action::Send { target, .. } = action {
                self.sending.insert((actor.id().to_string(), target.clone()));
            }
        }
    }
}
