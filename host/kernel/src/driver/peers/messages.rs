//! What hosts say to each other. These names are part of the store's format, and hosts of two formats never meet.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};

use crate::driver::{Offer, Report, Update};
use crate::error::{Error, Result};
use crate::record::Origin;
use crate::report::{Answer, ControlOutcome};
use crate::session::{Command, Incoming, Permit, PermitUse, Request, Said};
use crate::state::{Id, Outgoing};
use crate::tasks::{WorkerCall, WorkerReply};

#[derive(Serialize, Deserialize)]
pub enum PeerMessage {
    /// It gets one reply with its `number`, unless it is cancelled or a host goes.
    Ask {
        number: u64,
        session: String,
        call: Call,
    },
    Reply {
        number: u64,
        #[serde(rename = "told")]
        reply: PeerReply,
    },
    Cancel(u64),

    /// It gets no reply. Whenever a host goes, each parent opens again the children that have not reported.
    Open {
        child: String,
        origin: Origin,
        message: Incoming,
    },

    /// The sender wants the updates of these sessions.
    Follow(Vec<String>),
    Unfollow(Vec<String>),
    /// With no update, the session is deleted.
    News {
        session: String,
        #[serde(rename = "live")]
        update: Option<Update>,
    },

    /// One of the sender's sessions has work for workers.
    Offer(Offer),
    /// The rows of queued work have changed.
    Queued,
}

impl PeerMessage {
    /// Whether a run may follow it. That run must be of programs at least as new as the sender's.
    pub fn may_start_a_run(&self) -> bool {
        match self {
            Self::Ask { call: Call::Control(request), .. } => {
                !matches!(request.command, Command::Stop { .. } | Command::Withdraw { .. })
            }
            Self::Ask { call, .. } => {
                matches!(call, Call::Message { .. } | Call::Posts { .. } | Call::Report(_) | Call::Worker(_))
            }
            _ => matches!(self, Self::Open { .. }),
        }
    }
}

#[derive(Serialize, Deserialize)]
pub enum Call {
    // For the session's owner.
    Message { message: Packed, cwd: Option<String> },
    Control(Request),
    Await(Id),
    AwaitFold(String),
    AwaitChildStops,
    Posts { sender: String, cwd: String, items: Vec<Outgoing> },
    Report(Report),
    Draft,
    Worker(WorkerCall),
    Permit(Permit),

    // For every host.
    EndProcesses,
}

#[derive(Serialize, Deserialize)]
pub enum PeerReply {
    Whether(bool),
    Outcome(ControlOutcome),
    Answer(Answer),
    Folded(Option<u64>),
    Taken(usize),
    Draft(Option<Said>),
    Worker(WorkerReply),
    Permit(PermitUse),
    /// The commands whose jobs were ended.
    Jobs(Vec<String>),
    Failed(Error),
}

/// A message with its attachments in base64, since JSON would spell out each byte.
#[derive(Serialize, Deserialize)]
pub struct Packed(Incoming, Vec<String>);

impl Packed {
    pub fn new(mut message: Incoming) -> Self {
        let attachments = message.attachments.iter_mut();
        let packed = attachments.map(|(_, bytes)| BASE64_STANDARD.encode(std::mem::take(bytes))).collect();
        Self(message, packed)
    }

    pub fn unpack(self) -> Result<Incoming> {
        let Self(mut message, packed) = self;
        for ((_, bytes), text) in message.attachments.iter_mut().zip(packed) {
            *bytes = BASE64_STANDARD.decode(text).map_err(Error::damaged)?;
        }
        Ok(message)
    }
}
