//! A job that one host of a deployment does at a time. That host holds the lock on an id which no session can have.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{Runtime, SessionLock, StoreReads};

/// A host that holds a role must call [`Role::keep`] this often, since its lease and its shutdown wait for the lock.
pub(super) const KEEP_EVERY: Duration = Duration::from_millis(100);
const TRY_EVERY: Duration = Duration::from_millis(500);

pub(super) struct Role {
    id: &'static str,
    lock: Option<SessionLock>,
    tried: Option<Instant>,
}

impl Role {
    pub fn new(id: &'static str) -> Self {
        Self { id, lock: None, tried: None }
    }

    /// Says whether this host still has the role.
    pub fn keep(&mut self, runtime: &Runtime) -> bool {
        if runtime.driver.is_closing() || runtime.driver.placement.lease().is_err() {
            self.give_up();
            return false;
        }
        self.lock.is_some() || !runtime.is_shared()
    }

    /// As `keep`, but it takes the role if no host has it.
    pub async fn take(&mut self, runtime: &Arc<Runtime>) -> bool {
        if !self.keep(runtime)
            && runtime.health().is_ok()
            && self.tried.is_none_or(|at| at.elapsed() >= TRY_EVERY)
        {
            let id = self.id;
            let take = move |runtime: &Arc<Runtime>| {
                SessionLock::take(&runtime.driver, &StoreReads(&runtime.store), id)
            };
            (self.lock, self.tried) = (runtime.blocking(take).await.ok().flatten(), Some(Instant::now()));
        }
        self.keep(runtime)
    }

    pub fn give_up(&mut self) {
        self.lock = None;
    }
}
