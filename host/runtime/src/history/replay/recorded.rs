//! Runs one recorded step again, and reports the runs whose outcomes differ.

use std::collections::BTreeMap;
use std::sync::Arc;

use flatrun_kernel::error::Result;
use flatrun_kernel::json::Json;
use flatrun_kernel::program::{Call, Event, Outcome};
use flatrun_kernel::replay::open::{Judged, subject};
use flatrun_kernel::replay::{Recorded, RecordedStep, Rewind};
use flatrun_kernel::session::outcome_of;
use flatrun_kernel::setup::{Program, REDUCER, Setup};
use flatrun_kernel::state::Tables;

use super::changes::{change, means_the_same, outcome_json};
use super::code::Run;
use super::findings::{ExampleSource, Location};
use super::past::PastSnapshot;
use super::{Difference, FindingKind, Replay};

const SHOWN: usize = 1000;
const SHOWN_BYTES: usize = 16 << 20;
/// Fuel use may vary between runs, so a run that finished gets this much extra fuel when it is replayed.
const SPARE_FUEL: u64 = 100_000_000;

impl Replay<'_> {
    pub(super) fn step(&mut self, session: &str, rewind: &mut Rewind, step: RecordedStep) -> Result<()> {
        let RecordedStep { mut runs, tables } = step;
        let mut changed = BTreeMap::<String, Option<Outcome>>::new();
        let (mut reached, mut is_due_to_swap) = (0, !self.is_trial());
        for run in &mut runs {
            self.seen.insert(run.program.clone());
            if !propose(rewind, &mut run.env.call, &changed) {
                break;
            }
            reached += 1;
            let is_on_trial = self.on_trial.contains(&run.program);
            let is_affected = is_on_trial || (run.program == REDUCER && !changed.is_empty());
            // Foreign code that spent no fuel was never run: it did not load, or its owner could store no more.
            let was_refused = run.is_foreign && run.fuel == 0;
            if !is_affected && (self.is_trial() || was_refused) {
                continue;
            }
            if is_on_trial && !self.has_time_for_the_past()? {
                self.found.skipped_runs += 1;
                return Ok(());
            }
            let new = find(&self.after, &run.program).filter(|_| is_on_trial).cloned();
            let outcome = self.run_again(session, run, new.as_ref(), &tables)?;
            self.found.runs += 1;
            let is_the_same =
                repeats(run, &outcome) || (self.is_trial() && means_the_same(&run.outcome, &outcome));
            // Foreign code may not post wherever the code before it could.
            let is_newly_refused =
                self.change.is_some() && is_on_trial && self.is_newly_refused(rewind, run, &outcome);
            if is_the_same && !is_newly_refused {
                continue;
            }
            if is_on_trial && !is_due_to_swap {
                is_due_to_swap = match find(&self.before, &run.program).cloned() {
                    Some(today) if today.digest != run.digest && !is_newly_refused => {
                        !means_the_same(&self.run_again(session, run, Some(&today), &tables)?, &outcome)
                    }
                    _ => true,
                };
            }
            changed.insert(run.program.clone(), outcome);
            if !self.is_trial() {
                break;
            }
        }
        if !changed.is_empty() {
            self.report(session, rewind, &runs[..reached], &changed, is_due_to_swap);
        }
        Ok(())
    }

    fn is_newly_refused(&self, rewind: &mut Rewind, run: &Recorded, outcome: &Option<Outcome>) -> bool {
        let mut is_fault_under = |setup| {
            let mut judged = [Judged { program: run.program.clone(), outcome: outcome.clone() }];
            rewind.judge(setup, &mut judged);
            matches!(judged[0].outcome, Some(Outcome::Fault(_)))
        };
        is_fault_under(&self.after) && !is_fault_under(&self.before)
    }

    /// With no `other` program, on the code that it had.
    fn run_again(
        &mut self,
        session: &str,
        run: &Recorded,
        other: Option<&Program>,
        tables: &Arc<Tables>,
    ) -> Result<Option<Outcome>> {
        let (digest, is_foreign) =
            other.map_or((&run.digest, run.is_foreign), |it| (&it.digest, it.foreign.is_some()));
        let spare = if run.outcome != outcome_of(None, run.is_foreign) {
            run.fuel.saturating_add(SPARE_FUEL)
        } else {
            0
        };
        let (mut fuel, mut memory_mb) = (run.fuel.saturating_add(spare), run.memory_mb);
        // When new code is on trial, a run gets the limits that it would have today.
        if let Some(today) = find(&self.before, &run.program).filter(|_| self.is_trial()) {
            (fuel, memory_mb) = (today.fuel.max(run.fuel), today.memory_mb);
        }
        let past = PastSnapshot {
            store: Arc::clone(&self.task.runtime.store),
            tables: Arc::clone(tables),
            program: run.program.clone(),
            may_read_cells: run.reads_transcript,
            borrowed: Vec::new(),
        };
        self.code.run(session, Run { digest, is_foreign, env: &run.env, past, fuel, memory_mb })
    }

    fn report(
        &mut self,
        session: &str,
        rewind: &mut Rewind,
        runs: &[Recorded],
        changed: &BTreeMap<String, Option<Outcome>>,
        is_due_to_swap: bool,
    ) {
        let mut judged = |changed: &BTreeMap<String, Option<Outcome>>, setup| {
            let outcome = |run: &Recorded| changed.get(&run.program).unwrap_or(&run.outcome).clone();
            let judged = |run: &Recorded| Judged { program: run.program.clone(), outcome: outcome(run) };
            let mut judged = Vec::from_iter(runs.iter().map(judged));
            if self.is_trial() {
                rewind.judge(setup, &mut judged);
            }
            judged
        };
        let setup_before = if self.change.is_some() { &self.before } else { &self.after };
        let (before, after) = (judged(&BTreeMap::new(), setup_before), judged(changed, &self.after));
        for ((run, before), after) in runs.iter().zip(before).zip(after) {
            let Some(replayed) = changed.get(&run.program) else { continue };
            let event = match &run.env.call {
                Call::Mapper(event) | Call::Reducer { event, .. } => Some(event),
                Call::Compact(_) => None,
            };
            let (on, label) = event.map_or(("fold", String::new()), subject);
            let location =
                Location { session, seq: run.seq, is_open: false, program: &run.program, on, label: &label };
            let (before, after) = (Some(&before.outcome), &after.outcome);
            let source = ExampleSource { turn: run.env.views.turn, event, way: None, before, after };
            let (kind, what) = change(before, after);
            let kind = if is_due_to_swap { kind } else { FindingKind::InForce };
            self.findings.add(&location, (kind, what), Some(&source));
            self.list(session, run, event, replayed);
        }
    }

    fn list(&mut self, session: &str, run: &Recorded, event: Option<&Event>, outcome: &Option<Outcome>) {
        self.found.changed += 1;
        if self.found.differences.len() >= SHOWN || self.shown_bytes > SHOWN_BYTES {
            return;
        }
        let (event, recorded, replayed) =
            (Json::of(&event), outcome_json(&run.outcome), outcome_json(outcome));
        self.shown_bytes +=
            [&event, &recorded, &replayed].iter().map(|json| json.as_str().len()).sum::<usize>();
        let (session, program, turn) = (session.to_owned(), run.program.clone(), run.env.views.turn);
        let difference = Difference { session, seq: run.seq, turn, program, event, recorded, replayed };
        self.found.differences.push(difference);
    }
}

/// A setup has a strategy with no code if the store has adopted none.
fn find<'a>(setup: &'a Setup, name: &str) -> Option<&'a Program> {
    setup.programs().find(|program| program.name == name && !program.digest.is_empty())
}

/// Puts the changed proposals into a reducer's call. Returns false if the reducer would not have run.
fn propose(rewind: &Rewind, call: &mut Call, changed: &BTreeMap<String, Option<Outcome>>) -> bool {
    let Call::Reducer { event, proposals } = call else { return true };
    for proposal in proposals {
        match changed.get(&proposal.program) {
            Some(Some(Outcome::Fault(_))) if rewind.holds_on_fault(event) => return false,
            Some(Some(outcome)) => proposal.outcome = outcome.clone(),
            Some(None) => return false,
            None => {}
        }
    }
    true
}

/// Whether `outcome` matches the recorded one. Version 0.1, whose runs have no random key, recorded a fault
/// as an Abort.
fn repeats(run: &Recorded, outcome: &Option<Outcome>) -> bool {
    match (&run.outcome, outcome) {
        (Some(Outcome::Abort(then)), Some(Outcome::Fault(now))) => {
            then == now && run.env.random_key.is_none()
        }
        (then, now) => then == now,
    }
}
