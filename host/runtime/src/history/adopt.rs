//! Gives some sessions other code for a replaceable mapper, once it has been tried on them.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Weak};

use flatrun_kernel::adoptions::{Adoption, Change};
use flatrun_kernel::error::{Error, Result};
use flatrun_kernel::foreign::{Charge, SPENT_ITS_FUEL};
use flatrun_kernel::names::{CHILD_MARK, check_name};
use flatrun_kernel::program::{Call, Env, Event, Outcome, Signal};
use flatrun_kernel::setup::Program;
use flatrun_kernel::state::Tables;
use flatrun_sandbox::{Bounds, Ran};
use flatrun_store::{Reclaim, Store};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::{OwnedMutexGuard, OwnedSemaphorePermit, Semaphore};

use super::replay::{PastSnapshot, Replayed, try_change};
use super::{History, Task};
use crate::deploy::adoptions::{
    RECORD_BYTES, disown_erased_code, owns_code, stored_adoption, write_change, write_owned_code,
    write_owned_record,
};
use crate::deploy::{Bytes, Component, check_foreign, lower_priority};
use crate::runtime::now_ms;

/// The most adoptions that one owner may have.
const MOST_ADOPTIONS: usize = 10_000;

/// The code that an adoption puts in force.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Code {
    /// A TypeScript or JavaScript source, or a WebAssembly component.
    New(Arc<[u8]>),
    /// The code that the same adoption had before its newest.
    Previous,
    /// None. The sessions go back to the code of a wider pattern, or else to the config's.
    Removed,
}

pub struct Proposed {
    pub program: String,
    pub sessions: String,
    pub code: Code,
    pub force: bool,
    pub dry_run: bool,
    pub actor: String,
    /// The identity and the patterns of the caller's token.
    pub token: Option<(String, Vec<String>)>,
}

/// What came of an adoption.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Adopted {
    /// Whether it is in force.
    pub status: AdoptedStatus,
    /// What was put in force, or would have been. There is none if code was taken back.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub adoption: Option<Adoption>,
    /// What the trial found. A forced adoption has no trial.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub report: Option<Replayed>,
    /// How many narrower adoptions keep other code for some of the sessions.
    #[serde(default)]
    pub narrower: usize,
}

/// How an adoption ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum AdoptedStatus {
    /// It is in force.
    Adopted,
    /// The code would fault, so nothing has changed.
    Refused,
    /// It was a dry run, and the code would have been adopted.
    Tried,
}

/// Lets each owner make one adoption at a time, so that none can keep the others waiting with many.
pub(super) struct Adopting {
    by_owner: Mutex<HashMap<String, Weak<tokio::sync::Mutex<()>>>>,
    trials: Arc<Semaphore>,
}

impl Default for Adopting {
    fn default() -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Self { by_owner: Mutex::default(), trials: Arc::new(Semaphore::new(cores.max(4))) }
    }
}

impl Adopting {
    async fn turn_of(&self, owner: &str) -> OwnedMutexGuard<()> {
        let turns = {
            let mut by_owner = self.by_owner.lock();
            by_owner.retain(|_, turns| turns.strong_count() > 0);
            let turns = by_owner.get(owner).and_then(Weak::upgrade).unwrap_or_default();
            by_owner.insert(owner.to_owned(), Arc::downgrade(&turns));
            turns
        };
        turns.lock_owned().await
    }
}

pub async fn adopt(history: &Arc<History>, proposed: Proposed) -> Result<Adopted> {
    check_name("a pattern of sessions", &proposed.sessions).map_err(Error::Invalid)?;
    if proposed.sessions.contains(CHILD_MARK) {
        let why =
            format!("`{CHILD_MARK}` marks a child session, which runs the code of the session above it");
        return Err(Error::Invalid(why));
    }
    if let Code::New(bytes) = &proposed.code {
        check_foreign(bytes)?;
    }
    let turn = match &proposed.token {
        Some((owner, _)) => Some(history.adopting.turn_of(owner).await),
        None => None,
    };
    // The task keeps the turn even if the caller hangs up, since a compile goes on then.
    super::run(history, move |task| {
        let _turn = turn;
        task.adopt(&proposed)
    })
    .await
}

