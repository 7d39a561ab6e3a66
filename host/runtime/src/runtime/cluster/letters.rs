//! What hosts say to each other. It is part of the store's format: hosts of two formats never meet.

use base64::prelude::{BASE64_STANDARD, Engine};
use flatrun_kernel::error::{Error, Result};
use flatrun_kernel::record::Origin;
use flatrun_kernel::report::{Answer, ControlOutcome};
use flatrun_kernel::session::{Incoming, Request};
use flatrun_kernel::state::{Id, Outgoing};
use serde::{Deserialize, Serialize};

use crate::runtime::Live;
use crate::runtime::mail::Report;

#[derive(Serialize, Deserialize)]
pub(super) enum Letter {
    /// It gets one reply with its `number`, unless it is cancelled or a host goes.
    Ask {
        number: u64,
        session: String,
        call: Call,
    },
    Reply {
        number: u64,
        told: Told,
    },
    Cancel(u64),

    /// It is lost with a host. Then each parent opens again the children that have not reported.
    Open {
        child: String,
        origin: Origin,
        message: Incoming,
    },

    /// The sender wants the news of these sessions.
    Follow(Vec<String>),
    Unfollow(Vec<String>),
    /// With no `live`, the session is deleted.
    News {
        session: String,
        live: Option<Live>,
    },
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Call {
    // For the session's owner.
    Message { message: Packed, cwd: Option<String> },
    Control(Request),
    Await(Id),
    AwaitFold(String),
    Posts { sender: String, cwd: String, items: Vec<Outgoing> },
    Report(Report),

    // For every host.
    EndProcesses,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Told {
    Whether(bool),
    Outcome(ControlOutcome),
    Answer(Answer),
    Folded(Option<u64>),
    Taken(usize),
    /// The commands whose jobs were ended.
    Jobs(Vec<String>),
    Failed(Error),
}

/// A message with its attachments in base64, since JSON would spell out each byte.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Packed(Incoming, Vec<String>);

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
