//! The way back to whoever sent a piece of mail.

use std::sync::{Arc, Weak};

use crate::error::{Error, Result};

type Tell<T> = Box<dyn FnOnce(Option<Result<T>>) + Send>;

/// Calls its function exactly once: with the result, or with `None` if it is dropped unanswered.
///
/// A reply may be dropped under any of the driver's locks, so on `None` the function must not post mail.
pub struct Reply<T> {
    tell: Option<Tell<T>>,
    interest: Option<Weak<()>>,
    /// Whether it goes to another host.
    pub(super) is_for_peer: bool,
}

/// Held by a caller for as long as it wants its reply. A wait that nobody wants keeps no session in memory.
pub struct Interest {
    _alive: Arc<()>,
}

impl<T> Reply<T> {
    pub fn new(tell: impl FnOnce(Option<Result<T>>) + Send + 'static) -> Self {
        Self { tell: Some(Box::new(tell)), interest: None, is_for_peer: false }
    }

    /// For a caller that may go away.
    pub fn with_interest(tell: impl FnOnce(Option<Result<T>>) + Send + 'static) -> (Self, Interest) {
        let alive = Arc::new(());
        (
            Self { tell: Some(Box::new(tell)), interest: Some(Arc::downgrade(&alive)), is_for_peer: false },
            Interest { _alive: alive },
        )
    }

    pub fn send(mut self, result: Result<T>) {
        if let Some(tell) = self.tell.take() {
            tell(Some(result));
        }
    }

    pub fn is_abandoned(&self) -> bool {
        self.interest.as_ref().is_some_and(|interest| interest.strong_count() == 0)
    }
}

impl<T: Send + 'static> Reply<T> {
    /// The reply for a wait on children's stops, after which this one is sent `value`.
    pub(super) fn after_child_stops(self, value: T) -> Reply<()> {
        // Never `Closing`, on which a caller would stop the session again.
        let unsure = |why| Error::Unavailable(format!("the stop may not have reached every child: {why}"));
        Reply::new(move |result| {
            if let Some(result) = result {
                self.send(result.map(|()| value).map_err(unsure));
            }
        })
    }
}

impl<T> Drop for Reply<T> {
    fn drop(&mut self) {
        if let Some(tell) = self.tell.take() {
            tell(None);
        }
    }
}
