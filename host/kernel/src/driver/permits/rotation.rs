//! Chooses who is next in one wait list.
//!
//! Keys take turns, in laps over the stored rows, and within a key the oldest waiter is first. A key that comes
//! during a lap waits for the next, so that a lap ends however many keys come.

use std::collections::VecDeque;

use super::usage::Usage;
use crate::driver::Storage;
use crate::error::{Error, Result};
use crate::queues::{WaitList, Waiter, starting_with};
use crate::setup::Setup;

const FIRST_PAGE: usize = 8;
const LARGEST_PAGE: usize = 512;

#[derive(Default)]
pub(super) struct Rotation {
    /// The key that had the last turn in this lap.
    pub last_key: Option<String>,
    lap_began: u64,
}

/// One search of a list.
pub(super) struct Search<'a> {
    pub list: &'a WaitList,
    pub storage: &'a dyn Storage,
    pub setup: &'a Setup,
    pub usage: &'a mut Usage,
    /// Whether a waiter may be given a permit, if its key has room.
    pub is_eligible: &'a dyn Fn(&Waiter) -> bool,
    pub rows_read: &'a mut u64,
}

impl Rotation {
    /// Up to `wanted` waiters whose keys have room, in the order in which to serve them.
    pub fn next(&mut self, search: &mut Search, wanted: usize, now: u64) -> Result<VecDeque<Waiter>> {
        if let Some(last) = &self.last_key {
            let mut keys =
                search.keys(starting_with(&search.list.row_key(last)).end, self.lap_began, wanted, 1)?;
            if !keys.is_empty() {
                return Ok(keys.iter_mut().filter_map(VecDeque::pop_front).collect());
            }
        }
        (self.last_key, self.lap_began) = (None, now);
        let mut keys = search.keys(search.list.prefix().into_bytes(), u64::MAX, wanted, wanted)?;
        let mut waiters = VecDeque::new();
        while !keys.is_empty() && waiters.len() < wanted {
            waiters.extend(keys.iter_mut().filter_map(VecDeque::pop_front));
            keys.retain(|rest| !rest.is_empty());
        }
        waiters.truncate(wanted);
        Ok(waiters)
    }
}

impl Search<'_> {
    /// For up to `wanted` keys from the row `from` on, up to `each` of the key's waiters that came by the time `until`.
    fn keys(
        &mut self,
        mut from: Vec<u8>,
        until: u64,
        wanted: usize,
        each: usize,
    ) -> Result<Vec<VecDeque<Waiter>>> {
        let (end, mut size) = (starting_with(&self.list.prefix()).end, FIRST_PAGE.max(wanted));
        let (mut keys, bounds) =
            (Vec::<VecDeque<Waiter>>::new(), |key: &str| self.setup.bounds_of_key(&self.list.queue, key));
        loop {
            let mut rows = self.storage.queued(&[from..end.clone()], size)?.pop().unwrap_or_default();
            *self.rows_read += rows.len() as u64;
            let page = rows.iter().map(|row| read_waiter(row)).collect::<Result<Vec<_>>>()?;
            let mut scopes = Vec::from_iter(page.iter().filter_map(|waiter| bounds(&waiter.key)));
            scopes.dedup();
            self.usage.read(self.storage, &scopes)?;
            // The key of the last row, if no more of its rows are wanted.
            let mut finished = None;
            for waiter in page {
                let room = (self.usage.room(bounds(&waiter.key).as_slice()) as usize).min(each);
                let taken = keys.last().filter(|last| last[0].key == waiter.key).map_or(0, VecDeque::len);
                finished = (taken >= room || waiter.since > until).then(|| waiter.key.clone());
                if finished.is_some() || !(self.is_eligible)(&waiter) {
                    continue;
                }
                if taken == 0 && keys.len() == wanted {
                    return Ok(keys);
                }
                match keys.last_mut().filter(|_| taken > 0) {
                    Some(last) => last.push_back(waiter),
                    None => keys.push(VecDeque::from([waiter])),
                }
            }
            let is_last_page = rows.len() < size || keys.len() == wanted;
            let Some(last) = rows.pop().filter(|_| !is_last_page) else { return Ok(keys) };
            from =
                finished.map_or([last, vec![0]].concat(), |key| starting_with(&self.list.row_key(&key)).end);
            size = (size * 4).min(LARGEST_PAGE);
        }
    }
}

pub(super) fn read_waiter(row: &[u8]) -> Result<Waiter> {
    Waiter::read(row).ok_or_else(|| Error::damaged("a row of queued work cannot be read"))
}
