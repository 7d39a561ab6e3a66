//! Group commit: sessions share one disk sync.
//!
//! The worker that finds no commit under way becomes the leader, and commits for all that wait. The
//! others leave their actor here and go on to another session. So a lone session never changes threads.

use parking_lot::Mutex;

use super::run_queue::RunQueue;
use super::{Actor, Task, take_up_to};
use crate::stored::Write;

/// About how many bytes one commit may hold. A database takes no statement over a gigabyte.
const GROUP: usize = 64 << 20;

type Group<L> = Vec<(Box<Actor<L>>, Write)>;

pub(super) struct Committer<L>(Mutex<Waiting<L>>);

struct Waiting<L> {
    writes: Group<L>,
    has_leader: bool,
}

impl<L> Default for Committer<L> {
    fn default() -> Self {
        Self(Mutex::new(Waiting { writes: Vec::new(), has_leader: false }))
    }
}

impl<L> Committer<L> {
    pub fn waiting(&self) -> usize {
        self.0.lock().writes.len()
    }

    /// `store` commits a group, and gives the actors that may go on. The leader gets one of those back,
    /// and the others go to the queue.
    pub fn commit(
        &self,
        queue: &RunQueue<L>,
        actor: Box<Actor<L>>,
        write: Write,
        mut store: impl FnMut(Group<L>) -> Vec<Box<Actor<L>>>,
    ) -> Option<Box<Actor<L>>> {
        let mut waiting = self.0.lock();
        waiting.writes.push((actor, write));
        if std::mem::replace(&mut waiting.has_leader, true) {
            return None;
        }
        loop {
            let group = take_up_to(&mut waiting.writes, GROUP, |(_, write)| write.size());
            drop(waiting);
            let mut actors = store(group);
            let kept = actors.pop();
            actors.into_iter().for_each(|actor| queue.push(Task::Pass(actor)));
            waiting = self.0.lock();
            if waiting.writes.is_empty() {
                waiting.has_leader = false;
                return kept;
            }
            if let Some(actor) = kept {
                queue.push(Task::Pass(actor));
            }
        }
    }
}
