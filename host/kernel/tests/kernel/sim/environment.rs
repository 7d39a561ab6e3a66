//! What the driver meets during a pass, and the laws that it is held to there.

use flatrun_kernel::context::unpaired;
use flatrun_kernel::driver::{Callback, Driver, Environment, Leases, Run, Storage};
use flatrun_kernel::error::{Error, Result};
use flatrun_kernel::foreign::Reached;
use flatrun_kernel::stored::Write;

use super::disk::FAULT;
use super::world::{LongStep, Member, World};
use crate::driver::*;

/// For each control of the pass under way, the number of its first record and how many it wrote.
pub type Controls = Vec<(u64, u64)>;
pub type Actor = flatrun_kernel::driver::Actor<Controls>;

impl Environment for World {
    type Local = Controls;

    fn storage(&self) -> &dyn Storage {
        &self.disk
    }

    fn commit(&mut self, group: &[(Box<Actor>, Write)]) -> Result<()> {
        // A lease can lapse while a write waits, and the database then refuses it.
        self.hosts[self.current].shared.iter().try_for_each(|(_, lease)| lease.lease())?;
        self.is_auditing = true;
        self.callers.check_replies(&self.disk.members);
        let fails = self.rng.u32(..1000) < self.faults;
        // A write that fails, or is never synced, may yet be on the disk.
        let lands = !fails || self.rng.bool();
        group.iter().filter(|_| lands).for_each(|(actor, write)| self.write(actor, write));
        self.is_auditing = false;
        if !fails {
            return Ok(());
        }
        self.tally.count(if lands { "failed write that landed" } else { "lost write" });
        if let Some((_, lease)) = self.hosts[self.current].shared.as_ref().filter(|_| self.rng.bool()) {
            lease.retire();
            return lease.lease();
        }
        Err(Error::Store(FAULT.into()))
    }

    fn puts_off_commit(&mut self, _: usize) -> bool {
        self.rng.bool()
    }

    fn open(&mut self, id: &Arc<str>) -> Result<Controls> {
        self.tally.count("load");
        let others = self.hosts.iter().enumerate().filter(|(at, _)| *at != self.current);
        for (_, host) in others.filter(|(_, host)| host.driver.placement.lease().is_ok()) {
            assert!(
                host.driver.scheduler.visit(id, |_| ()).is_none(),
                "a session runs on one host at a time"
            );
        }
        let member = self.disk.members.entry(id.to_string()).or_insert_with(|| Member {
            store: Store::default(),
            applied: State::new(id),
            audit: Default::default(),
        });
        // An opening that was lost is sent again, with the grants that the parent has by then.
        if let Some(audit) = self.unborn.remove(&**id).filter(|_| member.store.lines.is_empty()) {
            member.audit = audit;
        }
        Ok(Controls::new())
    }

    fn setup(&mut self, controls: &mut Controls) -> Result<Arc<Setup>> {
        controls.clear();
        self.passes += 1;
        Ok(Arc::clone(&self.setup))
    }

    fn reached(&mut self, _: &str) -> Result<Reached> {
        Ok(self.reached)
    }

    fn entropy(&mut self, _: &str) -> [u8; 32] {
        [(); 32].map(|()| self.rng.u8(..))
    }

    fn salt(&mut self) -> u64 {
        0
    }

    fn run(&mut self, actor: &mut Actor, step: Box<Step>) -> Result<Run> {
        if self.disk.is_unreadable {
            return Err(Error::Store(FAULT.into()));
        }
        if self.rng.u8(..4) == 0 {
            let (wanted, mailbox) = (Arc::new(()), Arc::clone(&actor.mailbox));
            self.long_steps.push(LongStep {
                mailbox,
                step: step.into(),
                wanted: Arc::downgrade(&wanted),
                has_run: false,
            });
            return Ok(Run::Elsewhere(Box::new(wanted)));
        }
        let calls = &self.disk.members[&**actor.id()].audit.calls;
        let runs = step.run(|input| Ok::<_, Error>(self.whims.run(input, calls)))?;
        Ok(Run::Done(step, runs))
    }

    fn must_yield(&mut self) -> bool {
        self.rng.bool()
    }

    fn start(&mut self, actor: &mut Actor, dispatch: Dispatch) -> Result<Option<Attempt>> {
        self.running.retain(|(_, mailbox, _)| !mailbox.is_closed());
        let others = self
            .running
            .iter()
            .filter(|(host, _, it)| *host == self.current && it.executor == dispatch.executor);
        assert!((others.count() as u32) < self.fixed_limit.unwrap_or(u32::MAX), "a host keeps to each limit");
        self.running.push((self.current, Arc::clone(&actor.mailbox), dispatch.clone()));
        self.attempts.push((Arc::clone(&actor.mailbox), dispatch));
        Ok(None)
    }

    fn end_attempt(&mut self, actor: &mut Actor, work: u64, attempt: u32, then: Callback) {
        self.note_end(actor.id(), work, attempt);
        self.delayed.push(then);
    }

    fn end_processes(&mut self, _: &Arc<str>, then: Box<dyn FnOnce(Vec<String>) + Send>) {
        self.delayed.push(Box::new(|| then(Vec::new())));
    }

    fn secrets(&self, _: &Controls) -> Vec<String> {
        names(&["key"])
    }

