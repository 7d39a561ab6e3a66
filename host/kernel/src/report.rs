//! What the host tells people about a session. `flatrun` re-exports most of it.

use serde::{Deserialize, Serialize};

use crate::json::{Json, present};
use crate::program::Ending;
use crate::record::Record;
use crate::spending::{Cost, ModelUsage, Spending};

/// What a session is doing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
#[cfg_attr(feature = "openapi", schema(as = State))]
pub enum SessionState {
    /// No turn is open.
    #[default]
    Idle,
    /// It goes on by itself whenever a host drives it.
    Running,
    /// It waits for a message.
    Waiting,
    /// It waits for a settlement or an approval.
    Blocked,
    /// It spent its fuel or lane depth, and waits to be resumed.
    Paused,
}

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

/// One program's Abort.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Abort {
    /// Its name in the config.
    pub program: String,
    /// The program's own words, or the host's.
    pub reason: String,
}

/// The answer to a control, as the journal has it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct ControlOutcome {
    /// Such as `stop` or `settle`.
    pub method: String,
    /// What came of it, such as `stopped` or `unknown-session`.
    pub outcome: String,
    /// Whether it took effect.
    pub status: ControlStatus,
    /// The front, and who used it.
    pub actor: String,
    /// The session that it named.
    pub target: String,
    /// Why it was rejected, or the reason that its sender gave.
    #[cfg_attr(feature = "openapi", schema(required = true))]
    pub reason: Option<String>,
    /// The turn that was open, or the one that a retry opens.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub turn: Option<u64>,
    /// The message, question or command that it was about.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
}

/// Whether a control took effect.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum ControlStatus {
    /// It did.
    Accepted,
    /// It changed nothing.
    Rejected,
}

/// An open obligation or approval, of a session or of one below it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Question {
    /// What to answer it by.
    pub id: String,
    /// The session that asks.
    pub session: String,
    /// Its condition. An approval has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub condition: Option<String>,
    /// The restarts that settle it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub restarts: Vec<String>,
    /// What it is about. For an approval, `{"executor", "input", "always"?, "outside"?, "path"?, "diff"?}`.
    pub meta: Json,
}

/// Tokens that models took in and gave out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Usage {
    /// Cached ones included.
    #[cfg_attr(feature = "openapi", schema(required = true))]
    pub input_tokens: u64,
    /// Reasoning included.
    #[cfg_attr(feature = "openapi", schema(required = true))]
    pub output_tokens: u64,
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

/// A session's `need-fix`, or else the newest of its failures that nobody has retried.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Failed {
    /// What went wrong.
    pub kind: FailedKind,
    /// The first line of why.
    pub reason: String,
    /// When, in Unix milliseconds.
    pub at: u64,
    /// How many failures the session has, this one included.
    pub count: u64,
}

/// The ways in which a session fails.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum FailedKind {
    /// A program faulted, and its event is held until the code changes.
    NeedFix,
    /// A program aborted in a turn, or faulted on a message.
    Aborted,
    /// No mapper took a message.
    Rejected,
}

impl FailedKind {
    /// As JSON spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::NeedFix => "need-fix",
            Self::Aborted => "aborted",
            Self::Rejected => "rejected",
        }
    }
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

/// What a child session tells the work that opened it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ChildReport {
    pub state: SessionState,
    pub questions: Vec<Question>,
    /// All that it has spent so far.
    pub usage: Usage,
    #[serde(default, skip_serializing_if = "Spending::is_empty")]
    pub by_model: Spending,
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

impl Usage {
    pub(crate) fn tokens(self) -> u64 {
        self.input_tokens.saturating_add(self.output_tokens)
    }

    pub(crate) fn add(&mut self, more: Self) {
        self.input_tokens = self.input_tokens.saturating_add(more.input_tokens);
        self.output_tokens = self.output_tokens.saturating_add(more.output_tokens);
    }

    pub(crate) fn since(self, earlier: Self) -> Self {
        Self {
            input_tokens: self.input_tokens.saturating_sub(earlier.input_tokens),
            output_tokens: self.output_tokens.saturating_sub(earlier.output_tokens),
        }
    }
}
