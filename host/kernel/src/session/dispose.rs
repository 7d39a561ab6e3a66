//! Turns a step's outcomes into a verdict, and applies it.

use std::sync::Arc;

use super::check::{CheckState, check_control};
use super::own_program::REPORT;
use super::{Ran, RunInput, Session, Step};
use crate::condition::Condition;
use crate::json::Json;
use crate::program::{Call, CompactReason, Control, Effect, Event, Outcome};
use crate::record::{ProgramNews, Record, Run};
use crate::setup::{Program, REDUCER, Setup, USUAL_MEMORY_MB};
use crate::shapes::FaultMeta;
use crate::state::State;

/// One checked part of a verdict, under one program's name.
type VerdictPart = (Arc<Program>, Outcome);

impl State {
    /// The verdict that the host would reach on these outcomes. A part that it refuses comes back as a fault.
    /// Nothing is recorded.
    pub fn judge(
        &mut self,
        setup: &Arc<Setup>,
        proposals: Vec<VerdictPart>,
        reduction: Option<VerdictPart>,
    ) -> Vec<VerdictPart> {
        let session = Session::new(std::mem::take(self), Arc::clone(setup), 0);
        let parts = session.judge(proposals, reduction);
        *self = session.state;
        parts
    }
}

impl Session {
    /// `runs` is what [`Step::run`] gave. A step that a stop overtook changes nothing.
    pub fn handle_step(&mut self, step: &Step, runs: Vec<Ran>) {
        if self.volatile.running.take_if(|ticket| *ticket == step.ticket).is_none() {
            return;
        }
        if let Some(screened) = step.draft {
            return self.dispose_draft(step, screened, runs);
        }
        // An owner reached its bound, or came under it, while the step ran. The next advance makes the step anew.
        if step.inputs.iter().any(|input| input.refusal != self.why_it_cannot_store(&input.program)) {
            self.volatile.rested = false;
            return;
        }
        self.record_runs(step, &runs);
        if matches!(step.inputs.first(), Some(RunInput { env, .. }) if matches!(env.call, Call::Compact(_))) {
            let outcome = runs.into_iter().next().and_then(|ran| ran.outcome);
            return self.dispose_strategy(&step.inputs[0].program, outcome);
        }
        let mut inputs = step.inputs.iter().chain(&step.reducer).zip(&runs);
        if let Some((input, _)) = inputs.find(|(_, ran)| ran.outcome.is_none()) {
            return self.pause(&format!("`{}` spent its fuel of {}", input.program.name, input.fuel));
        }
        let outcomes: Vec<_> = runs.into_iter().filter_map(|ran| ran.outcome).collect();
        let parts = match (step.inputs.get(outcomes.len().wrapping_sub(1)), outcomes.last()) {
            (Some(input), Some(fault @ Outcome::Fault(_))) if step.is_held_whole => {
                vec![(Arc::clone(&input.program), fault.clone())]
            }
            _ => self.verdict(step, outcomes),
        };
        match parts.iter().find(|(_, outcome)| step.is_held_whole && matches!(outcome, Outcome::Fault(_))) {
            Some((program, Outcome::Fault(why))) => {
                self.fault_on_head(&program.name, why.clone(), &step.setup)
            }
            _ => self.dispose(step, parts),
        }
    }

    fn record_runs(&mut self, step: &Step, runs: &[Ran]) {
        if self.setup.reducer.is_none() && step.reducer.is_none() && self.state.adopted.contains_key(REDUCER)
        {
            let program = REDUCER.into();
            self.record(Record::ProgramAdopted { program, digest: None, settings: Json::null() });
        }
        let reduced = runs.len() > step.inputs.len();
        for (at, (input, ran)) in step.inputs.iter().chain(&step.reducer).zip(runs).enumerate() {
            let Program { name, digest, settings, foreign, .. } = &*input.program;
            self.record_owner(&input.program);
            if self.state.adopted.get(name).is_none_or(|known| (&known.0, &known.1) != (digest, settings)) {
                if let Some(source) = foreign.as_ref().and_then(|it| it.source.as_ref()) {
                    Arc::make_mut(&mut self.tables).blobs.insert(digest.clone(), source.as_bytes().to_vec());
                }
                let (program, digest, settings) = (name.clone(), Some(digest.clone()), settings.clone());
                self.record(Record::ProgramAdopted { program, digest, settings });
            }
            let is_reducer = at == step.inputs.len();
            self.record(Record::Run(Run {
                program: name.clone(),
                digest: digest.clone(),
                event: step.event,
                views: input.env.views.clone(),
                fuel: ran.fuel,
                memory_mb: Some(input.program.memory_mb).filter(|limit| *limit != USUAL_MEMORY_MB),
                transcript: input.reads_transcript,
                foreign: foreign.is_some(),
                log: ran.log.clone(),
                proposals: is_reducer.then(|| step.proposals(runs)),
                outcome: ran.outcome.clone().filter(|_| is_reducer || !reduced),
            }));
        }
    }

