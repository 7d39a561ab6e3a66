//! Where a session runs. A session is in a host's memory only while that host has its claim.

use std::sync::{Arc, OnceLock};

use super::{Callback, Mail, Offer, Reply, Storage, Update};
use crate::error::{Error, Result};
use crate::stored::Head;

/// A host, for as long as one of its leases lasts. It joins again under a new id.
pub type HostId = i64;

pub enum Claim {
    /// The session is this host's. It has no head if it does not exist yet.
    Mine(Option<Head>),
    /// `seq` is the session's newest record.
    Elsewhere { host: HostId, seq: u64 },
}

/// The default methods are those of a host that has its store to itself. [`super::Peers`] is the other kind.
pub trait Placement: Send + Sync {
    /// Whether other hosts may share the store.
    fn is_shared(&self) -> bool {
        false
    }

    fn claim(&self, storage: &dyn Storage, session: &str) -> Result<Claim> {
        storage.head(session).map(Claim::Mine)
    }

    fn claim_each(&self, storage: &dyn Storage, sessions: &[String]) -> Result<Vec<Claim>> {
        sessions.iter().map(|session| self.claim(storage, session)).collect()
    }

    /// Calls `then` once the claim has ended.
    fn release(&self, _session: Arc<str>, then: Callback) {
        then();
    }

    /// Sends mail to the host that [`Claim::Elsewhere`] named.
    fn route(&self, _host: HostId, _session: &str, _seq: u64, _mail: Mail) {
        unreachable!("every claim of a single host is its own");
    }

    /// Has the parents on other hosts open again the children that have not reported.
    fn announce_lost_mail(&self) {}

    /// The other hosts, as the store has them now.
    fn peers(&self) -> Result<Vec<HostId>> {
        Ok(Vec::new())
    }

    /// Asks each other host to end the session's processes. `reply` makes the reply for one host.
    fn end_processes_elsewhere(&self, _session: &str, _reply: &mut dyn FnMut() -> Reply<Vec<String>>) {}

    /// Asks other hosts for a session's updates.
    fn follow(&self, _session: &str) {}
    fn unfollow(&self, _sessions: Vec<String>) {}
    /// Tells the hosts that follow the session. No update means that the session is deleted.
    fn publish(&self, _session: &str, _update: &dyn Fn() -> Option<Update>) {}

    /// Tells the other hosts, whose workers may take the work.
    fn offer(&self, _: &Offer) {}

    /// Tells the other hosts, one of which may be giving the permits, that the queues have changed.
    fn announce_queued(&self) {}

    /// Fails once this host's claims may be another's.
    fn lease(&self) -> Result<()> {
        Ok(())
    }

    /// Fails while the store cannot be reached.
    fn reachable(&self) -> Result<()> {
        Ok(())
    }

    /// A write has failed. Says whether the host must end.
    fn fail(&self, error: Error) -> bool;
    /// The failure that ended the host.
    fn failure(&self) -> Option<Error>;
    /// What to tell a caller whose reply was dropped while the host goes on.
    fn why_unanswered(&self) -> Error;

    /// The host is over.
    fn close(&self) {}
}

/// A host that has its store to itself. Its first failed write ends it.
#[derive(Default)]
pub struct SingleHost(OnceLock<Error>);

impl Placement for SingleHost {
    fn fail(&self, error: Error) -> bool {
        self.0.set(error).is_ok()
    }

    fn failure(&self) -> Option<Error> {
        self.0.get().cloned()
    }

    fn why_unanswered(&self) -> Error {
        let unknown =
            || Error::Store("the host could not drive the session, and its log says why".to_owned());
        self.failure().unwrap_or_else(unknown)
    }
}
