//! Keeps the runtime away from a session whose rows are being made or erased. Its mail waits.

use std::sync::Arc;

use flatrun_kernel::error::{Error, Result};
use flatrun_store::Claim;
use parking_lot::Mutex;

use super::{Slot, Task};
use crate::runtime::Runtime;
use crate::runtime::actor::Actor;

/// Dropping it lets the session go on as it was.
pub struct Fence {
    runtime: Arc<Runtime>,
    slot: Arc<Slot>,
    actor: Option<Box<Actor>>,
}

impl Runtime {
    /// There is none while the session is in a pass, has an attempt under way, has a fence, or is
    /// another host's.
    pub fn fence(self: &Arc<Self>, session: &str) -> Result<Option<Fence>> {
        let Some(fence) = self.fence_here(session) else { return Ok(None) };
        Ok(match self.store.cluster().map(|cluster| cluster.claim(session)).transpose()? {
            Some(Claim::Elsewhere { .. }) => None,
            _ => Some(fence),
        })
    }

    /// As `fence` for each, but there is also none for a session that exists.
    pub fn fence_new(self: &Arc<Self>, sessions: &[String]) -> Result<Vec<Option<Fence>>> {
        let mut fences = Vec::from_iter(sessions.iter().map(|session| self.fence_here(session)));
        let fenced = Vec::from_iter(fences.iter().flatten().map(|fence| fence.slot.id.to_string()));
        let claims = match self.store.cluster() {
            Some(cluster) => cluster.claim_each(&fenced)?,
            None => fenced
                .iter()
                .map(|session| self.store.head(session).map(Claim::Mine))
                .collect::<Result<_>>()?,
        };
        for (fence, claim) in fences.iter_mut().filter(|fence| fence.is_some()).zip(claims) {
            fence.take_if(|_| !matches!(claim, Claim::Mine(None)));
        }
        Ok(fences)
    }

    fn fence_here(self: &Arc<Self>, session: &str) -> Option<Fence> {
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
        self.tokio.block_on(self.over.run_until_cancelled(self.end_session(session)));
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
        match self.actor.take() {
            Some(actor) => {
                self.slot.park(actor).into_iter().for_each(|it| self.runtime.queue.push(Task::Pass(it)))
            }
            None => self.runtime.let_go(Arc::clone(&self.slot)),
        }
    }
}
