//! Takes the actions of a commit that is durable.

use std::sync::Arc;
use std::time::Duration;

use flatrun_kernel::error::Result;
use flatrun_kernel::session::{Action, Scope};
use flatrun_kernel::state::Outgoing;

use super::actor::Actor;
use super::mail::Report;
use super::{Mail, Runtime};

/// How long a sender waits before it tries a full inbox again.
const FULL_INBOX_WAIT: Duration = Duration::from_millis(100);
/// And a target that could not be driven.
const AFTER_A_FAULT: Duration = Duration::from_secs(3);

impl Actor {
    pub(super) fn perform(&mut self, runtime: &Arc<Runtime>, actions: Vec<Action>) -> Result<()> {
        let id = Arc::clone(&self.slot.id);
        for action in actions {
            match action {
                Action::Start(dispatch) => self.start(runtime, dispatch)?,
                Action::End(scope) => self.end(runtime, scope),
                Action::Send { target, items } => {
                    self.send(runtime, target.clone(), items);
                    runtime.reach.note(&id, target);
                }
                Action::OpenChild { child, origin, message } => {
                    runtime.post(&child, Mail::Open { origin, message });
                    runtime.reach.note(&id, child);
                }
                Action::Report { parent, work, report, result } => {
                    self.report(runtime, &parent, Report { child: id.to_string(), work, report, result });
                }
                Action::Answer { ids, answer } => self.waiters.answer(ids, &answer),
                Action::Folded { ids, seq } => self.waiters.folded(&ids, seq),
                Action::DecideReducer { digest, confirmed, actor } => {
                    let host = Arc::clone(runtime);
                    runtime.tokio.spawn_blocking(move || {
                        host.redeploy(|deployer| deployer.decide_reducer(digest, confirmed, actor))
                    });
                }
            }
        }
        Ok(())
    }

    fn send(&self, runtime: &Arc<Runtime>, target: String, items: Vec<Outgoing>) {
        let (sent, sender, cwd) =
            (items.len(), Arc::clone(&self.slot.id), self.session.state().origin().cwd.clone());
        let taken = runtime.asked(&target, |taken| Mail::Posts { sender, cwd, items, taken });
        let (host, slot) = (Arc::clone(runtime), Arc::clone(&self.slot));
        runtime.spawn(async move {
            let (count, wait) = taken.await.map_or((0, AFTER_A_FAULT), |count| (count, FULL_INBOX_WAIT));
            if count < sent {
                tokio::time::sleep(wait).await;
            }
            slot.post(&host.queue, Mail::Taken { target, count });
        });
    }

    fn report(&self, runtime: &Arc<Runtime>, parent: &str, report: Report) {
        let stored = runtime.asked(parent, |stored| Mail::Report { report, stored });
        let (host, slot) = (Arc::clone(runtime), Arc::clone(&self.slot));
        runtime.spawn(async move {
            let is_stored = stored.await.is_ok();
            if !is_stored {
                tokio::time::sleep(AFTER_A_FAULT).await;
            }
            slot.post(&host.queue, Mail::Reported(is_stored));
        });
    }

    fn end(&mut self, runtime: &Arc<Runtime>, scope: Scope) {
        let (running, place) = match scope {
            Scope::Attempt { work, attempt } => {
                (self.attempts.remove(&(work, attempt)), self.places.take(work, attempt))
            }
            Scope::Session => (None, None),
        };
        self.ending += 1;
        if running.is_none() && scope != Scope::Session {
            return self.slot.post(&runtime.queue, Mail::Drained(scope));
        }
        let (host, slot) = (Arc::clone(runtime), Arc::clone(&self.slot));
        runtime.spawn(async move {
            if let Some(running) = running {
                running.end(&slot.id).await;
            } else {
                let jobs = host.end_session(&slot.id).await;
                slot.post(&host.queue, Mail::JobsEnded(jobs));
            }
            // Only now, so that the limit counts what is still being ended.
            drop(place);
            slot.post(&host.queue, Mail::Drained(scope));
        });
    }
}
