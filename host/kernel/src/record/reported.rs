//! The values that records hold and that `report` also shows to people. They are the store's format too.

use serde::{Deserialize, Serialize};

use crate::condition::Restart;
use crate::json::Json;
use crate::spending::{Spending, Usage};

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

impl Question {
    /// Whether a program puts it to the person whom it serves. The question about a reducer takes no `answer`.
    pub fn is_for_end_user(&self) -> bool {
        #[derive(Deserialize)]
        struct Meta {
            for_operator: bool,
        }
        self.restarts.iter().any(|restart| restart == Restart::Answer.name())
            && !self.meta.read::<Meta>().is_ok_and(|meta| meta.for_operator)
    }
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