    pub(super) fn verdict(&self, step: &Step, mut outcomes: Vec<Outcome>) -> Vec<VerdictPart> {
        let reduction =
            step.reducer.as_ref().and_then(|input| Some((Arc::clone(&input.program), outcomes.pop()?)));
        let proposals = step.inputs.iter().map(|input| Arc::clone(&input.program)).zip(outcomes);
        self.judge(proposals.chain(step.proposed.clone()).collect(), reduction)
    }

    fn judge(&self, proposals: Vec<VerdictPart>, reduction: Option<VerdictPart>) -> Vec<VerdictPart> {
        let (mut so_far, proposals) = (self.check_state(), proposals.into_iter());
        match reduction {
            None => proposals.map(|proposal| self.checked(&mut so_far, proposal)).collect(),
            Some((reducer, Outcome::Done(effects))) => self
                .reduce(so_far, &reducer, effects, proposals.map(Some).collect())
                .unwrap_or_else(|why| vec![(reducer, Outcome::Fault(why))]),
            Some(part) => vec![self.checked(&mut so_far, part)],
        }
    }

    /// The part unchanged if it passes the checks, and otherwise a fault of its program.
    fn checked(&self, so_far: &mut CheckState, (program, outcome): VerdictPart) -> VerdictPart {
        let mut after = so_far.clone();
        let checked = match &outcome {
            Outcome::Done(effects) => self.check_series(&mut after, &program, effects),
            Outcome::Control(control)
                if control.condition == Condition::NeedCompact && !self.may(&program, "transcript") =>
            {
                Err(format!("bad control: `{}` lacks `transcript` in its `allow`", program.name))
            }
            Outcome::Control(control) => check_control(control).and_then(|()| self.check_depth(&program)),
            Outcome::Abort(_) | Outcome::Fault(_) => Ok(()),
        };
        match checked {
            Ok(()) => {
                *so_far = after;
                (program, outcome)
            }
            Err(why) => (program, Outcome::Fault(why)),
        }
    }

    fn reduce(
        &self,
        mut so_far: CheckState,
        reducer: &Arc<Program>,
        effects: Vec<Effect>,
        mut proposals: Vec<Option<VerdictPart>>,
    ) -> Result<Vec<VerdictPart>, String> {
        let (mut parts, mut acting) = (Vec::new(), Arc::clone(reducer));
        for (at, effect) in effects.into_iter().enumerate() {
            match effect {
                Effect::Accept(index) => {
                    let proposal = proposals.get_mut(index as usize).and_then(Option::take).ok_or_else(|| {
                        format!("bad effect {at} (accept): there is no proposal {index}, or it is accepted already")
                    })?;
                    parts.push(self.checked(&mut so_far, proposal));
                }
                Effect::OnBehalfOf(name) => {
                    let unknown = || format!("bad effect {at} (on-behalf-of): there is no program `{name}`");
                    acting = Arc::clone(self.setup.program(&name).ok_or_else(unknown)?);
                }
                effect => {
                    self.check_effect(&mut so_far, &acting, at, &effect)?;
                    parts.push((Arc::clone(&acting), Outcome::Done(vec![effect])));
                }
            }
        }
        Ok(parts)
    }

