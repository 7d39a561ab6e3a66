//! Tells those who follow a session that there is news. A reader that falls behind holds nothing
//! back: it loses progress, and reads the records from the store.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::broadcast;

const BACKLOG: usize = 1024;

#[derive(Clone, Debug)]
pub(crate) enum Live {
    /// The records up to this one are durable.
    Committed(u64),
    Progress {
        work: u64,
        text: Arc<str>,
    },
}

#[derive(Default)]
pub(crate) struct Feeds(Mutex<HashMap<String, broadcast::Sender<Live>>>);

impl Feeds {
    pub fn subscribe(&self, session: &str) -> broadcast::Receiver<Live> {
        self.0.lock().entry(session.to_owned()).or_insert_with(|| broadcast::Sender::new(BACKLOG)).subscribe()
    }

    pub fn publish(&self, session: &str, news: impl FnOnce() -> Live) {
        if let Some(feed) = self.0.lock().get(session) {
            let _nobody_may_listen = feed.send(news());
        }
    }

    /// The session is deleted.
    pub fn end(&self, session: &str) {
        self.0.lock().remove(session);
    }

    pub(super) fn sweep(&self) {
        self.0.lock().retain(|_, feed| feed.receiver_count() > 0);
    }
}
