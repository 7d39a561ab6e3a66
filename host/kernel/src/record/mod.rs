//! The journal's records. They are the store's format: fields may be added, and none may change.

mod parts;
mod reported;

use std::sync::Arc;

pub use parts::*;
pub use reported::*;
use serde::{Deserialize, Serialize};

use crate::cell::{Attachment, Cell, ToolResult};
use crate::condition::{Class, Condition, Restart};
use crate::context::{Cutoff, Trimmed};
use crate::json::Json;
use crate::program::{CompactReason, ContextNeed, Seal, is_default};
use crate::spending::{Charge, Usage};

/// What happened. An event, batch, piece of work, question or fold is known by the `seq` of the
/// record that made it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Record {
    SessionOpened(Origin),
    /// The records before this one are a copy of those of `from`. It has a new `salt` from here on.
    SessionForked {
        from: String,
        salt: u64,
        actor: String,
    },
    /// Gives a key for its programs' randomness to a session that had none: a fork, or one that 0.1 opened.
    SessionKeyed {
        key: String,
    },
    /// No `digest` means that the program was removed.
    ProgramAdopted {
        program: String,
        digest: Option<String>,
        settings: Json,
    },

    /// From here on the session counts toward this owner's bounds for as long as `program` is that owner's.
    OwnerChanged {
        program: String,
        owner: Option<String>,
    },
    /// The commit has stored this many bytes beyond what its records count for by their number.
    StorageCharged {
        bytes: u64,
    },

    MessageAdmitted(Admitted),
    /// The message goes to the lane, or to the `inbox` work that `work` names.
    MessageDelivered {
        id: String,
        #[serde(default, skip_serializing_if = "is_default")]
        opens_turn: bool,
        #[serde(default, skip_serializing_if = "is_default")]
        work: Option<u64>,
    },
    /// This and the next two name the message's `sender`, which 0.1 did not.
    MessageWithdrawn {
        id: String,
        #[serde(default, skip_serializing_if = "is_default")]
        sender: String,
    },
    MessageRejected {
        id: String,
        #[serde(default, skip_serializing_if = "is_default")]
        sender: String,
        reason: String,
    },
    /// A program faulted on this steer. The message has failed, and its turn goes on.
    MessageFailed {
        id: String,
        #[serde(default, skip_serializing_if = "is_default")]
        sender: String,
        reason: String,
    },
    /// A rejected message is pending again.
    MessageRetried {
        message: Admitted,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        stored: Option<StoredValue>,
    },

    /// `event` is the background join that opens it, where no message does.
    TurnStarted {
        turn: u64,
        lead: String,
        #[serde(default, skip_serializing_if = "is_default")]
        event: Option<u64>,
    },
    TurnEnded(Terminal),

    Run(Run),
    /// The event leaves the lane, but for the programs in `again`, which asked for a fold first.
    EventDisposed {
        event: u64,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        again: Vec<String>,
    },
    EventsDropped {
        events: Vec<u64>,
    },
    /// The event at the head of the lane waits until `program` is fixed, as do that program's events
    /// right behind it. With `copy`, it also stays in the lane for the other mappers.
    EventHeld {
        event: u64,
        program: String,
        #[serde(default, skip_serializing_if = "is_default")]
        copy: bool,
    },
    /// The events that were held for `program` go back to the head of the lane.
    EventsReleased {
        program: String,
    },
    EventRetried(Aborted),
    /// A retry took up `turn`, or rejected messages, or both. `left` are the failures that remain.
    FailuresRetried {
        turn: Option<u64>,
        left: Option<Failed>,
        /// Messages that had the answer `aborted` in that turn. The new turn answers them again.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        messages: Vec<String>,
    },
    /// The session's failures are no longer listed, nor retried unless their turn is named.
    FailuresDismissed {
        count: u64,
    },
    ProgramAborted {
        program: String,
        reason: String,
        ends_turn: bool,
        /// The program faulted, so nothing is cancelled.
        #[serde(default, skip_serializing_if = "is_default")]
        fault: bool,
        /// Work that is recorded as started in this same commit, and so never reaches its executor if it is cancelled.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        undispatched: Vec<u64>,
    },
    KvSet {
        program: String,
        key: String,
        value: Json,
    },
    KvDeleted {
        program: String,
        key: String,
    },
    CellAppended {
        index: u64,
        cell: Cell,
        /// It is text that was kept of a cancelled call, which the reducer has not seen.
        #[serde(default, skip_serializing_if = "is_default")]
        unscreened: bool,
    },
    /// A tool's result goes to the reducer, and not yet to the transcript.
    ResultProposed {
        work: u64,
        batch: u64,
        executor: String,
        result: ToolResult,
    },
    SignalEmitted {
        program: String,
        name: String,
        payload: Json,
        depth: u32,
    },
    Replied {
        program: String,
        reply: Json,
    },
    ContextNeeded(ContextNeed),
    ContextTrimmed(Trimmed),
    /// The transcript is now sent to this one of the config's `[models]`, or with none to the default.
    ModelChosen {
        model: Option<String>,
    },

    MessagePosted {
        target: String,
        topic: String,
        body: Json,
        depth: u32,
    },
    ChildStopping {
        target: String,
        reason: String,
    },
    /// `target` has taken this many of the posts and stops that wait for it.
    PostsTaken {
        target: String,
        count: usize,
    },
    ChildReported {
        work: u64,
        report: ChildReport,
    },

    /// The `program` work `work` ends with the next news of the child that `child` opened.
    ProgramAwaited {
        work: u64,
        child: u64,
    },
    /// The child that `work` opened is to run this from now on. There is no `target` until it has been opened.
    SourceSent {
        work: u64,
        target: Option<String>,
        source: Arc<str>,
        depth: u32,
    },
    /// In the child.
    SourceReplaced {
        source: Arc<str>,
    },
    ParentTold {
        target: String,
        news: ProgramNews,
        depth: u32,
    },
    /// The news that the child's record `told` sent is taken. `fault` is what holds the child now.
    ProgramHeard {
        work: u64,
        told: u64,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        fault: Option<String>,
    },
    /// The host's signal to `program` about a program that it has started. It opens a turn.
    ProgramSignalled {
        program: String,
        name: String,
        payload: Json,
        sender: Arc<str>,
        depth: u32,
    },

    BatchOpened(BatchTerms),
    BatchRestored(RestoredBatch),
    BatchJoined {
        batch: u64,
    },
    /// The batch ends with no join.
    BatchClosed {
        batch: u64,
    },
    WorkMinted(Minted),
    /// The work could start but for a rate or a queue.
    WorkQueued {
        work: u64,
    },
    /// Its turn came when something else held it. It is queued again once that is over.
    WorkUnqueued {
        work: u64,
    },
    WorkStarted {
        work: u64,
        executor: String,
        attempt: u32,
        #[serde(default, skip_serializing_if = "is_default")]
        alarm: Option<Alarm>,
        /// The id under which a worker has it.
        #[serde(default, skip_serializing_if = "is_default")]
        lease: Option<String>,
    },
    /// An attempt ended with no seal. The next starts after `until`.
    WorkDeferred {
        work: u64,
        cause: Deferral,
        reason: String,
        until: Option<u64>,
    },
    /// The work's back-off is over.
    WorkDue {
        work: u64,
    },
    WorkSealed {
        work: u64,
        executor: String,
        seal: Seal,
        #[serde(default, skip_serializing_if = "is_default")]
        usage: Option<Usage>,
        #[serde(default, skip_serializing_if = "is_default")]
        charge: Option<Charge>,
        /// The join's depth, if an input from outside the session sets it.
        #[serde(default, skip_serializing_if = "is_default")]
        depth: Option<u32>,
        /// The attachments that the result names, which the session may now read.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        attachments: Vec<Attachment>,
    },

    FileSeen(FileSeen),
    /// It is stored before the file is touched, so the change may never have been made.
    FileChanging(FileChange),
    FilesUndone {
        turn: u64,
        paths: Vec<String>,
        actor: String,
    },

    ApprovalRequested {
        id: String,
        work: u64,
        executor: String,
        input: Json,
        #[serde(default, skip_serializing_if = "is_default")]
        details: ApprovalDetails,
    },
    ApprovalDecided {
        id: String,
        approved: bool,
        remember: bool,
        /// What is remembered. 0.1 wrote none, and meant the work's executor.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        grants: Option<Vec<String>>,
        actor: String,
    },
    GrantsRevoked {
        grants: Vec<String>,
    },
    ConditionRaised {
        id: String,
        condition: Condition,
        class: Class,
        restarts: Vec<Restart>,
        meta: Json,
        holder: Holder,
    },
    ConditionSettled {
        id: String,
        condition: Condition,
        restart: Restart,
        payload: Json,
        actor: String,
        depth: u32,
    },
    /// What the question was about is gone.
    QuestionDropped {
        id: String,
        reason: String,
    },
    ControlOutcome(ControlOutcome),

    CompactionQueued(FoldTerms),
    CompactionRequested {
        job: u64,
        request: FoldRequest,
    },
    CompactionStarted {
        job: u64,
        trigger: CompactReason,
        cells: usize,
        tokens: u64,
        #[serde(default, skip_serializing_if = "is_default")]
        window: Option<u64>,
        /// The floors of turns and of rounds, where the job's own would have kept too much.
        #[serde(default, skip_serializing_if = "is_default")]
        floors: Option<(u32, u32)>,
    },
    CompactionCommitted {
        job: u64,
        trigger: CompactReason,
        cutoff: Cutoff,
        tokens_before: u64,
        tokens_after: u64,
    },
    CompactionRejected {
        job: u64,
        trigger: CompactReason,
        reason: String,
    },
    CompactionFailed {
        job: u64,
        trigger: CompactReason,
        reason: String,
        detail: String,
    },

    // The rest appear in the host's own journal alone.
    LoadFailed {
        reason: String,
    },
    ReducerDecided {
        digest: String,
        confirmed: bool,
        actor: String,
    },
    /// A host on a shared store has made its programs those of every host. By name, their digests.
    ProgramsPublished {
        programs: std::collections::BTreeMap<String, String>,
    },
    /// With no `adoption`, the one for these sessions was taken back. No adoption needs the code in `released` now.
    CodeAdopted {
        program: String,
        sessions: String,
        adoption: Option<Box<Adoption>>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        released: Vec<String>,
        actor: String,
    },
    TokenRevoked {
        id: String,
        identity: String,
        actor: String,
    },
    /// A worker has said which tasks it has, and they differ from those that it had.
    WorkerDeclared {
        worker: String,
        tasks: Vec<String>,
        actor: String,
    },
    SessionsImported {
        sessions: usize,
        actor: String,
    },
    /// `sessions` counts the children too. Retention names no `target`.
    SessionsDeleted {
        #[serde(default, skip_serializing_if = "is_default")]
        target: Option<String>,
        sessions: usize,
        actor: String,
    },
}
