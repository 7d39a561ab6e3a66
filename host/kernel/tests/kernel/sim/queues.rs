//! The host that gives the permits, and the laws of rates and queues.

use flatrun_kernel::driver::{HostId, PERMIT_MS, Permits};
use flatrun_kernel::stored::Write;

use super::world::World;
use crate::driver::*;

/// It has the same bounds throughout a seed. Those of any other queue change.
pub const FIXED: &str = "fixed";
pub const CHANGING: &str = "changing";

#[derive(Default)]
pub struct Giver {
    /// The host that has the role, as long as it lives and has this lease.
    holder: Option<(usize, Option<HostId>)>,
    was_held: bool,
    permits: Permits,
    pub next: Option<u64>,
    /// Whether one host has taken over from another, or the clock has gone back. A permit may then be used late.
    is_unsure: bool,
    now: u64,
    /// The times of the starts in `FIXED`.
    starts: Vec<u64>,
}

pub fn any_rules(rng: &mut fastrand::Rng) -> QueueRules {
    let mut bounds = || Bounds {
        rate: rng
            .choice([None, None, Some((1, 3000)), Some((5, 1000)), Some((1, 60_000))])
            .unwrap()
            .map(|(count, period_ms)| Rate { count, period_ms }),
        limit: rng.choice([None, Some(1), Some(2)]).unwrap(),
    };
    QueueRules { all: bounds(), per_key: bounds() }
}

impl World {
    pub fn lose_role(&mut self, host: usize) {
        self.giver.holder.take_if(|(holder, _)| *holder == host);
    }

    /// A wild timer can take the clock to its last value, where no rate's window would ever end.
    pub fn is_past_all_permits(&self) -> bool {
        self.now() > u64::MAX / 2000
    }

    /// Says whether the host gave any.
    pub fn give_permits(&mut self, host: usize) -> bool {
        if self.is_past_all_permits() {
            self.giver.next = None;
            return false;
        }
        let lease_of = |host: usize| self.hosts[host].shared.as_ref().map(|(_, lease)| lease.id());
        let is_alive =
            |(host, lease): (usize, _)| lease == lease_of(host) && self.hosts[host].driver.health().is_ok();
        let (me, now) = ((host, lease_of(host)), self.now());
        if !self.giver.holder.is_some_and(is_alive) && is_alive(me) {
            let has_given = std::mem::replace(&mut self.giver.was_held, true) && self.hosts.len() > 1;
            self.giver.is_unsure |= has_given;
            (self.giver.holder, self.giver.permits) =
                (Some(me), Permits::new(now + u64::from(has_given) * PERMIT_MS, 0));
        }
        if self.giver.holder != Some(me) {
            return false;
        }
        self.giver.is_unsure |= now < std::mem::replace(&mut self.giver.now, now);
        let round = self.giver.permits.give(&self.hosts[host].driver, &self.disk, &self.setup).unwrap();
        self.giver.next = round.next;
        (0..round.given).for_each(|_| self.tally.count("permit"));
        round.given > 0
    }

    pub fn check_queues(&mut self, commit: &Write) {
        if commit.tables.queued.is_empty() {
            return;
        }
        let key_of = |work: &super::audit::Work| {
            work.minted.queue.as_ref().filter(|it| it.name == FIXED).map(|it| it.key.clone())
        };
        let open = self.members().values().flat_map(|member| member.audit.work.values());
        let running = Vec::from_iter(open.filter(|work| work.running).filter_map(key_of));
        let lines = &self.members()[&commit.session].store.lines;
        let is_fixed = |work: u64| matches!(&lines[work as usize - 1].record, Record::WorkMinted(it) if it.queue.as_ref().is_some_and(|it| it.name == FIXED));
        let started = lines[commit.after as usize..]
            .iter()
            .filter(|it| matches!(it.record, Record::WorkStarted { work, .. } if is_fixed(work)));
        let started = Vec::from_iter(started.map(|line| line.at));
        self.giver.starts.extend(&started);
        self.giver.is_unsure |= self.now() < self.giver.now || started.iter().any(|at| *at > self.now());
        if self.giver.is_unsure || started.is_empty() {
            return;
        }
        self.tally.count("start in a queue");
        let QueueRules { all, per_key } = self.setup.queues[FIXED];
        assert!(running.len() as u32 <= all.limit.unwrap_or(u32::MAX), "a queue keeps to its limit");
        let most_of_a_key = running.iter().map(|key| running.iter().filter(|it| *it == key).count()).max();
        assert!(
            most_of_a_key.unwrap_or(0) as u32 <= per_key.limit.unwrap_or(u32::MAX),
            "a key keeps to its limit"
        );
        if let Some(Rate { count, period_ms }) = all.rate {
            self.giver.starts.sort_unstable();
            let mut windows = self.giver.starts.windows(count as usize + 1);
            assert!(windows.all(|it| it[count as usize] - it[0] >= period_ms), "a queue keeps to its rate");
        }
    }
}
