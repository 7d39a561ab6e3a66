//! Gives out the permits with which work under a rate or in a queue starts. One host of a deployment does so.
//!
//! Who waits and what runs is read from the store, where each session's commits put it. So only the permits that
//! are out are in memory, and another host can take over once they have expired.

mod rotation;
mod usage;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use parking_lot::Mutex;

use self::rotation::{Rotation, Search, read_waiter};
use self::usage::{FAR_AHEAD_MS, Usage};
use super::{Driver, Duty, Mail, Reply, Storage};
use crate::error::Result;
use crate::queues::{Bounds, Scope, WaitList, Waiter, starting_with};
use crate::session::{Permit, PermitUse};
use crate::setup::Setup;

/// How long a permit is good for.
pub const PERMIT_MS: u64 = 2000;
/// Permits that one list may have out. Each keeps a session in memory.
const MOST_OUT: usize = 256;
/// After a permit has expired unused, the other executors of its queue go first for this long.
const STALL_MS: u64 = 10_000;
/// How long a session that cannot take a permit is passed over.
const PASS_OVER_MS: u64 = 1000;
/// That doubles with each permit in a row whose fate is unknown, up to this. Each of those costs a rate one start.
const LONGEST_PASS_OVER_MS: u64 = 300_000;
/// After a round that has read over `LONG_ROUND` rows there is a pause, of a millisecond for each `ROWS_PER_MS`.
const LONG_ROUND: u64 = 4096;
const ROWS_PER_MS: u64 = 64;
const STARTS_PAGE: usize = 1024;

#[derive(Default)]
pub struct Permits {
    not_before: u64,
    usage: Usage,
    lists: BTreeMap<WaitList, List>,
    /// Filled by the replies to permits.
    answers: Arc<Mutex<Vec<Answer>>>,
    /// Until when, by session.
    passed_over: BTreeMap<String, u64>,
    /// By session whose last permit has an unknown fate: how long it was passed over, and until when that is remembered.
    failing: BTreeMap<String, (u64, u64)>,
    /// Until when, by queue and executor.
    stalled: BTreeMap<(String, String), u64>,
    /// For each queue, the value of `given` at its last permit.
    served: BTreeMap<String, u64>,
    given: u64,
    /// The sessions that have been loaded because they filled a limit.
    woken: BTreeSet<String>,
    /// When the last round was.
    now: u64,
}

#[derive(Default)]
struct List {
    rotation: Rotation,
    /// The key and session of each permit that is out.
    out: BTreeSet<(String, String)>,
    /// Those whose permits have just expired. They go first, so that they keep their turns for a place.
    renewals: VecDeque<Waiter>,
    served: u64,
}

struct Answer {
    waiter: Waiter,
    scopes: Vec<(Scope, Bounds)>,
    /// `None` if nobody knows.
    used: Option<PermitUse>,
    at: u64,
}

#[derive(Default)]
pub struct Round {
    pub given: usize,
    /// Whether any work waits, or any permit is out.
    pub is_in_use: bool,
    /// The queues that work waits for and the config lacks.
    pub missing: BTreeSet<String>,
    /// When the next round is due, even if [`Duty::GivePermits`] is not asked for.
    pub next: Option<u64>,
}

impl Permits {
    /// It gives none before the time `not_before`. `margin_ms` is added to each rate's window, for the time that
    /// work takes to reach whoever counts it.
    pub fn new(not_before: u64, margin_ms: u64) -> Self {
        let mut permits = Self { not_before, ..Self::default() };
        permits.usage.margin_ms = margin_ms;
        permits
    }

    pub fn any_work_waits(storage: &dyn Storage) -> Result<bool> {
        Ok(storage.queued(&[WaitList::all_rows()], 1)?.iter().any(|rows| !rows.is_empty()))
    }

