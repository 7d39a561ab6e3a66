//! The placement of a host that shares its store with others.
//!
//! While its lease lasts, the host claims sessions, exchanges messages with its peers and counts them.
//! When the lease ends it drops every session, as a crash would, and joins again as a new host.

mod following;
mod leases;
mod messages;
mod outbox;
mod replies;
mod requests;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;

use self::following::Following;
pub use self::leases::{Census, Leases, Parcel};
pub use self::messages::PeerMessage;
use self::messages::{Call, PeerReply};
use self::outbox::Outbox;
use self::replies::PendingReplies;
use self::requests::PendingRequests;
use super::{
    Callback, Claim, Clock, Driver, Duty, EVERY_SESSION, HostId, Mail, Offer, Placement, Reply, Storage,
    Update,
};
use crate::error::{Error, Result};

pub struct Peers {
    leases: Arc<dyn Leases>,
    clock: Arc<dyn Clock>,
    outbox: Arc<Outbox>,
    requests: PendingRequests,
    replies: Arc<PendingReplies>,
    following: Following,
    /// The sessions whose claims are yet to be released, each with what to call afterwards.
    releases: Mutex<Vec<(Arc<str>, Callback)>>,
    /// Whether the next release must count as a departure.
    has_lost_mail: AtomicBool,
    /// [`Census::departures`] at the last census under this lease.
    departures: Mutex<Option<u64>>,
}

/// A message from a peer that the host must act on itself.
pub enum PeerRequest {
    /// See [`Placement::publish`].
    Publish { session: String, update: Option<Update> },
    /// See [`Placement::end_processes_elsewhere`].
    EndProcesses { session: String, reply: Reply<Vec<String>> },
}

impl Peers {
    pub fn new(leases: Arc<dyn Leases>, clock: Arc<dyn Clock>) -> Self {
        let outbox = Arc::new(Outbox::new(Arc::clone(&clock)));
        Self {
            requests: PendingRequests::new(Arc::clone(&outbox)),
            replies: PendingReplies::new(Arc::clone(&outbox), Arc::clone(&leases)),
            following: Following::new(Arc::clone(&outbox)),
            releases: Mutex::default(),
            has_lost_mail: AtomicBool::new(false),
            departures: Mutex::default(),
            leases,
            clock,
            outbox,
        }
    }

    pub fn has_unsent(&self) -> bool {
        self.outbox.len() > 0
    }

    /// Sends one batch of the messages that wait. One caller at a time.
    pub fn send(&self) -> Result<()> {
        self.leases.send(&self.outbox.next_batch())
    }

    /// Some of the messages that have arrived. The caller gives each to `take`, in order.
    pub fn receive(&self) -> Result<Vec<(HostId, PeerMessage)>> {
        let read =
            |(from, bytes): Parcel| Ok((from, serde_json::from_slice(&bytes).map_err(Error::damaged)?));
        self.leases.receive()?.into_iter().map(read).collect()
    }

    /// What is for a session is posted as any mail is, so it is routed again if the session has moved.
    pub fn take<L: Send + 'static>(
        &self,
        driver: &Driver<L>,
        from: HostId,
        message: PeerMessage,
    ) -> Option<PeerRequest> {
        match message {
            PeerMessage::Ask { number, session, call } => {
                return self.replies.take_call(driver, (from, number), session, call);
            }
            PeerMessage::Reply { number, reply } => self.requests.take_reply(driver, number, reply),
            PeerMessage::Cancel(number) => self.replies.cancel((from, number)),
            PeerMessage::Open { child, origin, message } => {
                driver.post(&child, Mail::Open { origin, message })
            }
            PeerMessage::Follow(sessions) => {
                for session in sessions {
                    self.following.add_follower(from, session.clone());
                    // Its next pass publishes what was committed while this message was on its way.
                    driver.scheduler.post_if_loaded(&session, Mail::Wake);
                    if session == EVERY_SESSION {
                        self.outbox.push(from, &PeerMessage::News { session, update: Some(Update::Missed) });
                    }
                }
            }
            PeerMessage::Unfollow(sessions) => {
                sessions.iter().for_each(|it| self.following.remove_follower(from, it))
            }
            PeerMessage::News { session, update } => return Some(PeerRequest::Publish { session, update }),
            PeerMessage::Offer(offer) => driver.offers.set(Some(from), offer),
            PeerMessage::Queued => self.clock.wake(Duty::PeerQueued),
        }
        None
    }

    /// Learns which hosts have gone, and sends again what they had been asked. Says whether any has gone with sessions,
    /// in which case updates may have been lost.
    pub fn take_census<L: Send + 'static>(&self, driver: &Driver<L>, storage: &dyn Storage) -> Result<bool> {
        // Listed before the census, since a host that joins meanwhile may be missing from it without having gone.
        let mut gone = self.following.followers();
        gone.extend(self.requests.asked_hosts().into_iter().chain(self.replies.waiting_hosts()));
        gone.extend(driver.offers.peers());
        let Census { peers, departures } = self.leases.census()?;
        gone.retain(|host| !peers.contains(host));
        let known = self.following.peers();
        self.following.set_peers(peers.clone(), &gone);
        for &peer in peers.iter().filter(|peer| !known.contains(peer)) {
            driver.offers.repeat(|offer| self.outbox.push(peer, &PeerMessage::Offer(offer)));
        }
        if !gone.is_empty() {
            driver.offers.forget_peers(|host| gone.contains(&host));
        }
        self.replies.cancel_for(|host| gone.contains(&host));
        self.requests.ask_again(driver, storage, &gone);
        let has_departure = self.departures.lock().replace(departures) != Some(departures);
        if has_departure {
            driver.note_departure();
        }
        Ok(has_departure)
    }

    /// Tells other hosts of the waits whose callers have gone, which would keep their sessions in memory.
    pub fn cancel_abandoned(&self) {
        self.requests.cancel_abandoned();
    }

    /// The sessions that are followed on this host.
    pub fn followed(&self) -> Vec<String> {
        self.following.followed()
    }

    /// Does [`Duty::ReleaseClaims`], and says whether there were any.
    pub fn release_claims<L: Send + 'static>(&self, driver: &Driver<L>) -> bool {
        let releases = std::mem::take(&mut *self.releases.lock());
        let sessions = Vec::from_iter(releases.iter().map(|(session, _)| session.to_string()));
        let has_lost_mail = self.has_lost_mail.swap(false, Ordering::AcqRel);
        let has_any = has_lost_mail || !sessions.is_empty();
        if has_any && let Err(error) = self.leases.release(&sessions, has_lost_mail || driver.is_closing()) {
            self.fail(error);
        }
        releases.into_iter().for_each(|(_, then)| then());
        has_any
    }

    /// The lease is over, and with it all that was asked and promised under it.
    pub fn forget(&self, why: &Error) {
        self.replies.cancel_for(|_| true);
        self.outbox.clear();
        self.following.forget_peers();
        self.requests.refuse_all(why);
        self.departures.lock().take();
    }
}

