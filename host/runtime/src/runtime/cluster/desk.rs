//! Takes the letters of other hosts. What is for a session is posted as any mail is, so it goes on
//! to a third host if the session has moved there.

use std::collections::HashMap;
use std::sync::Arc;

use flatrun_kernel::error::Result;
use flatrun_store::HostId;
use futures_util::future::BoxFuture;
use futures_util::{FutureExt, TryFutureExt};
use parking_lot::Mutex;
use tokio_util::task::AbortOnDropHandle;

use super::letters::{Call, Letter, Told};
use crate::runtime::{Mail, Runtime};

type Replying = AbortOnDropHandle<Option<()>>;

/// The replies that this host owes, by whom to and their number.
#[derive(Default)]
pub(in crate::runtime) struct Desk(Mutex<HashMap<(HostId, u64), Replying>>);

impl Desk {
    pub(super) fn creditors(&self) -> Vec<HostId> {
        self.0.lock().keys().map(|(host, _)| *host).collect()
    }

    pub(super) fn owe_nothing_to(&self, is_gone: impl Fn(HostId) -> bool) {
        self.0.lock().retain(|(host, _), _| !is_gone(*host));
    }
}

impl Letter {
    /// Whether a run may follow it, which must then be of the programs that its sender has.
    pub(super) fn may_start_a_run(&self) -> bool {
        use flatrun_kernel::session::Command::{Stop, Withdraw};
        match self {
            Self::Ask { call: Call::Control(request), .. } => {
                !matches!(request.command, Stop { .. } | Withdraw { .. })
            }
            Self::Ask { call, .. } => {
                matches!(call, Call::Message { .. } | Call::Posts { .. } | Call::Report(_))
            }
            _ => matches!(self, Self::Open { .. }),
        }
    }
}

impl Runtime {
    pub(super) fn take_letter(self: &Arc<Self>, from: HostId, letter: Letter) {
        match letter {
            Letter::Ask { number, session, call } => {
                let (runtime, told) = (Arc::clone(self), self.take_call(session, call));
                let mut owed = self.desk.0.lock();
                let replying = self.spawn(async move {
                    let told = told.await.unwrap_or_else(Told::Failed);
                    // A host that is over cannot tell what its last commit held. The asker looks once it has gone.
                    if !runtime.over.is_cancelled() {
                        runtime.relay.write(from, &Letter::Reply { number, told });
                    }
                    runtime.desk.0.lock().remove(&(from, number));
                });
                owed.insert((from, number), AbortOnDropHandle::new(replying));
            }
            Letter::Reply { number, told } => self.take_reply(number, told),
            Letter::Cancel(number) => drop(self.desk.0.lock().remove(&(from, number))),
            Letter::Open { child, origin, message } => self.post(&child, Mail::Open { origin, message }),
            Letter::Follow(sessions) => {
                for session in sessions {
                    self.relay.add_follower(from, session.clone());
                    // Its next pass tells of what was committed while this letter was on its way.
                    self.slots.post_if_awake(&self.queue, &session, Mail::Wake);
                }
            }
            Letter::Unfollow(sessions) => sessions.iter().for_each(|it| self.relay.remove_follower(from, it)),
            Letter::News { session, live: Some(live) } => self.feeds.publish_here(&session, || live),
            Letter::News { session, live: None } => self.feeds.end_here(&session),
        }
    }

    /// Mail is in its mailbox, in order, before this returns.
    fn take_call(self: &Arc<Self>, session: String, call: Call) -> BoxFuture<'static, Result<Told>> {
        match call {
            Call::Message { message, cwd } => {
                let admitted = message.unpack().map(|message| {
                    self.asked(&session, |admitted| Mail::Message { message, cwd, admitted, answer: None })
                });
                async { admitted?.await.map(Told::Whether) }.boxed()
            }
            Call::Control(request) => {
                self.asked(&session, |reply| Mail::Control { request, reply }).map_ok(Told::Outcome).boxed()
            }
            Call::Await(id) => {
                self.asked(&session, |reply| Mail::Await { id, reply }).map_ok(Told::Answer).boxed()
            }
            Call::AwaitFold(id) => {
                self.asked(&session, |reply| Mail::AwaitFold { id, reply }).map_ok(Told::Folded).boxed()
            }
            Call::Posts { sender, cwd, items } => {
                let posts = |taken| Mail::Posts { sender: sender.into(), cwd, items, taken };
                self.asked(&session, posts).map_ok(Told::Taken).boxed()
            }
            Call::Report(report) => self
                .asked(&session, |stored| Mail::Report { report, stored })
                .map_ok(|()| Told::Whether(true))
                .boxed(),
            Call::EndProcesses => {
                let runtime = Arc::clone(self);
                async move { runtime.end_session_here(&session).map(|jobs| Ok(Told::Jobs(jobs))).await }
                    .boxed()
            }
        }
    }
}
