//! Who follows which session, so that its news reaches streams on other hosts.

use std::collections::{BTreeSet, HashMap};

use flatrun_store::HostId;

use super::Relay;
use super::letters::Letter;
use crate::runtime::Live;

/// Past this many letters that wait, progress is dropped as it is for any slow reader.
const BACKLOG: usize = 4096;

#[derive(Default)]
pub(super) struct Following {
    /// As of the last census. Each has been told of `here`.
    peers: Vec<HostId>,
    here: BTreeSet<String>,
    elsewhere: HashMap<String, BTreeSet<HostId>>,
}

impl Following {
    pub fn forget_peers(&mut self) {
        self.peers.clear();
        self.elsewhere.clear();
    }
}

impl Relay {
    /// Any host may come to own the session, so all are told.
    pub(in crate::runtime) fn follow(&self, session: &str) {
        let mut following = self.following.lock();
        if following.here.insert(session.to_owned()) {
            let letter = Letter::Follow(vec![session.to_owned()]);
            following.peers.iter().for_each(|&peer| self.write(peer, &letter));
        }
    }

    pub(in crate::runtime) fn unfollow(&self, sessions: Vec<String>) {
        let mut following = self.following.lock();
        sessions.iter().for_each(|session| _ = following.here.remove(session));
        let letter = Letter::Unfollow(sessions);
        following.peers.iter().for_each(|&peer| self.write(peer, &letter));
    }

    /// No news at all says that the session is deleted.
    pub(in crate::runtime) fn tell_followers(&self, session: &str, news: impl Fn() -> Option<Live>) {
        for &host in self.following.lock().elsewhere.get(session).into_iter().flatten() {
            let live = news();
            if !matches!(live, Some(Live::Progress { .. })) || self.backlog() < BACKLOG {
                self.write(host, &Letter::News { session: session.to_owned(), live });
            }
        }
    }

    pub(super) fn add_follower(&self, host: HostId, session: String) {
        self.following.lock().elsewhere.entry(session).or_default().insert(host);
    }

    pub(super) fn remove_follower(&self, host: HostId, session: &str) {
        let elsewhere = &mut self.following.lock().elsewhere;
        if elsewhere.get_mut(session).is_some_and(|hosts| hosts.remove(&host) && hosts.is_empty()) {
            elsewhere.remove(session);
        }
    }

    pub(super) fn followers(&self) -> BTreeSet<HostId> {
        self.following.lock().elsewhere.values().flatten().copied().collect()
    }

    pub(super) fn followed(&self) -> Vec<String> {
        self.following.lock().here.iter().cloned().collect()
    }

    pub(super) fn peers(&self) -> Vec<HostId> {
        self.following.lock().peers.clone()
    }

    pub(super) fn take_census(&self, peers: Vec<HostId>, gone: &[HostId]) {
        let mut following = self.following.lock();
        for &peer in peers.iter().filter(|peer| !following.peers.contains(peer) && !following.here.is_empty())
        {
            self.write(peer, &Letter::Follow(following.here.iter().cloned().collect()));
        }
        following.peers = peers;
        following.elsewhere.retain(|_, hosts| {
            hosts.retain(|host| !gone.contains(host));
            !hosts.is_empty()
        });
    }
}
