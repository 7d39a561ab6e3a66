//! A limit that sessions share. Work starts only once its session has been given a place.
//!
//! Sessions that wait get one place each in turn, so a wide batch holds back no other session for
//! longer than one of its items runs.

use std::collections::{BTreeMap, VecDeque};

/// `W` names who waits.
pub struct Limit<W> {
    size: u32,
    taken: u32,
    /// Those who wait, in the order in which they are served. Each is in it once.
    queue: VecDeque<W>,
    /// How many each of those still wants, which may be none.
    wanted: BTreeMap<W, u32>,
    wanted_in_all: u64,
}

impl<W: Ord + Clone> Limit<W> {
    pub fn new(size: u32) -> Self {
        Self { size, taken: 0, queue: VecDeque::new(), wanted: BTreeMap::new(), wanted_in_all: 0 }
    }

    /// Places that are taken stay so, even past a lower limit.
    pub fn resize(&mut self, size: u32) {
        self.size = size;
    }

    /// Says that `who` now wants `count` more, and gives how many it gets at once. It waits for the rest.
    pub fn ask(&mut self, who: &W, count: u32) -> u32 {
        self.wanted_in_all -= u64::from(self.wanted.get(who).copied().unwrap_or(0));
        let given = if self.wanted_in_all == 0 { count.min(self.free()) } else { 0 };
        self.taken += given;
        let rest = count - given;
        self.wanted_in_all += u64::from(rest);
        match self.wanted.get_mut(who) {
            Some(wanted) => *wanted = rest,
            None if rest > 0 => {
                self.wanted.insert(who.clone(), rest);
                self.queue.push_back(who.clone());
            }
            None => {}
        }
        given
    }

    pub fn taken(&self) -> u32 {
        self.taken
    }

    /// Takes a place even if none is free, for work that is under way already.
    pub fn occupy(&mut self) {
        self.taken += 1;
    }

    pub fn release(&mut self) {
        self.taken -= 1;
    }

    /// Whether [`Limit::hand_out`] has anything to do.
    pub fn can_hand_out(&self) -> bool {
        self.free() > 0 && !self.queue.is_empty()
    }

    /// Gives one free place to whoever is next.
    pub fn hand_out(&mut self) -> Option<W> {
        while self.free() > 0 {
            let who = self.queue.pop_front()?;
            let wanted = self.wanted.remove(&who).unwrap_or(0);
            if wanted > 1 {
                self.wanted.insert(who.clone(), wanted - 1);
                self.queue.push_back(who.clone());
            }
            if wanted > 0 {
                (self.taken, self.wanted_in_all) = (self.taken + 1, self.wanted_in_all - 1);
                return Some(who);
            }
        }
        None
    }

    fn free(&self) -> u32 {
        self.size.saturating_sub(self.taken)
    }
}
