//! Which hosts follow which session, so that its updates reach streams on other hosts.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use parking_lot::Mutex;

use super::{Outbox, PeerMessage};
use crate::driver::{HostId, Update};

/// With this many messages unsent, progress is dropped as it is for any slow reader.
const BACKLOG: usize = 4096;

pub(super) struct Following {
    outbox: Arc<Outbox>,
    known: Mutex<Known>,
}

#[derive(Default)]
struct Known {
    /// The other hosts at the last census. Each has been told of `here`.
    peers: Vec<HostId>,
    /// The sessions that this host follows.
    here: BTreeSet<String>,
    /// By session, the other hosts that follow it.
    elsewhere: BTreeMap<String, BTreeSet<HostId>>,
}

impl Following {
    pub fn new(outbox: Arc<Outbox>) -> Self {
        Self { outbox, known: Mutex::default() }
    }

    /// Any host may come to own the session, so all are told.
    pub fn follow(&self, session: &str) {
        let mut known = self.known.lock();
        if known.here.insert(session.to_owned()) {
            let message = PeerMessage::Follow(vec![session.to_owned()]);
            known.peers.iter().for_each(|&peer| self.outbox.push(peer, &message));
        }
    }

    pub fn unfollow(&self, sessions: Vec<String>) {
        let mut known = self.known.lock();
        sessions.iter().for_each(|session| _ = known.here.remove(session));
        let message = PeerMessage::Unfollow(sessions);
        known.peers.iter().for_each(|&peer| self.outbox.push(peer, &message));
    }

    pub fn publish(&self, session: &str, update: &dyn Fn() -> Option<Update>) {
        for &host in self.known.lock().elsewhere.get(session).into_iter().flatten() {
            let update = update();
            if !matches!(update, Some(Update::Progress { .. } | Update::Said(_)))
                || self.outbox.len() < BACKLOG
            {
                self.outbox.push(host, &PeerMessage::News { session: session.to_owned(), update });
            }
        }
    }

    pub fn add_follower(&self, host: HostId, session: String) {
        self.known.lock().elsewhere.entry(session).or_default().insert(host);
    }

    pub fn remove_follower(&self, host: HostId, session: &str) {
        let elsewhere = &mut self.known.lock().elsewhere;
        if elsewhere.get_mut(session).is_some_and(|hosts| hosts.remove(&host) && hosts.is_empty()) {
            elsewhere.remove(session);
        }
    }

    pub fn followers(&self) -> BTreeSet<HostId> {
        self.known.lock().elsewhere.values().flatten().copied().collect()
    }

    pub fn followed(&self) -> Vec<String> {
        self.known.lock().here.iter().cloned().collect()
    }

    pub fn peers(&self) -> Vec<HostId> {
        self.known.lock().peers.clone()
    }

    pub fn set_peers(&self, peers: Vec<HostId>, gone: &BTreeSet<HostId>) {
        let mut known = self.known.lock();
        for &peer in peers.iter().filter(|peer| !known.peers.contains(peer) && !known.here.is_empty()) {
            self.outbox.push(peer, &PeerMessage::Follow(known.here.iter().cloned().collect()));
        }
        known.peers = peers;
        known.elsewhere.retain(|_, hosts| {
            hosts.retain(|host| !gone.contains(host));
            !hosts.is_empty()
        });
    }

    pub fn forget_peers(&self) {
        let mut known = self.known.lock();
        known.peers.clear();
        known.elsewhere.clear();
    }
}
