//! One session in memory, and one pass over it.

mod actions;
mod advance;
mod forwards;
mod permits;
mod places;
mod receive;
mod report_order;
mod waiters;
mod watches;
mod workers;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, OnceLock};

use self::forwards::Forwards;
use self::places::SessionPlaces;
use self::report_order::ReportOrder;
use self::waiters::Waiters;
pub use self::watches::Resource;
use self::watches::Watches;
use self::workers::WorkerCalls;
use super::{Callback, Driver, Duty, Environment, Mailbox, Reply, Storage, Update};
use crate::error::{Error, Result};
use crate::foreign::CHARGE_ROW;
use crate::report::{ControlOutcome, SessionState};
use crate::session::{Action, PermitUse, Session};
use crate::state::State;
use crate::stored::{Checkpoints, Head, Write};

pub struct Actor<L> {
    pub mailbox: Arc<Mailbox<L>>,
    pub session: Session,
    pub local: L,
    waiters: Waiters,
    forwards: Forwards,
    report_order: ReportOrder,
    places: SessionPlaces,
    /// By work.
    permits: BTreeMap<u64, Reply<PermitUse>>,
    watches: Watches,
    workers: WorkerCalls,
    /// The attempts under way, by work and attempt.
    attempts: BTreeSet<(u64, u32)>,
    /// How many scopes are being ended.
    ending: usize,
    /// Dropping it cancels the step that runs elsewhere.
    running: Option<Box<dyn Send>>,
    progress: Progress,
    /// The actions of the commit under way.
    committing: Option<Vec<Action>>,
    /// The replies that wait for that commit.
    deferred: Vec<Callback>,
    checkpoints: Checkpoints,
    stored: Head,
    /// The time of its alarm in [`super::Alarms`].
    alarm: Option<u64>,
    /// Whether it has had no pass since the last eviction round.
    is_idle: bool,
}

/// Why the last pass ended.
enum Progress {
    Rested,
    /// It has more to do once its commit is durable.
    Unfinished,
    /// See [`super::Run::AwaitsCode`].
    AwaitsCode(Option<String>),
}

impl<L> Actor<L> {
    pub fn id(&self) -> &Arc<str> {
        &self.mailbox.id
    }

    /// Whether an attempt, or the ending of one, is under way.
    pub fn has_tasks(&self) -> bool {
        !self.attempts.is_empty() || self.ending > 0
    }

    pub fn holds_place(&self, work: u64, attempt: u32) -> bool {
        self.places.is_held_by(work, attempt)
    }

    pub(super) fn is_unfinished(&self) -> bool {
        matches!(self.progress, Progress::Unfinished)
    }

    pub(super) fn refuse_waiters(&mut self, error: &Error) {
        self.waiters.refuse(error);
    }

    /// Its alarm, if the store has the same one.
    pub(super) fn stored_alarm(&self) -> Option<u64> {
        self.alarm.filter(|_| self.alarm == self.stored.due)
    }

    /// Marks the actor as idle, and says whether it was idle already and can sleep. A host that does not read stored alarms keeps
    /// parents in memory, since it would have to wake their children at each load. It gives permits only to sessions in memory.
    pub(super) fn is_evictable(&mut self, host_reads_store: bool) -> bool {
        std::mem::replace(&mut self.is_idle, true)
            && self.session.can_sleep()
            && (host_reads_store || !(self.session.has_children() || self.session.state().has_queued_work()))
            && !self.has_tasks()
            && self.waiters.are_abandoned()
    }

    /// Sends the reply once this pass is durable.
    fn reply<T: Send + 'static>(&mut self, reply: Reply<T>, value: T) {
        self.deferred.push(Box::new(move || reply.send(Ok(value))));
    }

    fn is_stopping_children(&self, outcome: &ControlOutcome) -> bool {
        outcome.is_accepted_stop() && !self.session.state().stopping_children().is_empty()
    }

    /// Sends the reply once this pass is durable, and no child of the stopped session can start work any more.
    fn reply_to_stop(&mut self, reply: Reply<ControlOutcome>, outcome: ControlOutcome) {
        if self.is_stopping_children(&outcome) {
            self.waiters.add_child_stops(self.session.state(), reply.after_child_stops(outcome));
        } else {
            self.reply(reply, outcome);
        }
    }
}

