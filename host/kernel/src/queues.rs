//! Rates and queues, and the rows in which a store keeps the work that waits for them.
//!
//! A row is a key and a value, and a store reads rows in the order of the two joined. There are three kinds:
//!
//! - A *waiter* says that a session has work in one [`WaitList`] and with one key, and since when.
//! - A *running* row is one attempt that counts against its queue's limits.
//! - A *start* row has the time of the last start under one rate. It belongs to the host, and not to a session.
//!
//! No name holds a control character, so a zero ends each, and no key is the start of another.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::program::is_default;

/// Priorities go from minus this to this.
pub const TOP_PRIORITY: i8 = 100;

const WAITER: char = 'w';
const RUNNING: char = 'r';
const START: char = 's';
/// Hex digits of a time or of a work's id.
const DIGITS: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rate {
    pub count: u32,
    pub period_ms: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Bounds {
    pub rate: Option<Rate>,
    /// How many attempts may be under way at once.
    pub limit: Option<u32>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct QueueRules {
    pub all: Bounds,
    pub per_key: Bounds,
}

/// The queue that a piece of work has joined.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct InQueue {
    pub name: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub key: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub priority: i8,
}

/// All the work that waits with one queue, priority and executor. The queue is empty if only a rate holds it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct WaitList {
    pub queue: String,
    pub priority: i8,
    pub executor: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Waiter {
    pub list: WaitList,
    pub key: String,
    /// It grows each time that one of the session's pieces starts, so sessions take turns.
    pub since: u64,
    pub session: String,
}

/// What one [`Bounds`] covers: an executor or a family of them, a queue, or one key of a queue.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Scope(String);

impl Rate {
    /// The even spacing of starts, in microseconds.
    pub fn interval_us(self) -> u64 {
        (self.period_ms * 1000).div_ceil(self.count.into())
    }

    /// The same rate, as so many starts in a period of about a second. A slow rate has one start in its interval.
    pub fn per_window(self) -> Self {
        let count = (u64::from(self.count) * 1000 / self.period_ms).max(1);
        Self { count: count as u32, period_ms: (count * self.period_ms).div_ceil(self.count.into()) }
    }
}

impl WaitList {
    /// The start of its waiters' keys.
    pub fn prefix(&self) -> String {
        let Self { queue, priority, executor } = self;
        format!("{WAITER}{queue}\0{:02x}{executor}\0", priority.cast_unsigned())
    }

    pub fn row_key(&self, key: &str) -> String {
        format!("{}{key}\0", self.prefix())
    }

    /// The rows of every list.
    pub fn all_rows() -> Range<Vec<u8>> {
        starting_with(&WAITER.to_string())
    }
}

impl Waiter {
    pub fn row_value(since: u64, session: &str) -> String {
        format!("{since:0DIGITS$x}{session}")
    }

    pub fn read(row: &[u8]) -> Option<Self> {
        let mut parts = str::from_utf8(row).ok()?.strip_prefix(WAITER)?.splitn(4, '\0');
        let (queue, (priority, executor)) = (parts.next()?.to_owned(), parts.next()?.split_at_checked(2)?);
        let (key, (since, session)) = (parts.next()?.to_owned(), parts.next()?.split_at_checked(DIGITS)?);
        let priority = u8::from_str_radix(priority, 16).ok()?.cast_signed();
        let list = WaitList { queue, priority, executor: executor.to_owned() };
        Some(Self { list, key, since: u64::from_str_radix(since, 16).ok()?, session: session.to_owned() })
    }
}

impl Scope {
    pub fn executor(name: &str) -> Self {
        Self(format!("e{name}\0"))
    }

    pub fn queue(name: &str) -> Self {
        Self(format!("q{name}\0"))
    }

    pub fn key(queue: &str, key: &str) -> Self {
        Self(format!("q{queue}\0{key}\0"))
    }

    /// A queue's include those of its keys.
    pub fn running_rows(&self) -> Range<Vec<u8>> {
        starting_with(&format!("{RUNNING}{}", self.0))
    }

    /// The row's value is the session's id.
    pub(crate) fn running_key(&self, work: u64) -> String {
        format!("{RUNNING}{}{work:0DIGITS$x}", self.0)
    }

    pub fn start_key(&self) -> String {
        format!("{START}{}\u{1}", self.0)
    }

    pub fn start_value(at: u64) -> String {
        format!("{at:0DIGITS$x}")
    }

    pub fn all_start_rows() -> Range<Vec<u8>> {
        starting_with(&START.to_string())
    }

    pub fn read_start(row: &[u8]) -> Option<(Self, u64)> {
        let (scope, at) = str::from_utf8(row).ok()?.strip_prefix(START)?.split_once('\u{1}')?;
        Some((Self(scope.to_owned()), u64::from_str_radix(at, 16).ok()?))
    }
}

/// The session of a running row.
pub fn running_session(row: &[u8]) -> Option<&str> {
    str::from_utf8(row).ok()?.rsplit_once('\0')?.1.get(DIGITS..)
}

/// UTF-8 never holds the byte 0xff, so that ends the range.
pub fn starting_with(prefix: &str) -> Range<Vec<u8>> {
    prefix.as_bytes().to_vec()..[prefix.as_bytes(), &[0xff]].concat()
}