    fn decide_reducer(&mut self, digest: String, confirmed: bool, _: String) {
        self.configure(|setup| {
            if setup.unconfirmed_reducer.take_if(|named| *named == digest).is_some() && confirmed {
                setup.reducer = Some(Arc::new(Program { digest, ..Program::clone(&program(REDUCER)) }));
            }
        });
    }

    fn gave_up(&mut self, session: &str, error: &Error, retry_in_ms: u64) {
        assert_eq!(error.to_string(), FAULT, "`{session}` was given up for a cause that was not simulated");
        self.tally.count("give-up");
        self.running.retain(|(_, mailbox, _)| *mailbox.id != *session);
        self.last_back_off = self.last_back_off.max(self.now() + retry_in_ms);
    }

    fn deliver(&mut self, driver: &Arc<Driver<Controls>>, actor: &mut Actor, mail: Mail) -> Result<()> {
        let is_look = matches!(mail, Mail::Ready { .. });
        let changes_nothing = match &mail {
            Mail::Attempted { work, attempt, .. }
                if self.members()[&**actor.id()].audit.is_over(*work, *attempt) =>
            {
                self.tally.count("late seal");
                Some("a late seal changes nothing")
            }
            Mail::Ran { step, .. } => {
                let long = self.long_steps.extract_if(.., |long| Arc::ptr_eq(&long.step, step)).next();
                let is_overtaken = long.is_some_and(|long| long.wanted.strong_count() == 0);
                is_overtaken
                    .then(|| self.tally.count("overtaken run"))
                    .map(|()| "a step that was overtaken changes nothing")
            }
            _ => None,
        };
        let (before, is_control) = (actor.session.state().seq(), matches!(mail, Mail::Control { .. }));
        actor.receive(driver, self, mail)?;
        let written = actor.session.state().seq() - before;
        changes_nothing.into_iter().for_each(|law| assert_eq!(written, 0, "{law}"));
        if is_look && written > 0 {
            self.tally.count("secret or model arrived");
        }
        actor.local.extend(is_control.then_some((before + 1, written)));
        Ok(())
    }

    fn advanced(&mut self, actor: &Actor, next: &Next) {
        self.check_boundary(actor);
        match next {
            Next::Boundary => {
                self.boundary_at = Some(actor.session.state().seq());
                if !self.whims.calm && actor.session.state().seq() > 0 && self.rng.u8(..12) == 0 {
                    self.tally.count("stop at a boundary");
                    actor.mailbox.post(self.callers.control(actor.id(), stop()));
                }
                if !self.whims.calm && self.rng.u8(..40) == 0 {
                    self.tally.count("shutdown at a boundary");
                    self.hosts[self.current].driver.begin_closing(true);
                }
            }
            Next::Load(_) => self.tally.count("large value"),
            Next::Commit => assert!(actor.session.uncommitted() > 0),
            Next::Run(_) | Next::Rest => {}
        }
    }

    fn passed(&mut self, actor: &mut Actor) {
        self.check_boundary(actor);
    }

    fn committed(&mut self, actor: &Actor, actions: &[Action]) {
        let member = self.disk.members.get_mut(&**actor.id()).unwrap();
        assert_eq!(member.applied.seq(), actor.session.state().seq(), "actions follow their commit");
        for action in actions {
            match action {
                Action::Start(dispatch) => {
                    member.audit.dispatched(dispatch);
                    if let Some(cells) = dispatch.cells {
                        assert_eq!(unpaired(&member.store.context(&member.applied, cells)), None);
                    }
                    let is_limited = actor.session.setup().executors[&dispatch.executor].limit.is_some();
                    let holds_place = actor.holds_place(dispatch.work, dispatch.attempt);
                    assert!(holds_place || !is_limited, "work starts only once it holds its place");
                }
                Action::OpenChild { child, origin, .. } => {
                    self.unborn
                        .insert(child.clone(), member.audit.child(origin.parent.as_ref().unwrap().work));
                }
                Action::Answer { ids, .. } => {
                    ids.iter().for_each(|id| member.answered(Id::Message(id.clone())))
                }
                Action::Folded { ids, .. } => {
                    ids.iter().for_each(|id| member.answered(Id::Compact(id.clone())))
                }
                _ => {}
            }
        }
        member.check_sleep(&actor.session);
    }
}

impl World {
    fn check_boundary(&mut self, actor: &Actor) {
        let at = self.boundary_at.take();
        assert!(at.is_none_or(|at| actor.session.state().seq() > at), "a boundary moves the fold on");
    }
}

impl Member {
    fn answered(&mut self, id: Id) {
        assert!(self.store.ended(id.clone()).is_some(), "an answer follows its record");
        assert!(self.audit.answered.insert(id), "nobody is answered twice");
    }

    /// A session that says it can sleep must have nothing to do when it wakes before its alarm.
    fn check_sleep(&self, session: &Session) {
        let time = self.applied.at();
        if session.can_sleep() && session.alarm().is_none_or(|at| at > time) {
            let mut woken =
                Session::wake(self.applied.clone(), Arc::clone(session.host_setup()), time, [0; 32]);
            let (next, Commit { journal, actions, .. }) = (woken.advance(), woken.take_commit());
            assert_eq!(str::from_utf8(&journal), Ok(""), "{} slept on this", session.state().id());
            assert!(matches!(next, Next::Rest) && actions.is_empty() && woken.wanted_places().is_empty());
        }
    }
}
