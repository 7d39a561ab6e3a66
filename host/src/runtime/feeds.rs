//! Tells those who follow a session that there is news. A reader that falls behind holds nothing
//! back: it loses progress, and reads the records from the store.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::broadcast;

use super::cluster::Relay;

const BACKLOG: usize = 1024;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Live {
    /// The records up to this one are durable.
    Committed(u64),
    Progress {
        work: u64,
        text: Arc<str>,
    },
}

#[derive(Default)]
pub(crate) struct Feeds {
    feeds: Mutex<HashMap<String, broadcast::Sender<Live>>>,
    /// Present if other hosts have news too, and want ours.
    relay: OnceLock<Arc<Relay>>,
}

impl Feeds {
    pub(super) fn share(&self, relay: Arc<Relay>) {
        self.relay.get_or_init(|| relay);
    }

    pub fn subscribe(&self, session: &str) -> broadcast::Receiver<Live> {
        let mut feeds = self.feeds.lock();
        self.relay.get().into_iter().for_each(|relay| relay.follow(session));
        feeds.entry(session.to_owned()).or_insert_with(|| broadcast::Sender::new(BACKLOG)).subscribe()
    }

    pub fn publish(&self, session: &str, news: impl Fn() -> Live) {
        self.publish_here(session, &news);
        self.relay.get().into_iter().for_each(|relay| relay.tell_followers(session, || Some(news())));
    }

    pub(super) fn publish_here(&self, session: &str, news: impl FnOnce() -> Live) {
        if let Some(feed) = self.feeds.lock().get(session) {
            let _nobody_may_listen = feed.send(news());
        }
    }

    /// The session is deleted.
    pub fn end(&self, session: &str) {
        self.end_here(session);
        self.relay.get().into_iter().for_each(|relay| relay.tell_followers(session, || None));
    }

    /// Its readers find the channel closed, and the next sweep finds that it has none.
    pub(super) fn end_here(&self, session: &str) {
        if let Some(feed) = self.feeds.lock().get_mut(session) {
            *feed = broadcast::Sender::new(BACKLOG);
        }
    }

    pub(super) fn sweep(&self) {
        let mut feeds = self.feeds.lock();
        let unread: Vec<_> =
            feeds.extract_if(|_, feed| feed.receiver_count() == 0).map(|(id, _)| id).collect();
        if let Some(relay) = self.relay.get().filter(|_| !unread.is_empty()) {
            relay.unfollow(unread);
        }
    }
}
