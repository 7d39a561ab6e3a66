//! Raises and settles conditions, each by the rules of its class.

use serde_json::json;

use super::{Action, Scope, Session};
use crate::condition::{Condition, Restart};
use crate::json::Json;
use crate::names::{HOST, POLICY};
use crate::program::{CompactReason, Control, Event, Seal};
use crate::record::{BatchTerms, FoldRequest, Holder, Record};
use crate::setup::executor::ASK;
use crate::setup::{Program, REDUCER, STRATEGY};
use crate::shapes::{AskSeal, Awaited};
use crate::state::Asked;

impl Session {
    /// The conditions that wait for a secret or a model. The host settles each with `handle_ready`.
    pub fn awaited(&self) -> Vec<(u64, Condition, Awaited)> {
        let watched = self.state.questions.watched();
        watched
            .filter_map(|(id, asked)| Some((id, asked.condition?, asked.meta.read().unwrap_or_default())))
            .collect()
    }

    /// The secret now exists, or the model source is ready.
    pub fn handle_ready(&mut self, id: u64) {
        match self.state.questions.get(id).and_then(|asked| asked.condition) {
            Some(Condition::NeedCredential) => self.settle(id, Restart::Resolved, Json::null(), HOST),
            Some(Condition::NeedAttach) => self.settle(id, Restart::Attached, Json::null(), HOST),
            _ => {}
        }
    }

    pub(super) fn raise(&mut self, condition: Condition, meta: Json, holder: Holder) -> u64 {
        let restarts = Asked::restarts_of(condition, &holder).to_vec();
        let (id, class) = (self.next_seq(), condition.class());
        self.record(Record::ConditionRaised { id: id.to_string(), condition, class, restarts, meta, holder });
        self.apply_policy(id);
        id
    }

    /// Settles what needs no person: a fault whose program has changed, and what `[restarts]` covers.
    fn apply_policy(&mut self, id: u64) {
        let Some(Asked { condition: Some(condition), holder, .. }) = self.state.questions.get(id) else {
            return;
        };
        if matches!(holder, Holder::Fault { program, code, .. } if !code.starts_with(&self.setup.fingerprint(program)))
        {
            return self.settle(id, Restart::Retry, Json::null(), HOST);
        }
        let restart =
            self.setup.restarts.get(condition).filter(|restart| condition.unattended().contains(restart));
        // `control` settles a `need-compact` itself, so that the policy cannot make one event fold twice.
        let applies = *condition != Condition::NeedCompact && !matches!(holder, Holder::Reducer { .. });
        if let Some(&restart) = restart.filter(|_| applies) {
            self.settle(id, restart, Json::null(), POLICY);
        }
    }

    pub(super) fn settle(&mut self, id: u64, restart: Restart, payload: Json, actor: &str) {
        let Some(Asked { condition: Some(condition), holder, meta, .. }) =
            self.state.questions.get(id).cloned()
        else {
            return;
        };
        // Only a person's answer resets the lane's depth. Otherwise a policy and a program could loop for
        // ever.
        let depth = match &holder {
            _ if actor != HOST && actor != POLICY => 0,
            Holder::Program { depth, .. } => *depth,
            Holder::Work(work) => {
                self.state.work.item(*work).map_or(0, |item| self.state.work.terms_of(item).depth)
            }
            Holder::Lane | Holder::Reducer { .. } | Holder::Fault { .. } => 0,
        };
        let (id, settled_by) = (id.to_string(), actor.to_owned());
        self.record(Record::ConditionSettled {
            id,
            condition,
            restart,
            payload: payload.clone(),
            actor: settled_by,
            depth,
        });
        match holder {
            Holder::Work(work)
                if self.state.work.item(work).is_some_and(|item| item.minted.executor == ASK) =>
            {
                self.seal(work, Seal::Ok(Json::of(&AskSeal { restart, payload })), None);
            }
            Holder::Work(work) if restart == Restart::Abort => {
                let why = format!("{actor} settled it with `abort`");
                self.seal(work, Seal::failed(condition.name(), why), None);
            }
            Holder::Work(work) => self.volatile.ready.push_back(work),
            Holder::Fault { program, .. } if restart == Restart::AbortTurn => {
                self.give_up_fix(&program, &meta)
            }
            Holder::Reducer { digest, blocks } if actor != HOST => {
                let confirmed = restart == Restart::Confirm;
                self.volatile.deciding = confirmed || !blocks;
                self.actions.push(Action::DecideReducer { digest, confirmed, actor: actor.to_owned() });
                if !self.volatile.deciding {
                    self.abort_turn(HOST, "the reducer was rejected, and no event runs without it".into());
                }
            }
            _ => {}
        }
    }

