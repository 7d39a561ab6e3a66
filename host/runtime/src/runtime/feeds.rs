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

const BACKLOG: usize = 1024;
/// The most bytes of progress that are kept for slow readers: per session, and over all sessions.
const UNREAD: usize = 1 << 20;
const ALL_UNREAD: usize = 64 << 20;
/// The bytes that each session may keep even when the total is over `ALL_UNREAD`.
const LEAST_UNREAD: usize = 16 * 1024;

/// An [`Update`] as a reader gets it.
#[derive(Clone)]
pub enum FeedUpdate {
    Committed(u64),
    Progress { work: u64, text: FeedText, is_reasoning: bool },
    Said { since: u64, piece: u64, is_whole: bool, text: FeedText },
    TurnEnded { session: String, turn: u64 },
    Missed,
}

/// The update owns its text, so a reader that has received the one cannot find the other freed.
#[derive(Clone)]
pub struct FeedText(Arc<TextSlot>);

type TextSlot = Mutex<Option<String>>;

impl FeedText {
    /// `None` if the reader was too far behind.
    pub fn get(&self) -> Option<String> {
        self.0.lock().clone()
    }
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
    /// The newest progress texts, which some reader may not have read yet, with their sizes.
    texts: VecDeque<(Weak<TextSlot>, usize)>,
    bytes: usize,
}

impl Feed {
    fn new() -> Self {
        Self { sender: broadcast::Sender::new(BACKLOG), texts: VecDeque::new(), bytes: 0 }
    }

    /// Forgets the texts that have been read, and empties the oldest until `most` bytes remain. Returns the
    /// number of bytes freed.
    fn trim(&mut self, most: usize) -> usize {
        let before = self.bytes;
        while let Some((text, size)) = self.texts.front() {
            match text.upgrade() {
                Some(unread) if self.bytes > most && self.texts.len() > 1 => *unread.lock() = None,
                Some(_) => break,
                None => {}
            }
            self.bytes -= size;
            self.texts.pop_front();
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
            let (size, text) = (text.len(), Arc::new(Mutex::new(Some(text))));
            (feed.bytes, *bytes) = (feed.bytes + size, *bytes + size);
            feed.texts.push_back((Arc::downgrade(&text), size));
            FeedText(text)
        };
        let update = match update() {
            Update::Committed(seq) => FeedUpdate::Committed(seq),
            Update::Missed => FeedUpdate::Missed,
            Update::TurnEnded { session, turn } => FeedUpdate::TurnEnded { session, turn },
            Update::Progress { work, text, is_reasoning } => {
                FeedUpdate::Progress { work, text: keep(text.to_string()), is_reasoning }
            }
            Update::Said(Said { since, piece, is_whole, text }) => {
                FeedUpdate::Said { since, piece, is_whole, text: keep(text) }
            }
        };
        // It fails if nobody listens.
        drop(feed.sender.send(update));
        *bytes -= feed.trim(if *bytes > ALL_UNREAD { LEAST_UNREAD } else { UNREAD });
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

    fn progress(text: &str) -> Update {
        Update::Progress { work: 1, text: text.into(), is_reasoning: false }
    }

    fn text_of(update: FeedUpdate) -> Option<String> {
        let FeedUpdate::Progress { text, .. } = update else { panic!("not progress") };
        text.get()
    }

    #[test]
    fn a_received_piece_keeps_its_text_when_the_next_is_published_before_it_is_read() {
        let feeds = Feeds::default();
        let mut reader = feeds.subscribe("ada");
        feeds.publish("ada", || progress("You "));
        let received = reader.try_recv().unwrap();
        feeds.publish("ada", || progress("said"));
        feeds.sweep();
        assert_eq!(text_of(received).as_deref(), Some("You "));
    }

    #[test]
    fn progress_that_nobody_reads_is_bounded_and_a_reader_who_keeps_up_loses_none() {
        const PIECE: usize = 64 * 1024;
        let (feeds, text) = (Feeds::default(), "x".repeat(PIECE));
        let sessions = Vec::from_iter((0..100).map(|n| n.to_string()));
        let mut stalled = Vec::from_iter(sessions.iter().map(|session| feeds.subscribe(session)));
        for (count, session) in (1..).zip(&sessions) {
            let mut reader = feeds.subscribe(session);
            for _ in 0..20 {
                feeds.publish(session, || progress(&text));
                assert_eq!(text_of(reader.try_recv().unwrap()).as_deref(), Some(&*text));
            }
            assert!(feeds.followed.lock().bytes <= (count * UNREAD).min(ALL_UNREAD + count * PIECE));
        }
        assert_eq!(text_of(stalled[0].try_recv().unwrap()), None);
        drop(stalled);
        feeds.sweep();
        let followed = feeds.followed.lock();
        assert_eq!((followed.feeds.len(), followed.bytes), (0, 0));
    }
}
