//! Gives each kind of mail to the session.

use std::sync::Arc;

use super::Actor;
use crate::driver::{Driver, Environment, Mail, Reply, Report, Storage};
use crate::error::{Error, Result};
use crate::limits::NAME;
use crate::record::Origin;
use crate::report::{ControlOutcome, ControlStatus};
use crate::session::{Admission, Command, Handled, Incoming, Request};
use crate::state::{Id, Outgoing};

impl<L: Send + 'static> Actor<L> {
    pub fn receive(
        &mut self,
        driver: &Arc<Driver<L>>,
        env: &mut impl Environment<Local = L>,
        mail: Mail,
    ) -> Result<()> {
        match mail {
            Mail::Message { message, cwd, admitted, answer } => {
                let id = Id::Message(message.id.clone());
                match self.admit(env, message, Origin { cwd: cwd.unwrap_or_default(), ..Origin::default() }) {
                    Ok(admission) => {
                        self.reply(admitted, admission == Admission::New);
                        answer.into_iter().for_each(|reply| self.waiters.add(id.clone(), reply));
                    }
                    Err(error) => admitted.send(Err(error)),
                }
            }
            Mail::Control { request, reply } => self.control(driver, env, request, reply)?,
            Mail::Await { id, reply } => self.waiters.add(id, reply),
            Mail::AwaitFold { id, reply } => self.waiters.add_fold(id, reply),
            Mail::AwaitQuiet(reply) => self.waiters.add_quiet(reply),
            Mail::AwaitChildStops(reply) => self.waiters.add_child_stops(self.session.state(), reply),
            Mail::Draft(reply) => self.reply(reply, self.session.draft()),
            Mail::Worker { call, reply } => self.take_worker_call(env, call, reply),

            Mail::Posts { sender, cwd, items, taken } => {
                let salt = self.salt_if_new(env);
                let origin = || Origin { cwd: cwd.clone(), salt, ..Origin::default() };
                let stored = |id: &str| env.storage().ended(&self.mailbox.id, &Id::Message(id.to_owned()));
                let has_stop = items.iter().any(Outgoing::is_stop);
                let count = self.session.handle_posts(&sender, items, origin, stored)?;
                if has_stop {
                    // A stop is confirmed only once it has reached all below this session too.
                    self.waiters.add_child_stops(self.session.state(), taken.after_child_stops(count));
                } else {
                    self.reply(taken, count);
                }
            }
            Mail::Open { origin, message } => drop(self.admit(env, message, origin)?),
            Mail::Report { report, stored } => {
                // On one host, reports arrive in order.
                let is_stale = driver.placement.is_shared()
                    && self.report_order.is_stale(&report, &mut self.session, env.storage())?;
                if is_stale { self.reply(stored, ()) } else { self.take_report(report, stored) }
            }
            Mail::Callback(next) => next(),

            Mail::Taken { target, count } => {
                if count == 0 {
                    self.waiters.refuse_child_stops(&target);
                }
                self.session.handle_taken(&target, count);
            }
            Mail::Reported(is_stored) => self.session.handle_reported(is_stored),
            Mail::Forwarded(child) => match self.forwards.end(&child) {
                Some(Some((report, stored))) => self.take_report(report, stored),
                // No report came, so the answer may be lost. The child must report its questions again.
                Some(None) => self.session.reopen_unheard_children(),
                None => {}
            },
            Mail::Ran { step, runs } => self.session.handle_step(&step, runs?),
            Mail::Attempted { work, attempt, result, seen } => {
                seen.into_iter().for_each(|seen| self.session.handle_seen(work, attempt, seen));
                self.attempts.remove(&(work, attempt));
                self.places.take(work, attempt);
                self.session.handle_attempt(work, attempt, result);
            }
            Mail::Changing { attempt, change, replaced, kept } => {
                let may_be_made = self.session.handle_changing(attempt, change, replaced);
                self.reply(kept, may_be_made);
            }
            Mail::JobsEnded(commands) => self.session.handle_jobs_ended(&commands),
            Mail::Speech { work, attempt, text } => self.session.handle_speech(work, attempt, &text),
            Mail::Drained(scope) => {
                self.ending = self.ending.saturating_sub(1);
                self.session.handle_drained(scope);
            }
            Mail::Ready { resource, is_there } => {
                self.watches.take_look(&mut self.session, &resource, is_there)
            }

            Mail::Permit { permit, reply } => self.take_permit(&permit, reply),
            Mail::Place(place) => self.places.give(&mut self.session, place),
            Mail::ReopenChildren if driver.alarms.reads_store() => self.session.reopen_unheard_children(),
            // This host reads no stored alarms, and no other host may be left to load the children.
            Mail::ReopenChildren => self.session.reopen_children(),
            // Forgets the alarm, which may have rung, so that it is set again after this pass.
            Mail::Wake => driver.alarms.set(&self.mailbox.id, self.alarm.take(), None),
            Mail::Shutdown { urgent } => self.session.handle_shutdown(urgent),
            Mail::CutShort(cause) => self.session.handle_cut_short(&cause.actor, &cause.reason),
        }
        Ok(())
    }

    fn admit(
        &mut self,
        env: &mut impl Environment<Local = L>,
        message: Incoming,
        origin: Origin,
    ) -> Result<Admission> {
        let stored = self.ended(env.storage(), &Id::Message(message.id.clone()))?;
        if stored.is_some() || self.session.state().holds_message(&message.id) {
            let content = self.ended(env.storage(), &Id::Content(message.id.clone()))?;
            self.session.check_repeat(&message, content).map_err(Error::refused)?;
        }
        let salt = self.salt_if_new(env);
        self.session.handle_message(message, || Origin { salt, ..origin }, stored).map_err(Error::refused)
    }

    /// A salt makes a new session's seeds its own. It may cost a system call, so no other session gets one.
    fn salt_if_new(&self, env: &mut impl Environment<Local = L>) -> u64 {
        if self.session.state().seq() == 0 { env.salt() } else { 0 }
    }

    fn ended(&self, storage: &dyn Storage, id: &Id) -> Result<Option<u64>> {
        if self.stored.seq == 0 { Ok(None) } else { storage.ended(self.id(), id) }
    }

    fn control(
        &mut self,
        driver: &Arc<Driver<L>>,
        env: &mut impl Environment<Local = L>,
        mut request: Request,
        reply: Reply<ControlOutcome>,
    ) -> Result<()> {
        if self.session.state().seq() == 0 {
            let outcome = request.unknown_session(self.id());
            let recorded = env.record_stray_control(&outcome);
            reply.send(recorded.map(|()| outcome).inspect_err(|error| driver.fail_in(env, error.clone())));
            return Ok(());
        }
        match &mut request.command {
            Command::Compact { id, stored, .. } if id.len() <= NAME => {
                *stored = self.ended(env.storage(), &Id::Compact(id.clone()))?;
            }
            Command::Settle { secrets, .. } => *secrets = env.secrets(&self.local),
            _ => {}
        }
        let Handled { outcome, forward } = self.session.handle_control(&request);
        let parent = self.session.state().origin().parent.as_ref().filter(|_| driver.placement.is_shared());
        let driver = Arc::clone(driver);
        match (forward, parent.map(|parent| parent.session.clone())) {
            (Some((child, request)), _) => self.forward(driver, child, request, outcome, reply),
            _ if self.is_stopping_children(&outcome) => self.reply_to_stop(reply, outcome),
            // A parent on another host must get this commit's report before it gets the reply.
            (None, Some(parent)) => self.deferred.push(Box::new(move || {
                driver.post(&parent, Mail::Callback(Box::new(|| reply.send(Ok(outcome)))));
            })),
            (None, None) => self.reply(reply, outcome),
        }
        Ok(())
    }

    /// Passes an answer down to the child that asked. `in_parent` is the outcome that this session has recorded.
    fn forward(
        &mut self,
        driver: Arc<Driver<L>>,
        child: String,
        request: Request,
        in_parent: ControlOutcome,
        caller: Reply<ControlOutcome>,
    ) {
        self.forwards.begin(&child);
        let mailbox = Arc::clone(&self.mailbox);
        self.deferred.push(Box::new(move || {
            let (clock, done) = (Arc::clone(&driver.clock), Mail::Forwarded(child.clone()));
            let reply = Reply::new(move |in_child| match in_child {
                Some(in_child) => {
                    mailbox.post(done);
                    caller.send(in_child.map(|in_child| outcome_for_caller(in_parent, in_child)));
                }
                None => clock.after(0, Box::new(move || mailbox.post(done))),
            });
            driver.post(&child, Mail::Control { request, reply });
        }));
    }

    fn take_report(&mut self, report: Report, stored: Reply<()>) {
        let answered = match self.forwards.held_report(&report.child) {
            // The report that it replaces no longer needs to be stored.
            Some(held) => held.replace((report, stored)).map(|(_, earlier)| earlier),
            None => {
                self.session.handle_report(&report.child, report.work, report.report, report.result);
                Some(stored)
            }
        };
        answered.into_iter().for_each(|stored| self.reply(stored, ()));
    }
}

/// What came of a control in a child, with the turn and id that the caller knows.
fn outcome_for_caller(in_parent: ControlOutcome, in_child: ControlOutcome) -> ControlOutcome {
    match in_child.status {
        ControlStatus::Rejected => in_child,
        _ => ControlOutcome { outcome: in_child.outcome, reason: in_child.reason, ..in_parent },
    }
}