    /// Whether a `need-compact` on an event would lead to a fold and a second run.
    pub(super) fn reenters(&self, faulted: bool) -> bool {
        !faulted && self.setup.restarts.get(&Condition::NeedCompact) != Some(&Restart::AbortTurn)
    }

    /// Applies a program's Control. An error is the reason for which the program aborts.
    pub(super) fn control(
        &mut self,
        program: &Program,
        control: Control,
        depth: u32,
        faulted: bool,
    ) -> Result<(), String> {
        let Control { condition, meta, after } = control;
        let (name, sender) = (program.name.clone(), Some(self.state.sender.clone()));
        let id = self.raise(condition, meta, Holder::Program { name, after, depth, sender });
        match condition {
            Condition::NeedCompact if self.reenters(faulted) => {
                self.settle(id, Restart::CompactThenReenter, Json::null(), HOST);
                self.queue_fold(CompactReason::Need, None, Some(FoldRequest::Fault));
            }
            Condition::NeedCompact => {
                self.settle(id, Restart::AbortTurn, Json::null(), if faulted { HOST } else { POLICY });
                let why = if faulted {
                    "the event faulted again after a fold"
                } else {
                    "the policy is `abort-turn`"
                };
                return Err(format!("need-compact: {why}"));
            }
            Condition::NeedInterruptSettle => {
                let owns = |name: &str| name != STRATEGY && (program.name == REDUCER || program.name == name);
                let is_cancelled = |terms: &BatchTerms| owns(&terms.program);
                let partial = self.streamed_text(|item| is_cancelled(self.state.work.terms_of(item)), false);
                self.drop_batches("interrupted", self.state.work.batches_where(true, is_cancelled));
                self.drop_events(true, |queued| {
                    matches!(queued.event, Event::Joined(_)) && queued.program.as_deref().is_some_and(owns)
                });
                self.append_partial_answer(partial);
            }
            _ => {}
        }
        Ok(())
    }

    /// Lets events run again, once everything that was cancelled has ended.
    pub(super) fn end_barrier(&mut self) {
        while self.volatile.draining.is_empty()
            && let Some(id) = self.state.questions.holding(Condition::NeedInterruptSettle)
        {
            self.settle(id, Restart::Drained, Json::null(), HOST);
        }
    }

    pub(super) fn recover_barrier(&mut self) {
        let questions = &self.state.questions;
        let barrier = questions.holding(Condition::NeedInterruptSettle).and_then(|id| questions.get(id));
        if barrier.is_some_and(|asked| asked.holder == Holder::Lane) {
            self.end(Scope::Session);
        }
    }

    /// Asks about a reducer that nobody has confirmed, and says whether events must wait for it.
    pub(super) fn awaits_reducer(&mut self) -> bool {
        let Some(digest) = self.setup.unconfirmed_reducer.clone() else { return false };
        let blocks = self.setup.reducer.is_none();
        let asked =
            self.state.questions.blockers().any(|(_, asked)| matches!(asked.holder, Holder::Reducer { .. }));
        if !asked && !self.volatile.deciding {
            let question =
                format!("Let the reducer with SHA-256 {digest} decide every verdict of this host?");
            let meta = Json::from(json!({ "question": question, "reducer": digest }));
            self.raise(Condition::NeedElicit, meta, Holder::Reducer { digest, blocks });
        }
        blocks || self.volatile.deciding
    }

    /// Settles or drops the open questions that the config in force has made needless.
    pub(super) fn reconcile(&mut self) {
        let open: Vec<(u64, Holder)> =
            self.state.questions.iter().map(|(id, asked)| (id, asked.holder.clone())).collect();
        for (id, holder) in open {
            let Holder::Reducer { digest, blocks } = holder else {
                self.apply_policy(id);
                continue;
            };
            let in_force = self.setup.reducer.as_ref().map(|reducer| &reducer.digest);
            if in_force == Some(&digest) {
                self.settle(id, Restart::Confirm, Json::null(), HOST);
            } else if self.setup.unconfirmed_reducer != Some(digest) || blocks != in_force.is_none() {
                self.drop_question(id, "that reducer no longer waits to be confirmed");
            }
        }
    }
}
