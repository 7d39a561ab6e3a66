//! The messages that this client has sent, and the requests that wait on them.

use agent_client_protocol_schema::{PromptResponse, RequestId, StopReason};
use flatrun::journal::{Ending, Terminal};

use super::finish::Finish;
use super::rpc::{Failure, Peer};

pub(super) struct Prompts {
    peer: Peer,
    /// Oldest first.
    pub open: Vec<SentMessage>,
}

#[derive(Default)]
pub(super) struct SentMessage {
    pub message: String,
    /// The `session/prompt` requests to answer when its turn ends. A message from `_session/steering` has
    /// none, unless it takes over those of earlier prompts.
    pub requests: Vec<RequestId>,
    pub is_bare_steer: bool,
    /// The turn that it was delivered to.
    pub turn: Option<u64>,
    pub cancelled: bool,
    /// Stop its turn as soon as that is known. This is for a cancelled message that could no longer be
    /// withdrawn.
    pub stop_on_delivery: bool,
}

impl Prompts {
    pub fn new(peer: Peer) -> Self {
        Self { peer, open: Vec::new() }
    }

    pub fn find(&mut self, message: &str) -> Option<&mut SentMessage> {
        self.open.iter_mut().find(|sent| sent.message == message)
    }

    /// `finish` is that of the turn's last model call. If a program aborts because of it, the client gets the
    /// stop reason and not an internal error.
    pub fn turn_ended(&mut self, terminal: &Terminal, finish: &Finish) {
        let reply = match (terminal.status, finish.stop_reason()) {
            (Ending::Stopped, _) => Ok(StopReason::Cancelled),
            (_, Some(reason)) => Ok(reason),
            (Ending::Done, None) => Ok(StopReason::EndTurn),
            (Ending::Aborted, None) => {
                Err(Failure::internal(terminal.reason.as_deref().unwrap_or("aborted")))
            }
        };
        // A steer that came too late starts the next turn, but the client was told that it joined this one.
        // So keep this turn's prompts open until the next turn ends.
        let late = self.open.iter().position(|sent| sent.is_bare_steer && sent.turn.is_none());
        if let Some(late) = late.filter(|_| terminal.status == Ending::Done) {
            let done = self.open.iter_mut().filter(|sent| sent.turn.is_some() && !sent.cancelled);
            let kept: Vec<RequestId> = done.flat_map(|sent| std::mem::take(&mut sent.requests)).collect();
            self.open[late].requests.extend(kept);
        }
        self.end(|sent| sent.turn.is_some(), &reply);
    }

    pub fn end(&mut self, which: impl Fn(&SentMessage) -> bool, reply: &Result<StopReason, Failure>) {
        for sent in self.open.extract_if(.., |sent| which(sent)) {
            for request in &sent.requests {
                let reply = if sent.cancelled { Ok(StopReason::Cancelled) } else { reply.clone() };
                self.peer.respond(request, reply.map(PromptResponse::new));
            }
        }
    }
}
