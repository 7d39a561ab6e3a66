//! What a program is given and what it returns: `wit/program.wit` in the host's own types.

use serde::{Deserialize, Serialize};

use crate::cell::{Attachment, Cell};
use crate::condition::Condition;
use crate::json::{Json, present};

#[derive(Clone, Debug, PartialEq)]
pub struct Env {
    pub session: String,
    pub now_ms: u64,
    pub seed: u64,
    /// Keys the run's WASI randomness, and never reaches the guest. Runs that 0.1 recorded have none.
    pub random_key: Option<[u8; 32]>,
    pub settings: Json,
    pub views: Views,
    pub call: Call,
    pub extra: Json,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Views {
    pub turn: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_terminal: Option<Ending>,
    #[serde(skip_serializing_if = "is_default")]
    pub open_work: u32,
    #[serde(skip_serializing_if = "is_default")]
    pub cells: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub context_tokens: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub context_window: Option<u64>,
    #[serde(skip_serializing_if = "is_default")]
    pub input_tokens: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub output_tokens: u64,
    /// It reaches the program in `extra`.
    #[serde(skip_serializing_if = "is_default")]
    pub cost: Option<crate::spending::Cost>,
    /// Whether the program is a reducer that is given no results or drafts. It too goes in `extra`.
    #[serde(skip_serializing_if = "is_default")]
    pub unscreened: bool,
    /// How much of `open_work` is child sessions that run programs of their own. It too goes in `extra`.
    #[serde(skip_serializing_if = "is_default")]
    pub open_programs: u32,
    /// Whether a child program's report is next for the program. It too goes in `extra`.
    #[serde(skip_serializing_if = "is_default")]
    pub more_reports: bool,
}

/// How a turn ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Ending {
    Done,
    Aborted,
    Stopped,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Call {
    Mapper(Event),
    Reducer { event: Event, proposals: Vec<Proposal> },
    Compact(Fold),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Event {
    Message(Message),
    Joined(Joined),
    Settled(Settlement),
    Signal(Signal),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Message {
    pub id: String,
    pub sender: String,
    pub topic: String,
    pub body: Json,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<Attachment>,
    pub delivery: Delivery,
    /// Known only once the message leaves the inbox.
    #[serde(default, skip_serializing_if = "is_default")]
    pub opens_turn: bool,
}

/// What becomes of a message that arrives during a turn.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Delivery {
    /// It joins the turn at the next boundary.
    Steer,
    /// As `Steer`, and the model call and tools not yet started are cancelled.
    InterruptImmediate,
    /// It waits, and opens a turn of its own.
    #[default]
    Queue,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Signal {
    pub source: String,
    pub name: String,
    pub payload: Json,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Joined {
    pub after: Continuation,
    pub seals: Vec<Sealed>,
    pub remaining: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sealed {
    pub index: u32,
    pub seal: Seal,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Settlement {
    pub control: Control,
    pub restart: String,
    pub payload: Json,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Seal {
    Ok(Json),
    Failed(Failure),
    Cancelled(String),
    Abandoned,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    pub kind: String,
    pub message: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Proposal {
    pub program: String,
    pub outcome: Outcome,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Fold {
    pub reason: CompactReason,
    pub cells: Vec<Cell>,
    pub full: Vec<Cell>,
    pub focus: Option<String>,
    pub tokens: u64,
    pub target_tokens: u64,
    pub joined: Option<Joined>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum CompactReason {
    Overflow,
    Need,
    User,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    Done(Vec<Effect>),
    Control(Control),
    /// The program chose to give up.
    Abort(String),
    /// A bug. It applies nothing and cancels nothing.
    Fault(String),
}

/// A condition that a program raises. The WIT has no `need-fuel-pause`, so a program cannot raise that one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Control {
    pub condition: Condition,
    pub meta: Json,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub after: Option<Continuation>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Effect {
    Spawn(Batch),
    Cancel(String),
    KvSet { key: String, value: Json },
    KvDelete(String),
    Post { session: String, topic: String, body: Json },
    Emit { name: String, payload: Json },
    Append(Cell),
    NeedContext(ContextNeed),
    Reply(Json),
    Card(String),
    Accept(u32),
    OnBehalfOf(String),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ContextNeed {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub keep_turns: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub focus: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Batch {
    pub work: Vec<Work>,
    pub join: Join,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub after: Option<Continuation>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub limit: Option<u32>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub background: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Work {
    pub executor: String,
    pub input: Json,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call_id: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timeout_ms: Option<u64>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub retries: u32,
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub extra: Option<Json>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Join {
    All,
    Each,
    First(u32),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Continuation {
    pub label: String,
    pub captured: Json,
}

impl Ending {
    pub fn name(self) -> &'static str {
        match self {
            Self::Done => "done",
            Self::Aborted => "aborted",
            Self::Stopped => "stopped",
        }
    }
}

impl Delivery {
    const ALL: [Self; 3] = [Self::Queue, Self::Steer, Self::InterruptImmediate];

    /// Its name in the config and the API.
    pub fn name(self) -> &'static str {
        match self {
            Self::Steer => "steer",
            Self::InterruptImmediate => "interrupt_immediate",
            Self::Queue => "queue",
        }
    }

    /// The delivery with exactly this spelling.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|delivery| delivery.name() == name)
    }
}

impl Seal {
    pub fn failed(kind: &str, message: impl Into<String>) -> Self {
        Self::Failed(Failure { kind: kind.to_owned(), message: message.into() })
    }
}

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
