//! Repeats recorded runs, and tries new code on open continuations. Outcomes are only compared, never
//! applied, so a replay has no effects.

mod changes;
mod code;
mod findings;
mod open;
mod past;
mod recorded;
mod report;
mod search;
mod sessions;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use flatrun_kernel::adoptions::Change;
use flatrun_kernel::error::{Error, Result};
use flatrun_kernel::line;
use flatrun_kernel::record::Record;
use flatrun_kernel::replay::Rewind;
use flatrun_kernel::replay::open::{SampleCollector, Terms, setup_of};
use flatrun_kernel::setup::{REDUCER, STRATEGY, Setup, unconfigured};

use self::code::Code;
use self::findings::Findings;
pub(super) use self::past::PastSnapshot;
pub use self::report::{Continuations, Difference, Example, Finding, FindingKind, Replayed};
use self::search::SampleSearch;
use self::sessions::Sessions;
use super::Task;
use super::journal::damaged;
use crate::deploy::{Component, programs_in_force};
use crate::runtime::now_ms;

/// How long the trial before an adoption goes on once it has found a fault, how long it runs recorded runs,
/// and how long it may take in all.
const AFTER_A_FAULT: Duration = Duration::from_secs(2);
const FOR_THE_PAST: Duration = Duration::from_secs(15);
const LONGEST_TRIAL: Duration = Duration::from_secs(60);

struct Replay<'a> {
    task: &'a Task,
    code: Code<'a>,
    /// What is tried: other code for the config's programs with these names, or else an adoption.
    with: BTreeSet<String>,
    change: Option<&'a Change>,
    /// The config's programs in force, and as they would be after the swap.
    in_force: Arc<Setup>,
    swapped: Arc<Setup>,
    /// The same two for the session that is being replayed, and the names of its programs that are on trial.
    before: Arc<Setup>,
    after: Arc<Setup>,
    on_trial: BTreeSet<String>,
    began: Instant,
    search: SampleSearch,
    /// The programs that have a recorded run.
    seen: BTreeSet<String>,
    found: Replayed,
    findings: Findings,
    shown_bytes: usize,
}

/// With no programs in `with`, each session is replayed up to its first difference.
pub fn replay(task: &Task, session: Option<&str>, with: BTreeMap<String, Vec<u8>>) -> Result<Replayed> {
    session.map(|session| task.head(session)).transpose()?;
    let mut replay = Replay::new(task, with, None)?;
    task.each_session(session, |session| replay.session(session))?;
    replay
        .seen
        .extend(replay.in_force.programs().filter(|it| !it.digest.is_empty()).map(|it| it.name.clone()));
    match replay.with.iter().find(|name| !replay.seen.contains(*name)) {
        Some(name) => {
            let known: String = replay.seen.iter().map(|name| format!(" `{name}`")).collect();
            Err(Error::Invalid(format!("no program has run as `{name}`; the names are:{known}")))
        }
        None => Ok(Replayed { findings: replay.findings.finish(), ..replay.found }),
    }
}

/// Tries an adoption on the sessions whose code it would change, and reads no other session. `code` is that of
/// the adoption.
pub(super) fn try_change(task: &Task, change: &Change, code: Option<Arc<Component>>) -> Result<Replayed> {
    let (mut replay, mut sessions) =
        (Replay::new(task, BTreeMap::new(), Some(change))?, Sessions::new(Some(change)));
    replay.code.brought = change.adoption.as_ref().map(|it| it.digest.clone()).zip(code);
    while let Some((session, _)) = sessions.next(task)?
        && !replay.has_seen_enough()?
    {
        match replay.session(&session) {
            Err(Error::UnknownSession(_)) => {}
            tried => tried?,
        }
    }
    Ok(Replayed { findings: replay.findings.finish(), ..replay.found })
}

