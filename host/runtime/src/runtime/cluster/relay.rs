//! Mail on its way to other hosts, and the callers that wait for their replies.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use flatrun_kernel::error::{Error, Result};
use flatrun_kernel::json::Json;
use flatrun_kernel::record::Record;
use flatrun_kernel::report::ControlOutcome;
use flatrun_kernel::session::{FORWARDED, Request};
use flatrun_kernel::state::Id;
use flatrun_store::{HostId, Parcel};
use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};

use super::following::Following;
use super::letters::{Call, Letter, Packed, Told};
use crate::runtime::{Mail, Runtime};

/// Bytes in one send, about.
const BATCH: usize = 16 << 20;

#[derive(Default)]
pub struct Relay {
    outbox: Mutex<Vec<Parcel>>,
    pub(super) filled: Notify,
    asked: Mutex<BTreeMap<u64, Asked>>,
    numbers: AtomicU64,
    pub(super) following: Mutex<Following>,
}

pub(super) struct Asked {
    host: HostId,
    session: String,
    caller: Caller,
}

#[expect(clippy::large_enum_variant, reason = "the small one is rare")]
enum Caller {
    /// `seq` is the session's newest record as the mail was passed on.
    Mail {
        mail: Mail,
        seq: u64,
    },
    Host(oneshot::Sender<Told>),
}

impl Relay {
    pub(super) fn write(&self, host: HostId, letter: &Letter) {
        let bytes = Json::of(letter).as_str().as_bytes().to_vec();
        self.outbox.lock().push((host, bytes));
        self.filled.notify_one();
    }

    pub(super) fn backlog(&self) -> usize {
        self.outbox.lock().len()
    }

    pub(super) fn next_batch(&self) -> Vec<Parcel> {
        crate::runtime::take_up_to(&mut self.outbox.lock(), BATCH, |(_, bytes)| bytes.len())
    }

    fn ask(&self, host: HostId, session: &str, call: Call, caller: Caller) {
        let (number, session) = (self.numbers.fetch_add(1, Ordering::Relaxed), session.to_owned());
        self.asked.lock().insert(number, Asked { host, session: session.clone(), caller });
        self.write(host, &Letter::Ask { number, session, call });
    }

    /// Resolves once each has replied or gone.
    pub(super) fn ask_each(
        &self,
        hosts: &[HostId],
        session: &str,
        call: &Call,
    ) -> impl Future<Output = Vec<Told>> + use<> {
        let replies = hosts.iter().map(|&host| {
            let (reply, answer) = oneshot::channel();
            self.ask(host, session, call.clone(), Caller::Host(reply));
            answer
        });
        let replies = futures_util::future::join_all(replies);
        async { replies.await.into_iter().flatten().collect() }
    }

    /// Passes mail on to the host that has its session.
    pub(super) fn pass_on(&self, host: HostId, session: &str, seq: u64, mail: Mail) {
        let call = match mail {
            Mail::Message { ref message, ref cwd, .. } => match message.check(session) {
                Ok(()) => Call::Message { message: Packed::new(message.clone()), cwd: cwd.clone() },
                Err(refusal) => return mail.refuse(&Error::refused(refusal)),
            },
            Mail::Control { ref request, .. } => Call::Control(request.clone()),
            Mail::Await { ref id, .. } => Call::Await(id.clone()),
            Mail::AwaitFold { ref id, .. } => Call::AwaitFold(id.clone()),
            Mail::Posts { ref sender, ref cwd, ref items, .. } => {
                Call::Posts { sender: sender.to_string(), cwd: cwd.clone(), items: items.clone() }
            }
            Mail::Open { origin, message } => {
                return self.write(host, &Letter::Open { child: session.to_owned(), origin, message });
            }
            Mail::Report { ref report, .. } => Call::Report(report.clone()),
            // Nothing of it is under way here.
            Mail::AwaitQuiet(reply) => return drop(reply.send(Ok(()))),
            Mail::Then(next) => return next(),
            _ => return,
        };
        self.ask(host, session, call, Caller::Mail { mail, seq });
    }

    /// The hosts that owe a reply.
    pub(super) fn debtors(&self) -> Vec<HostId> {
        self.asked.lock().values().map(|asked| asked.host).collect()
    }

