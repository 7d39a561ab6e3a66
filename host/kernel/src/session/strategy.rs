//! The strategy's runs within a fold, and the card that ends them.

use super::check::check_batch;
use super::{Next, Session};
use crate::cell::{self, Cell};
use crate::context::{Cutoff, StoredCell, Zones, project};
use crate::limits::FOLD_RUNS;
use crate::program::{Batch, Call, Effect, Fold, Join, Outcome, Work};
use crate::record::Record;
use crate::setup::Program;
use crate::setup::executor::MODEL;
use crate::state::FoldJob;

/// What a started fold works on. A crash loses it, and so fails the fold.
pub(crate) struct FoldPlan {
    pub zones: Zones,
    pub live: Vec<StoredCell>,
    pub window: Option<u64>,
    /// The `seq` of its `compaction-started`.
    pub started: u64,
    pub started_at: u64,
}

impl FoldPlan {
    /// The strategy's next call, and the number that its seed comes from.
    pub fn next_run(&self, job: &FoldJob, cutoff: Option<&Cutoff>) -> (Call, u64) {
        let tokens = cell::tokens(&self.zones.fold);
        let fold = Fold {
            reason: job.terms.trigger,
            cells: self.zones.fold.clone(),
            full: project(cutoff, &self.live),
            focus: job.terms.focus.clone(),
            tokens,
            target_tokens: self.window.map_or(tokens / 4, |window| window / 8).min(tokens / 2).max(1),
            joined: job.joined.clone(),
        };
        (Call::Compact(fold), job.id + u64::from(job.runs))
    }
}

impl Session {
    pub(super) fn strategy_step(&mut self) -> Next {
        self.ensure_key();
        let (Some(job), Some(plan)) = (&self.state.fold, &self.volatile.fold) else { return Next::Rest };
        if self.committed < plan.started {
            return Next::Commit;
        }
        if job.runs > 0 && job.joined.is_none() {
            return Next::Rest;
        }
        let (call, event) = plan.next_run(job, self.state.cutoff());
        let input = self.run_input(&self.setup.strategy, call, event, plan.started_at, None);
        Next::Run(self.new_step(job.id, vec![input]))
    }

    pub(super) fn dispose_strategy(&mut self, strategy: &Program, outcome: Option<Outcome>) {
        let runs = self.state.fold.as_ref().map_or(0, |job| job.runs);
        let mut effects = match outcome {
            None => return self.fail_fold("out-of-fuel", "the strategy spent its fuel"),
            Some(Outcome::Abort(why)) => return self.fail_fold("aborted", &why),
            Some(Outcome::Fault(why)) => return self.fail_fold("fault", &why),
            Some(Outcome::Control(_)) => {
                return self.fail_fold("bad-outcome", "a strategy cannot raise a condition");
            }
            Some(Outcome::Done(effects)) => effects,
        };
        match (effects.pop(), effects.is_empty()) {
            (None, _) => self.fail_fold("empty-card", "the strategy returned no card"),
            (Some(Effect::Card(card)), true) => self.commit_fold(card),
            (Some(Effect::Spawn(_)), true) if runs >= FOLD_RUNS => {
                let why = format!("the strategy gave no card within the limit of {FOLD_RUNS} runs");
                self.fail_fold("too-many-runs", &why);
            }
            (Some(Effect::Spawn(batch)), true) => {
                match check_batch(&batch).and_then(|()| check_strategy_batch(&batch)) {
                    Ok(()) => self.spawn(strategy, batch, 0),
                    Err(why) => self.fail_fold("bad-outcome", &why),
                }
            }
            _ => self
                .fail_fold("bad-outcome", "a strategy returns one card, or spawns one batch of model work"),
        }
    }

    fn commit_fold(&mut self, card: String) {
        let (Some(job), Some(plan)) = (&self.state.fold, &self.volatile.fold) else { return };
        let (size, folded) = (Cell::Card(card.clone()).tokens(), cell::tokens(&plan.zones.fold));
        if card.trim().is_empty() {
            return self.fail_fold("empty-card", "the card is empty");
        }
        if size >= folded {
            return self
                .fail_fold("did-not-shrink", &format!("a card of {size} tokens would replace {folded}"));
        }
        let regeneratable = self.setup.executors.iter().filter(|(_, rules)| rules.regeneratable);
        let regeneratable = regeneratable.map(|(name, _)| name.clone()).collect();
        let cutoff = Cutoff { card, regeneratable, ..plan.zones.cutoff.clone() };
        let tokens_before = self.state.transcript.estimate;
        let arrived_since =
            tokens_before.saturating_sub(cell::tokens(&project(self.state.cutoff(), &plan.live)));
        let tokens_after = cell::tokens(&project(Some(&cutoff), &plan.live)) + arrived_since;
        let (job, trigger) = (job.id, job.terms.trigger);
        let terminal = Record::CompactionCommitted { job, trigger, cutoff, tokens_before, tokens_after };
        self.end_fold(terminal, None);
    }
}

fn check_strategy_batch(batch: &Batch) -> Result<(), String> {
    let own_cells =
        |work: &Work| work.executor == MODEL && work.call_id.is_none() && !work.is_on_transcript();
    if !batch.work.iter().all(own_cells) {
        return Err("a strategy may spawn only `model` work with `cells` of its own".into());
    }
    if batch.after.is_none() || batch.join == Join::Each || batch.background {
        return Err("a strategy's batch needs a continuation and one join, in the foreground".into());
    }
    Ok(())
}
