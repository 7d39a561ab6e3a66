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

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use flatrun_kernel::error::{Error, Result};
use flatrun_kernel::line;
use flatrun_kernel::record::Record;
use flatrun_kernel::replay::Rewind;
use flatrun_kernel::replay::open::{SampleCollector, Terms, setup_of};
use flatrun_kernel::setup::{Program, Setup, unconfigured};

use self::code::Code;
use self::findings::Findings;
pub use self::report::{Continuations, Difference, Example, Finding, FindingKind, Replayed};
use self::search::SampleSearch;
use super::Task;
use super::journal::damaged;
use crate::deploy::programs_in_force;
use crate::runtime::now_ms;

struct Replay<'a> {
    task: &'a Task,
    code: Code<'a>,
    /// The digests of the programs on trial, by name.
    with: BTreeMap<String, String>,
    in_force: BTreeMap<String, Program>,
    /// The programs in force, and the programs as they would be after the swap.
    before: Arc<Setup>,
    after: Arc<Setup>,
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
    let mut replay = Replay::new(task, with)?;
    task.each_session(session, |session| replay.session(session))?;
    replay.seen.extend(replay.in_force.into_keys());
    match replay.with.keys().find(|name| !replay.seen.contains(*name)) {
        Some(name) => {
            let known: String = replay.seen.iter().map(|name| format!(" `{name}`")).collect();
            Err(Error::Invalid(format!("no program has run as `{name}`; the names are:{known}")))
        }
        None => Ok(Replayed { findings: replay.findings.finish(), ..replay.found }),
    }
}

impl<'a> Replay<'a> {
    fn new(task: &'a Task, with: BTreeMap<String, Vec<u8>>) -> Result<Self> {
        let mut code = Code::new(task);
        let load = |(name, bytes): (String, Vec<u8>)| code.add(&name, &bytes).map(|digest| (name, digest));
        let with: BTreeMap<String, String> = with.into_iter().map(load).collect::<Result<_>>()?;
        let in_force = programs_in_force(task.store())?;
        let mut swapped = in_force.clone();
        for (name, digest) in &with {
            swapped.entry(name.clone()).or_insert_with(|| unconfigured(name)).digest.clone_from(digest);
        }
        Ok(Self {
            task,
            code,
            before: setup_of(in_force.clone()),
            after: setup_of(swapped),
            search: SampleSearch::default(),
            seen: BTreeSet::new(),
            found: Replayed { open: (!with.is_empty()).then(Continuations::default), ..Replayed::default() },
            findings: Findings::default(),
            shown_bytes: 0,
            with,
            in_force,
        })
    }

    fn is_trial(&self) -> bool {
        !self.with.is_empty()
    }

    fn session(&mut self, session: &str) -> Result<()> {
        let (task, changed_before) = (self.task, self.found.changed);
        let end = task.head(session)?.seq;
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
