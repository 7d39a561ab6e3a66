//! The sessions that wait for a thread.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::{Condvar, Mutex};

use super::{Actor, Mailbox};

pub enum Task<L> {
    /// The session has mail, and is not in memory.
    Load(Arc<Mailbox<L>>),
    Pass(Box<Actor<L>>),
}

impl<L> Task<L> {
    pub fn mailbox(&self) -> &Arc<Mailbox<L>> {
        match self {
            Self::Load(mailbox) => mailbox,
            Self::Pass(actor) => &actor.mailbox,
        }
    }
}

pub struct RunQueue<L> {
    /// `None` once the host is over.
    tasks: Mutex<Option<VecDeque<Task<L>>>>,
    filled: Condvar,
}

impl<L> Default for RunQueue<L> {
    fn default() -> Self {
        Self { tasks: Mutex::new(Some(VecDeque::new())), filled: Condvar::new() }
    }
}

impl<L> RunQueue<L> {
    pub fn push(&self, task: Task<L>) {
        if let Some(tasks) = self.tasks.lock().as_mut() {
            tasks.push_back(task);
        }
        self.filled.notify_one();
    }

    pub(super) fn len(&self) -> usize {
        self.tasks.lock().as_ref().map_or(0, VecDeque::len)
    }

    /// A thread's next task, for which it blocks. There is none once the host is over.
    ///
    /// The thread's `unfinished` task goes to the back without waking another thread. So a lone session
    /// stays on one thread, and no session can starve another.
    pub fn next(&self, unfinished: Option<Task<L>>) -> Option<Task<L>> {
        let mut tasks = self.tasks.lock();
        tasks.as_mut()?.extend(unfinished);
        loop {
            match tasks.as_mut()?.pop_front() {
                Some(task) => return Some(task),
                None => self.filled.wait(&mut tasks),
            }
        }
    }

    /// Takes the task with the least key, without blocking.
    pub fn take_least<K: Ord>(&self, mut key: impl FnMut(&Task<L>) -> K) -> Option<Task<L>> {
        let mut tasks = self.tasks.lock();
        let tasks = tasks.as_mut()?;
        tasks.remove((0..tasks.len()).min_by_key(|at| key(&tasks[*at]))?)
    }

    pub(super) fn close(&self) {
        let _dropped_unlocked = self.tasks.lock().take();
        self.filled.notify_all();
    }
}
