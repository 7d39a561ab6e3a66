//! A person's answers to questions: settlements, resumes and approvals.

use super::controls::Rejection;
use super::{Command, Handled, Request, Session};
use crate::attempt::kind::DENIED;
use crate::condition::{Condition, Restart};
use crate::json::{self, Json};
use crate::limits::{JSON_DEPTH, VALUE, clip};
use crate::names::{HOST, child_id};
use crate::program::Seal;
use crate::record::Record;
use crate::report::{ControlOutcome, Question, SessionState};
use crate::shapes::Awaited;

/// The outcome that a session records for an answer which it passes on to a child.
pub const FORWARDED: &str = "forwarded";

impl Command {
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
            (Self::Settle { by_end_user: true, .. }, _) => question.is_for_end_user(),
            (Self::Settle { .. }, Some(_)) => !question.restarts.is_empty(),
            (Self::Resume { .. }, Some(condition)) => condition == Condition::NeedFuelPause.name(),
            (Self::Approve { .. } | Self::Deny { .. }, None) => true,
            _ => false,
        }
    }
}

impl Session {
    pub(super) fn answer(&mut self, request: &Request) -> Result<Handled, Rejection> {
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
        let outcome = self.accept(request, FORWARDED, Some(&question.id), None);
        let item = self.state.work.item(here);
        let child = child_id(&self.state.id, here, item.map_or(1, |item| item.attempts));
        let mut report = item.and_then(|item| item.child.clone()).unwrap_or_default();
        report.state = SessionState::Running;
        report.questions.retain(|asked| asked.id != below);
        self.record(Record::ChildReported { work: here, report });
        self.volatile.unreported.insert(here);
        if let Some(id) = onward.command.question_mut() {
            *id = Some(below.to_owned());
        }
        Ok(Handled { outcome, forward: Some((child, onward)) })
    }

    fn question_for(&self, command: &Command, id: Option<String>) -> Result<Question, Rejection> {
        let method = command.method();
        if let Some(id) = id {
            let why = format!("nothing with the id `{id}` waits for `{method}`; it may be answered already");
            return self.state.question(&id).filter(|it| command.fits(it)).ok_or(("unknown-question", why));
        }
        let fitting = || self.state.open_questions().filter(|question| command.fits(question));
        let mut first: Vec<Question> = fitting().take(20).collect();
        if let Command::Settle { restart, .. } = command
            && first.len() > 1
            && fitting().any(|question| question.restarts.contains(restart))
        {
            first = fitting().filter(|question| question.restarts.contains(restart)).take(20).collect();
        }
        match first.len() {
            0 => Err(("nothing-open", format!("the session waits for no `{method}`"))),
            1 => Ok(first.remove(0)),
            _ => {
                let ids: Vec<&str> = first.iter().map(|question| question.id.as_str()).collect();
                let why = format!("more than one is open, so name one by its id: {}", ids.join(", "));
                Err(("ambiguous", why))
            }
        }
    }

    fn answer_own(&mut self, request: &Request, id: u64) -> ControlOutcome {
        let (actor, name) = (request.actor.as_str(), id.to_string());
        let (outcome, reason) = match &request.command {
            Command::Resume { .. } => ("resumed", None),
            Command::Approve { .. } => ("approved", None),
            Command::Deny { reason, .. } => ("denied", reason.clone().map(clip)),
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
                    let why = reason.map(|why| format!(": {why}")).unwrap_or_default();
                    self.seal(work, Seal::failed(DENIED, format!("a person denied it{why}")), None);
                }
            }
        }
        outcome
    }
}

fn check_answer(command: &Command, question: &Question) -> Result<(), Rejection> {
    match command {
        Command::Resume { fuel: Some(0), .. } => Err(("invalid", "the fuel must be more than 0".into())),
        Command::Settle { restart, .. } if !question.restarts.contains(restart) => {
            let (condition, restarts) =
                (question.condition.as_deref().unwrap_or_default(), question.restarts.join("`, `"));
            let why = format!("`{restart}` is not a restart of this {condition}; it takes `{restarts}`");
            Err(("unknown-restart", why))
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
