//! Everything that can be sent to a session, and the news that comes out of one.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Callback, Place, Reply, Resource};
use crate::attempt::Attempt;
use crate::error::{Error, Result};
use crate::record::{FileChange, FileSeen, Origin};
use crate::report::{Answer, ChildReport, ControlOutcome};
use crate::session::{Incoming, Permit, PermitUse, Ran, Request, Said, Scope, Step};
use crate::state::{Id, Outgoing};
use crate::tasks::{WorkerCall, WorkerReply};

/// From a child session to the work that opened it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Report {
    pub child: String,
    pub work: u64,
    /// The child's newest record when it reported.
    pub seq: u64,
    pub report: ChildReport,
    pub result: Option<Answer>,
}

/// Who cut the host short, and why.
#[derive(Clone)]
pub struct Cause {
    pub actor: String,
    pub reason: String,
}

/// Following this id gives the endings of all sessions' turns. No session can have it.
pub const EVERY_SESSION: &str = "..";

/// For those who follow a session.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Update {
    /// The records up to this one are durable.
    Committed(u64),
    Progress {
        work: u64,
        text: Arc<str>,
        is_reasoning: bool,
    },
    /// What end users may be shown of a model's answer.
    Said(Said),
    /// For those who follow all sessions.
    TurnEnded {
        session: String,
        turn: u64,
    },
    /// Those who follow all sessions may have missed some endings.
    Missed,
}

/// Each reply is sent only once what it tells of is durable.
pub enum Mail {
    // From callers.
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
    /// Waits until a message or a turn ends, or the session cannot go on by itself.
    Await {
        id: Id,
        reply: Reply<Answer>,
    },
    /// Waits for the record that ends a fold. There is none if the session cannot go on by itself.
    AwaitFold {
        id: String,
        reply: Reply<Option<u64>>,
    },
    /// Waits until nothing is under way.
    AwaitQuiet(Reply<()>),
    /// Waits until the children that are being stopped, and all below them, have stored their stops.
    AwaitChildStops(Reply<()>),
    /// Asks for all that end users may be shown of the model call that is under way.
    Draft(Reply<Option<Said>>),
    Worker {
        call: WorkerCall,
        reply: Reply<WorkerReply>,
    },

    // From other sessions.
    /// `taken` learns how many of the items the inbox had room for.
    Posts {
        sender: Arc<str>,
        cwd: String,
        items: Vec<Outgoing>,
        taken: Reply<usize>,
    },
    /// A child's first message.
    Open {
        origin: Origin,
        message: Incoming,
    },
    Report {
        report: Report,
        stored: Reply<()>,
    },
    /// It is called once the mail before it has been taken, or routed to another host.
    Callback(Callback),

    // Results of what this actor started.
    /// The target has stored the first `count` of the posts that were sent to it.
    Taken {
        target: String,
        count: usize,
    },
    /// Whether the parent has stored a report.
    Reported(bool),
    /// This child has answered a control that was forwarded to it.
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
    /// An attempt is about to change a file. `kept` learns whether it may.
    Changing {
        attempt: u32,
        change: FileChange,
        replaced: Vec<u8>,
        kept: Reply<bool>,
    },
    /// The commands whose background jobs were ended with the session's processes.
    JobsEnded(Vec<String>),
    /// Text that a model has streamed.
    Speech {
        work: u64,
        attempt: u32,
        text: String,
    },
    /// All that was told to end in this scope is gone.
    Drained(Scope),
    /// What a look for a secret or a model found.
    Ready {
        resource: Resource,
        is_there: bool,
    },

    // From the host.
    Permit {
        permit: Permit,
        reply: Reply<PermitUse>,
    },
    Place(Place),
    /// The opening of a child may have been lost.
    ReopenChildren,
    /// An alarm has rung, or the config has changed.
    Wake,
    Shutdown {
        urgent: bool,
    },
    CutShort(Cause),
}

impl Mail {
    /// Tells the sender, if one waits, why the session cannot take it.
    pub(super) fn refuse(self, error: &Error) {
        let error = error.clone();
        match self {
            Self::Message { admitted, .. } => admitted.send(Err(error)),
            Self::Control { reply, .. } => reply.send(Err(error)),
            Self::Await { reply, .. } => reply.send(Err(error)),
            Self::AwaitFold { reply, .. } => reply.send(Err(error)),
            Self::AwaitQuiet(reply) | Self::AwaitChildStops(reply) => reply.send(Err(error)),
            Self::Draft(reply) => reply.send(Err(error)),
            Self::Worker { reply, .. } => reply.send(Err(error)),
            Self::Permit { reply, .. } => reply.send(Err(error)),
            Self::Report { stored, .. } => stored.send(Err(error)),
            Self::Posts { taken, .. } => taken.send(Err(error)),
            Self::Callback(next) => next(),
            _ => {}
        }
    }

    /// Whether it still applies after the session has been dropped and loaded again.
    pub(super) fn outlives_actor(&self) -> bool {
        use Mail::*;
        matches!(
            self,
            Message { .. }
                | Control { .. }
                | Await { .. }
                | AwaitFold { .. }
                | AwaitQuiet(_)
                | AwaitChildStops(_)
                | Draft(_)
                | Worker { .. }
                | Permit { .. }
                | Posts { .. }
                | Open { .. }
                | Report { .. }
                | Callback(_)
                | Wake
        )
    }
}
