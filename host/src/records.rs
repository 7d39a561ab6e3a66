//! Journal records and transcript cells as Rust types. Later versions add variants and fields to [`Typed`]. The
//! cells and seals are those of the programs' interface, which does not change.
//!
//! ```
#![doc = include_str!("embed/example.md")]
//! use flatrun::records::{Cell, Typed};
//!
//! let session = host.session("ada");
//! session.send(flatrun::Message::new("hello")).await?;
//! let mut executors = Vec::new();
//! for record in session.log(0).await? {
//!     if let Typed::WorkSealed { executor, .. } = record.typed()? {
//!         executors.push(executor);
//!     }
//! }
//! assert_eq!(executors, ["model"]);
//! assert!(matches!(&session.cells().await?[..], [Cell::User(_), Cell::Assistant(said)] if said.calls.is_empty()));
//! # Ok(host.close().await?)
//! # }
//! ```

pub use flatrun_kernel::cell::{Attachment, Cell, Content, ToolCall, ToolResult, Utterance};
use flatrun_kernel::line;
pub use flatrun_kernel::program::{Failure, Seal};
use flatrun_kernel::record::{Admitted, Minted, Record, Terminal};

use crate::{AnswerStatus, ControlOutcome, Error, Json, Usage};

/// What a record says. Each variant and field has the name that the journal gives it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[expect(missing_docs, reason = "docs/journal.md describes the fields")]
pub enum Typed {
    /// A message is stored.
    #[non_exhaustive]
    MessageAdmitted { id: String, sender: String, topic: String, body: Json, attachments: Vec<Attachment> },
    /// A message has left the inbox, for a turn or for `inbox` work.
    #[non_exhaustive]
    MessageDelivered { id: String },
    /// No program takes a message.
    #[non_exhaustive]
    MessageRejected { id: String, reason: String },
    /// A turn has begun.
    #[non_exhaustive]
    TurnStarted { turn: u64, lead: String },
    /// A turn is over.
    #[non_exhaustive]
    TurnEnded { turn: u64, status: AnswerStatus, reply: Option<Json>, reason: Option<String> },
    /// The transcript has a new cell.
    #[non_exhaustive]
    CellAppended { index: u64, cell: Cell },
    /// A program has stored a value.
    #[non_exhaustive]
    KvSet { program: String, key: String, value: Json },
    /// A program has removed a value.
    #[non_exhaustive]
    KvDeleted { program: String, key: String },
    /// A program has emitted a signal.
    #[non_exhaustive]
    SignalEmitted { program: String, name: String, payload: Json },
    /// A program has spawned work.
    #[non_exhaustive]
    WorkMinted { work: u64, executor: String, input: Json, call_id: Option<String> },
    /// An attempt has begun.
    #[non_exhaustive]
    WorkStarted { work: u64, executor: String, attempt: u32 },
    /// Work has its final result.
    #[non_exhaustive]
    WorkSealed { work: u64, executor: String, seal: Seal, usage: Option<Usage> },
    /// Work waits for a yes or a no.
    #[non_exhaustive]
    ApprovalRequested { id: String, work: u64, executor: String, input: Json },
    /// A person has approved or denied it.
    #[non_exhaustive]
    ApprovalDecided { id: String, approved: bool, actor: String },
    /// The session waits for something that it cannot supply.
    #[non_exhaustive]
    ConditionRaised { id: String, condition: String, meta: Json },
    /// That wait is over.
    #[non_exhaustive]
    ConditionSettled { id: String, restart: String, payload: Json, actor: String },
    /// A control was accepted or rejected.
    ControlOutcome(ControlOutcome),
    /// Any other kind. [`Record::json`](crate::Record::json) has it.
    Other,
}

impl crate::Record {
    /// What it says, as a Rust type.
    pub fn typed(&self) -> Result<Typed, Error> {
        Ok(
            match line::read(&self.json)
                .map_err(|why| Error::Invalid(format!("cannot read the record: {why}")))?
                .record
            {
                Record::MessageAdmitted(Admitted { id, sender, topic, body, attachments, .. }) => {
                    Typed::MessageAdmitted { id, sender, topic, body, attachments }
                }
                Record::MessageDelivered { id, .. } => Typed::MessageDelivered { id },
                Record::MessageRejected { id, reason } => Typed::MessageRejected { id, reason },
                Record::TurnStarted { turn, lead, .. } => Typed::TurnStarted { turn, lead },
                Record::TurnEnded(Terminal { turn, status, reply, reason, .. }) => {
                    Typed::TurnEnded { turn, status: status.into(), reply, reason }
                }
                Record::CellAppended { index, cell, .. } => Typed::CellAppended { index, cell },
                Record::KvSet { program, key, value } => Typed::KvSet { program, key, value },
                Record::KvDeleted { program, key } => Typed::KvDeleted { program, key },
                Record::SignalEmitted { program, name, payload, .. } => {
                    Typed::SignalEmitted { program, name, payload }
                }
                Record::WorkMinted(Minted { work, executor, input, call_id, .. }) => {
                    Typed::WorkMinted { work, executor, input, call_id }
                }
                Record::WorkStarted { work, executor, attempt, .. } => {
                    Typed::WorkStarted { work, executor, attempt }
                }
                Record::WorkSealed { work, executor, seal, usage, .. } => {
                    Typed::WorkSealed { work, executor, seal, usage }
                }
                Record::ApprovalRequested { id, work, executor, input, .. } => {
                    Typed::ApprovalRequested { id, work, executor, input }
                }
                Record::ApprovalDecided { id, approved, actor, .. } => {
                    Typed::ApprovalDecided { id, approved, actor }
                }
                Record::ConditionRaised { id, condition, meta, .. } => {
                    Typed::ConditionRaised { id, condition: condition.name().to_owned(), meta }
                }
                Record::ConditionSettled { id, restart, payload, actor, .. } => {
                    Typed::ConditionSettled { id, restart: restart.name().to_owned(), payload, actor }
                }
                Record::ControlOutcome(outcome) => Typed::ControlOutcome(outcome),
                _ => Typed::Other,
            },
        )
    }
}
