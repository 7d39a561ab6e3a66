//! Mail that was routed to another host. It is kept until the reply, so that it can be sent again if that host goes.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;

use super::messages::Packed;
use super::{Call, Outbox, PeerMessage, PeerReply};
use crate::driver::{Driver, HostId, Mail, Reply, Storage};
use crate::error::{Error, Result};
use crate::line;
use crate::record::Record;
use crate::report::ControlOutcome;
use crate::session::{FORWARDED, Request};
use crate::state::Id;

/// Bytes of journal that are read at once in search of a control's outcome.
const JOURNAL_PAGE: usize = 16 << 20;

pub(super) struct PendingRequests {
    outbox: Arc<Outbox>,
    /// By number, and so in the order in which they were sent.
    pending: Mutex<BTreeMap<u64, Pending>>,
    numbers: AtomicU64,
}

struct Pending {
    host: HostId,
    session: String,
    caller: Caller,
}

#[expect(clippy::large_enum_variant, reason = "the small one is rare")]
enum Caller {
    /// `seq` was the session's newest record when the mail was routed.
    Mail {
        mail: Mail,
        seq: u64,
    },
    EndProcesses(Reply<Vec<String>>),
}

impl PendingRequests {
    pub fn new(outbox: Arc<Outbox>) -> Self {
        Self { outbox, pending: Mutex::default(), numbers: AtomicU64::new(0) }
    }

    fn ask(&self, host: HostId, session: &str, call: Call, caller: Caller) {
        let (number, session) = (self.numbers.fetch_add(1, Ordering::Relaxed), session.to_owned());
        self.pending.lock().insert(number, Pending { host, session: session.clone(), caller });
        self.outbox.push(host, &PeerMessage::Ask { number, session, call });
    }

    pub fn end_processes(&self, host: HostId, session: &str, reply: Reply<Vec<String>>) {
        self.ask(host, session, Call::EndProcesses, Caller::EndProcesses(reply));
    }

    pub fn route(&self, host: HostId, session: &str, seq: u64, mail: Mail) {
        let call = match mail {
            Mail::Message { ref message, ref cwd, .. } => match message.check(session) {
                Ok(()) => Call::Message { message: Packed::new(message.clone()), cwd: cwd.clone() },
                Err(refusal) => return mail.refuse(&Error::refused(refusal)),
            },
            // The host that asked must route it. If this one passed it on and then went, the asker would send
            // it again while the first was still on its way.
            Mail::Control { reply, .. } if reply.is_for_peer => return reply.send(Err(Error::Closing)),
            Mail::Control { ref request, .. } => Call::Control(request.clone()),
            Mail::Await { ref id, .. } => Call::Await(id.clone()),
            Mail::AwaitFold { ref id, .. } => Call::AwaitFold(id.clone()),
            Mail::AwaitChildStops(_) => Call::AwaitChildStops,
            Mail::Posts { ref sender, ref cwd, ref items, .. } => {
                Call::Posts { sender: sender.to_string(), cwd: cwd.clone(), items: items.clone() }
            }
            Mail::Open { origin, message } => {
                return self
                    .outbox
                    .push(host, &PeerMessage::Open { child: session.to_owned(), origin, message });
            }
            Mail::Report { ref report, .. } => Call::Report(report.clone()),
            Mail::Draft(_) => Call::Draft,
            Mail::Worker { ref call, .. } => Call::Worker(call.clone()),
            Mail::Permit { ref permit, .. } => Call::Permit(permit.clone()),
            // The session has nothing under way on this host.
            Mail::AwaitQuiet(reply) => return reply.send(Ok(())),
            Mail::Callback(next) => return next(),
            _ => return,
        };
        self.ask(host, session, call, Caller::Mail { mail, seq });
    }

