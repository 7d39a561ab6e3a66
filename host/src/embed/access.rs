//! What a scoped token may do, and what it is shown.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use flatrun_config::toolbox_name_problem;
use flatrun_kernel::error::{Error, Result};
use flatrun_kernel::names::CHILD_MARK;
use flatrun_kernel::report::{Answer, AnswerStatus, Question, Status};
use flatrun_kernel::setup::any_matches;
use serde::{Deserialize, Serialize};

use super::{Host, Token};

/// One thing that a scoped token may do.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
#[non_exhaustive]
pub enum Permission {
    /// Send messages.
    Send,
    /// Read status, replies and streamed text.
    Read,
    /// Stop a turn, or withdraw a message.
    Stop,
    /// Answer the questions that a program puts to a person.
    Answer,
    /// Approve or deny work.
    Approve,
    /// Read everything of a session, its journal included.
    Inspect,
    /// Put programs in force.
    Deploy,
    /// Read the host's metrics.
    Metrics,
    /// Act as the worker with this name.
    Work(String),
}

impl Permission {
    const NAMED: [(&str, Self); 8] = [
        ("send", Self::Send),
        ("read", Self::Read),
        ("stop", Self::Stop),
        ("answer", Self::Answer),
        ("approve", Self::Approve),
        ("inspect", Self::Inspect),
        ("deploy", Self::Deploy),
        ("metrics", Self::Metrics),
    ];

    pub(super) fn is_about_sessions(&self) -> bool {
        !matches!(self, Self::Metrics | Self::Work(_))
    }
}

impl fmt::Display for Permission {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Work(worker) => write!(out, "work:{worker}"),
            _ => {
                Self::NAMED.iter().filter(|(_, it)| it == self).try_for_each(|(name, _)| out.write_str(name))
            }
        }
    }
}

impl FromStr for Permission {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let worker = text.strip_prefix("work:").filter(|name| toolbox_name_problem(name, &[]).is_none());
        let named = Self::NAMED.into_iter().find(|(name, _)| *name == text).map(|(_, it)| it);
        named.or(worker.map(|name| Self::Work(name.to_owned()))).ok_or_else(|| {
            let names = Self::NAMED.map(|(name, _)| name).join(", ");
            Error::Invalid(format!("`{text:.80}` is not a permission; use {names} or work:NAME"))
        })
    }
}

impl TryFrom<String> for Permission {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<Permission> for String {
    fn from(permission: Permission) -> Self {
        permission.to_string()
    }
}

impl Token {
    /// Whether it has the permission. `inspect` includes `read`.
    pub fn may(&self, permission: &Permission) -> bool {
        self.can.contains(permission) || (*permission == Permission::Read && self.may(&Permission::Inspect))
    }

    /// A child belongs with its root, and is reached only to be inspected.
    pub(super) fn reaches(&self, session: &str, only_to_read: bool) -> bool {
        match session.split_once(CHILD_MARK) {
            Some((root, _)) => {
                only_to_read && self.may(&Permission::Inspect) && any_matches(&self.sessions, root)
            }
            None => any_matches(&self.sessions, session),
        }
    }
}

impl Host {
    /// A handle that acts under the token's identity. Its lists, statuses, answers and streams hold only what the
    /// token may see. For all else, call [`Host::check`] and [`Host::check_session`] first, as the HTTP API does.
    #[must_use]
    pub fn acting_for(&self, token: Token) -> Self {
        Self { shared: Arc::clone(&self.shared), actor: token.identity.clone(), token: Some(Arc::new(token)) }
    }

    /// The token that this handle acts for.
    pub fn token(&self) -> Option<&Arc<Token>> {
        self.token.as_ref()
    }

    /// Fails with [`Error::Forbidden`] if the handle acts for a token that lacks the permission.
    pub fn check(&self, permission: &Permission) -> Result<()> {
        match self.may(permission) {
            true => Ok(()),
            false => Err(Error::Forbidden(format!(
                "the token lacks the permission `{:.80}`",
                permission.to_string()
            ))),
        }
    }

    /// Fails with [`Error::Forbidden`] if the handle acts for a token that does not reach the session. That
    /// does not depend on whether the session exists.
    pub fn check_session(&self, session: &str, only_to_read: bool) -> Result<()> {
        match self.reaches(session, only_to_read) {
            true => Ok(()),
            false => Err(Error::Forbidden("the token does not reach that session".to_owned())),
        }
    }

    pub(super) fn check_every_session(&self) -> Result<()> {
        match self.token.as_ref().is_none_or(|token| token.sessions.iter().any(|pattern| pattern == "*")) {
            true => Ok(()),
            false => Err(Error::Forbidden(
                "this concerns every session, so the token needs the pattern `*`".to_owned(),
            )),
        }
    }

    pub(super) fn may(&self, permission: &Permission) -> bool {
        self.token.as_ref().is_none_or(|token| token.may(permission))
    }

    pub(super) fn reaches(&self, session: &str, only_to_read: bool) -> bool {
        self.token.as_ref().is_none_or(|token| token.reaches(session, only_to_read))
    }

    /// The open questions that are for an end user with this handle's permissions.
    pub(super) fn questions_in(&self, status: Status) -> Vec<Question> {
        let approvals = status.approvals.into_iter().filter(|_| self.may(&Permission::Approve));
        status.obligations.into_iter().filter(Question::is_for_end_user).chain(approvals).collect()
    }

    pub(super) fn shown_status(&self, mut status: Status) -> Status {
        if !self.may(&Permission::Inspect) {
            (status.obligations, status.approvals) =
                self.questions_in(status.clone()).into_iter().partition(|it| it.condition.is_some());
            (status.problems, status.compiling, status.programs, status.failed, status.model) =
                Default::default();
            (status.usage, status.usage_by_model, status.cost, status.open_work) = Default::default();
            (status.context_tokens, status.context_window) = Default::default();
            status.last_turn.iter_mut().for_each(|turn| turn.reason = None);
            status.approved.retain(|_| self.may(&Permission::Approve));
            status.pending.retain(|message| self.shows_messages_of(&message.sender));
        }
        status
    }

    pub(super) fn shown_answer(&self, answer: Answer) -> Answer {
        if self.may(&Permission::Inspect) { answer } else { for_end_user(answer) }
    }

    /// What a backend or another session sends may be meant for the program alone.
    pub(super) fn shows_messages_of(&self, sender: &str) -> bool {
        flatrun_kernel::names::is_identity(sender) || sender == self.actor
    }
}

/// A reason may quote a provider, a tool or text that no guardrail has seen. Only a rejection's is the host's own.
pub(super) fn for_end_user(mut answer: Answer) -> Answer {
    answer.reason = answer.reason.filter(|_| answer.status == AnswerStatus::Rejected);
    answer.aborts.clear();
    answer
}
