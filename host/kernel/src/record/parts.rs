//! The values that records hold. They are the store's format too.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Abort;
use crate::cell::Attachment;
use crate::json::{Json, present};
use crate::program::{
    CompactReason, Continuation, Delivery, Ending, Event, Join, Outcome, Proposal, Sealed, Views, is_default,
};
use crate::retry_policy::RetryPolicy;
use crate::setup::Foreign;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    /// The session's folder. If it is empty, that of the config of whichever host has the session.
    pub cwd: String,
    /// Every run's seed comes from this.
    pub salt: u64,
    /// Every run's WASI randomness comes from this. The kernel sets it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent: Option<Lineage>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lineage {
    pub session: String,
    pub work: u64,
    /// The `allow` of the program that spawned each ancestor and this child. A child may use only what all of
    /// them allow.
    pub allow: Vec<Vec<String>>,
    /// The approvals that the parent had remembered.
    pub approved: Vec<String>,
    /// Who sent the message that led to it. 0.1 wrote none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sender: Option<Arc<str>>,
    /// Whose bounds the child counts toward, if foreign code is in it or above it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub owner: Option<String>,
    /// For foreign code above it, the sessions that it may post to. A child may post only where all of them may.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub posts_to: Vec<Vec<String>>,
    /// What the child runs in place of the config's mappers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub program: Option<Box<OwnProgram>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OwnProgram {
    pub source: Arc<str>,
    pub allow: Vec<String>,
    /// The mapper of the config whose fuel and memory it has.
    pub limits_of: String,
}

/// What marks `session` work whose child runs a program of its own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ProgramTerms {
    pub name: String,
    /// Whether `program` work started it. Its parent then gets signals about it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_managed: bool,
    /// Whether that work ends once the program runs, and not once it has ended.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_standing: bool,
}

/// What a child's own program has to tell its parent. A `digest` is that of the source which it ran.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ProgramNews {
    Running {
        digest: String,
    },
    Fault {
        digest: String,
        reason: String,
    },
    /// Its fault is settled, and the event that it held runs again.
    Released,
    Report(Json),
}

/// Code that some sessions run in place of a replaceable mapper's own.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Adoption {
    /// The mapper's name.
    pub program: String,
    /// A session's id, or a pattern in which `*` stands for any text.
    pub sessions: String,
    /// The SHA-256 of the source or the component.
    pub digest: String,
    /// That of the code before it, which `previous` goes back to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub previous: Option<String>,
    /// The identity of the token that brought it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub owner: Option<String>,
    /// That token's patterns, which are the sessions that the code may post to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub posts_to: Option<Vec<String>>,
    /// When it was adopted, in Unix milliseconds.
    pub at: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Admitted {
    pub id: String,
    pub sender: String,
    pub topic: String,
    pub body: Json,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<Attachment>,
    pub delivery: Delivery,
    #[serde(default, skip_serializing_if = "is_default")]
    pub depth: u32,
    /// A hash of the content, to tell a repeat from another message with the same id. A message from a
    /// session has none, since the host makes its id.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fingerprint: Option<u64>,
}

/// A large body or result that is left in the journal. A `null` stands in its place.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoredValue {
    /// The `message-admitted` or `work-sealed` that has it.
    pub record: u64,
    /// For a result, its item's index in the batch.
    pub index: u32,
    pub bytes: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Terminal {
    pub turn: u64,
    pub status: Ending,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub reply: Option<Json>,
    /// The Aborts of programs that did not lead the turn.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub aborts: Vec<Abort>,
    /// The `seq` of the stop's `control-outcome`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub control: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub actor: Option<String>,
}

/// With the journal before it, this is all that it takes to do the run again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub program: String,
    pub digest: String,
    /// The event, or for a strategy the fold.
    pub event: u64,
    pub views: Views,
    pub fuel: u64,
    /// The run's memory limit, if that is not [`crate::setup::USUAL_MEMORY_MB`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub memory_mb: Option<u64>,
    /// Whether it could read cells.
    #[serde(default, skip_serializing_if = "is_default")]
    pub transcript: bool,
    /// Whether the code was foreign.
    #[serde(default, skip_serializing_if = "is_default")]
    pub foreign: bool,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub log: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub proposals: Option<Vec<Proposal>>,
    /// Absent when the fuel ran out, and for a proposal, which the reducer's run holds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub outcome: Option<Outcome>,
}

/// An event on which a program aborted, or that its Abort dropped.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Aborted {
    pub turn: u64,
    /// The program that the event is for. With none, it is for every mapper that takes it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub program: Option<String>,
    pub event: Event,
    pub now_ms: u64,
    /// Who sent the message that led to it. 0.1 wrote none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sender: Option<Arc<str>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub stored: Vec<StoredValue>,
}

