//! Everything that can be sent to a session.

use std::sync::Arc;

use flatrun_kernel::attempt::Attempt;
use flatrun_kernel::error::{Error, Result};
use flatrun_kernel::record::{FileChange, FileSeen, Origin};
use flatrun_kernel::report::{Answer, ChildReport, ControlOutcome};
use flatrun_kernel::session::{Incoming, Ran, Request, Scope, Step};
use flatrun_kernel::state::{Id, Outgoing};
use serde::{Deserialize, Serialize};
use tokio::sync::oneshot;

use super::Cause;
use super::places::Place;
use super::watcher::Looked;

pub type Reply<T> = oneshot::Sender<Result<T>>;

/// From a child session to the work that opened it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Report {
    pub child: String,
    pub work: u64,
    pub report: ChildReport,
    pub result: Option<Answer>,
}

pub enum Mail {
    // From callers. Each reply comes once what it tells of is durable.
    /// `admitted` learns whether the message is new. `answer` waits as [`Mail::Await`] does.
    Message {
        message: Incoming,
        cwd: Option<String>,
        admitted: Reply<bool>,
        answer: Option<Reply<Answer>>,
    },
    Control {
        request: Request,
        reply: Reply<ControlOutcome>,
    },
    /// For a message or a turn to end, or the session to come to a standstill.
    Await {
        id: Id,
        reply: Reply<Answer>,
    },
    /// For a fold's terminal record, or at a standstill for none.
    AwaitFold {
        id: String,
        reply: Reply<Option<u64>>,
    },
    /// For nothing to be under way.
    AwaitQuiet(Reply<()>),

    // From other sessions.
    /// `taken` learns how many of them the inbox had room for.
    Posts {
        sender: Arc<str>,
        cwd: String,
        items: Vec<Outgoing>,
        taken: Reply<usize>,
    },
    Open {
        origin: Origin,
        message: Incoming,
    },
    Report {
        report: Report,
        stored: Reply<()>,
    },
    /// It is called once the mail before it has been taken, or passed on to another host.
    Then(Box<dyn FnOnce() + Send>),

    // From the actor's own tasks.
    Taken {
        target: String,
        count: usize,
    },
    /// Whether the parent has stored a report.
    Reported(bool),
    /// This child has answered a control that was passed on to it.
    Forwarded(String),
    Ran {
        step: Arc<Step>,
        runs: Result<Vec<Ran>>,
    },
    Attempted {
        work: u64,
        attempt: u32,
        result: Attempt,
        seen: Option<FileSeen>,
    },
    /// `kept` learns, once that is durable, whether the change may be made.
    Changing {
        attempt: u32,
        change: FileChange,
        replaced: Vec<u8>,
        kept: Reply<bool>,
    },
    /// The commands whose background jobs the ending of the session's processes took with it.
    JobsEnded(Vec<String>),
    Speech {
        work: u64,
        attempt: u32,
        text: String,
    },
    Drained(Scope),
    /// Whether a secret or model source that it waits for is there.
    Ready(Looked),

    // From the host.
    Place(Place),
    /// A host has gone, and mail may have gone with it.
    Departure,
    /// An alarm has rung, or the config has changed.
    Wake,
    Shutdown {
        urgent: bool,
    },
    CutShort(Cause),
}

impl Mail {
    /// Tells the caller, if there is one, why the session cannot take it.
    pub fn refuse(self, error: &Error) {
        let error = error.clone();
        match self {
            Self::Message { admitted, .. } => drop(admitted.send(Err(error))),
            Self::Control { reply, .. } => drop(reply.send(Err(error))),
            Self::Await { reply, .. } => drop(reply.send(Err(error))),
            Self::AwaitFold { reply, .. } => drop(reply.send(Err(error))),
            Self::AwaitQuiet(reply) => drop(reply.send(Err(error))),
            Self::Posts { taken, .. } => drop(taken.send(Err(error))),
            Self::Report { stored, .. } => drop(stored.send(Err(error))),
            Self::Then(next) => next(),
            _ => {}
        }
    }

    /// Whether it would mislead, or needlessly load, a later actor of the same session.
    pub(super) fn is_for_one_actor(&self) -> bool {
        use Mail::*;
        let is_from_its_tasks = matches!(
            self,
            Taken { .. }
                | Reported(_)
                | Forwarded(_)
                | Ran { .. }
                | Attempted { .. }
                | Changing { .. }
                | JobsEnded(_)
                | Speech { .. }
                | Drained(_)
                | Ready(_)
        );
        is_from_its_tasks || matches!(self, Place(_) | Departure | Shutdown { .. } | CutShort(_))
    }
}
