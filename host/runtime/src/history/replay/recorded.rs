//! Runs one recorded step again, and reports the runs whose outcomes differ.

use std::collections::BTreeMap;
use std::sync::Arc;

use flatrun_kernel::error::Result;
use flatrun_kernel::json::Json;
use flatrun_kernel::program::{Call, Event, Outcome};
use flatrun_kernel::replay::open::{Judged, subject};
use flatrun_kernel::replay::{Recorded, RecordedStep, Rewind};
use flatrun_kernel::setup::REDUCER;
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
            let is_affected =
                self.with.contains_key(&run.program) || (run.program == REDUCER && !changed.is_empty());
            if self.is_trial() && !is_affected {
                continue;
            }
            let digest = self.with.get(&run.program).unwrap_or(&run.digest).clone();
            let outcome = self.run_again(session, run, &digest, &tables)?;
            self.found.runs += 1;
            if repeats(run, &outcome) || (self.is_trial() && means_the_same(&run.outcome, &outcome)) {
                continue;
            }
            if self.with.contains_key(&run.program) && !is_due_to_swap {
                is_due_to_swap = match self.in_force.get(&run.program).map(|it| it.digest.clone()) {
                    Some(today) if today != run.digest => {
                        !means_the_same(&self.run_again(session, run, &today, &tables)?, &outcome)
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

    fn run_again(
        &mut self,
        session: &str,
        run: &Recorded,
        digest: &str,
        tables: &Arc<Tables>,
    ) -> Result<Option<Outcome>> {
        let spare = if run.outcome.is_some() { run.fuel.saturating_add(SPARE_FUEL) } else { 0 };
        let (mut fuel, mut memory_mb) = (run.fuel.saturating_add(spare), run.memory_mb);
        // When new code is on trial, a run gets the limits that it would have today.
        if let Some(today) = self.in_force.get(&run.program).filter(|_| self.is_trial()) {
            (fuel, memory_mb) = (today.fuel.max(run.fuel), today.memory_mb);
        }
        let past = PastSnapshot {
            store: Arc::clone(&self.task.runtime.store),
            tables: Arc::clone(tables),
            program: run.program.clone(),
            may_read_cells: run.reads_transcript,
            borrowed: Vec::new(),
        };
        self.code.run(session, Run { digest, env: &run.env, past, fuel, memory_mb })
    }

    fn report(
        &mut self,
        session: &str,
        rewind: &mut Rewind,
        runs: &[Recorded],
        changed: &BTreeMap<String, Option<Outcome>>,
        is_due_to_swap: bool,
    ) {
        let mut judged = |changed: &BTreeMap<String, Option<Outcome>>| {
            let outcome = |run: &Recorded| changed.get(&run.program).unwrap_or(&run.outcome).clone();
            let judged = |run: &Recorded| Judged { program: run.program.clone(), outcome: outcome(run) };
            let mut judged = Vec::from_iter(runs.iter().map(judged));
            if self.is_trial() {
                rewind.judge(&self.after, &mut judged);
            }
            judged
        };
        let (before, after) = (judged(&BTreeMap::new()), judged(changed));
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
