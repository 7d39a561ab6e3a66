//! Every join is delivered in order, or is dropped for a cause. A bug is no cause, and what an Abort
//! took comes back with a retry.

use flatrun_kernel::line::Line;
use flatrun_kernel::record::{Holder, Run};

use super::Audit;
use crate::driver::*;
use crate::sim::workers::EXECUTOR;

#[derive(Default)]
pub struct Joins {
    /// By event, the program that it is owed to, and whether it is in the foreground.
    owed: BTreeMap<u64, (String, bool)>,
    /// The newest step's event, and its outcomes by program.
    step: (u64, BTreeMap<String, Outcome>),
    /// Whether the step's event is a message.
    on_message: bool,
    cause: Cause,
    /// Whether the record before gave the host a reason to abort in a program's name.
    gave_up: bool,
    /// Whether the turn's lead has aborted, and its name.
    lead: (bool, String),
    /// By turn, the joins and the batches that its Aborts took.
    taken: BTreeMap<u64, (usize, usize)>,
    restored: (usize, usize),
    /// By the first id that it had, whether work which an Abort cancelled is safe to start.
    unharmed: BTreeMap<String, bool>,
    /// For each program that has a `need-fix`, the code that it last ran.
    held: BTreeMap<String, (String, Option<String>)>,
    digests: BTreeMap<String, String>,
    /// By event, the call whose result waits for the reducer, and whether something else has taken its place.
    results: BTreeMap<u64, (String, bool)>,
}

/// Why work and events may be dropped just now.
#[derive(Clone, Copy, Default, PartialEq)]
enum Cause {
    #[default]
    None,
    Wanted,
    Abort,
}

impl Joins {
    fn run(&mut self, run: &Run) {
        if self.step.0 != run.event || self.step.1.contains_key(&run.program) {
            self.step = (run.event, BTreeMap::new());
        }
        let proposed = run.proposals.iter().flatten().map(|it| (it.program.clone(), it.outcome.clone()));
        self.step.1.extend(proposed.chain(run.outcome.clone().map(|it| (run.program.clone(), it))));
        let cancels = |outcome: &Outcome| matches!(outcome, Outcome::Done(all) if all.iter().any(|it| matches!(it, Effect::Cancel(_))));
        self.cause = if self.step.1.values().any(cancels) { Cause::Wanted } else { Cause::None };
        assert!(
            self.held.values().all(|(program, _)| *program != run.program),
            "a held program does not run"
        );
        self.digests.insert(run.program.clone(), run.digest.clone());
    }

    fn answer(&mut self, call: &str) {
        self.results
            .values_mut()
            .filter(|(id, _)| id == call)
            .for_each(|(_, is_replaced)| *is_replaced = true);
    }

    pub fn finish(&self) {
        assert!(self.owed.is_empty(), "every join is delivered or accounted for: {:?}", self.owed);
    }

    /// For a host that has done all that it can.
    pub fn check_fixes(&self, setup: &Setup) {
        for (program, digest) in self.held.values() {
            let now = setup.program(program).map(|it| &it.digest);
            assert!(
                now.is_none() || digest.is_none() || now == digest.as_ref(),
                "new code runs what is held"
            );
        }
    }
}

