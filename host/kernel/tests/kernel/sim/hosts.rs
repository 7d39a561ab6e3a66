//! What a real host's threads and tasks do with its driver, in any order and as late as may be.

use flatrun_kernel::driver::{Driver, Leases, Peers, Placement, SingleHost, VirtualClock};
use flatrun_kernel::error::Error;

use super::disk::{Disk, FAULT, Lease};
use super::environment::Controls;
use super::world::World;
use crate::driver::*;

#[derive(Clone)]
pub struct SimHost {
    pub driver: Arc<Driver<Controls>>,
    pub shared: Option<(Arc<Peers>, Arc<Lease>)>,
}

impl SimHost {
    pub fn start(clock: &Arc<VirtualClock>, disk: &Disk) -> Self {
        let lease = disk.shared.as_ref().map(Lease::join);
        let shared = lease.map(|lease| (Arc::new(Peers::new(lease.clone(), clock.clone())), lease));
        let placement: Arc<dyn Placement> = match &shared {
            Some((peers, _)) => peers.clone(),
            None => Arc::new(SingleHost::default()),
        };
        let driver = Driver::new(clock.clone(), placement);
        driver.alarms.read_stored(disk).unwrap();
        Self { driver, shared }
    }
}

impl World {
    /// Does any one task of the host, and says whether it had one.
    pub fn work(&mut self, host: usize) -> bool {
        let driver = Arc::clone(&self.hosts[host].driver);
        let Some(task) = driver.scheduler.queue.take_least(|_| self.rng.u32(..)) else { return false };
        self.tally.count("task");
        (self.current, self.boundary_at) = (host, None);
        self.disk.is_unreadable = self.rng.u32(..1000) < self.faults;
        let next = driver.work(self, task);
        assert!(!self.is_auditing, "the audit of a commit failed");
        self.disk.is_unreadable = false;
        next.into_iter().for_each(|task| driver.scheduler.queue.push(task));
        self.callers.check_replies(&self.disk.members);
        if driver.is_over() {
            self.crash(host);
        }
        true
    }

    /// The process dies, and another starts.
    pub fn crash(&mut self, host: usize) {
        self.hosts[host].driver.abort();
        self.lose_role(host);
        self.hosts[host] = SimHost::start(&self.clock, &self.disk);
        // The worst that a late seal can be is word of an attempt from before the crash.
        self.attempts.retain(|(mailbox, _)| !mailbox.is_closed() || self.rng.u8(..4) == 0);
    }

    /// Does each duty with a chance of one in `odds`. Says whether a message or a claim moved.
    pub fn do_duties(&mut self, host: usize, odds: u8) -> bool {
        let (SimHost { driver, shared }, mut rng) = (self.hosts[host].clone(), self.rng.fork());
        let mut chance = || rng.u8(..odds) == 0;
        let mut moved = shared.as_ref().is_some_and(|(peers, _)| chance() && peers.release_claims(&driver));
        if let Some((peers, lease)) = &shared {
            if lease.lease().is_err() {
                return !chance() || self.rejoin(host);
            }
            if chance() && peers.has_unsent() {
                peers.send().unwrap();
                moved = true;
            }
            while chance()
                && let Some((from, message)) = peers.receive().unwrap().pop()
            {
                self.tally.count("message between hosts");
                moved = true;
                assert!(peers.take(&driver, from, message).is_none());
            }
            if chance() {
                peers.take_census(&driver, &self.disk).unwrap();
                peers.cancel_abandoned();
            }
        }
        if chance() {
            driver.open_to_workers();
        }
        if chance() && driver.hand_out_places() {
            self.tally.count("wait for a place");
        }
        moved |= chance() && self.give_permits(host);
        if chance() {
            driver.alarms.read_stored(&self.disk).unwrap();
        }
        while chance()
            && let Some(session) = driver.alarms.pop_due(self.now())
        {
            self.tally.count("alarm");
            driver.post(&session, Mail::Wake);
        }
        if chance() && driver.held.are_due(&*driver.placement).unwrap() {
            let held =
                self.members().iter().filter(|(_, it)| it.store.head.as_ref().is_some_and(|it| it.is_held()));
            held.for_each(|(id, _)| driver.post(id, Mail::Wake));
        }
        if self.rng.u8(..3) == 0 {
            driver.evict_idle();
        }
        self.callers.check_replies(&self.disk.members);
        moved
    }

    /// One round of dropping the sessions of a lease that has ended. With none left, the host joins again.
    fn rejoin(&mut self, host: usize) -> bool {
        let SimHost { driver, shared: Some((peers, lease)) } = &self.hosts[host] else { return false };
        driver.scheduler.post_to_all(|| Mail::Wake);
        peers.forget(&Error::Unavailable(FAULT.into()));
        driver.offers.forget_peers(|_| true);
        if driver.scheduler.sessions_in_memory() == 0 {
            self.tally.count("rejoin");
            lease.rejoin().unwrap();
            driver.held.wake_all();
        }
        true
    }
}
