//! Work that workers carry out. It starts when a worker takes it, and lasts while that worker renews its lease.
//!
//! The journal has each lease's id. Its expiry is only in memory, and begins anew when the session is loaded, so
//! time in which no host could hear a heartbeat does not count.

use std::collections::{BTreeMap, BTreeSet};

use super::{Action, Session};
use crate::attempt::Attempt;
use crate::attempt::kind::UNKNOWN_TASK;
use crate::limits::{LOST_ATTEMPTS, clip};
use crate::program::{Failure, Seal};
use crate::record::Deferral;
use crate::setup::WorkerRules;
use crate::state::{Activity, Item};
use crate::tasks::{Assignment, Take, TaskResult, task_of};

/// An expiry that is noticed this late means that the host was frozen, and may have heartbeats unread.
const LATE_MS: u64 = 2000;

#[derive(Default)]
pub(super) struct Leases {
    /// By id, each with its work and its expiry.
    held: BTreeMap<String, (u64, u64)>,
    /// Each expiry, with its work.
    expiries: BTreeSet<(u64, u64)>,
    /// What workers have asked to start since the last commit.
    takes: Vec<Take>,
    /// Whether no worker can reach this host.
    are_unheard: bool,
}

impl Leases {
    fn set(&mut self, lease: &str, work: u64, expiry: u64) {
        self.remove(lease);
        self.held.insert(lease.to_owned(), (work, expiry));
        self.expiries.insert((expiry, work));
    }

    pub fn remove(&mut self, lease: &str) {
        if let Some((work, expiry)) = self.held.remove(lease) {
            self.expiries.remove(&(expiry, work));
        }
    }

    /// The earliest expiry, and its work.
    pub fn next_expiry(&self) -> Option<(u64, u64)> {
        self.expiries.first().copied().filter(|_| !self.are_unheard)
    }
}

impl Session {
    /// Says whether workers can reach the host. While they cannot, no lease runs out.
    pub fn set_hears_workers(&mut self, hears: bool) {
        if std::mem::replace(&mut self.volatile.leases.are_unheard, !hears) && hears {
            Vec::from_iter(self.leased().map(|(work, ..)| work)).into_iter().for_each(|it| self.renew(it));
        }
    }

    /// Before the next commit, the oldest work that the worker can do starts under its lease.
    pub fn handle_take(&mut self, take: Take) {
        self.volatile.leases.takes.push(take);
    }

    /// Gives the lease's work, unless the lease is over.
    pub fn handle_heartbeat(&mut self, worker: &str, lease: &str) -> Option<u64> {
        let work = self.leased_item(worker, lease)?.minted.work;
        self.renew(work);
        Some(work)
    }

    /// Gives the work and the attempt that it ends, unless the lease is over.
    pub fn handle_task_result(
        &mut self,
        worker: &str,
        lease: &str,
        result: TaskResult,
    ) -> Option<(u64, u32)> {
        let (work, attempt) = self.leased_item(worker, lease).map(|it| (it.minted.work, it.attempts))?;
        match result {
            TaskResult::Output(output) => self.handle_attempt(work, attempt, Attempt::Ok(output)),
            TaskResult::Failed { kind, message, may_retry: true, wait_ms } => {
                self.fail(work, Failure { kind, message }, 0, wait_ms)
            }
            TaskResult::Failed { kind, message, .. } => {
                self.seal(work, Seal::failed(&kind, clip(message)), None)
            }
        }
        Some((work, attempt))
    }

    /// The work that is under way with this lease.
    pub fn assignment(&self, worker: &str, lease: &str) -> Option<Assignment> {
        let item = self.leased_item(worker, lease)?;
        let (work, rules) = (item.minted.work, self.worker_rules(&item.minted.executor).unwrap_or_default());
        Some(Assignment {
            name: task_of(worker, &item.minted.executor)?.to_owned(),
            input: item.minted.input.clone(),
            session: self.state.id.clone(),
            lease: lease.to_owned(),
            work,
            attempt: item.attempts,
            idempotency_key: self.state.idempotency_key(work),
            sender: self.state.work.sender_of(item).to_string(),
            lease_ms: rules.lease_ms,
            heartbeat_ms: rules.heartbeat_ms(),
        })
    }

    /// The work, attempt and executor of each lease.
    pub fn leased(&self) -> impl Iterator<Item = (u64, u32, &str)> {
        let items = self.volatile.leases.held.values().filter_map(|(work, _)| self.state.work.item(*work));
        items.map(|item| (item.minted.work, item.attempts, item.minted.executor.as_str()))
    }