impl Audit {
    /// It must see each record before the rest of the audit does.
    pub(super) fn joins(&mut self, Line { seq, record, .. }: &Line, setup: &Setup) {
        let joins = &mut self.joins;
        let follows_give_up = std::mem::take(&mut joins.gave_up);
        match record {
            Record::Run(run) if run.program != STRATEGY => joins.run(run),
            Record::TurnStarted { lead, .. } => {
                (joins.lead, joins.restored) = ((false, lead.clone()), (0, 0))
            }
            Record::BatchJoined { batch } if self.batches[batch].program != STRATEGY => {
                let terms = &self.batches[batch];
                joins.owed.insert(*seq, (terms.program.clone(), !terms.background));
            }
            Record::EventRetried(aborted) if matches!(aborted.event, Event::Joined(_)) => {
                joins.owed.insert(*seq, (aborted.program.clone().unwrap(), true));
                joins.restored.0 += 1;
            }
            Record::BatchRestored(_) => joins.restored.1 += 1,
            Record::FailuresRetried { turn: Some(turn), .. } => {
                let taken = joins.taken.remove(turn).unwrap_or_default();
                let is_whole = joins.restored.0 >= taken.0 && joins.restored.1 == taken.1;
                assert!(is_whole, "a retry brings back all that the Abort took");
            }
            Record::EventDisposed { event, again } => {
                joins.on_message = self.message_events.contains(event);
                let Some((program, foreground)) = joins.owed.get(event).cloned() else { return };
                if joins.lead == (true, program.clone()) {
                    joins.taken.entry(self.turns).or_default().0 += 1;
                } else {
                    let outcome = joins.step.1.get(&program).filter(|_| joins.step.0 == *event);
                    let is_delivered = outcome.is_some_and(|it| !matches!(it, Outcome::Fault(_)));
                    assert!(is_delivered, "every join is delivered or accounted for");
                    let passed = joins.owed.range(..event).any(|(_, it)| *it == (program.clone(), true));
                    assert!(!(foreground && passed), "a program gets its joins in order");
                }
                if again.is_empty() {
                    joins.owed.remove(event);
                }
            }
            Record::ProgramAborted { fault: true, .. } => {
                assert!(joins.on_message, "a fault on any event but a message holds it")
            }
            Record::ProgramAborted { program, ends_turn, .. } => {
                let meant =
                    matches!(joins.step.1.get(program), Some(Outcome::Abort(_) | Outcome::Control(_)));
                assert!(meant || follows_give_up || program == "host", "a fault cancels nothing");
                joins.cause = Cause::Abort;
                joins.lead.0 |= ends_turn;
            }
            Record::ControlOutcome(outcome)
                if outcome.method == "stop" && outcome.status == ControlStatus::Accepted =>
            {
                joins.cause = Cause::Wanted
            }
            // A child ends all that it started once it has answered.
            Record::TurnEnded(_) if !self.above.is_empty() => joins.cause = Cause::Wanted,
            // The step starts over after a pause, perhaps with other mappers.
            Record::ConditionRaised { condition: Condition::NeedFuelPause, .. } => joins.step.1.clear(),
            Record::ConditionRaised { condition: Condition::NeedInterruptSettle, .. } => {
                joins.cause = Cause::Wanted
            }
            Record::ConditionRaised { id, holder: Holder::Fault { program, .. }, meta, .. } => {
                let digest = joins.digests.get(program).filter(|_| !meta.as_str().contains("no longer has"));
                joins.held.insert(id.clone(), (program.clone(), digest.cloned()));
            }
            Record::ConditionSettled { id, restart, .. } => {
                joins.gave_up = joins.held.remove(id).is_some() && *restart == Restart::AbortTurn
            }
            // After a `need-compact` that came to nothing.
            Record::CompactionRejected { .. } | Record::CompactionFailed { .. } => joins.gave_up = true,
            Record::QuestionDropped { id, .. } => drop(joins.held.remove(id)),
            Record::ResultProposed { result, .. } => {
                _ = joins.results.insert(*seq, (result.call_id.clone(), false))
            }
            Record::CellAppended { cell: Cell::ToolResult(result), .. } => joins.answer(&result.call_id),
            Record::WorkMinted(minted) => minted.call_id.iter().for_each(|call| joins.answer(call)),
            Record::EventsDropped { events }
                if events.iter().all(|it| joins.results.get(it).is_some_and(|it| it.1)) => {}
            Record::EventsDropped { events } => {
                assert!(joins.cause != Cause::None, "every join is delivered or accounted for");
                let dropped = events.iter().filter(|event| joins.owed.remove(event).is_some()).count();
                if joins.cause == Cause::Abort {
                    joins.taken.entry(self.turns).or_default().0 += dropped;
                }
            }
            Record::WorkSealed { work, seal: Seal::Cancelled(why), .. } => {
                let cancelled = self.work.get(work).expect("work has one seal");
                let name = cancelled.minted.restores.as_ref().and_then(|name| name.split('.').next());
                let name = name.map_or(work.to_string(), str::to_owned);
                if why.contains("not safe to run again") {
                    assert!(!joins.unharmed[&name], "a retry brings back all that the Abort took");
                } else if why.ends_with("aborted") {
                    let is_safe = match &*cancelled.minted.executor {
                        "shell" | "http" | "session" | "program" => false,
                        EXECUTOR => setup.executors[EXECUTOR].repeatable,
                        _ => true,
                    };
                    joins
                        .unharmed
                        .insert(name, cancelled.minted.call_id.is_none() && (is_safe || !cancelled.running));
                    self.cut_batches.insert(cancelled.minted.batch);
                }
            }
            Record::BatchClosed { batch } if self.batches[batch].program != STRATEGY => {
                let is_accounted = self.batches[batch].after.is_none() || joins.cause != Cause::None;
                assert!(is_accounted, "every join is delivered or accounted for");
                if self.cut_batches.remove(batch) {
                    joins.taken.entry(self.turns).or_default().1 += 1;
                }
            }
            _ => {}
        }
    }
}
