//! The run queue, and the workers that serve it in turn.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use parking_lot::{Condvar, Mutex};

use super::Runtime;
use super::actor::Actor;
use super::give_up::panicked;
use super::slots::Task;

pub(super) struct Queue {
    /// `None` once the host is over.
    tasks: Mutex<Option<VecDeque<Task>>>,
    filled: Condvar,
}

impl Default for Queue {
    fn default() -> Self {
        Self { tasks: Mutex::new(Some(VecDeque::new())), filled: Condvar::new() }
    }
}

impl Queue {
    pub fn push(&self, task: Task) {
        if let Some(tasks) = self.tasks.lock().as_mut() {
            tasks.push_back(task);
        }
        self.filled.notify_one();
    }

    pub fn len(&self) -> usize {
        self.tasks.lock().as_ref().map_or(0, VecDeque::len)
    }

    /// Sends `task` to the back and gives the front, with no other thread woken: a lone session
    /// stays on one thread, and none can starve another.
    fn rotate(&self, task: Task) -> Option<Task> {
        let mut tasks = self.tasks.lock();
        let tasks = tasks.as_mut()?;
        tasks.push_back(task);
        tasks.pop_front()
    }

    fn pop(&self) -> Option<Task> {
        let mut tasks = self.tasks.lock();
        loop {
            match tasks.as_mut()?.pop_front() {
                Some(task) => return Some(task),
                None => self.filled.wait(&mut tasks),
            }
        }
    }

    pub fn close(&self) {
        let _dropped_unlocked = self.tasks.lock().take();
        self.filled.notify_all();
    }
}

impl Runtime {
    pub(super) fn work(self: Arc<Self>) {
        let mut kept = None;
        while let Some(task) =
            kept.take().map_or_else(|| self.queue.pop(), |actor| self.queue.rotate(Task::Pass(actor)))
        {
            let slot = Arc::clone(match &task {
                Task::Load(slot) => slot,
                Task::Pass(actor) => &actor.slot,
            });
            let mut was_loaded = matches!(task, Task::Pass(_));
            // What the session had not committed is dropped, as in a crash. Other sessions go on.
            let passed = catch_unwind(AssertUnwindSafe(|| match task {
                Task::Load(slot) if self.put_off(&slot) => Ok(None),
                Task::Load(slot) => Actor::load(&self, slot)?.map_or(Ok(None), |actor| {
                    was_loaded = true;
                    actor.pass(&self)
                }),
                Task::Pass(actor) => actor.pass(&self),
            }));
            match passed.unwrap_or_else(|_| Err(panicked())) {
                Ok(actor) => kept = actor,
                Err(error) => self.give_up(&slot, &error, was_loaded),
            }
        }
    }
}
