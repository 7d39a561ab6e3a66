//! Runs recorded runs again. Outcomes are compared and never disposed, so nothing comes of them.

mod past;
mod report;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use flatrun_kernel::json::Json;
use flatrun_kernel::line;
use flatrun_kernel::program::{Call, Outcome};
use flatrun_kernel::record::Record;
use flatrun_kernel::replay::{Recorded, RecordedStep, Rewind};
use flatrun_kernel::setup::{Program, REDUCER};
use flatrun_kernel::state::Tables;

use self::past::Past;
pub use self::report::{Continuations, Difference, Example, Finding, FindingKind, Replayed};
use super::journal::damaged;
use super::{Task, outline};
use crate::deploy::programs_in_force;
use crate::error::{Error, Result};
use crate::sandbox::{Bounds, Loaded, Ran};

const SHOWN: usize = 1000;
const SHOWN_BYTES: usize = 16 << 20;
/// Fuel is no part of what repeats, so a run that finished gets room to spare.
const SPARE_FUEL: u64 = 100_000_000;
/// Compiled programs that are kept at a time.
const LOADED: usize = 16;

struct Replay<'a> {
    task: &'a Task,
    /// The programs on trial, by name.
    with: BTreeMap<String, Loaded>,
    in_force: BTreeMap<String, Program>,
    stored: HashMap<String, Loaded>,
    /// The programs that have a recorded run.
    seen: BTreeSet<String>,
    found: Replayed,
    shown_bytes: usize,
}

/// With no programs in `with`, each session is replayed up to its first difference.
pub(crate) fn replay(
    task: &Task,
    session: Option<&str>,
    with: BTreeMap<String, Vec<u8>>,
) -> Result<Replayed> {
    session.map(|session| task.head(session)).transpose()?;
    let load = |(name, bytes): (String, Vec<u8>)| match task.runtime.deployer.sandbox.load(&bytes) {
        Ok(code) => Ok((name, code)),
        Err(why) => Err(Error::Invalid(format!("cannot load the program given for `{name}`: {why}"))),
    };
    let mut replay = Replay {
        task,
        with: with.into_iter().map(load).collect::<Result<_>>()?,
        in_force: programs_in_force(task.store())?,
        stored: HashMap::new(),
        seen: BTreeSet::new(),
        found: Replayed::default(),
        shown_bytes: 0,
    };
    task.each_session(session, |session| replay.session(session))?;
    replay.seen.extend(replay.in_force.into_keys());
    match replay.with.keys().find(|name| !replay.seen.contains(*name)) {
        Some(name) => {
            let known: String = replay.seen.iter().map(|name| format!(" `{name}`")).collect();
            Err(Error::Invalid(format!("no program has run as `{name}`; the names are:{known}")))
        }
        None => Ok(replay.found),
    }
}

