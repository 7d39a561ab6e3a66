//! The hosts, their store, and all that is under way outside them.

use std::sync::Weak;

use fastrand::Rng;
use flatrun_kernel::driver::{Callback, Clock, Mailbox, VirtualClock};
use flatrun_kernel::foreign::Reached;

use super::audit::Audit;
use super::callers::Callers;
use super::disk::Disk;
use super::environment::Controls;
use super::hosts::SimHost;
use super::outcomes::Whims;
use super::programs::Reports;
use super::queues::{CHANGING, FIXED, Giver, any_rules};
use super::tally::Tally;
use super::workers::{EXECUTOR, Workers};
use crate::driver::*;

pub struct World {
    pub rng: Rng,
    pub clock: Arc<VirtualClock>,
    pub setup: Arc<Setup>,
    pub hosts: Vec<SimHost>,
    /// The host whose driver is being called.
    pub current: usize,
    pub disk: Disk,
    pub callers: Callers,
    pub workers: Workers,
    pub giver: Giver,
    pub attempts: Vec<(Arc<Mailbox<Controls>>, Dispatch)>,
    /// In some seeds every executor has this limit, and it never changes.
    pub fixed_limit: Option<u32>,
    /// The attempts that have neither given a result nor been told to end, each with its host.
    pub running: Vec<(usize, Arc<Mailbox<Controls>>, Dispatch)>,
    pub long_steps: Vec<LongStep>,
    /// What waits for processes to end, or for time to pass.
    pub delayed: Vec<Callback>,
    /// By sender and target, the bodies that are posted and not yet admitted.
    pub posts: BTreeMap<(String, String), VecDeque<Json>>,
    /// The audits of children that are yet to be opened.
    pub unborn: BTreeMap<String, Audit>,
    pub reports: Reports,
    /// The bounds that every owner has reached.
    pub reached: Reached,
    pub whims: Whims,
    /// In a thousand commits, how many fail. As many tasks meet a store that cannot be read.
    pub faults: u32,
    /// When the last back-off of a session that was given up ends.
    pub last_back_off: u64,
    /// The whole state is compared with the journal's at one commit in this many.
    pub scrutiny: u8,
    pub passes: u64,
    /// The session's newest record at the boundary that is being handled.
    pub boundary_at: Option<u64>,
    /// Set during an audit of a commit, since the driver would swallow its panic.
    pub is_auditing: bool,
    pub tally: Tally,
}

/// A step that runs outside its pass.
pub struct LongStep {
    pub mailbox: Arc<Mailbox<Controls>>,
    pub step: Arc<Step>,
    /// Gone once the session no longer wants the result.
    pub wanted: Weak<()>,
    pub has_run: bool,
}

/// What is known of one session, whichever host has it.
pub struct Member {
    pub store: Store,
    /// The state that its journal gives.
    pub applied: State,
    pub audit: Audit,
}

impl AsRef<Store> for Member {
    fn as_ref(&self) -> &Store {
        &self.store
    }
}

impl World {
    pub fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let hosts = rng.choice([1, 1, 1, 2, 3]).unwrap();
        let mut world = Self {
            clock: Arc::default(),
            setup: Arc::new(setup(&["a"])),
            hosts: Vec::new(),
            current: 0,
            disk: Disk::new(hosts > 1),
            callers: Callers::default(),
            workers: Workers::default(),
            giver: Giver::default(),
            attempts: Vec::new(),
            fixed_limit: rng.choice([None, None, Some(1), Some(2)]).unwrap(),
            running: Vec::new(),
            long_steps: Vec::new(),
            delayed: Vec::new(),
            posts: BTreeMap::new(),
            unborn: BTreeMap::new(),
            whims: Whims::new(rng.fork()),
            faults: rng.choice([0, 5, 20, 80]).unwrap(),
            last_back_off: 0,
            scrutiny: rng.choice([1, 8, 16, 16, 16, 16, 16, 16]).unwrap(),
            reports: Reports::default(),
            reached: Reached::default(),
            passes: 0,
            boundary_at: None,
            is_auditing: false,
            tally: Tally::default(),
            rng,
        };
        world.clock.set(1_000_000);
        world.hosts = (0..hosts).map(|_| SimHost::start(&world.clock, &world.disk)).collect();
        let worker = Some(WorkerRules { lease_ms: 3000, is_declared: true });
        let rules = ExecutorRules { worker, repeatable: world.rng.bool(), ..ExecutorRules::default() };
        world.configure(|setup| _ = setup.executors.insert(EXECUTOR.into(), rules));
        let queues = [FIXED, CHANGING].map(|name| (name.to_owned(), any_rules(&mut world.rng)));
        world.configure(|setup| setup.queues = queues.into());
        (0..8).for_each(|_| world.swap_setup());
        world
    }

    pub fn now(&self) -> u64 {
        self.clock.now_ms()
    }

    pub fn members(&self) -> &BTreeMap<String, Member> {
        &self.disk.members
    }

    /// Gives nothing unless the session is in some host's memory, with nothing to do.
    pub fn look_at<T>(&self, id: &str, look: impl Fn(&Session) -> T) -> Option<T> {
        self.hosts.iter().find_map(|host| host.driver.scheduler.visit(id, |actor| look(&actor.session)))
    }

    pub fn note_end(&mut self, session: &str, work: u64, attempt: u32) {
        self.running
            .retain(|(_, mailbox, it)| (&*mailbox.id, it.work, it.attempt) != (session, work, attempt));
    }

    /// Through any host.
    pub fn post(&mut self, id: &str, mail: Mail) {
        self.hosts[self.rng.usize(..self.hosts.len())].driver.post(id, mail);
    }

    /// Says whether there was one.
    pub fn finish_long_step(&mut self) -> bool {
        self.long_steps.retain(|long| !long.mailbox.is_closed());
        let unrun = Vec::from_iter(self.long_steps.iter_mut().filter(|long| !long.has_run));
        let Some(long) = self.rng.choice(unrun) else { return false };
        let calls = &self.disk.members[&*long.mailbox.id].audit.calls;
        let runs = long.step.run(|input| Ok(self.whims.run(input, calls)));
        long.has_run = true;
        long.mailbox.post(Mail::Ran { step: Arc::clone(&long.step), runs });
        true
    }

    /// Says whether there was one.
    pub fn make_delayed_call(&mut self) -> bool {
        self.delayed.extend(self.clock.take_delayed());
        let at = self.rng.choice(0..self.delayed.len());
        at.map(|at| self.delayed.swap_remove(at)()).is_some()
    }
}

impl Drop for World {
    fn drop(&mut self) {
        if std::thread::panicking() && std::env::var_os("FLATRUN_JOURNALS").is_some() {
            self.members().iter().for_each(|(id, member)| eprintln!("== {id}\n{}", member.store.text));
        }
        // A driver's parts hold each other until then.
        self.hosts.iter().for_each(|host| host.driver.abort());
        self.delayed.clear();
        while !self.clock.take_delayed().is_empty() {}
    }
}
