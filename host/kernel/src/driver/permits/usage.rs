//! How much of each rate and limit is in use, and so how many more permits it allows.

use std::collections::{BTreeMap, VecDeque};

use crate::driver::Storage;
use crate::error::Result;
use crate::queues::{Bounds, Rate, Scope, running_session, starting_with};

/// A start that is this late still keeps to the even spacing, so that coarse timers do not lower a fast rate.
const CATCH_UP_US: u64 = 50_000;
/// A start is remembered for this long. Slower rates go by the stored time.
const REMEMBERED_MS: u64 = 10_000;
/// A stored start that is further ahead than this is from a clock that was wrong.
pub(super) const FAR_AHEAD_MS: u64 = 60_000;

#[derive(Default)]
pub(super) struct Usage {
    /// Added to each rate's window.
    pub margin_ms: u64,
    now: u64,
    pruned_at: u64,
    recent: BTreeMap<Scope, Recent>,
    /// What has been read in this round.
    stored: BTreeMap<Scope, Stored>,
    /// The earliest time at which a rate that has refused in this round allows more.
    pub next: Option<u64>,
    /// The sessions whose attempts fill a limit that has been read in this round.
    pub holders: Vec<String>,
}

#[derive(Default)]
struct Recent {
    /// Permits that have not been answered.
    out: u32,
    /// When each start was confirmed, which is no earlier than it began.
    starts: VecDeque<u64>,
    next_us: u64,
}

#[derive(Clone, Copy, Default)]
struct Stored {
    running: u32,
    last_start: Option<u64>,
}

impl Usage {
    pub fn begin_round(&mut self, now: u64) {
        let went_back = now < std::mem::replace(&mut self.now, now);
        (self.stored, self.next, self.holders) = Default::default();
        if went_back || now >= self.pruned_at + 1000 {
            self.pruned_at = now;
            self.recent.retain(|_, recent| {
                recent.next_us = recent.next_us.min((now + 1000) * 1000);
                recent.starts.iter_mut().for_each(|at| *at = now.min(*at));
                recent.starts.retain(|at| at + REMEMBERED_MS > now);
                recent.out > 0 || !recent.starts.is_empty()
            });
        }
    }

    /// Reads what [`Usage::room`] needs for these scopes, with one call for each kind of row.
    pub fn read(&mut self, storage: &dyn Storage, scopes: &[(Scope, Bounds)]) -> Result<()> {
        let unread = Vec::from_iter(scopes.iter().filter(|(scope, _)| !self.stored.contains_key(scope)));
        self.stored.extend(unread.iter().map(|(scope, _)| (scope.clone(), Stored::default())));

        let limited =
            Vec::from_iter(unread.iter().filter_map(|(scope, bounds)| Some((scope, bounds.limit?))));
        if let Some(most) = limited.iter().map(|(_, limit)| *limit).max() {
            let ranges = Vec::from_iter(limited.iter().map(|(scope, _)| scope.running_rows()));
            for ((scope, limit), rows) in limited.into_iter().zip(storage.queued(&ranges, most as usize)?) {
                self.stored.entry(scope.clone()).or_default().running = rows.len() as u32;
                let holders = rows.iter().filter(|_| rows.len() as u32 >= limit);
                self.holders.extend(holders.filter_map(|row| running_session(row).map(str::to_owned)));
            }
        }

        // A fast rate needs its stored start only until this host has given a permit under it.
        let needs_start =
            |scope, rate: Rate| rate.per_window().count == 1 || !self.recent.contains_key(scope);
        let rated =
            unread.iter().filter(|(scope, bounds)| bounds.rate.is_some_and(|it| needs_start(scope, it)));
        let ranges = Vec::from_iter(rated.map(|(scope, _)| starting_with(&scope.start_key())));
        if !ranges.is_empty() {
            for (scope, at) in
                storage.queued(&ranges, 1)?.iter().flatten().filter_map(|row| Scope::read_start(row))
            {
                self.stored.entry(scope).or_default().last_start =
                    (at <= self.now + FAR_AHEAD_MS).then_some(at);
            }
        }
        Ok(())
    }

    /// How many more permits all of these allow now.
    pub fn room(&mut self, scopes: &[(Scope, Bounds)]) -> u32 {
        scopes.iter().map(|(scope, bounds)| self.room_in(scope, *bounds)).min().unwrap_or(u32::MAX)
    }

    fn room_in(&mut self, scope: &Scope, Bounds { rate, limit }: Bounds) -> u32 {
        let (stored, unused) = (self.stored.get(scope).copied().unwrap_or_default(), &mut Recent::default());
        let recent = self.recent.get_mut(scope).unwrap_or(unused);
        let under_limit = limit.map_or(u32::MAX, |limit| limit.saturating_sub(stored.running + recent.out));
        let Some(rate) = rate.filter(|_| under_limit > 0) else { return under_limit };

        // A permit counts from when it is given until a window after its start. So however late some starts
        // are, no window holds more than its share.
        let (window, now) = (rate.per_window(), self.now);
        let window_ms = window.period_ms + self.margin_ms;
        while recent.starts.pop_front_if(|at| *at + window_ms <= now).is_some() {}
        let free = window.count.saturating_sub(recent.out + recent.starts.len() as u32);
        let waits = [
            recent.starts.front().filter(|_| free == 0).map(|at| at + window_ms),
            stored.last_start.map(|at| at + window_ms),
            (window.count > 1).then(|| recent.next_us.div_ceil(1000)),
        ];
        if let Some(until) = waits.into_iter().flatten().max().filter(|until| *until > now) {
            self.next = Some(self.next.map_or(until, |next| next.min(until)));
            return 0;
        }
        let late_us = Some((now * 1000).saturating_sub(recent.next_us)).filter(|late| *late <= CATCH_UP_US);
        under_limit.min(free).min(1 + (late_us.unwrap_or(0) / rate.interval_us()) as u32)
    }

    pub fn note_given(&mut self, scopes: &[(Scope, Bounds)]) {
        for (scope, bounds) in scopes {
            let (recent, now_us) = (self.recent.entry(scope.clone()).or_default(), self.now * 1000);
            recent.out += 1;
            if let Some(rate) = bounds.rate.filter(|rate| rate.per_window().count > 1) {
                let due = if recent.next_us + CATCH_UP_US >= now_us { recent.next_us } else { now_us };
                recent.next_us = due + rate.interval_us();
            }
        }
    }

    pub fn note_answered(&mut self, scopes: &[(Scope, Bounds)], started_by: Option<u64>) {
        for (scope, bounds) in scopes {
            let Some(recent) = self.recent.get_mut(scope) else { continue };
            recent.out -= 1;
            recent.starts.extend(started_by.filter(|_| bounds.rate.is_some()));
        }
    }

    pub fn is_in_use(&self, scope: &Scope) -> bool {
        self.recent.contains_key(scope)
    }
}
