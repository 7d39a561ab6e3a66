//! Keeps the runtime away from a session whose rows are being made or erased. Its mail waits.

use std::sync::Arc;

use parking_lot::Mutex;

use super::{Slot, Task};
use crate::error::Error;
use crate::runtime::Runtime;
use crate::runtime::actor::Actor;

/// Dropping it lets the session go on as it was.
pub(crate) struct Fence {
    runtime: Arc<Runtime>,
    slot: Arc<Slot>,
    actor: Option<Box<Actor>>,
}

impl Runtime {
    /// There is none while the session is in a pass, has an attempt under way, or has a fence.
    pub fn fence(self: &Arc<Self>, session: &str) -> Option<Fence> {
        let mut slots = self.slots.0.lock();
        let slots = slots.as_mut()?;
        let (slot, actor) = match slots.get(session) {
            Some(slot) => {
                let actor = slot.mailbox.lock().parked.take_if(|actor| !actor.has_tasks())?;
                (Arc::clone(slot), Some(actor))
            }
            None => {
                let slot = Arc::new(Slot { id: session.into(), mailbox: Mutex::default() });
                slots.insert(Arc::clone(&slot.id), Arc::clone(&slot));
                (slot, None)
            }
        };
        Some(Fence { runtime: Arc::clone(self), slot, actor })
    }

    /// Blocks until all that the session's work left running is gone.
    pub fn end_processes(&self, session: &str) {
        if let Ok(deployment) = self.deployer.current() {
            self.tokio.block_on(self.over.run_until_cancelled(deployment.end_session(session)));
        }
    }

    /// Has a host that drives every session take this one up.
    pub fn take_up(&self, session: &str) {
        self.alarms.set(&Arc::from(session), None, Some(0));
    }
}

impl Fence {
    /// Its rows have changed, so what was in memory is void.
    pub fn forget(&mut self) {
        if let Some(mut actor) = self.actor.take() {
            actor.waiters.refuse(&Error::UnknownSession(self.slot.id.to_string()));
        }
    }
}

impl Drop for Fence {
    fn drop(&mut self) {
        let Runtime { slots, queue, .. } = &*self.runtime;
        if let Some(actor) = self.actor.take() {
            return self.slot.park(actor).into_iter().for_each(|actor| queue.push(Task::Pass(actor)));
        }
        let mut slots = slots.0.lock();
        if self.slot.mailbox.lock().mail.is_empty() {
            slots.as_mut().map(|slots| slots.remove(&self.slot.id));
            self.slot.close();
        } else {
            queue.push(Task::Load(Arc::clone(&self.slot)));
        }
    }
}
