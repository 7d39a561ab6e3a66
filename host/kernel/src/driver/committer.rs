//! Group commit: sessions share one disk sync.
//!
//! The thread that finds no commit under way becomes the leader, and commits for all that wait. The
//! others leave their actor here and go on to another session. So a lone session never changes threads.
//!
//! A commit may be put off while the run queue has a task, since whoever does that task looks here afterwards.

use parking_lot::Mutex;

use super::{Actor, take_up_to};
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

    pub fn add(&self, actor: Box<Actor<L>>, write: Write) {
        self.0.lock().writes.push((actor, write));
    }

    /// Takes the next group, unless another thread leads or `puts_off` says so.
    /// A caller that gets a group is the leader, and must call again with `is_leader` until it gets none.
    pub fn next_group(&self, is_leader: bool, puts_off: impl FnOnce() -> bool) -> Option<Group<L>> {
        let mut waiting = self.0.lock();
        if waiting.has_leader && !is_leader {
            return None;
        }
        waiting.has_leader = !waiting.writes.is_empty() && !puts_off();
        waiting.has_leader.then(|| take_up_to(&mut waiting.writes, GROUP, |(_, write)| write.size()))
    }

    /// Drops the writes that wait, as a crash would.
    pub fn clear(&self) {
        let _dropped_unlocked = std::mem::take(&mut self.0.lock().writes);
    }
}
