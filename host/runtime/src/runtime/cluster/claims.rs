//! A session is in a host's memory only while that host has its claim.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use flatrun_kernel::error::{Error, Result};
use flatrun_store::{Claim, Head};
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::runtime::Runtime;
use crate::runtime::slots::Slot;

/// Slots with no actor, whose claims are yet to be released. Their mail waits, so that no release
/// can undo a later claim.
#[derive(Default)]
pub(in crate::runtime) struct Releases {
    waiting: Mutex<Vec<Arc<Slot>>>,
    filled: Notify,
}

pub(in crate::runtime) enum Taken {
    Here(Option<Head>),
    /// Its mail has been passed on, and its slot is gone.
    Elsewhere,
}

impl Runtime {
    pub(in crate::runtime) fn take(&self, slot: &Slot) -> Result<Taken> {
        let Some(cluster) = self.store.cluster() else { return self.store.head(&slot.id).map(Taken::Here) };
        if self.closing.load(Ordering::Acquire) {
            return Err(Error::Closing);
        }
        match cluster.claim(&slot.id)? {
            // Its last host may have run it on newer programs.
            Claim::Mine(head) => self.catch_up().map(|()| Taken::Here(head)),
            Claim::Elsewhere { host, seq } => {
                // The slot stays until it is empty, so that no later mail overtakes this.
                while !self.slots.remove_if_empty(slot) {
                    slot.take_mail()
                        .into_iter()
                        .for_each(|mail| self.relay.pass_on(host, &slot.id, seq, mail));
                }
                Ok(Taken::Elsewhere)
            }
        }
    }

    /// For a slot that has no actor any more.
    pub(in crate::runtime) fn let_go(&self, slot: Arc<Slot>) {
        if self.store.cluster().is_none() {
            return self.slots.vacate(&self.queue, &slot);
        }
        self.releases.waiting.lock().push(slot);
        self.releases.filled.notify_one();
    }

    /// A host that is closing keeps only the sessions whose work has yet to seal.
    pub(in crate::runtime) fn hand_over(&self) {
        if self.store.cluster().is_some() {
            for mut actor in self.slots.take_parked(|actor| !actor.has_tasks()) {
                actor.waiters.refuse(&Error::Closing);
                self.let_go(Arc::clone(&actor.slot));
            }
        }
    }

    pub(super) async fn release_claims(self: Arc<Self>) {
        loop {
            self.releases.filled.notified().await;
            let slots = std::mem::take(&mut *self.releases.waiting.lock());
            let sessions: Vec<String> = slots.iter().map(|slot| slot.id.to_string()).collect();
            let urgently = self.closing.load(Ordering::Acquire);
            if let Err(error) =
                self.with_cluster(move |_, cluster| cluster.release(&sessions, urgently)).await
            {
                self.fail(error);
            }
            slots.iter().for_each(|slot| self.slots.vacate(&self.queue, slot));
        }
    }
}