/// A batch that an Abort closed, open again. The items that it had open are minted anew after it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RestoredBatch {
    /// Its `size` counts those items alone.
    pub terms: BatchTerms,
    /// The index that each of them had.
    pub indexes: Vec<u32>,
    pub ok: u32,
    /// The seals that it had not joined with yet.
    pub seals: Vec<Sealed>,
    /// Who sent the last message among those seals.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_heard: Option<Arc<str>>,
    /// Who sent the message that led to it. 0.1 wrote none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sender: Option<Arc<str>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub stored: Vec<StoredValue>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BatchTerms {
    pub program: String,
    pub size: u32,
    pub join: Join,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub after: Option<Continuation>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub limit: Option<u32>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub background: bool,
    pub depth: u32,
    /// What held the foreign code that spawned it, if it opens children. Other code may be in force by the time it does.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub foreign: Option<Box<Foreign>>,
    /// On whose behalf it is, if no run has just spawned it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sender: Option<Arc<str>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Minted {
    pub work: u64,
    pub batch: u64,
    pub executor: String,
    pub input: Json,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call_id: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timeout_ms: Option<u64>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub retries: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retry: Option<Box<RetryPolicy>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub queue: Option<Box<crate::queues::InQueue>>,
    /// The name of the work that an Abort cancelled and this one stands for, so that it has the same idempotency key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub restores: Option<String>,
    /// A model call on the transcript, which must wait for a boundary.
    #[serde(default, skip_serializing_if = "is_default")]
    pub transcript: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub program: Option<Box<ProgramTerms>>,
}

/// What a person needs, beside the work's input, to answer an approval.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ApprovalDetails {
    /// The grants that "always" would add.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub always: Vec<String>,
    /// Whether it is a command that asks to leave the sandbox.
    #[serde(skip_serializing_if = "is_default")]
    pub outside: bool,
    /// For a change to a file: its absolute path, and a unified diff.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub diff: Option<String>,
}

/// The model knows the file at `path` as it is with this digest.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileSeen {
    pub path: String,
    pub sha256: String,
    /// Whether the model wrote that content itself, and so need not be shown it first.
    #[serde(default, skip_serializing_if = "is_default")]
    pub written: bool,
}

/// Paths are the host's, absolute and with links followed. Digests are of the whole file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileChange {
    pub work: u64,
    pub path: String,
    /// A new file has none.
    pub before: Option<String>,
    pub after: String,
    /// What an undo needs. There is none for a new file, or if it would hold a secret.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replaced: Option<Replaced>,
    /// The folders that were made for it, outermost first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub new_folders: Vec<String>,
    /// For people. It may be cut.
    pub diff: String,
}

/// The old file is the first `head` bytes of the new one, this blob, and the last `tail` bytes of the new one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Replaced {
    pub head: usize,
    pub blob: String,
    pub tail: usize,
}

/// Every timer that the kernel has, each with its Unix milliseconds.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Alarm {
    /// `timer` work seals.
    Fire(u64),
    /// The attempt has had its time.
    Timeout(u64),
    /// The back-off is over.
    Retry(u64),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Deferral {
    /// Spends one of the work's retries.
    Failure,
    /// The host or the worker died, and the executor is safe to repeat.
    Crash,
    Condition,
    /// The provider refused the context as too long.
    Overflow,
}

/// Whom a condition's settlement is for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Holder {
    Program {
        name: String,
        after: Option<Continuation>,
        depth: u32,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        sender: Option<Arc<str>>,
    },
    Work(u64),
    /// A pause, or the barrier after a stop.
    Lane,
    /// A program that faulted. `code` is the `Setup::fingerprint` that it ran under, and any other causes a
    /// retry.
    Fault {
        program: String,
        code: String,
        /// Whether every event waits, as after the reducer's fault.
        stops_lane: bool,
    },
    /// A reducer that waits to be confirmed. It blocks where there is no older one.
    Reducer {
        digest: String,
        blocks: bool,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FoldTerms {
    pub trigger: CompactReason,
    pub keep_turns: u32,
    pub keep_rounds: u32,
    pub focus: Option<String>,
}

/// Who waits on a fold.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FoldRequest {
    Command(String),
    /// A model call that found the context past the trigger, or was refused.
    Work(u64),
    /// The event at the head of the lane, after `need-compact`.
    Fault,
}

impl Alarm {
    pub fn at(self) -> u64 {
        let (Self::Fire(at) | Self::Timeout(at) | Self::Retry(at)) = self;
        at
    }
}

impl Minted {
    /// Whether it opens the child of a program that `program` work has started.
    pub fn is_managed(&self) -> bool {
        self.program.as_ref().is_some_and(|program| program.is_managed)
    }
}