impl Task {
    fn adopt(&self, proposed: &Proposed) -> Result<Adopted> {
        let Proposed { program, sessions, force, dry_run, .. } = proposed;
        let before = stored_adoption(self.store(), program_name(program)?, sessions)?;
        let mapper = self.replaceable_mapper(program);
        let bytes = self.bytes_of(proposed, before.as_ref())?;
        let adoption =
            bytes.as_ref().map(|bytes| proposed.adoption(flatrun_kernel::digest(bytes), before.as_ref()));
        let change =
            Change { program: program.clone(), sessions: sessions.clone(), adoption: adoption.clone() };
        let mut code = None;
        if let Some((adoption, bytes)) = adoption.as_ref().zip(bytes.as_ref()) {
            let mapper = mapper?;
            self.check_room(adoption, before.as_ref(), bytes.len())?;
            let load = Bytes::Given(Arc::clone(bytes));
            code = Some((
                self.runtime.wait_for(self.runtime.deployer.foreign_code.load(&adoption.digest, &load))?,
                mapper,
            ));
        }
        let report = self.at_low_priority(|| {
            code.iter().try_for_each(|(code, mapper)| self.check_top_level(code, mapper))?;
            (!force || *dry_run).then(|| try_change(self, &change, code.map(|(code, _)| code))).transpose()
        })?;
        let would_fault = report.iter().flat_map(|it| &it.findings).any(|finding| finding.kind.is_fault());
        let status = match (would_fault && !force, dry_run) {
            (true, _) => AdoptedStatus::Refused,
            (false, true) => AdoptedStatus::Tried,
            (false, false) => self
                .commit(&change, before.as_ref(), bytes, &proposed.actor)
                .map(|()| AdoptedStatus::Adopted)?,
        };
        let narrower = self.runtime.deployer.adoptions.get().count_narrower(&change);
        Ok(Adopted { status, adoption, report, narrower })
    }

    fn replaceable_mapper(&self, name: &str) -> Result<Arc<Program>> {
        let setup = Arc::clone(&self.runtime.deployer.current()?.setup);
        let mapper = setup.mappers.iter().find(|mapper| mapper.name == name && mapper.replaceable).cloned();
        mapper.ok_or_else(|| {
            Error::Invalid(format!("the config has no [[mapper]] `{name}` with `replaceable = true`"))
        })
    }

    fn bytes_of(&self, proposed: &Proposed, before: Option<&Adoption>) -> Result<Option<Arc<[u8]>>> {
        let Proposed { program, sessions, code, .. } = proposed;
        match (code, before) {
            (Code::New(bytes), _) => Ok(Some(Arc::clone(bytes))),
            (_, None) => Err(Error::NotFound(format!(
                "no code has been adopted as `{program}` for exactly `{sessions}`"
            ))),
            (Code::Removed, Some(_)) => Ok(None),
            (Code::Previous, Some(Adoption { previous, .. })) => {
                let none = || {
                    Error::NotFound(format!(
                        "`{sessions}` has no earlier adopted code as `{program}`; take the code back instead"
                    ))
                };
                Ok(Some(self.store().blob(previous.as_ref().ok_or_else(none)?)?.ok_or_else(none)?.into()))
            }
        }
    }

    fn check_room(&self, adoption: &Adoption, before: Option<&Adoption>, bytes: usize) -> Result<()> {
        let (Some(owner), runtime) = (&adoption.owner, &self.runtime) else { return Ok(()) };
        runtime.deployer.adoptions.catch_up(self.store())?;
        let count = runtime.deployer.adoptions.get().iter().filter(|it| it.owner == adoption.owner).count();
        if count >= MOST_ADOPTIONS && before.is_none_or(|before| before.owner != adoption.owner) {
            return Err(Error::TooLarge(format!(
                "`{owner}` has its limit of {MOST_ADOPTIONS} adoptions; use a pattern"
            )));
        }
        let bounds = runtime.deployer.current()?.config.owner_bounds;
        let bytes = RECORD_BYTES + if owns_code(self.store(), owner, &adoption.digest)? { 0 } else { bytes };
        let why_full = || {
            let total = runtime.owners.total(self.store(), owner)? + Charge { bytes: bytes as u64, open: 0 };
            Ok::<_, Error>(bounds.reached_by(total).why_it_cannot_store(owner))
        };
        if why_full()?.is_none() {
            return Ok(());
        }
        // Code that it has replaced may be ready to be erased.
        let _changing = self.lock_changes()?;
        self.reclaim(Reclaim::WhenItPays)?;
        // A crash may have come between the erasing of some code and the write that said so.
        let erased = disown_erased_code(self.store(), Some(owner), &BTreeSet::new())?;
        self.check_write(runtime.deployer.journal.append(&[], erased))?;
        runtime.owners.read_again(self.store(), owner)?;
        why_full()?.map_or(Ok(()), |why| Err(Error::TooLarge(why)))
    }

    /// On another thread, since this one will hold the lock on the host's journal.
    fn at_low_priority<T: Send>(&self, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
        let trials = Arc::clone(&self.history.adopting.trials);
        let _place: Option<OwnedSemaphorePermit> =
            self.runtime.wait_for(async { Ok(trials.acquire_owned().await.ok()) })?;
        std::thread::scope(|scope| {
            let thread = std::thread::Builder::new().name("flatrun-trial".into()).stack_size(super::STACK);
            let started = thread.spawn_scoped(scope, || {
                lower_priority();
                work()
            });
            let thread = started.map_err(|error| Error::Store(format!("cannot start a thread: {error}")))?;
            thread.join().unwrap_or_else(|_| Err(Error::Store("a fault in flatrun ended the trial".into())))
        })
    }

