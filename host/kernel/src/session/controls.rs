//! What people ask of a session. Each request leaves a `control-outcome`, whatever comes of it.

use serde::{Deserialize, Serialize};

use super::{Retry, Session};
use crate::json::Json;
use crate::limits::{NAME, clip};
use crate::record::Record;
use crate::report::{ControlOutcome, ControlStatus};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Request {
    pub actor: String,
    pub command: Command,
}

/// If a question's `id` is left out, exactly one open question must fit the command.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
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
    /// `secrets` names those that exist now. An end user can settle only what [is for one](crate::report::Question::is_for_end_user).
    Settle {
        id: Option<String>,
        restart: String,
        payload: Json,
        secrets: Vec<String>,
        by_end_user: bool,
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
    EndProgram {
        name: String,
    },
    Retry(Box<Retry>),
    Dismiss,
    /// With no `grant`, it revokes every grant.
    Revoke {
        grant: Option<String>,
    },
    /// The driver has put back the files that `turn` changed.
    Undone {
        turn: u64,
        paths: Vec<String>,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Handled {
    pub outcome: ControlOutcome,
    /// If the request answers a child's question: that child, and the request to send it. The caller should
    /// then get the child's outcome.
    pub forward: Option<(String, Request)>,
}

/// An outcome, and the reason for it.
pub(super) type Rejection = (&'static str, String);

impl Command {
    pub(super) fn method(&self) -> &'static str {
        match self {
            Self::Stop { .. } => "stop",
            Self::Withdraw { .. } => "withdraw",
            Self::Settle { .. } => "settle",
            Self::Resume { .. } => "resume",
            Self::Approve { .. } => "approve",
            Self::Deny { .. } => "deny",
            Self::Compact { .. } => "compact",
            Self::EndProgram { .. } => "end-program",
            Self::Retry(_) => "retry",
            Self::Dismiss => "dismiss",
            Self::Revoke { .. } => "revoke",
            Self::Undone { .. } => "undo",
        }
    }
}

impl Request {
    /// Whether this request could have produced `outcome`. A sender that does not know if its request arrived
    /// checks this, so that the request is not applied twice.
    pub fn may_have_made(&self, outcome: &ControlOutcome) -> bool {
        let is_about = |id: Option<&String>| id.is_none() || id == outcome.id.as_ref();
        let has_same_target = match &self.command {
            Command::Stop { turn, .. } => turn.is_none() || *turn == outcome.turn,
            Command::Withdraw { id } | Command::Compact { id, .. } | Command::EndProgram { name: id } => {
                is_about(Some(id))
            }
            Command::Settle { id, .. }
            | Command::Resume { id, .. }
            | Command::Approve { id, .. }
            | Command::Deny { id, .. } => is_about(id.as_ref()),
            Command::Retry(_) | Command::Dismiss | Command::Revoke { .. } | Command::Undone { .. } => true,
        };
        has_same_target && outcome.method == self.command.method() && outcome.actor == self.actor
    }

    /// The outcome for a session that does not exist. It belongs in the host's own journal.
    pub fn unknown_session(&self, target: &str) -> ControlOutcome {
        let target = &target[..target.floor_char_boundary(2 * NAME)];
        let reason = Some(format!("there is no session `{target}`"));
        self.outcome(target, "unknown-session", ControlStatus::Rejected, reason)
    }

    pub(super) fn outcome(
        &self,
        target: &str,
        outcome: &str,
        status: ControlStatus,
        reason: Option<String>,
    ) -> ControlOutcome {
        let (method, actor) = (self.command.method().to_owned(), self.actor.clone());
        let (outcome, target) = (outcome.to_owned(), target.to_owned());
        let reason = reason.map(clip);
        ControlOutcome { method, outcome, status, actor, target, reason, turn: None, id: None }
    }
}

impl Session {
    /// The session must exist.
    pub fn handle_control(&mut self, request: &Request) -> Handled {
        // A parent that forwards a request drops the question from its copy of the child's report, so report
        // again.
        self.volatile.reported = None;
        let done = |outcome| Handled { outcome, forward: None };
        let handled = match &request.command {
            Command::Stop { turn, reason, hold } => {
                self.stop(request, *turn, reason.clone(), *hold).map(done)
            }
            Command::Withdraw { id } => self.withdraw(request, id).map(done),
            Command::Compact { id, focus, stored } => {
                self.compact(request, id, focus.clone(), *stored).map(done)
            }
            Command::EndProgram { name } => self.end_program(request, name).map(done),
            Command::Retry(retry) => self.retry(request, retry).map(done),
            Command::Dismiss => self.dismiss(request).map(done),
            Command::Revoke { grant } => self.revoke(request, grant.as_deref()).map(done),
            Command::Undone { turn, paths } => Ok(done(self.undone(request, *turn, paths))),
            _ => self.answer(request),
        };
        handled.unwrap_or_else(|(outcome, reason)| {
            let outcome = request.outcome(&self.state.id, outcome, ControlStatus::Rejected, Some(reason));
            done(self.write_outcome(outcome))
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
        outcome.turn = outcome.turn.or(self.state.open_turn());
        self.record(Record::ControlOutcome(outcome.clone()));
        outcome
    }

    fn withdraw(&mut self, request: &Request, id: &str) -> Result<ControlOutcome, Rejection> {
        if !self.state.inbox.is_pending(id) {
            return Err(("not-pending", format!("no message `{id}` is pending")));
        }
        let outcome = self.accept(request, "withdrawn", Some(id), None);
        self.record(Record::MessageWithdrawn { id: id.to_owned(), sender: self.sender_of_pending(id) });
        Ok(outcome)
    }
}
