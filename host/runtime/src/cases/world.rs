//! The sessions of one case, on the host's driver in virtual time. No executor runs.

use std::collections::BTreeSet;
use std::sync::Arc;

use flatrun_kernel::attempt::Attempt;
use flatrun_kernel::driver::{
    Actor, Callback, Clock, Driver, Environment, Mail, Permits, Run, SingleHost, Storage, VirtualClock,
};
use flatrun_kernel::error::{Error, Result};
use flatrun_kernel::line;
use flatrun_kernel::record::Record;
use flatrun_kernel::schedule::Progress;
use flatrun_kernel::session::{Action, Dispatch, Ran, RunInput, Session, Step};
use flatrun_kernel::setup::{Program, Setup};
use flatrun_sandbox::{self as sandbox, Bounds};
use flatrun_store::Write;
use sha2::{Digest, Sha256};

use super::standing::Standing;
use super::{Case, CaseHost};
use crate::deploy::Bytes;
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
    permits: Permits,
    /// When a rate next allows work to start.
    next_permit: Option<u64>,
    pub missing_queues: BTreeSet<String>,
    /// How far each of the config's schedules has come.
    pub schedules: Vec<Progress>,
    /// The results that attempts get with no step.
    pub standing: &'a [Standing],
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
    /// The attempts that got a standing result, oldest first.
    pub answered: Vec<Dispatch>,
    runs: u32,
}

impl<'a> World<'a> {
    pub fn new(
        host: &'a CaseHost,
        sessions: &'a mut BTreeSet<String>,
        setup: Arc<Setup>,
        case: &'a Case,
    ) -> Self {
        let now = case.start_ms;
        let clock = Arc::new(VirtualClock::default());
        clock.set(now);
        let (driver, storage) =
            (Driver::new(clock.clone(), Arc::new(SingleHost::default())), StoreReads(&host.store));
        let (recorded, started, sending, error, seen) = Default::default();
        let schedules = host.deployment.config.schedules.iter().map(|it| it.resume(None, now)).collect();
        let (permits, next_permit, standing) = (Permits::default(), None, &case.standing[..]);
        Self {
            host,
            driver,
            clock,
            setup,
            storage,
            sessions,
            recorded,
            started,
            sending,
            permits,
            next_permit,
            missing_queues: BTreeSet::new(),
            schedules,
            standing,
            error,
            seen,
        }
    }

    /// Posts mail, and drives every session until none can go on by itself.
    pub fn post(&mut self, session: &str, mail: Mail) -> Result<(), String> {
        self.driver.post(session, mail);
        self.drive()
    }

    fn drive(&mut self) -> Result<(), String> {
        loop {
            Arc::clone(&self.driver).work_until_idle(self);
            let round =
                self.permits.give(&self.driver, &self.storage, &self.setup).map_err(|why| why.to_string())?;
            (self.next_permit, self.missing_queues) = (round.next, round.missing);
            if round.given == 0 || self.error.is_some() {
                break;
            }
        }
        let full = self.sending.first().map(|(_, target)| format!("the inbox of `{target}` is full"));
        self.error.take().or(full).map_or(Ok(()), Err)
    }

    /// The session is loaded for this if nothing has been sent to it yet.
    pub fn look_at<T>(&mut self, id: &str, look: impl FnOnce(&Session) -> T) -> Result<T, String> {
        self.post(id, Mail::Wake)?;
        let seen = self.driver.scheduler.visit(id, |actor| look(&actor.session));
        seen.ok_or_else(|| format!("the session `{id}` could not be loaded"))
    }

    /// When an alarm rings, a rate lets work start or a schedule fires.
    pub fn next_time(&self) -> Option<u64> {
        let firings = self
            .host
            .deployment
            .config
            .schedules
            .iter()
            .zip(&self.schedules)
            .filter_map(|(it, at)| it.next(at));
        firings.chain(self.driver.alarms.next()).chain(self.next_permit).min()
    }

    /// When a rate next lets work start, if work of this executor is queued.
    pub fn next_permit_for(&self, executor: &str) -> Option<u64> {
        let waits = |actor: &Actor<()>| actor.session.state().has_queued_work_of(executor);
        self.next_permit.filter(|_| !self.driver.scheduler.find(|actor| actor.is_some_and(waits)).is_empty())
    }

    /// Moves the clock on, from one such time to the next.
    pub fn wait(&mut self, ms: u64) -> Result<(), String> {
        let end = self.clock.now_ms().saturating_add(ms);
        while let Some(at) = self.next_time().filter(|at| *at <= end) {
            self.clock.set(self.clock.now_ms().max(at));
            match self.driver.alarms.pop_due(at) {
                Some(session) => self.post(&session, Mail::Wake)?,
                None => self.fire_schedules().and_then(|()| self.drive())?,
            }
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
        let Program { digest, foreign, .. } = &*input.program;
        let load = |_| deployer.foreign_code.load_here(digest, &Bytes::of(&input.program), true);
        let own = foreign.as_ref().map(load).transpose().map_err(|error| error.to_string())?.flatten();
        let code =
            match own.as_ref().unwrap_or_else(|| &deployment.components[digest]).code(&deployer.sandbox) {
                Err(why) if own.is_some() => return Ok(Ran::refused(why)),
                code => code?,
            };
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
        if let Some(result) = self.standing.iter().find_map(|standing| standing.result_for(&dispatch)) {
            self.seen.answered.push(dispatch);
            return Ok(Some(result));
        }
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
