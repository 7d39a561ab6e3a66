//! Where work waits for its turn.

use std::fmt::Display;

const TOP_PRIORITY: i32 = 100;

/// A place in one of the config's queues, for [`Work::queue`](crate::Work::queue). A name alone converts
/// into one.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use = "a queue does nothing until it is given to work"]
pub struct Queue {
    pub(crate) name: String,
    pub(crate) key: Option<String>,
    pub(crate) priority: Option<i32>,
}

impl Queue {
    /// The config's `[queue.NAME]`.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), key: None, priority: None }
    }

    /// Says whose work it is, such as by a customer's id. The queue's `per_key` bounds count by it.
    pub fn key(self, key: impl Display) -> Self {
        Self { key: Some(key.to_string()), ..self }
    }

    /// Work with a higher priority starts first. The default is 0.
    ///
    /// # Panics
    /// If it is not from -100 to 100.
    #[track_caller]
    pub fn priority(self, priority: i32) -> Self {
        assert!(
            (-TOP_PRIORITY..=TOP_PRIORITY).contains(&priority),
            "`priority` must be a whole number from -{TOP_PRIORITY} to {TOP_PRIORITY}, not {priority}"
        );
        Self { priority: Some(priority), ..self }
    }
}

impl From<&str> for Queue {
    fn from(name: &str) -> Self {
        Self::new(name)
    }
}

impl From<String> for Queue {
    fn from(name: String) -> Self {
        Self::new(name)
    }
}
