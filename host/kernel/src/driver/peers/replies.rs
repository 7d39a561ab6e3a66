//! What other hosts have asked of this one, until it has replied.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::{Call, Leases, Outbox, PeerMessage, PeerReply, PeerRequest, lost_session};
use crate::driver::{Driver, HostId, Interest, Mail, Reply};

/// The host that asked, and its number for the request.
type Asker = (HostId, u64);

pub(super) struct PendingReplies {
    outbox: Arc<Outbox>,
    leases: Arc<dyn Leases>,
    /// `None` once the host is over.
    pending: Mutex<Option<BTreeMap<Asker, Interest>>>,
}

impl PendingReplies {
    pub fn new(outbox: Arc<Outbox>, leases: Arc<dyn Leases>) -> Arc<Self> {
        Arc::new(Self { outbox, leases, pending: Mutex::new(Some(BTreeMap::new())) })
    }

    pub fn take_call<L: Send + 'static>(
        self: &Arc<Self>,
        driver: &Driver<L>,
        asker: Asker,
        session: String,
        call: Call,
    ) -> Option<PeerRequest> {
        let mail = match call {
            Call::Message { message, cwd } => match (message.unpack(), self.reply(asker, PeerReply::Whether))
            {
                (Ok(message), admitted) => Mail::Message { message, cwd, admitted, answer: None },
                (Err(error), admitted) => {
                    admitted.send(Err(error));
                    return None;
                }
            },
            Call::Control(request) => Mail::Control { request, reply: self.reply(asker, PeerReply::Outcome) },
            Call::Await(id) => Mail::Await { id, reply: self.reply(asker, PeerReply::Answer) },
            Call::AwaitFold(id) => Mail::AwaitFold { id, reply: self.reply(asker, PeerReply::Folded) },
            Call::AwaitChildStops => Mail::AwaitChildStops(self.reply(asker, |()| PeerReply::Whether(true))),
            Call::Posts { sender, cwd, items } => {
                Mail::Posts { sender: sender.into(), cwd, items, taken: self.reply(asker, PeerReply::Taken) }
            }
            Call::Report(report) => {
                Mail::Report { report, stored: self.reply(asker, |()| PeerReply::Whether(true)) }
            }
            Call::Draft => Mail::Draft(self.reply(asker, PeerReply::Draft)),
            Call::Worker(call) => Mail::Worker { call, reply: self.reply(asker, PeerReply::Worker) },
            Call::Permit(permit) => Mail::Permit { permit, reply: self.reply(asker, PeerReply::Permit) },
            Call::EndProcesses => {
                return Some(PeerRequest::EndProcesses {
                    session,
                    reply: self.reply(asker, PeerReply::Jobs),
                });
            }
        };
        driver.post(&session, mail);
        None
    }

    /// A reply that goes to the host that asked, unless it has been cancelled by then.
    fn reply<T: 'static>(self: &Arc<Self>, asker: Asker, wrap: fn(T) -> PeerReply) -> Reply<T> {
        let this = Arc::clone(self);
        let (mut reply, interest) = Reply::with_interest(move |result| {
            let result = result.unwrap_or_else(|| Err(lost_session(&*this.leases)));
            // Locked until it is in the outbox, so that it cannot be sent under a later lease.
            let mut pending = this.pending.lock();
            if pending.as_mut().and_then(|pending| pending.remove(&asker)).is_some() {
                let reply = result.map_or_else(PeerReply::Failed, wrap);
                this.outbox.push(asker.0, &PeerMessage::Reply { number: asker.1, reply });
            }
        });
        self.pending.lock().as_mut().map(|pending| pending.insert(asker, interest));
        reply.is_for_peer = true;
        reply
    }

    pub fn waiting_hosts(&self) -> Vec<HostId> {
        self.pending.lock().iter().flat_map(BTreeMap::keys).map(|(host, _)| *host).collect()
    }

    pub fn cancel(&self, asker: Asker) {
        self.pending.lock().as_mut().map(|pending| pending.remove(&asker));
    }

    pub fn cancel_for(&self, is_gone: impl Fn(HostId) -> bool) {
        self.pending.lock().iter_mut().for_each(|pending| pending.retain(|(host, _), _| !is_gone(*host)));
    }

    pub fn close(&self) {
        self.pending.lock().take();
    }
}
