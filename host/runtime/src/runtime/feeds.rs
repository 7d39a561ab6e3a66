//! Sends a session's updates to its readers. A slow reader never blocks the session: it loses progress text,
//! and reads the records from the store.

mod pages;

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, OnceLock, Weak};

use flatrun_kernel::driver::{Placement, Update};
use flatrun_kernel::session::Said;
use parking_lot::Mutex;
use tokio::sync::broadcast;

use self::pages::PageBudget;

/// The feed that has the endings of all sessions' turns. No session can have this id.
pub const EVERY_SESSION: &str = "..";
const BACKLOG: usize = 1024;
/// The most bytes of progress that are kept for slow readers: per session, and over all sessions.
const UNREAD: usize = 1 << 20;
const ALL_UNREAD: usize = 64 << 20;
/// The bytes that each session may keep even when the total is over `ALL_UNREAD`.
const LEAST_UNREAD: usize = 16 * 1024;

/// An [`Update`] as a reader gets it. The text is gone if the reader was too far behind.
#[derive(Clone)]
pub enum FeedUpdate {
    Committed(u64),
    Progress {
        work: u64,
        text: Weak<String>,
        is_reasoning: bool,
    },
    Said {
        since: u64,
        piece: u64,
        is_whole: bool,
        text: Weak<String>,
    },
    TurnEnded {
        session: String,
        turn: u64,
    },
    /// Updates from another host may have been lost.
    Missed,
}

#[derive(Default)]
pub struct Feeds {
    followed: Mutex<Followed>,
    pub pages: PageBudget,
    /// Carries updates to and from other hosts.
    placement: OnceLock<Arc<dyn Placement>>,
}

#[derive(Default)]
struct Followed {
    feeds: HashMap<String, Feed>,
    /// The sum of `bytes` over all feeds.
    bytes: usize,
}

struct Feed {
    sender: broadcast::Sender<FeedUpdate>,
    /// The newest progress texts, which some reader may not have read yet.
    texts: VecDeque<Arc<String>>,
    bytes: usize,
}

impl Feed {
    fn new() -> Self {
        Self { sender: broadcast::Sender::new(BACKLOG), texts: VecDeque::new(), bytes: 0 }
    }

    /// Drops the texts that have been read, and then the oldest until `most` bytes remain. Returns the number
    /// of bytes dropped.
    fn trim(&mut self, most: usize) -> usize {
        let (before, unread) = (self.bytes, self.sender.len());
        while self.texts.len() > unread || (self.bytes > most && self.texts.len() > 1) {
            self.bytes -= self.texts.pop_front().map_or(0, |text| text.len());
        }
        before - self.bytes
    }
}

impl Feeds {
    pub(super) fn share(&self, placement: Arc<dyn Placement>) {
        self.placement.get_or_init(|| placement);
    }

    pub fn subscribe(&self, session: &str) -> broadcast::Receiver<FeedUpdate> {
        let feeds = &mut self.followed.lock().feeds;
        self.placement.get().into_iter().for_each(|placement| placement.follow(session));
        feeds.entry(session.to_owned()).or_insert_with(Feed::new).sender.subscribe()
    }

    pub fn publish(&self, session: &str, update: impl Fn() -> Update) {
        self.publish_here(session, &update);
        self.placement.get().into_iter().for_each(|placement| placement.publish(session, &|| Some(update())));
    }

    pub(super) fn publish_here(&self, session: &str, update: impl FnOnce() -> Update) {
        let Followed { feeds, bytes } = &mut *self.followed.lock();
        let Some(feed) = feeds.get_mut(session) else { return };
        let mut keep = |text: String| {
            (feed.bytes, *bytes) = (feed.bytes + text.len(), *bytes + text.len());
            let text = Arc::new(text);
            feed.texts.push_back(Arc::clone(&text));
            Arc::downgrade(&text)
        };
        let update = match update() {
            Update::Committed(seq) => FeedUpdate::Committed(seq),
            Update::TurnEnded { session, turn } => FeedUpdate::TurnEnded { session, turn },
            Update::Progress { work, text, is_reasoning } => {
                FeedUpdate::Progress { work, text: keep(text.to_string()), is_reasoning }
            }
            Update::Said(Said { since, piece, is_whole, text }) => {
                FeedUpdate::Said { since, piece, is_whole, text: keep(text) }
            }
        };
        let _nobody_may_listen = feed.sender.send(update);
        *bytes -= feed.trim(if *bytes > ALL_UNREAD { LEAST_UNREAD } else { UNREAD });
    }

    /// Tells those who follow all sessions that a host has come or gone.
    pub(super) fn note_missed(&self) {
        self.followed.lock().feeds.get(EVERY_SESSION).map(|feed| feed.sender.send(FeedUpdate::Missed));
    }

    /// Ends the feed of a deleted session, on every host.
    pub fn end(&self, session: &str) {
        self.end_here(session);
        self.placement.get().into_iter().for_each(|placement| placement.publish(session, &|| None));
    }

    /// Replacing the sender closes the readers' channel. The next sweep then removes the feed, which has no
    /// readers.
    pub(super) fn end_here(&self, session: &str) {
        if let Some(feed) = self.followed.lock().feeds.get_mut(session) {
            feed.sender = broadcast::Sender::new(BACKLOG);
        }
    }

    pub(super) fn sweep(&self) {
        let Followed { feeds, bytes } = &mut *self.followed.lock();
        feeds.values_mut().filter(|feed| feed.bytes > 0).for_each(|feed| *bytes -= feed.trim(UNREAD));
        let unread = feeds.extract_if(|_, feed| feed.bytes == 0 && feed.sender.receiver_count() == 0);
        let unread = Vec::from_iter(unread.map(|(id, _)| id));
        if let Some(placement) = self.placement.get().filter(|_| !unread.is_empty()) {
            placement.unfollow(unread);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn progress_that_nobody_reads_is_bounded_and_a_reader_who_keeps_up_loses_none() {
        const PIECE: usize = 64 * 1024;
        let (feeds, text) = (Feeds::default(), Arc::<str>::from("x".repeat(PIECE)));
        let sessions = Vec::from_iter((0..100).map(|n| n.to_string()));
        let stalled = Vec::from_iter(sessions.iter().map(|session| feeds.subscribe(session)));
        for (count, session) in (1..).zip(&sessions) {
            let mut reader = feeds.subscribe(session);
            for _ in 0..20 {
                feeds.publish(session, || Update::Progress {
                    work: 1,
                    text: Arc::clone(&text),
                    is_reasoning: false,
                });
                assert!(
                    matches!(reader.try_recv(), Ok(FeedUpdate::Progress { text, .. }) if text.strong_count() == 1)
                );
            }
            assert!(feeds.followed.lock().bytes <= (count * UNREAD).min(ALL_UNREAD + count * PIECE));
        }
        drop(stalled);
        feeds.sweep();
        let followed = feeds.followed.lock();
        assert_eq!((followed.feeds.len(), followed.bytes), (0, 0));
    }
}
