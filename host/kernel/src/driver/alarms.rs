//! When each session must next be woken. Only the alarms that are near are kept in memory, so a
//! session that sleeps for long costs none.

use std::collections::BTreeSet;
use std::sync::Arc;

use parking_lot::Mutex;

use super::{Clock, Duty, Storage};
use crate::error::Result;
use crate::stored::Due;

/// A host looks at its alarms and reads the stored ones at least this often, since the clock can jump.
pub const LONGEST_SLEEP_MS: u64 = 1000;
/// How far ahead the stored alarms are read, and how many at a time.
const AHEAD_MS: u64 = 3 * LONGEST_SLEEP_MS;
const PAGE: usize = 1024;

pub struct Alarms {
    clock: Arc<dyn Clock>,
    /// Whether each reading starts again from the earliest time. That is needed on a shared store, where
    /// another host may release a session whose time has already been read past.
    rereads: bool,
    near: Mutex<Near>,
}

#[derive(Default)]
struct Near {
    set: BTreeSet<(u64, Arc<str>)>,
    /// Stored alarms after this time are yet to be read. `None` if this host never reads them.
    horizon: Option<u64>,
    /// Where the last page ended.
    cursor: Due,
    was_page_full: bool,
}

impl Alarms {
    pub(super) fn new(clock: Arc<dyn Clock>, rereads: bool) -> Self {
        Self { clock, rereads, near: Mutex::default() }
    }

    /// Replaces the session's alarm at the time `old` with one at `new`.
    pub fn set(&self, session: &Arc<str>, old: Option<u64>, new: Option<u64>) {
        let set = &mut self.near.lock().set;
        if let Some(at) = old {
            set.remove(&(at, Arc::clone(session)));
        }
        if let Some(at) = new {
            if at < self.clock.now_ms().saturating_add(LONGEST_SLEEP_MS)
                && set.first().is_none_or(|(first, _)| at < *first)
            {
                self.clock.wake(Duty::RingAlarms);
            }
            set.insert((at, Arc::clone(session)));
        }
    }

    /// Forgets an alarm that is stored, if it will be read from the store in time.
    pub(super) fn leave_to_store(&self, session: &Arc<str>, at: u64) {
        let mut near = self.near.lock();
        if near.horizon.is_some_and(|horizon| at > horizon) {
            near.set.remove(&(at, Arc::clone(session)));
        }
    }

    /// Whether this host loads every stored session that is due, and not only those that are sent something.
    pub fn reads_store(&self) -> bool {
        self.near.lock().horizon.is_some()
    }

    pub fn next(&self) -> Option<u64> {
        self.near.lock().set.first().map(|(at, _)| *at)
    }

    /// Takes the earliest alarm if it is due. The caller posts [`super::Mail::Wake`] to its session.
    pub fn pop_due(&self, now: u64) -> Option<Arc<str>> {
        let set = &mut self.near.lock().set;
        set.first().filter(|(at, _)| *at <= now)?;
        set.pop_first().map(|(_, session)| session)
    }

    /// Sets the next page of stored alarms, and says whether more may be near. One caller at a time.
    pub fn read_stored(&self, storage: &dyn Storage) -> Result<bool> {
        let mut near = self.near.lock();
        let starts_over = !std::mem::take(&mut near.was_page_full) && self.rereads;
        let after = if starts_over { Due::default() } else { near.cursor.clone() };
        // The horizon never goes back, even if the clock does.
        let until = near.horizon.unwrap_or_default().max(self.clock.now_ms().saturating_add(AHEAD_MS));
        near.horizon = Some(until);
        drop(near);
        let mut page = storage.due(&after, until, PAGE)?;
        page.iter().for_each(|(at, session)| self.set(&Arc::from(&**session), None, Some(*at)));
        let (is_full, mut near) = (page.len() == PAGE, self.near.lock());
        near.cursor = page.pop().filter(|_| is_full).unwrap_or((until.saturating_add(1), String::new()));
        near.was_page_full = is_full;
        Ok(is_full)
    }

    /// Whether alarms of the last page have yet to ring. The next page waits for them, which bounds the memory.
    pub fn has_unrung_page(&self) -> bool {
        let near = self.near.lock();
        near.was_page_full && near.set.first().is_some_and(|(at, _)| *at <= near.cursor.0)
    }
}