    fn dispose(&mut self, step: &Step, parts: Vec<VerdictPart>) {
        let Some(head) = self.state.lane.front() else { return };
        let faults = parts.iter().filter_map(|(program, outcome)| match outcome {
            Outcome::Fault(why) => Some(FaultMeta::new(&program.name, why.clone(), &head.event)),
            _ => None,
        });
        let faults: Vec<_> = faults.collect();
        let failed_message = match &head.event {
            Event::Message(message) if !faults.is_empty() && !self.is_kept_on_fault(&head.event) => {
                Some(message.clone())
            }
            _ => None,
        };
        let (depth, faulted) = (head.depth.saturating_add(1), head.faulted);
        let screened_call = head.result.as_ref().map(|proposed| proposed.result.call_id.clone());
        let starts_own_program = self.starts_own_program(&head.event);
        let joined = matches!(head.event, Event::Joined(_) | Event::Settled(_));
        self.volatile.may_steer |= joined;
        let folding = parts.iter().filter(|(_, outcome)| {
            matches!(outcome, Outcome::Control(Control { condition: Condition::NeedCompact, .. }))
        });
        let again = if self.reenters(faulted) {
            folding.map(|(program, _)| program.name.clone()).collect()
        } else {
            Vec::new()
        };
        let newly_held = faults.iter().filter(|_| failed_message.is_none()).map(|fault| &fault.program);
        for program in step.waiting.iter().chain(newly_held) {
            self.record(Record::EventHeld { event: step.event, program: program.clone(), copy: true });
        }
        self.record(Record::EventDisposed { event: step.event, again });

        // Aborts come last, since they close open tool calls that later parts were checked against.
        let mut aborts = Vec::new();
        for (program, outcome) in parts {
            match outcome {
                Outcome::Done(effects) => {
                    effects.into_iter().for_each(|effect| self.apply(&program, effect, depth))
                }
                Outcome::Control(control) => {
                    let refusal = self.control(&program, control, depth, faulted).err();
                    aborts.extend(refusal.map(|why| (program, why)));
                }
                Outcome::Abort(reason) => aborts.push((program, reason)),
                Outcome::Fault(_) => {}
            }
        }
        for (program, reason) in aborts {
            self.abort(&program.name, reason);
        }
        for fault in faults {
            match &failed_message {
                Some(message) => self.fault_on_message(&fault.program, fault.reason, message),
                None => self.need_fix(fault, false, &step.setup),
            }
        }
        if starts_own_program {
            self.tell_parent_it_runs(&step.setup);
        }
        screened_call.into_iter().for_each(|call| self.close_if_dropped(call));
        if joined && self.state.lane.is_empty() {
            self.volatile.unrecorded = None;
        }
    }

    fn apply(&mut self, program: &Program, effect: Effect, depth: u32) {
        let name = || program.name.clone();
        match effect {
            Effect::Spawn(batch) => self.spawn(program, batch, depth),
            Effect::Cancel(label) => self.cancel_label(&program.name, &label),
            Effect::KvSet { key, value } => drop(self.record(Record::KvSet { program: name(), key, value })),
            Effect::KvDelete(key) => drop(self.record(Record::KvDeleted { program: name(), key })),
            Effect::Post { session, topic, body } => {
                self.record(Record::MessagePosted { target: session, topic, body, depth });
            }
            Effect::Emit { name, payload } if name == REPORT && self.is_own_program(&program.name) => {
                self.tell_parent(ProgramNews::Report(payload), depth);
            }
            Effect::Emit { name: signal, payload } => {
                self.record(Record::SignalEmitted { program: name(), name: signal, payload, depth });
            }
            Effect::Append(cell) => self.append(cell),
            Effect::NeedContext(need) => {
                self.record(Record::ContextNeeded(need));
                self.queue_fold(CompactReason::Need, None, None);
            }
            Effect::Reply(reply) => {
                if program.name == REDUCER
                    || self.state.turn.as_ref().is_some_and(|turn| turn.lead == program.name)
                {
                    self.record(Record::Replied { program: name(), reply });
                }
            }
            // The check refuses these.
            Effect::Card(_) | Effect::Accept(_) | Effect::OnBehalfOf(_) => {}
        }
    }
}