impl<'a> Replay<'a> {
    fn new(task: &'a Task, with: BTreeMap<String, Vec<u8>>, change: Option<&'a Change>) -> Result<Self> {
        let mut code = Code::new(task);
        let load = |(name, bytes): (String, Vec<u8>)| code.add(&name, &bytes).map(|digest| (name, digest));
        let with: BTreeMap<String, String> = with.into_iter().map(load).collect::<Result<_>>()?;
        let in_force = programs_in_force(task.store())?;
        let mut swapped = in_force.clone();
        for (name, digest) in &with {
            swapped.entry(name.clone()).or_insert_with(|| unconfigured(name)).digest.clone_from(digest);
        }
        let (in_force, swapped, is_trial) =
            (setup_of(in_force), setup_of(swapped), !with.is_empty() || change.is_some());
        task.runtime.deployer.adoptions.catch_up(task.store())?;
        Ok(Self {
            task,
            code,
            before: Arc::clone(&in_force),
            after: Arc::clone(&swapped),
            on_trial: BTreeSet::new(),
            began: Instant::now(),
            search: SampleSearch::new(Sessions::new(change)),
            seen: BTreeSet::new(),
            found: Replayed { open: is_trial.then(Continuations::default), ..Replayed::default() },
            findings: Findings::default(),
            shown_bytes: 0,
            with: with.into_keys().collect(),
            change,
            in_force,
            swapped,
        })
    }

    fn is_trial(&self) -> bool {
        self.found.open.is_some()
    }

    /// Only the trial before an adoption ends early. Anyone with a token may ask for one, on code that spins.
    fn has_seen_enough(&self) -> Result<bool> {
        let Some(spent) = self.change.map(|_| self.began.elapsed()) else { return Ok(false) };
        if spent > AFTER_A_FAULT && self.findings.has_fault() {
            return Ok(true);
        }
        if spent > LONGEST_TRIAL {
            let seconds = LONGEST_TRIAL.as_secs();
            let why = format!(
                "the trial takes over {seconds} s; adopt the code for fewer sessions at a time, or force it"
            );
            return Err(Error::TooLarge(why));
        }
        Ok(false)
    }

    fn has_time_for_the_past(&self) -> Result<bool> {
        Ok(self.change.is_none() || (!self.has_seen_enough()? && self.began.elapsed() < FOR_THE_PAST))
    }

    /// Sets `before`, `after` and `on_trial`. A swap in the config changes nothing where a session has code of its own.
    fn choose_programs(&mut self, session: &str) -> Result<()> {
        let has_own_program = self.task.parent(session)?.is_some_and(|parent| parent.program.is_some());
        let adoptions = self.task.runtime.deployer.adoptions.get();
        self.before = adoptions.setup_for(&self.in_force, session, None);
        self.after = adoptions.setup_for(&self.swapped, session, self.change);
        let is_swapped = |name: &&String| self.after.program(name).is_none_or(|it| it.foreign.is_none());
        let changed = self
            .change
            .map(|it| &it.program)
            .filter(|name| self.before.program(name) != self.after.program(name));
        let is_run = |name: &&String| !has_own_program || [REDUCER, STRATEGY].contains(&name.as_str());
        self.on_trial = self.with.iter().filter(is_swapped).chain(changed).filter(is_run).cloned().collect();
        Ok(())
    }

    fn session(&mut self, session: &str) -> Result<()> {
        let (task, changed_before) = (self.task, self.found.changed);
        let end = task.head(session)?.seq;
        if self.is_trial() {
            self.choose_programs(session)?;
        }
        if self.change.is_some() && self.on_trial.is_empty() {
            return Ok(());
        }
        let mut forked_from = Vec::new();
        task.each_text(session, end, |text| {
            if text.contains("session-forked")
                && let Ok(Record::SessionForked { from, .. }) = line::read(text).map(|line| line.record)
            {
                forked_from.push(from);
            }
            Ok(())
        })?;
        let mut rewind = Rewind::new(session, forked_from);
        let mut collector = self.is_trial().then(|| SampleCollector::new(session));
        let mut window = None;
        task.each_line(session, end, |_, line| {
            if !self.is_trial() && self.found.changed > changed_before {
                return Ok(());
            }
            if let Some(step) = rewind.step_before(&line.record) {
                window = step.runs.first().and_then(|run| run.env.views.context_window);
                self.step(session, &mut rewind, step)?;
            }
            collector.iter_mut().for_each(|collector| collector.read(&line));
            rewind.apply(line).map_err(|misfit| damaged(session, misfit))
        })?;
        if let Some(collector) = collector {
            self.try_open(session, rewind, collector.finish(), Terms { now: now_ms(), window })?;
        }
        self.found.sessions += 1;
        Ok(())
    }
}