impl<L: Send + 'static> Actor<L> {
    pub(super) fn load(
        driver: &Driver<L>,
        env: &mut impl Environment<Local = L>,
        mailbox: Arc<Mailbox<L>>,
        stored: Option<Head>,
    ) -> Result<Box<Self>> {
        let mut local = env.open(&mailbox.id)?;
        let setup = env.setup(&mut local)?;
        let (state, checkpoints) = match stored {
            Some(_) => env.storage().load(&mailbox.id)?,
            None => (State::new(&mailbox.id), Checkpoints::default()),
        };
        let had_slept =
            driver.alarms.reads_store() && stored.as_ref().is_some_and(|head| head.due != Some(0));
        let start = if had_slept { Session::wake } else { Session::resume };
        let mut session = start(state, setup, driver.clock.now_ms(), env.entropy(&mailbox.id));
        if driver.is_closing() {
            session.handle_shutdown(false);
        }
        if !driver.alarms.reads_store() && session.state().has_queued_work() {
            driver.clock.wake(Duty::GivePermits);
        }
        // The alarm that it had when it was evicted may still be set.
        driver.alarms.set(&mailbox.id, session.alarm(), None);
        Ok(Box::new(Self {
            report_order: ReportOrder::new(session.state().seq()),
            places: SessionPlaces::of(&driver.places, &session),
            workers: WorkerCalls::new(&driver.offers),
            mailbox,
            session,
            local,
            waiters: Waiters::default(),
            forwards: Forwards::default(),
            permits: BTreeMap::new(),
            watches: Watches::default(),
            attempts: BTreeSet::new(),
            ending: 0,
            running: None,
            progress: Progress::Rested,
            committing: None,
            deferred: Vec::new(),
            checkpoints,
            stored: stored.unwrap_or_default(),
            alarm: None,
            is_idle: false,
        }))
    }

    /// Takes the actions of the last commit, then the mail, and advances. It gives what must be committed.
    pub(super) fn pass(
        &mut self,
        driver: &Arc<Driver<L>>,
        env: &mut impl Environment<Local = L>,
    ) -> Result<Option<Write>> {
        self.is_idle = false;
        // Before anything is started or answered, since the session may be another host's by now.
        driver.placement.lease()?;
        self.after_commit(driver, env)?;
        let mail = self.mailbox.take_mail();
        // After the mail is taken, so that each message meets a config at least as new as its sender saw.
        let setup = env.setup(&mut self.local)?;
        self.session.set_time(driver.clock.now_ms());
        self.session.set_setup(&setup);
        self.session.set_hears_workers(driver.offers.is_open());
        self.repeat_takes();
        self.session.update_bounds(|owner| env.reached(owner))?;
        let is_new = self.session.state().seq() == 0;
        for mail in mail {
            env.deliver(driver, self, mail)?;
        }
        // A child learns of its owner as it is opened.
        if is_new {
            self.session.update_bounds(|owner| env.reached(owner))?;
        }
        self.progress = self.advance(driver, env)?;
        self.watches
            .update(&self.session, |resource, is_urgent| env.watch(&self.mailbox, resource, is_urgent));
        self.report_order.prune(&self.session);
        self.publish_said(env);
        self.answer_workers();
        self.answer_permits();
        env.passed(self);

        let commit = self.session.take_commit();
        self.session
            .state()
            .charges()
            .for_each(|(owner, charge)| env.charged(owner, &self.mailbox.id, charge));
        if commit.tables.queued.keys().any(|key| !key.starts_with(CHARGE_ROW)) {
            let clock = Arc::clone(&driver.clock);
            self.deferred.push(Box::new(move || clock.wake(Duty::GivePermits)));
        }
        self.places.assign(&commit.actions, &self.session);
        self.committing = Some(commit.actions);
        let state = self.session.state();
        let head = Head::of(state, self.session.due());
        // Skip the commit if only the wake-up time changed while the session is busy. A stale wake-up
        // just causes one extra load.
        if commit.journal.is_empty() && (head.seq == 0 || head.due == self.stored.due || head.due == Some(0))
        {
            self.after_commit(driver, env)?;
            return Ok(None);
        }
        self.stored = head.clone();
        let is_idle = head.state == SessionState::Idle;
        let checkpoint = self.checkpoints.take_if_due(state, commit.journal.len(), is_idle);
        let (session, after) = (self.id().to_string(), commit.after);
        let (journal, tables) = (commit.journal, commit.tables);
        Ok(Some(Write { session, after, head, journal, tables, checkpoint, packed: OnceLock::new() }))
    }

    fn publish_said(&mut self, env: &mut impl Environment<Local = L>) {
        for (said, progress) in self.session.take_said() {
            env.publish(self.id(), &|| Update::Said(said.clone()));
            if let Some((work, text)) = progress {
                env.publish(self.id(), &|| Update::Progress {
                    work,
                    text: text.as_str().into(),
                    is_reasoning: false,
                });
            }
        }
    }

    fn after_commit(&mut self, driver: &Arc<Driver<L>>, env: &mut impl Environment<Local = L>) -> Result<()> {
        let Some(actions) = self.committing.take() else { return Ok(()) };
        env.committed(self, &actions);
        actions.into_iter().try_for_each(|action| self.perform(driver, env, action))?;
        self.deferred.drain(..).for_each(|reply| reply());
        self.answer_waiters(env.storage())?;
        let alarm = self.session.alarm();
        if alarm != self.alarm {
            driver.alarms.set(&self.mailbox.id, std::mem::replace(&mut self.alarm, alarm), alarm);
        }
        Ok(())
    }

    fn answer_waiters(&mut self, storage: &dyn Storage) -> Result<()> {
        self.waiters.answer_those_over(self.session.state(), storage)?;
        self.waiters.answer_child_stops(self.session.state());
        match &self.progress {
            Progress::Rested if !self.watches.await_first_look() => {
                self.waiters.answer_at_rest(&self.session)
            }
            Progress::AwaitsCode(Some(why)) => {
                self.waiters.refuse(&Error::Config(format!("{why}; the session waits until that is mended")));
            }
            _ => {}
        }
        Ok(())
    }
}