    pub fn take_reply<L: Send + 'static>(&self, driver: &Driver<L>, number: u64, reply: PeerReply) {
        let Some(Pending { session, caller, .. }) = self.pending.lock().remove(&number) else { return };
        let (mail, reply) = match (caller, reply) {
            (Caller::Mail { mail, .. }, reply) => (mail, reply),
            (Caller::EndProcesses(caller), PeerReply::Jobs(jobs)) => return caller.send(Ok(jobs)),
            (Caller::EndProcesses(_), _) => return,
        };
        match (mail, reply) {
            // That host does not have the session any more.
            (mail, PeerReply::Failed(Error::Closing)) => driver.post(&session, mail),
            (mail, PeerReply::Failed(error)) => mail.refuse(&error),
            (Mail::Message { message, admitted, answer, .. }, PeerReply::Whether(is_new)) => {
                if let Some(reply) = answer {
                    driver.post(&session, Mail::Await { id: Id::Message(message.id), reply });
                }
                admitted.send(Ok(is_new));
            }
            (Mail::Control { reply, .. }, PeerReply::Outcome(outcome)) => reply.send(Ok(outcome)),
            (Mail::Await { reply, .. }, PeerReply::Answer(answer)) => reply.send(Ok(answer)),
            (Mail::AwaitFold { reply, .. }, PeerReply::Folded(seq)) => reply.send(Ok(seq)),
            (Mail::Posts { taken, .. }, PeerReply::Taken(count)) => taken.send(Ok(count)),
            (Mail::Draft(reply), PeerReply::Draft(draft)) => reply.send(Ok(draft)),
            (Mail::Worker { reply, .. }, PeerReply::Worker(told)) => reply.send(Ok(told)),
            (Mail::Permit { reply, .. }, PeerReply::Permit(used)) => reply.send(Ok(used)),
            (Mail::Report { stored: reply, .. } | Mail::AwaitChildStops(reply), PeerReply::Whether(_)) => {
                reply.send(Ok(()))
            }
            (mail, _) => mail.refuse(&Error::damaged("another host's reply does not fit")),
        }
    }

    pub fn asked_hosts(&self) -> Vec<HostId> {
        self.pending.lock().values().map(|pending| pending.host).collect()
    }

    /// Posts again what these hosts went without answering. Messages and posts are taken once by their ids.
    /// A control has no id, so it is posted again only if the journal does not hold its outcome.
    pub fn ask_again<L: Send + 'static>(
        &self,
        driver: &Driver<L>,
        storage: &dyn Storage,
        gone: &BTreeSet<HostId>,
    ) {
        for (_, Pending { session, caller, .. }) in self.take_if(|pending| gone.contains(&pending.host)) {
            let Caller::Mail { mail, seq } = caller else { continue };
            match mail {
                Mail::Control { request, reply } => {
                    match outcome_since(storage, &session, seq, &request).transpose() {
                        Some(Ok(outcome)) if outcome.is_accepted_stop() => {
                            driver.post(&session, Mail::AwaitChildStops(reply.after_child_stops(outcome)));
                        }
                        Some(outcome) => reply.send(outcome),
                        None => driver.post(&session, Mail::Control { request, reply }),
                    }
                }
                mail => driver.post(&session, mail),
            }
        }
    }

    pub fn cancel_abandoned(&self) {
        let abandoned = self.take_if(|pending| match &pending.caller {
            Caller::Mail { mail: Mail::Await { reply, .. }, .. } => reply.is_abandoned(),
            Caller::Mail { mail: Mail::AwaitFold { reply, .. }, .. } => reply.is_abandoned(),
            _ => false,
        });
        abandoned
            .iter()
            .for_each(|(number, pending)| self.outbox.push(pending.host, &PeerMessage::Cancel(*number)));
    }

    pub fn refuse_all(&self, why: &Error) {
        for (_, pending) in self.take_if(|_| true) {
            if let Caller::Mail { mail, .. } = pending.caller {
                mail.refuse(why);
            }
        }
    }

    fn take_if(&self, wanted: impl Fn(&Pending) -> bool) -> Vec<(u64, Pending)> {
        self.pending.lock().extract_if(.., |_, pending| wanted(pending)).collect()
    }
}

/// The outcome of `request`, if the journal has one after record `seq`.
fn outcome_since(
    storage: &dyn Storage,
    session: &str,
    mut seq: u64,
    request: &Request,
) -> Result<Option<ControlOutcome>> {
    loop {
        let lines = storage.journal(session, seq, JOURNAL_PAGE)?;
        if lines.is_empty() {
            return Ok(None);
        }
        seq += lines.len() as u64;
        for text in lines {
            if let Record::ControlOutcome(outcome) = line::read(&text).map_err(Error::damaged)?.record
                && request.may_have_made(&outcome)
            {
                let unsure = "the session's host went away while it passed this to a child; see `status`";
                return match outcome.outcome == FORWARDED {
                    true => Err(Error::Unavailable(unsure.to_owned())),
                    false => Ok(Some(outcome)),
                };
            }
        }
    }
}
