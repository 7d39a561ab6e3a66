//! Shares syncs between sessions.
//!
//! The worker that finds no commit under way does it, for all that wait. The others leave their
//! actor here and go on to another session. So a lone session pays for no change of thread.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use flatrun_kernel::error::Error;
use flatrun_store::Write;
use parking_lot::Mutex;

use super::Runtime;
use super::actor::Actor;
use super::slots::Task;

/// Bytes in one commit, about. A database takes no statement over a gigabyte.
const GROUP: usize = 64 << 20;

#[derive(Default)]
pub(super) struct Committer(Mutex<Waiting>);

#[derive(Default)]
struct Waiting {
    writes: Vec<(Box<Actor>, Write)>,
    has_leader: bool,
}

impl Committer {
    pub fn waiting(&self) -> usize {
        self.0.lock().writes.len()
    }
}

impl Runtime {
    /// May give back an actor whose commit is durable. Others go to the run queue.
    pub(super) fn commit(self: &Arc<Self>, actor: Box<Actor>, write: Write) -> Option<Box<Actor>> {
        let mut waiting = self.committer.0.lock();
        waiting.writes.push((actor, write));
        if std::mem::replace(&mut waiting.has_leader, true) {
            return None;
        }
        loop {
            let mut group = super::take_up_to(&mut waiting.writes, GROUP, |(_, write)| write.size());
            drop(waiting);
            let writes: Vec<&Write> = group.iter().map(|(_, write)| write).collect();
            // A leader that unwound would leave every later commit waiting for it.
            let written =
                catch_unwind(AssertUnwindSafe(|| self.telemetry.commit(|| self.store.commit(&writes))));
            if let Err(error) = written.unwrap_or_else(|_| Err(Error::Store("the store panicked".into()))) {
                // Before the actors are dropped, so that their callers are told why.
                self.fail(if let Error::Conflict(why) = error { Error::Store(why) } else { error });
                let why = self.why_over();
                group.drain(..).for_each(|(actor, _)| self.give_up(&actor.slot, &why, true));
            }
            let kept = group.pop().map(|(actor, _)| actor);
            group.into_iter().for_each(|(actor, _)| self.queue.push(Task::Pass(actor)));
            waiting = self.committer.0.lock();
            if waiting.writes.is_empty() {
                waiting.has_leader = false;
                return kept;
            }
            if let Some(actor) = kept {
                self.queue.push(Task::Pass(actor));
            }
        }
    }
}