impl Replay<'_> {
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
        task.each_line(session, end, |_, line| {
            if self.with.is_empty() && self.found.changed > changed_before {
                return Ok(());
            }
            rewind.step_before(&line.record).map(|step| self.step(session, step)).transpose()?;
            rewind.apply(line).map_err(|misfit| damaged(session, misfit))
        })?;
        self.found.sessions += 1;
        Ok(())
    }

    fn step(&mut self, session: &str, RecordedStep { runs, tables }: RecordedStep) -> Result<()> {
        let is_trial = !self.with.is_empty();
        let mut changed = BTreeMap::<String, Option<Outcome>>::new();
        for mut run in runs {
            self.seen.insert(run.program.clone());
            // A new proposal changes the verdict only by way of the reducer.
            if let Call::Reducer { proposals, .. } = &mut run.env.call {
                for proposal in proposals {
                    match changed.get(&proposal.program) {
                        Some(Some(outcome)) => proposal.outcome = outcome.clone(),
                        Some(None) => return Ok(()),
                        None => {}
                    }
                }
            }
            let is_affected =
                self.with.contains_key(&run.program) || (run.program == REDUCER && !changed.is_empty());
            if is_trial && !is_affected {
                continue;
            }
            let outcome = self.run(session, &run, &tables)?;
            self.found.runs += 1;
            if outcome == run.outcome || (is_trial && gist(&outcome) == gist(&run.outcome)) {
                continue;
            }
            self.report(session, &run, &outcome);
            if !is_trial {
                break;
            }
            changed.insert(run.program, outcome);
        }
        Ok(())
    }

    fn run(&mut self, session: &str, run: &Recorded, tables: &Arc<Tables>) -> Result<Option<Outcome>> {
        let spare = if run.outcome.is_some() { run.fuel.saturating_add(SPARE_FUEL) } else { 0 };
        let (mut fuel, mut memory_mb) = (run.fuel.saturating_add(spare), run.memory_mb);
        let code = match self.with.get(&run.program) {
            Some(code) => code.clone(),
            None => self.stored_code(session, run)?,
        };
        // A run that is not the recorded one gets the limits that it would have today.
        if let Some(today) = self.in_force.get(&run.program).filter(|_| !self.with.is_empty()) {
            (fuel, memory_mb) = (today.fuel.max(run.fuel), today.memory_mb);
        }
        let runtime = &self.task.runtime;
        let past = Past {
            store: Arc::clone(&runtime.store),
            tables: Arc::clone(tables),
            program: run.program.clone(),
            may_read_cells: run.reads_transcript,
        };
        let bounds = Bounds { fuel, memory_mb, slice: false, cancel: Some(Arc::clone(&self.task.abandoned)) };
        match runtime.deployer.sandbox.run(&code, &run.env, Arc::new(past), &bounds) {
            Ran::Finished { outcome, .. } => Ok(Some(outcome)),
            Ran::OutOfFuel { .. } => Ok(None),
            Ran::Interrupted => Err(Error::Closing),
            Ran::StoreFailed(why) => Err(Error::Store(why)),
        }
    }

    fn stored_code(&mut self, session: &str, Recorded { digest, program, .. }: &Recorded) -> Result<Loaded> {
        if let Some(code) = self.stored.get(digest) {
            return Ok(code.clone());
        }
        let Some(bytes) = self.task.store().blob(digest)? else {
            self.task.head(session)?;
            return Err(damaged(session, format_args!("the code of `{program}` ({digest}) is missing")));
        };
        let loaded = self.task.runtime.deployer.sandbox.load(&bytes);
        let code = loaded
            .map_err(|why| Error::Store(format!("the stored code of `{program}` does not load: {why}")))?;
        if self.stored.len() >= LOADED {
            self.stored.clear();
        }
        self.stored.insert(digest.clone(), code.clone());
        Ok(code)
    }

    fn report(&mut self, session: &str, run: &Recorded, outcome: &Option<Outcome>) {
        self.found.changed += 1;
        if self.found.differences.len() >= SHOWN || self.shown_bytes > SHOWN_BYTES {
            return;
        }
        let event = match &run.env.call {
            Call::Mapper(event) | Call::Reducer { event, .. } => Json::of(event),
            Call::Compact(_) => Json::null(),
        };
        let (recorded, replayed) = (spelled(&run.outcome), spelled(outcome));
        self.shown_bytes +=
            [&event, &recorded, &replayed].iter().map(|json| json.as_str().len()).sum::<usize>();
        let (session, program, turn) = (session.to_owned(), run.program.clone(), run.env.views.turn);
        self.found.differences.push(Difference {
            session,
            seq: run.seq,
            turn,
            program,
            event,
            recorded,
            replayed,
        });
    }
}

fn spelled(outcome: &Option<Outcome>) -> Json {
    outcome.as_ref().map_or_else(|| "out-of-fuel".into(), Json::of)
}

/// An outcome without what differs between two builds that mean the same.
fn gist(outcome: &Option<Outcome>) -> String {
    match outcome {
        Some(Outcome::Abort(why)) => format!("abort {}", why.split("\n  at ").next().unwrap_or_default()),
        _ => outline(&spelled(outcome)),
    }
}
