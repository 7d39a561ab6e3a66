//! What people ask of a session. Each request leaves a `control-outcome`, whatever comes of it.

use super::Session;
use super::conditions::HOST;
use crate::attempt::kind::DENIED;
use crate::condition::{Condition, Restart};
use crate::json::{self, Json};
use crate::limits::{JSON_DEPTH, NAME, VALUE};
use crate::names::child_id;
use crate::program::Seal;
use crate::record::{Holder, Record};
use crate::report::{ControlOutcome, ControlStatus, Question, SessionState};
use crate::shapes::Awaited;

#[derive(Clone, Debug, PartialEq)]
pub struct Request {
    pub actor: String,
    pub command: Command,
}

/// Where a question's `id` is left out, exactly one that fits must be open.
#[derive(Clone, Debug, PartialEq)]
pub enum Command {
    /// With `hold`, no pending message starts after it.
    Stop {
        turn: Option<u64>,
        reason: Option<String>,
        hold: bool,
    },
    Withdraw {
        id: String,
    },
    /// `secrets` names those that exist now.
    Settle {
        id: Option<String>,
        restart: String,
        payload: Json,
        secrets: Vec<String>,
    },
    Resume {
        id: Option<String>,
        fuel: Option<u64>,
    },
    Approve {
        id: Option<String>,
        always: bool,
    },
    Deny {
        id: Option<String>,
        reason: Option<String>,
    },
    /// `stored` is what the store's table of ended ids holds for `id`.
    Compact {
        id: String,
        focus: Option<String>,
        stored: Option<u64>,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Handled {
    pub outcome: ControlOutcome,
    /// The child whose question it answers. That child's outcome is the one for the caller.
    pub forward: Option<(String, Request)>,
}

/// An outcome, and the reason for it.
pub(super) type Rejection = (&'static str, String);

impl Command {
    fn method(&self) -> &'static str {
        match self {
            Self::Stop { .. } => "stop",
            Self::Withdraw { .. } => "withdraw",
            Self::Settle { .. } => "settle",
            Self::Resume { .. } => "resume",
            Self::Approve { .. } => "approve",
            Self::Deny { .. } => "deny",
            Self::Compact { .. } => "compact",
        }
    }

    fn question_mut(&mut self) -> Option<&mut Option<String>> {
        match self {
            Self::Settle { id, .. }
            | Self::Resume { id, .. }
            | Self::Approve { id, .. }
            | Self::Deny { id, .. } => Some(id),
            _ => None,
        }
    }

    fn fits(&self, question: &Question) -> bool {
        match (self, question.condition.as_deref()) {
            (Self::Settle { .. }, Some(_)) => !question.restarts.is_empty(),
            (Self::Resume { .. }, Some(condition)) => condition == Condition::NeedFuelPause.name(),
            (Self::Approve { .. } | Self::Deny { .. }, None) => true,
            _ => false,
        }
    }
}

impl Request {
    /// For a session that does not exist. It belongs in the host's own journal.
    pub fn unknown_session(&self, target: &str) -> ControlOutcome {
        let target = &target[..target.floor_char_boundary(2 * NAME)];
        let reason = Some(format!("there is no session `{target}`"));
        self.outcome(target, "unknown-session", ControlStatus::Rejected, reason)
    }

    fn outcome(
        &self,
        target: &str,
        outcome: &str,
        status: ControlStatus,
        reason: Option<String>,
    ) -> ControlOutcome {
        let (method, actor) = (self.command.method().to_owned(), self.actor.clone());
        let (outcome, target) = (outcome.to_owned(), target.to_owned());
        ControlOutcome { method, outcome, status, actor, target, reason, turn: None, id: None }
    }
}

impl Session {
    /// The session must exist.
    pub fn handle_control(&mut self, request: &Request) -> Handled {
        // A parent that passed this on has forgotten the child's questions, and needs them again.
        self.live.reported = None;
        let done = |outcome| Handled { outcome, forward: None };
        let handled = match &request.command {
            Command::Stop { turn, reason, hold } => {
                self.stop(request, *turn, reason.clone(), *hold).map(done)
            }
            Command::Withdraw { id } => self.withdraw(request, id).map(done),
            Command::Compact { id, focus, stored } => {
                self.compact(request, id, focus.clone(), *stored).map(done)
            }
            _ => self.answer(request),
        };
        handled.unwrap_or_else(|(outcome, reason)| {
            done(self.write_outcome(request.outcome(
                &self.state.id,
                outcome,
                ControlStatus::Rejected,
                Some(reason),
            )))
        })
    }

    pub(super) fn accept(
        &mut self,
        request: &Request,
        outcome: &str,
        id: Option<&str>,
        reason: Option<String>,
    ) -> ControlOutcome {
        let outcome = request.outcome(&self.state.id, outcome, ControlStatus::Accepted, reason);
        self.write_outcome(ControlOutcome { id: id.map(str::to_owned), ..outcome })
    }

    pub(super) fn write_outcome(&mut self, mut outcome: ControlOutcome) -> ControlOutcome {
        outcome.turn = self.state.turn.as_ref().map(|_| self.state.turns);
        self.record(Record::ControlOutcome(outcome.clone()));
        outcome
    }

    fn withdraw(&mut self, request: &Request, id: &str) -> Result<ControlOutcome, Rejection> {
        if !self.state.inbox.is_pending(id) {
            return Err(("not-pending", format!("no message `{id}` is pending")));
        }
        let outcome = self.accept(request, "withdrawn", Some(id), None);
        self.record(Record::MessageWithdrawn { id: id.to_owned() });
        Ok(outcome)
    }

    fn answer(&mut self, request: &Request) -> Result<Handled, Rejection> {
        let mut onward = request.clone();
        let question =
            self.question_for(&request.command, onward.command.question_mut().and_then(Option::take))?;
        check_answer(&request.command, &question)?;
        let (here, below) =
            question.id.split_once('.').map_or((question.id.as_str(), None), |(work, id)| (work, Some(id)));
        let here: u64 = here.parse().unwrap_or_default();
        let Some(below) = below else {
            return Ok(Handled { outcome: self.answer_own(request, here), forward: None });
        };
        let outcome = self.accept(request, "forwarded", Some(&question.id), None);
        let item = self.state.work.item(here);
        let child = child_id(&self.state.id, here, item.map_or(1, |item| item.attempts));
        let mut report = item.and_then(|item| item.child.clone()).unwrap_or_default();
        report.state = SessionState::Running;
        report.questions.retain(|asked| asked.id != below);
        self.record(Record::ChildReported { work: here, report });
        if let Some(id) = onward.command.question_mut() {
            *id = Some(below.to_owned());
        }
        Ok(Handled { outcome, forward: Some((child, onward)) })
    }

    fn question_for(&self, command: &Command, id: Option<String>) -> Result<Question, Rejection> {
        let method = command.method();
        let mut fitting = self.state.open_questions().filter(|question| command.fits(question));
        if let Some(id) = id {
            let unknown = (
                "unknown-question",
                format!("nothing with the id `{id}` waits for `{method}`; it may be answered already"),
            );
            return fitting.find(|question| question.id == id).ok_or(unknown);
        }
        let mut first: Vec<Question> = fitting.take(20).collect();
        match first.len() {
            0 => Err(("nothing-open", format!("the session waits for no `{method}`"))),
            1 => Ok(first.remove(0)),
            _ => {
                let ids: Vec<&str> = first.iter().map(|question| question.id.as_str()).collect();
                Err((
                    "ambiguous",
                    format!("more than one is open, so name one by its id: {}", ids.join(", ")),
                ))
            }
        }
    }

    fn answer_own(&mut self, request: &Request, id: u64) -> ControlOutcome {
        let (actor, name) = (request.actor.as_str(), id.to_string());
        let (outcome, reason) = match &request.command {
            Command::Resume { .. } => ("resumed", None),
            Command::Approve { .. } => ("approved", None),
            Command::Deny { reason, .. } => ("denied", reason.clone()),
            _ => ("settled", None),
        };
        let outcome = self.accept(request, outcome, Some(&name), reason.clone());
        match &request.command {
            Command::Settle { restart, payload, .. } => {
                let restarts = self.state.questions.get(id).map_or(&[][..], |asked| asked.restarts());
                match restarts.iter().find(|each| each.name() == restart) {
                    Some(Restart::Resolved) => self.settle(id, Restart::Resolved, Json::null(), HOST),
                    Some(Restart::ManualResume) => {
                        self.settle(id, Restart::ManualResume, Json::null(), actor)
                    }
                    Some(&restart) => self.settle(id, restart, payload.clone(), actor),
                    None => {}
                }
            }
            Command::Resume { fuel, .. } => self.settle(id, Restart::ManualResume, Json::of(fuel), actor),
            Command::Approve { always, .. } => self.approve(id, *always, actor),
            _ => {
                if let Some(work) = self.decide_approval(id, false, false, actor) {
                    let why = reason.map_or_else(
                        || "a person denied it".into(),
                        |why| format!("a person denied it: {why}"),
                    );
                    self.seal(work, Seal::failed(DENIED, why), None);
                }
            }
        }
        outcome
    }

    fn approve(&mut self, id: u64, always: bool, actor: &str) {
        let work = self.decide_approval(id, true, always, actor);
        self.live.ready.extend(work);
        let covered = self.state.questions.iter().filter(|(_, asked)| match asked.holder {
            Holder::Work(work) if always && asked.condition.is_none() => self
                .state
                .work
                .item(work)
                .is_some_and(|item| self.state.approved.contains(&item.minted.executor)),
            _ => false,
        });
        for id in covered.map(|(id, _)| id).collect::<Vec<_>>() {
            self.approve(id, false, actor);
        }
    }

    fn decide_approval(&mut self, id: u64, approved: bool, remember: bool, actor: &str) -> Option<u64> {
        let Holder::Work(work) = self.state.questions.get(id)?.holder else { return None };
        self.record(Record::ApprovalDecided {
            id: id.to_string(),
            approved,
            remember,
            actor: actor.to_owned(),
        });
        Some(work)
    }
}

fn check_answer(command: &Command, question: &Question) -> Result<(), Rejection> {
    match command {
        Command::Resume { fuel: Some(0), .. } => Err(("invalid", "the fuel must be more than 0".into())),
        Command::Settle { restart, .. } if !question.restarts.contains(restart) => {
            let (condition, restarts) =
                (question.condition.as_deref().unwrap_or_default(), question.restarts.join("`, `"));
            Err((
                "unknown-restart",
                format!("`{restart}` is not a restart of this {condition}; it takes `{restarts}`"),
            ))
        }
        Command::Settle { payload, .. } if payload.as_str().len() > VALUE || json::too_deep(payload) => {
            Err(("invalid", format!("the payload is over the limit of {VALUE} bytes or {JSON_DEPTH} levels")))
        }
        Command::Settle { restart, secrets, .. } if restart == Restart::Resolved.name() => {
            let secret = question.meta.read::<Awaited>().unwrap_or_default().secret.unwrap_or_default();
            let missing = ("secret-missing", format!("the host cannot find the secret `{secret}`"));
            secrets.contains(&secret).then_some(()).ok_or(missing)
        }
        _ => Ok(()),
    }
}
