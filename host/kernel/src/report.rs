//! What the host tells people about a session. `flatrun` re-exports most of it.

use serde::{Deserialize, Serialize};

use crate::json::{Json, present};
use crate::program::Ending;
use crate::record::Record;
pub use crate::record::{
    Abort, ChildReport, ControlOutcome, ControlStatus, Failed, FailedKind, Question, SessionState,
};
pub use crate::spending::Usage;
use crate::spending::{Cost, ModelUsage};

/// What became of a message, or why it cannot go further for now.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Answer {
    /// The session's id.
    pub session: String,
    /// The turn that took it, or the one that it waits behind.
    #[cfg_attr(feature = "openapi", schema(required = true))]
    pub turn: Option<u64>,
    /// How it stands.
    pub status: AnswerStatus,
    /// The lead program's last reply.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "openapi", schema(nullable = false))]
    pub reply: Option<Json>,
    /// Why it is not `done`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The condition that holds it, or `approval`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub condition: Option<String>,
    /// Aborts of programs that did not lead the turn.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub aborts: Vec<Abort>,
}

/// How a message stands. The first four are final.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum AnswerStatus {
    /// Its turn ran to the end.
    Done,
    /// Its turn's lead or reducer aborted, or faulted on it.
    Aborted,
    /// Its turn was stopped.
    Stopped,
    /// It was withdrawn, or no mapper takes its topic.
    Rejected,
    /// The session waits for another message.
    Waiting,
    /// The session waits for a settlement or an approval.
    Blocked,
    /// The session waits to be resumed.
    Paused,
}

/// How a session's newest finished turn ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct LastTurn {
    /// `done`, `aborted` or `stopped`.
    pub status: AnswerStatus,
    /// The first line of why it is not `done`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// When it ended, in Unix milliseconds.
    pub at: u64,
}

/// A session in full.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Status {
    /// Its id.
    pub session: String,
    /// What it is doing.
    pub state: SessionState,
    /// Its newest record.
    pub seq: u64,
    /// The open turn, or the last one.
    pub turn: u64,
    /// How the newest finished turn ended.
    #[serde(default)]
    pub last_turn: Option<LastTurn>,
    /// What `retry` would mend.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failed: Option<Failed>,
    /// The session whose work opened it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent: Option<String>,
    /// Work that is not sealed.
    pub open_work: Vec<OpenWork>,
    /// Conditions that are not settled.
    pub obligations: Vec<Question>,
    /// Work that waits for a yes or a no.
    pub approvals: Vec<Question>,
    /// Its grants: the executors and commands that are approved for the rest of the session.
    pub approved: Vec<String>,
    /// Messages in the inbox, oldest first.
    pub pending: Vec<PendingMessage>,
    /// The digest of each program, as the session last ran it.
    pub programs: std::collections::BTreeMap<String, String>,
    /// Spent by it, its folds and its child sessions.
    pub usage: Usage,
    /// The same, by the name that each model has at its server. What 0.1 counted is under `unknown`.
    #[serde(default)]
    #[cfg_attr(feature = "openapi", schema(required = true))]
    pub usage_by_model: std::collections::BTreeMap<String, ModelUsage>,
    /// What that cost. There is none unless some call had a price.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cost: Option<Cost>,
    /// The estimated size of what a model would see.
    pub context_tokens: u64,
    /// The window of `model`, or of the default model.
    #[cfg_attr(feature = "openapi", schema(required = true))]
    pub context_window: Option<u64>,
    /// The one of the config's `[models]` that its context was last sent to, unless that is the default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// Why the config on disk, or a component that it names, is not the one in force.
    pub problems: Vec<String>,
    /// Programs and plugins whose new code the host is compiling. Runs that need them wait.
    pub compiling: Vec<String>,
}

/// Work that is not sealed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct OpenWork {
    /// Its id in the journal.
    pub work: u64,
    /// The program that spawned it.
    pub program: String,
    /// What carries it out.
    pub executor: String,
    /// `ready`, `held`, `backoff` or `started`.
    pub phase: String,
    /// How often it has been started.
    pub attempts: u32,
    /// Whether the turn can end without it.
    pub background: bool,
    /// When it fires, times out or is tried again, in Unix milliseconds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub due: Option<u64>,
    /// What it cannot start without, such as `worker billing`, `queue mail` or `the rate of http`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub waits_for: Option<String>,
}

/// A program that a session has started in a child, and that has not ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct OpenProgram {
    /// What to read it or end it by.
    pub name: String,
    /// The child session that runs it.
    pub session: String,
    /// Whether it goes on after the turn that started it.
    pub standing: bool,
    /// The executors that it may use.
    pub allow: Vec<String>,
    /// What its session is doing.
    pub state: SessionState,
    /// The fault that holds it until its source is replaced.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fault: Option<String>,
    /// When it was started, in Unix milliseconds.
    pub started_at: u64,
    /// Its newest source. A list leaves that out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
}

/// A message in the inbox.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct PendingMessage {
    /// What to withdraw it by.
    pub id: String,
    /// Who sent it.
    pub sender: String,
    /// Its topic.
    pub topic: String,
    /// How it will reach a turn.
    pub delivery: crate::program::Delivery,
}

impl Answer {
    pub(crate) fn new(session: &str, turn: Option<u64>, status: AnswerStatus) -> Self {
        let session = session.to_owned();
        Self { session, turn, status, reply: None, reason: None, condition: None, aborts: Vec::new() }
    }

    pub(crate) fn rejected(session: &str, reason: &str) -> Self {
        Self { reason: Some(reason.to_owned()), ..Self::new(session, None, AnswerStatus::Rejected) }
    }
}

/// The final answer that `record` gives to the messages that it ends.
pub fn answer_in(session: &str, record: &Record) -> Option<Answer> {
    match record {
        Record::MessageWithdrawn { .. } => Some(Answer::rejected(session, "withdrawn")),
        Record::MessageRejected { reason, .. } => Some(Answer::rejected(session, reason)),
        Record::MessageFailed { reason, .. } => {
            Some(Answer { reason: Some(reason.clone()), ..Answer::new(session, None, AnswerStatus::Aborted) })
        }
        Record::TurnEnded(terminal) => Some(Answer {
            reply: terminal.reply.clone(),
            reason: terminal.reason.clone(),
            aborts: terminal.aborts.clone(),
            ..Answer::new(session, Some(terminal.turn), terminal.status.into())
        }),
        _ => None,
    }
}

impl From<Ending> for AnswerStatus {
    fn from(ending: Ending) -> Self {
        match ending {
            Ending::Done => Self::Done,
            Ending::Aborted => Self::Aborted,
            Ending::Stopped => Self::Stopped,
        }
    }
}
