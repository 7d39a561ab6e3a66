//! Keeps the driver away from a session whose rows are being made or erased. The session's mail waits.

use std::sync::Arc;

use super::{Actor, Claim, Driver, Mailbox, Storage, Task};
use crate::error::{Error, Result};

/// Dropping it lets the session go on.
pub struct SessionLock<L: Send + 'static> {
    driver: Arc<Driver<L>>,
    mailbox: Arc<Mailbox<L>>,
    actor: Option<Box<Actor<L>>>,
}

impl<L: Send + 'static> SessionLock<L> {
    /// There is none while the session is in a pass, has an attempt under way, is locked, or is another host's.
    pub fn take(driver: &Arc<Driver<L>>, storage: &dyn Storage, session: &str) -> Result<Option<Self>> {
        let Some(lock) = Self::take_here(driver, session) else { return Ok(None) };
        // A single host has nothing to claim, and a session whose head is damaged must still be deletable.
        let claim =
            driver.placement.is_shared().then(|| driver.placement.claim(storage, session)).transpose()?;
        Ok(Some(lock).filter(|_| !matches!(claim, Some(Claim::Elsewhere { .. }))))
    }

    /// As `take` for each, but there is also none for a session that exists.
    pub fn take_new(
        driver: &Arc<Driver<L>>,
        storage: &dyn Storage,
        sessions: &[String],
    ) -> Result<Vec<Option<Self>>> {
        let mut locks = Vec::from_iter(sessions.iter().map(|session| Self::take_here(driver, session)));
        let locked = Vec::from_iter(locks.iter().flatten().map(|lock| lock.mailbox.id.to_string()));
        let claims = driver.placement.claim_each(storage, &locked)?;
        for (lock, claim) in locks.iter_mut().filter(|lock| lock.is_some()).zip(claims) {
            lock.take_if(|_| !matches!(claim, Claim::Mine(None)));
        }
        Ok(locks)
    }

    fn take_here(driver: &Arc<Driver<L>>, session: &str) -> Option<Self> {
        let (mailbox, actor) = driver.scheduler.withhold(session)?;
        Some(Self { driver: Arc::clone(driver), mailbox, actor })
    }

    /// The session's rows have changed, so its actor is out of date.
    pub fn drop_actor(&mut self) {
        if let Some(mut actor) = self.actor.take() {
            actor.refuse_waiters(&Error::UnknownSession(self.mailbox.id.to_string()));
        }
    }
}

impl<L: Send + 'static> Drop for SessionLock<L> {
    fn drop(&mut self) {
        match self.actor.take().map(|actor| self.mailbox.park(actor)) {
            Some(Some(has_mail)) => self.driver.scheduler.queue.push(Task::Pass(has_mail)),
            Some(None) => {}
            None => self.driver.release(Arc::clone(&self.mailbox)),
        }
    }
}