    /// Code that cannot run at all is refused even if it is forced, and even for sessions that have no past.
    fn check_top_level(&self, code: &Component, mapper: &Program) -> Result<()> {
        let sandbox = &self.runtime.deployer.sandbox;
        let refused = |why: &str| Error::Invalid(format!("the code does not load: {why}"));
        let Some(top_level) = code.code(sandbox).map_err(|why| refused(why))?.top_level_alone() else {
            return Ok(());
        };
        let (session, settings, views, extra, (source, name, payload)) = Default::default();
        let call = Call::Mapper(Event::Signal(Signal { source, name, payload }));
        let env = Env { session, now_ms: 0, seed: 0, random_key: None, settings, views, call, extra };
        let (tables, program, borrowed) = Default::default();
        let nothing = PastSnapshot {
            store: Arc::clone(&self.runtime.store),
            tables,
            program,
            may_read_cells: false,
            borrowed,
        };
        let cancel = Some(Arc::clone(&self.abandoned));
        let bounds = Bounds { fuel: mapper.fuel, memory_mb: mapper.memory_mb, slice: false, cancel };
        match sandbox.run(&top_level, &env, Arc::new(nothing), &bounds) {
            Ran::Finished { outcome: Outcome::Fault(why), .. } => Err(refused(&why)),
            Ran::Finished { .. } => Ok(()),
            Ran::OutOfFuel { .. } => Err(refused(&format!("{SPENT_ITS_FUEL} at its top level"))),
            Ran::Interrupted => Err(Error::Closing),
            Ran::StoreFailed(why) => Err(Error::Store(why)),
        }
    }

    fn commit(
        &self,
        change: &Change,
        before: Option<&Adoption>,
        bytes: Option<Arc<[u8]>>,
        actor: &str,
    ) -> Result<()> {
        self.check_active()?;
        let is_a_repeat = |(new, old): (&Adoption, &Adoption)| *new == Adoption { at: new.at, ..old.clone() };
        if change.adoption.as_ref().zip(before).is_some_and(is_a_repeat) {
            return Ok(());
        }
        let (runtime, mut tables, mut added) = (&self.runtime, Tables::default(), None);
        let record = write_change(change, before, actor, &mut tables);
        if let Some((Adoption { digest, owner, .. }, bytes)) = change.adoption.as_ref().zip(bytes) {
            if let Some(owner) = owner {
                let new_bytes = if owns_code(self.store(), owner, digest)? { 0 } else { bytes.len() };
                write_owned_code(owner, digest, bytes.len(), &mut tables);
                write_owned_record(self.store(), owner, &mut tables)?;
                added = Some((owner, (RECORD_BYTES + new_bytes) as u64));
            }
            tables.blobs.insert(digest.clone(), bytes.to_vec());
        }
        let is_unchanged = |store: &dyn Store| {
            Ok(stored_adoption(store, &change.program, &change.sessions)?.as_ref() == before)
        };
        if !self.check_write(runtime.deployer.journal.append_if(&[], &[record], tables, is_unchanged))? {
            return Err(Error::Conflict(
                "other code was adopted for these sessions during the trial; try again".into(),
            ));
        }
        added.into_iter().for_each(|(owner, bytes)| runtime.owners.add_code(owner, bytes));
        runtime.deployer.adoptions.catch_up(self.store())?;
        runtime.driver.held.wake_all();
        Ok(())
    }
}

fn program_name(name: &str) -> Result<&str> {
    check_name("a mapper's name", name).map(|()| name).map_err(Error::Invalid)
}

impl Proposed {
    fn adoption(&self, digest: String, before: Option<&Adoption>) -> Adoption {
        // The operator's fix of a customer's code, or its way back to that code, must not set the code free.
        let (owner, posts_to) = match (&self.token, before) {
            (None, Some(before)) => (before.owner.clone(), before.posts_to.clone()),
            (token, _) => token.clone().unzip(),
        };
        // Another owner's code is no way back, since it would get this one's scope.
        let before = before.filter(|it| it.owner.is_none() || it.owner == owner);
        // The same code again keeps the way back, so a request is safe to repeat.
        let previous = before
            .and_then(|it| if it.digest == digest { it.previous.clone() } else { Some(it.digest.clone()) });
        let (program, sessions) = (self.program.clone(), self.sessions.clone());
        Adoption { program, sessions, digest, previous, owner, posts_to, at: now_ms() }
    }
}