    /// In the order in which they were asked.
    pub(super) fn take_asked_of(&self, hosts: &[HostId]) -> Vec<Asked> {
        let mut asked = self.asked.lock();
        asked.extract_if(.., |_, asked| hosts.contains(&asked.host)).map(|(_, asked)| asked).collect()
    }

    /// A wait that nobody wants would keep its session awake.
    pub(super) fn cancel_abandoned(&self) {
        let is_abandoned = |_: &u64, asked: &mut Asked| match &asked.caller {
            Caller::Mail { mail: Mail::Await { reply, .. }, .. } => reply.is_closed(),
            Caller::Mail { mail: Mail::AwaitFold { reply, .. }, .. } => reply.is_closed(),
            _ => false,
        };
        let abandoned: Vec<_> = self.asked.lock().extract_if(.., is_abandoned).collect();
        abandoned.into_iter().for_each(|(number, asked)| self.write(asked.host, &Letter::Cancel(number)));
    }

    /// The lease is over, and with it all that was said under it.
    pub(in crate::runtime) fn forget(&self, why: &Error) {
        self.outbox.lock().clear();
        self.following.lock().forget_peers();
        let asked = std::mem::take(&mut *self.asked.lock());
        for asked in asked.into_values() {
            if let Caller::Mail { mail, .. } = asked.caller {
                mail.refuse(why);
            }
        }
    }
}

impl Runtime {
    pub(super) fn take_reply(&self, number: u64, told: Told) {
        let Some(Asked { session, caller, .. }) = self.relay.asked.lock().remove(&number) else { return };
        let mail = match caller {
            Caller::Mail { mail, .. } => mail,
            Caller::Host(reply) => {
                let _caller_may_be_gone = reply.send(told);
                return;
            }
        };
        match (mail, told) {
            // That host has handed the session over.
            (mail, Told::Failed(Error::Closing)) => self.post(&session, mail),
            (mail, Told::Failed(error)) => mail.refuse(&error),
            (Mail::Message { message, admitted, answer, .. }, Told::Whether(is_new)) => {
                if let Some(reply) = answer {
                    self.post(&session, Mail::Await { id: Id::Message(message.id), reply });
                }
                drop(admitted.send(Ok(is_new)));
            }
            (Mail::Control { reply, .. }, Told::Outcome(outcome)) => drop(reply.send(Ok(outcome))),
            (Mail::Await { reply, .. }, Told::Answer(answer)) => drop(reply.send(Ok(answer))),
            (Mail::AwaitFold { reply, .. }, Told::Folded(seq)) => drop(reply.send(Ok(seq))),
            (Mail::Posts { taken, .. }, Told::Taken(count)) => drop(taken.send(Ok(count))),
            (Mail::Report { stored, .. }, Told::Whether(_)) => drop(stored.send(Ok(()))),
            (mail, _) => mail.refuse(&Error::damaged("another host's reply does not fit")),
        }
    }

    /// Its host has gone without a reply. All mail but a control is taken once, however often it comes.
    pub(super) fn ask_again(self: &Arc<Self>, Asked { session, caller, .. }: Asked) {
        let Caller::Mail { mail, seq } = caller else { return };
        let Mail::Control { request, reply } = mail else { return self.post(&session, mail) };
        match self.outcome_since(&session, seq, &request).transpose() {
            Some(outcome) => drop(reply.send(outcome)),
            None => self.post(&session, Mail::Control { request, reply }),
        }
    }

    fn outcome_since(
        &self,
        session: &str,
        mut seq: u64,
        request: &Request,
    ) -> Result<Option<ControlOutcome>> {
        loop {
            let lines = self.store.journal(session, seq, BATCH)?;
            if lines.is_empty() {
                return Ok(None);
            }
            seq += lines.len() as u64;
            for text in lines {
                match flatrun_kernel::line::read(&text).map_err(Error::damaged)?.record {
                    Record::ControlOutcome(outcome) if request.may_have_made(&outcome) => {
                        let unsure =
                            "the session's host went away while it passed this to a child; see `status`";
                        return match outcome.outcome == FORWARDED {
                            true => Err(Error::Unavailable(unsure.to_owned())),
                            false => Ok(Some(outcome)),
                        };
                    }
                    _ => {}
                }
            }
        }
    }
}