impl Placement for Peers {
    fn is_shared(&self) -> bool {
        true
    }

    fn claim(&self, _: &dyn Storage, session: &str) -> Result<Claim> {
        self.leases.claim(session)
    }

    fn claim_each(&self, _: &dyn Storage, sessions: &[String]) -> Result<Vec<Claim>> {
        self.leases.claim_each(sessions)
    }

    fn release(&self, session: Arc<str>, then: Callback) {
        self.releases.lock().push((session, then));
        self.clock.wake(Duty::ReleaseClaims);
    }

    fn route(&self, host: HostId, session: &str, seq: u64, mail: Mail) {
        self.requests.route(host, session, seq, mail);
    }

    fn announce_lost_mail(&self) {
        self.has_lost_mail.store(true, Ordering::Release);
        self.clock.wake(Duty::ReleaseClaims);
    }

    fn peers(&self) -> Result<Vec<HostId>> {
        self.leases.census().map(|census| census.peers)
    }

    fn end_processes_elsewhere(&self, session: &str, reply: &mut dyn FnMut() -> Reply<Vec<String>>) {
        self.following
            .peers()
            .into_iter()
            .for_each(|host| self.requests.end_processes(host, session, reply()));
    }

    fn follow(&self, session: &str) {
        self.following.follow(session);
    }

    fn unfollow(&self, sessions: Vec<String>) {
        self.following.unfollow(sessions);
    }

    fn publish(&self, session: &str, update: &dyn Fn() -> Option<Update>) {
        self.following.publish(session, update);
    }

    fn offer(&self, offer: &Offer) {
        let message = PeerMessage::Offer(offer.clone());
        self.following.peers().into_iter().for_each(|peer| self.outbox.push(peer, &message));
    }

    fn announce_queued(&self) {
        self.following.peers().into_iter().for_each(|peer| self.outbox.push(peer, &PeerMessage::Queued));
    }

    fn lease(&self) -> Result<()> {
        self.leases.lease()
    }

    fn reachable(&self) -> Result<()> {
        self.leases.reachable()
    }

    /// It ends the lease and not the host.
    fn fail(&self, error: Error) -> bool {
        // `Unavailable` comes from a lease that is over already, and the host may have a new one by now.
        if !matches!(error, Error::Unavailable(_)) {
            self.leases.resign(&error);
        }
        false
    }

    fn failure(&self) -> Option<Error> {
        None
    }

    fn why_unanswered(&self) -> Error {
        lost_session(&*self.leases)
    }

    fn close(&self) {
        // First, so that no peer is told that its request failed. The last commit may hold it, and the peer
        // will look in the journal once this host has gone.
        self.replies.close();
        self.leases.retire();
        self.forget(&Error::Closing);
        let _dropped_unlocked = std::mem::take(&mut *self.releases.lock());
    }
}

fn lost_session(leases: &dyn Leases) -> Error {
    let lost = || Error::Unavailable("this host lost the session before it could answer".to_owned());
    leases.lease().err().unwrap_or_else(lost)
}