    /// Gives every permit that the rates and limits allow now.
    pub fn give<L: Send + 'static>(
        &mut self,
        driver: &Driver<L>,
        storage: &dyn Storage,
        setup: &Setup,
    ) -> Result<Round> {
        self.set_time(driver.clock.now_ms());
        if self.now < self.not_before {
            return Ok(Round { is_in_use: true, next: Some(self.not_before), ..Round::default() });
        }
        // Before any read, so that the store has every start whose permit no longer counts.
        self.take_answers();
        let (lists, before, mut rows_read) = (stored_lists(storage)?, self.given, 0);
        self.lists.retain(|name, list| lists.contains(name) || !list.out.is_empty());
        self.served.retain(|queue, _| lists.iter().any(|list| list.queue == *queue));
        let is_in_use = !lists.is_empty() || !self.lists.is_empty();
        let (unknown, known): (Vec<_>, Vec<_>) =
            lists.into_iter().partition(|list| setup.lacks_queue(&list.queue));
        let missing = unknown.into_iter().map(|list| list.queue).collect();
        let mut open = Vec::from_iter(known.into_iter().map(|list| (list, VecDeque::new())));
        while let Some(at) = (0..open.len()).min_by_key(|at| self.rank(&open[*at].0)) {
            if self.awaits_higher_priority(&open[at].0) {
                open.swap_remove(at);
                continue;
            }
            let (name, chosen) = &mut open[at];
            let mut scopes = setup.bounds_of(&name.executor, &name.queue);
            self.usage.read(storage, &scopes)?;
            let list = self.lists.entry(name.clone()).or_default();
            let room = (self.usage.room(&scopes) as usize).min(MOST_OUT - list.out.len());
            if room > 0 && chosen.is_empty() {
                let is_eligible = |waiter: &Waiter| {
                    !list.out.contains(&(waiter.key.clone(), waiter.session.clone()))
                        && !self.passed_over.contains_key(&waiter.session)
                        && !driver.scheduler.is_withheld(&waiter.session)
                        && (driver.alarms.reads_store() || driver.scheduler.is_in_memory(&waiter.session))
                };
                let (usage, rows_read) = (&mut self.usage, &mut rows_read);
                let search =
                    &mut Search { list: name, storage, setup, usage, is_eligible: &is_eligible, rows_read };
                *chosen = match list.renewals.pop_front() {
                    Some(renewal) => VecDeque::from([renewal]),
                    None => list.rotation.next(search, room, self.now)?,
                };
            }
            let Some(waiter) = chosen.pop_front().filter(|_| room > 0) else {
                list.renewals.clear();
                open.swap_remove(at);
                continue;
            };
            // Another list may have taken the key's room since the waiter was chosen.
            let of_key = setup.bounds_of_key(&name.queue, &waiter.key);
            self.usage.read(storage, of_key.as_slice())?;
            if self.usage.room(of_key.as_slice()) > 0 {
                scopes.extend(of_key);
                self.give_one(driver, waiter, scopes);
            }
        }
        self.wake_holders(driver);
        if rows_read > LONG_ROUND + (self.given - before) * MOST_OUT as u64 {
            self.not_before = driver.clock.now_ms() + rows_read / ROWS_PER_MS;
        }
        let next = self.usage.next.into_iter().chain(self.passed_over.values().copied()).min();
        Ok(Round { given: (self.given - before) as usize, is_in_use, missing, next })
    }

    fn set_time(&mut self, now: u64) {
        // If the clock has gone back, each wait keeps its length.
        let back = std::mem::replace(&mut self.now, now).saturating_sub(now);
        let is_left = |until: &mut u64| {
            *until = until.saturating_sub(back);
            *until > now
        };
        is_left(&mut self.not_before);
        self.passed_over.retain(|_, until| is_left(until));
        self.failing.retain(|_, (_, until)| is_left(until));
        self.stalled.retain(|_, until| is_left(until));
        self.usage.begin_round(now);
    }

    /// The least is served first. Queues take turns, and so do the lists of one queue and priority.
    fn rank(&self, name: &WaitList) -> (bool, u64, Reverse<i8>, u64) {
        let served = self.lists.get(name).map_or(0, |list| list.served);
        (
            self.is_stalled(name),
            self.served.get(&name.queue).copied().unwrap_or(0),
            Reverse(name.priority),
            served,
        )
    }

    fn is_stalled(&self, name: &WaitList) -> bool {
        self.stalled.keys().any(|(queue, executor)| (queue, executor) == (&name.queue, &name.executor))
    }

    /// A session's next piece of work is stored as a waiter only once the permit for the one before is answered.
    fn awaits_higher_priority(&self, name: &WaitList) -> bool {
        self.lists.iter().any(|(other, list)| {
            (other.queue == name.queue && other.priority > name.priority && !list.out.is_empty())
                && (other.executor == name.executor || !self.is_stalled(other))
        })
    }

    fn give_one<L: Send + 'static>(
        &mut self,
        driver: &Driver<L>,
        waiter: Waiter,
        scopes: Vec<(Scope, Bounds)>,
    ) {
        self.given += 1;
        self.usage.note_given(&scopes);
        self.served.insert(waiter.list.queue.clone(), self.given);
        let list = self.lists.entry(waiter.list.clone()).or_default();
        (list.served, list.rotation.last_key) = (self.given, Some(waiter.key.clone()));
        list.out.insert((waiter.key.clone(), waiter.session.clone()));
        let (answers, clock, session) =
            (Arc::clone(&self.answers), Arc::clone(&driver.clock), waiter.session.clone());
        let expires = clock.now_ms() + PERMIT_MS;
        let permit = Permit { waiter: waiter.list.row_key(&waiter.key), since: waiter.since, expires };
        let reply = Reply::new(move |used| {
            answers.lock().push(Answer {
                waiter,
                scopes,
                used: used.and_then(Result::ok),
                at: clock.now_ms(),
            });
            clock.wake(Duty::GivePermits);
        });
        driver.post(&session, Mail::Permit { permit, reply });
    }

    fn take_answers(&mut self) {
        let answers = std::mem::take(&mut *self.answers.lock());
        for Answer { waiter, scopes, used, at } in answers {
            let may_have_started = matches!(used, Some(PermitUse::Started) | None);
            self.usage.note_answered(&scopes, may_have_started.then_some(at.min(self.now)));
            let list = self.lists.entry(waiter.list.clone()).or_default();
            list.out.remove(&(waiter.key.clone(), waiter.session.clone()));
            let executor = (waiter.list.queue.clone(), waiter.list.executor.clone());
            let last_pass_over = self.failing.remove(&waiter.session).map(|(ms, _)| ms);
            match used {
                Some(PermitUse::Started) => drop(self.stalled.remove(&executor)),
                Some(PermitUse::Expired) => {
                    self.stalled.insert(executor, self.now + STALL_MS);
                    list.renewals.push_back(waiter);
                }
                Some(PermitUse::Unneeded) => {}
                Some(PermitUse::Refused) => {
                    _ = self.passed_over.insert(waiter.session, self.now + PASS_OVER_MS)
                }
                None => {
                    let ms = last_pass_over.map_or(PASS_OVER_MS, |ms| (2 * ms).min(LONGEST_PASS_OVER_MS));
                    self.failing.insert(waiter.session.clone(), (ms, self.now + 2 * LONGEST_PASS_OVER_MS));
                    self.passed_over.insert(waiter.session, self.now + ms);
                }
            }
        }
    }

    /// A host that drives only the sessions that it is asked about would otherwise wait for ever behind an attempt
    /// that died with an earlier host.
    fn wake_holders<L: Send + 'static>(&mut self, driver: &Driver<L>) {
        for session in std::mem::take(&mut self.usage.holders) {
            if !driver.alarms.reads_store() && self.woken.insert(session.clone()) {
                driver.post(&session, Mail::Wake);
            }
        }
    }

    /// Reads a page of start rows from the row `from` on, and moves that. It gives the keys of those that hold no work
    /// back any more, which must be deleted before the next round. `from` becomes `None` after the last page.
    pub fn stale_starts(
        &self,
        storage: &dyn Storage,
        setup: &Setup,
        from: &mut Option<Vec<u8>>,
    ) -> Result<Vec<String>> {
        let of_queues =
            setup.queues.values().flat_map(|rules| [rules.all.rate, rules.per_key.rate]).flatten();
        let windows = setup.rates.values().copied().chain(of_queues).map(|rate| rate.per_window().period_ms);
        let needed =
            self.now.saturating_sub(windows.max().unwrap_or(0) + FAR_AHEAD_MS)..=self.now + FAR_AHEAD_MS;
        let all = Scope::all_start_rows();
        let rows = storage
            .queued(&[from.take().unwrap_or(all.start)..all.end], STARTS_PAGE)?
            .pop()
            .unwrap_or_default();
        *from = rows.last().filter(|_| rows.len() == STARTS_PAGE).map(|last| [last, &[0][..]].concat());
        let starts = rows.iter().filter_map(|row| Scope::read_start(row));
        let stale = starts.filter(|(scope, at)| !needed.contains(at) && !self.usage.is_in_use(scope));
        Ok(stale.map(|(scope, _)| scope.start_key()).collect())
    }
}

/// It reads one row of each.
fn stored_lists(storage: &dyn Storage) -> Result<Vec<WaitList>> {
    let (mut lists, mut rest) = (Vec::new(), WaitList::all_rows());
    while let Some(row) =
        storage.queued(std::slice::from_ref(&rest), 1)?.pop().and_then(|mut rows| rows.pop())
    {
        let list = read_waiter(&row)?.list;
        rest.start = starting_with(&list.prefix()).end;
        lists.push(list);
    }
    Ok(lists)
}