    /// For each executor of a worker, how much work could start now, and whether its task is declared.
    pub fn offers(&self) -> impl Iterator<Item = (&str, u32, bool)> {
        self.awaited_executors().filter(|_| !self.volatile.closing).filter_map(|executor| {
            let (rules, waiting) =
                (self.setup.rules(executor)?, self.volatile.unplaced.on_executor(executor));
            let count =
                if rules.limit.is_some() { waiting.min(self.unused_places(executor)) } else { waiting };
            Some((executor, count, rules.worker?.is_declared)).filter(|_| count > 0)
        })
    }

    pub(super) fn worker_rules(&self, executor: &str) -> Option<WorkerRules> {
        self.setup.rules(executor)?.worker
    }

    fn leased_item(&self, worker: &str, lease: &str) -> Option<&Item> {
        let item = self.state.work.item(self.volatile.leases.held.get(lease)?.0)?;
        task_of(worker, &item.minted.executor).map(|_| item)
    }

    pub(super) fn renew(&mut self, work: u64) {
        if let Some(item @ Item { lease: Some(lease), .. }) = self.state.work.item(work) {
            let lease_ms = self.worker_rules(&item.minted.executor).unwrap_or_default().lease_ms;
            self.volatile.leases.set(lease, work, self.now.saturating_add(lease_ms));
        }
    }

    pub(super) fn end_lease(&mut self, work: u64) {
        if let Some(Item { lease: Some(lease), .. }) = self.state.work.item(work) {
            self.volatile.leases.remove(lease);
        }
    }

    /// A take that finds no work stays until the commit, since a run in this pass may yet spawn some.
    pub(super) fn serve_takes(&mut self) {
        for take in std::mem::take(&mut self.volatile.leases.takes) {
            if !self.volatile.leases.held.contains_key(&take.lease) && !self.serve(&take) {
                self.volatile.leases.takes.push(take);
            }
        }
    }

    /// Says whether it started any work.
    fn serve(&mut self, take: &Take) -> bool {
        loop {
            let offers =
                self.offers().filter(|(executor, _, is_declared)| take.covers(executor, *is_declared));
            let oldest = offers.filter_map(|(executor, ..)| self.volatile.unplaced.oldest(executor)).min();
            let Some(item) = oldest.and_then(|work| self.state.work.item(work)) else { return false };
            let (work, executor) = (item.minted.work, item.minted.executor.clone());
            self.volatile.unplaced.remove(&item.minted);
            if take.has(&executor) {
                let attempt = self.record_start(work, Some(take.lease.clone()));
                self.renew(work);
                self.actions.push(Action::Leased { work, attempt, executor });
                return true;
            }
            let Take { worker, tasks, .. } = take;
            let task = task_of(worker, &executor).unwrap_or_default();
            let why = format!("the worker `{worker}` has no task `{task}`; it has `{}`", tasks.join("`, `"));
            self.fail(work, Failure::new(UNKNOWN_TASK, why), 0, None);
        }
    }

    pub(super) fn forget_takes(&mut self) {
        self.volatile.leases.takes.clear();
    }

    pub(super) fn expire_leases(&mut self) {
        while let Some((expiry, work)) = self.volatile.leases.next_expiry().filter(|(at, _)| *at <= self.now)
        {
            if self.now - expiry > LATE_MS {
                self.renew(work);
                continue;
            }
            let reason = "its worker's lease ran out".to_owned();
            self.end_attempt(work, &reason);
            let Some(item) = self.state.work.item(work) else { return };
            // A task that kills its worker must not do so for ever.
            if self.is_repeatable(&item.minted) && item.attempts - item.failures < LOST_ATTEMPTS {
                self.defer(work, Deferral::Crash, reason, None);
            } else if item.failures < item.minted.retries {
                self.defer(work, Deferral::Failure, reason, None);
            } else {
                self.seal(work, Seal::Abandoned, None);
            }
        }
    }

    /// Whether all that is under way is the work of workers, and they cannot reach this host.
    pub(super) fn awaits_only_unheard_workers(&self) -> bool {
        let leases = &self.volatile.leases;
        let is_for_worker = |executor| self.worker_rules(executor).is_some();
        leases.are_unheard
            && self.volatile.rested
            && (self.awaits_host() || !leases.held.is_empty())
            && self.awaited_executors().all(is_for_worker)
            && self.state.work.busy() == leases.held.len()
            && !self.is_finishing()
    }

    /// As `awaits_only_unheard_workers`, if the turn is among what waits.
    pub(super) fn turn_awaits_unheard_workers(&self) -> bool {
        self.awaits_only_unheard_workers()
            && [Activity::Parked, Activity::Busy].into_iter().any(|it| self.state.work.any(it, false))
    }
}
