//! One session in memory, and one pass over it.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use flatrun_kernel::error::{Error, Result};
use flatrun_kernel::record::{Origin, Record};
use flatrun_kernel::report::{ControlOutcome, SessionState};
use flatrun_kernel::session::{Action, Admission, Command, Handled, Incoming, Request, Session};
use flatrun_kernel::state::{Id, Tables};
use flatrun_store::{Checkpoints, Head, Write};

use super::attempt::Running;
use super::cluster::Taken;
use super::forward::Forwards;
use super::places::HeldPlaces;
use super::runs::LongRun;
use super::slots::Slot;
use super::waiters::Waiters;
use super::watcher::Watcher;
use super::{Mail, Reply, Runtime, now_ms};
use crate::deploy::Deployment;
use crate::telemetry::Spans;

/// Something to tell the world once the commit under way is durable.
type Deferred = Box<dyn FnOnce(&Arc<Runtime>) + Send>;

pub(super) struct Actor {
    pub slot: Arc<Slot>,
    pub session: Session,
    pub deployment: Arc<Deployment>,
    pub waiters: Waiters,
    /// By work and attempt.
    pub attempts: HashMap<(u64, u32), Running>,
    pub places: HeldPlaces,
    /// Scopes that are being ended.
    pub ending: usize,
    pub long_run: Option<LongRun>,
    pub watcher: Watcher,
    pub spans: Spans,
    /// By child session.
    pub forwards: HashMap<String, Forwards>,
    /// What the model was told of its folder, and in which turn.
    pub described: Option<(u64, super::workspace::Described)>,
    /// Whether it has more to do once its commit is durable.
    pub unfinished: bool,
    /// Whether its next step waits for code that is being compiled.
    pub awaits_code: bool,
    /// The actions of the commit under way.
    committing: Option<Vec<Action>>,
    deferred: Vec<Deferred>,
    checkpoints: Checkpoints,
    stored: Head,
    armed: Option<u64>,
    idle: bool,
}

impl Actor {
    /// There is none if another host has the session.
    pub fn load(runtime: &Arc<Runtime>, slot: Arc<Slot>) -> Result<Option<Box<Self>>> {
        let Taken::Here(stored) = runtime.take(&slot)? else { return Ok(None) };
        let deployment = runtime.deployer.current()?;
        let (state, checkpoints) = match stored {
            Some(_) => runtime.store.load(&slot.id)?,
            None => (flatrun_kernel::state::State::new(&slot.id), Checkpoints::default()),
        };
        let had_slept =
            runtime.alarms.reads_store() && stored.as_ref().is_some_and(|head| head.due != Some(0));
        let take_up = if had_slept { Session::wake } else { Session::resume };
        let mut session =
            take_up(state, Arc::clone(&deployment.setup), now_ms(), flatrun_system::random::key());
        if runtime.closing.load(Ordering::Acquire) {
            session.handle_shutdown(false);
        }
        // It may be set still, from before the session slept.
        runtime.alarms.set(&slot.id, session.alarm(), None);
        Ok(Some(Box::new(Self {
            spans: runtime.telemetry.spans(&slot.id),
            slot,
            session,
            deployment,
            waiters: Waiters::default(),
            attempts: HashMap::new(),
            places: HeldPlaces::default(),
            ending: 0,
            long_run: None,
            watcher: Watcher::default(),
            forwards: HashMap::new(),
            described: None,
            unfinished: false,
            awaits_code: false,
            committing: None,
            deferred: Vec::new(),
            checkpoints,
            stored: stored.unwrap_or_default(),
            armed: None,
            idle: false,
        })))
    }

    /// Gives back an actor that the worker should go on with. It need not be this one.
    pub fn pass(mut self: Box<Self>, runtime: &Arc<Runtime>) -> Result<Option<Box<Self>>> {
        let stepped = self.step(runtime);
        match stepped.inspect_err(|error| self.waiters.refuse(error))? {
            Some(write) => Ok(runtime.commit(self, write)),
            None if self.unfinished => Ok(Some(self)),
            None => Ok(Arc::clone(&self.slot).park(self)),
        }
    }

    fn step(&mut self, runtime: &Arc<Runtime>) -> Result<Option<Write>> {
        self.idle = false;
        // Before anything is started or told: the session may be another host's by now.
        runtime.lease()?;
        self.after_commit(runtime)?;
        let mail = self.slot.take_mail();
        // After the mail is taken: its senders have seen to it that the config is fresh.
        self.deployment = runtime.deployer.current()?;
        self.session.set_time(now_ms());
        self.session.set_setup(&self.deployment.setup);
        for mail in mail {
            self.handle(runtime, mail)?;
        }
        self.advance(runtime)?;
        self.watch(runtime);
        runtime.telemetry.observe(&mut self.session, &mut self.spans);

        let commit = self.session.take_commit();
        self.places.assign(&commit.actions);
        let state = self.session.state();
        let head = Head::of(state, self.session.due());
        self.committing = Some(commit.actions);
        // A session that is due when it need not be costs only a load, so that alone is worth a sync only at rest.
        if commit.journal.is_empty() && (head.seq == 0 || head.due == self.stored.due || head.due == Some(0))
        {
            self.after_commit(runtime)?;
            return Ok(None);
        }
        self.stored = head.clone();
        let checkpoint =
            self.checkpoints.take_if_due(state, commit.journal.len(), head.state == SessionState::Idle);
        let session = self.slot.id.to_string();
        Ok(Some(Write {
            session,
            after: commit.after,
            head,
            journal: commit.journal,
            tables: commit.tables,
            checkpoint,
        }))
    }

    fn after_commit(&mut self, runtime: &Arc<Runtime>) -> Result<()> {
        let Some(actions) = self.committing.take() else { return Ok(()) };
        runtime.feeds.publish(&self.slot.id, || super::Live::Committed(self.stored.seq));
        self.perform(runtime, actions)?;
        self.deferred.drain(..).for_each(|tell| tell(runtime));
        self.answer_waiters(runtime)?;
        let alarm = self.session.alarm();
        if alarm != self.armed {
            runtime.alarms.set(&self.slot.id, std::mem::replace(&mut self.armed, alarm), alarm);
        }
        Ok(())
    }

    fn handle(&mut self, runtime: &Arc<Runtime>, mail: Mail) -> Result<()> {
        match mail {
            Mail::Message { message, cwd, admitted, answer } => {
                let id = Id::Message(message.id.clone());
                let cwd = cwd.unwrap_or_default();
                match self.admit(runtime, message, Origin { cwd, ..Origin::default() }) {
                    Ok(admission) => {
                        self.reply(admitted, admission == Admission::New);
                        answer.into_iter().for_each(|reply| self.waiters.add(id.clone(), reply));
                    }
                    Err(error) => drop(admitted.send(Err(error))),
                }
            }
            Mail::Control { request, reply } => self.control(runtime, request, reply)?,
            Mail::Await { id, reply } => self.waiters.add(id, reply),
            Mail::AwaitFold { id, reply } => self.waiters.add_fold(id, reply),
            Mail::AwaitQuiet(reply) => self.waiters.add_quiet(reply),

            Mail::Posts { sender, cwd, items, taken } => {
                let target = Arc::clone(&self.slot.id);
                let origin = || Origin {
                    cwd: cwd.clone(),
                    salt: flatrun_system::random::number(),
                    ..Origin::default()
                };
                let stored = |id: &str| runtime.store.ended(&target, &Id::Message(id.to_owned()));
                let count = self.session.handle_posts(&sender, items, origin, stored)?;
                self.reply(taken, count);
            }
            Mail::Taken { target, count } => self.session.handle_taken(&target, count),
            Mail::Open { origin, message } => drop(self.admit(runtime, message, origin)?),
            Mail::Report { report, stored } => self.take_report(report, stored),
            Mail::Reported(is_stored) => self.session.handle_reported(is_stored),
            Mail::Place(place) => self.take_place(place),
            Mail::Then(next) => next(),
            Mail::Departure if runtime.alarms.reads_store() => self.session.reopen_unheard_children(),
            // No host may be left that would take them up.
            Mail::Departure => self.session.reopen_children(),
            Mail::Forwarded(child) => self.end_forward(&child),

            Mail::Ran { step, runs } => self.session.handle_step(&step, runs?),
            Mail::Changing { attempt, change, replaced, kept } => {
                let may_be_made = self.session.handle_changing(attempt, change, replaced);
                self.reply(kept, may_be_made);
            }
            Mail::JobsEnded(commands) => self.session.handle_jobs_ended(&commands),
            Mail::Attempted { work, attempt, result, seen } => {
                seen.into_iter().for_each(|seen| self.session.handle_seen(work, attempt, seen));
                self.attempts.remove(&(work, attempt));
                self.places.take(work, attempt);
                self.session.handle_attempt(work, attempt, result);
            }
            Mail::Speech { work, attempt, text } => self.session.handle_speech(work, attempt, &text),
            Mail::Drained(scope) => {
                self.ending = self.ending.saturating_sub(1);
                self.session.handle_drained(scope);
            }
            Mail::Ready(looked) => self.take_ready(looked),
            // It is set afresh: one that has rung is gone, even if the clock has since gone back.
            Mail::Wake => runtime.alarms.set(&self.slot.id, self.armed.take(), None),
            Mail::Shutdown { urgent } => self.session.handle_shutdown(urgent),
            Mail::CutShort(cause) => self.session.handle_cut_short(&cause.actor, &cause.reason),
        }
        Ok(())
    }

    fn admit(&mut self, runtime: &Runtime, message: Incoming, origin: Origin) -> Result<Admission> {
        let stored = self.ended(runtime, &Id::Message(message.id.clone()))?;
        if stored.is_some() || self.session.state().holds_message(&message.id) {
            let content = self.ended(runtime, &Id::Content(message.id.clone()))?;
            self.session.check_repeat(&message, content).map_err(Error::refused)?;
        }
        let origin = || Origin { salt: flatrun_system::random::number(), ..origin };
        self.session.handle_message(message, origin, stored).map_err(Error::refused)
    }

    fn ended(&self, runtime: &Runtime, id: &Id) -> Result<Option<u64>> {
        if self.stored.seq == 0 { Ok(None) } else { runtime.store.ended(&self.slot.id, id) }
    }

    fn control(
        &mut self,
        runtime: &Runtime,
        mut request: Request,
        reply: Reply<ControlOutcome>,
    ) -> Result<()> {
        if self.session.state().seq() == 0 {
            let outcome = request.unknown_session(&self.slot.id);
            let recorded = runtime
                .deployer
                .journal
                .append(&[Record::ControlOutcome(outcome.clone())], Tables::default());
            let _caller_may_be_gone =
                reply.send(recorded.map(|()| outcome).inspect_err(|error| runtime.fail(error.clone())));
            return Ok(());
        }
        match &mut request.command {
            Command::Compact { id, stored, .. } if id.len() <= flatrun_kernel::limits::NAME => {
                *stored = self.ended(runtime, &Id::Compact(id.clone()))?;
            }
            Command::Settle { secrets, .. } => {
                let known = &self.deployment.config.secrets;
                *secrets = known
                    .references()
                    .map(|(name, _)| name.to_owned())
                    .filter(|name| known.get(name).is_some())
                    .collect();
            }
            _ => {}
        }
        let Handled { outcome, forward } = self.session.handle_control(&request);
        match forward {
            Some((child, request)) => self.forward(child, request, outcome, reply),
            None => self.reply_after_report(runtime, reply, outcome),
        }
        Ok(())
    }

    /// A parent on another host must have the report of this commit before it has the reply.
    fn reply_after_report(
        &mut self,
        runtime: &Runtime,
        reply: Reply<ControlOutcome>,
        outcome: ControlOutcome,
    ) {
        let parent =
            self.session.state().origin().parent.as_ref().filter(|_| runtime.store.cluster().is_some());
        let Some(parent) = parent.map(|parent| parent.session.clone()) else {
            return self.reply(reply, outcome);
        };
        self.defer(move |runtime| {
            runtime.post(&parent, Mail::Then(Box::new(|| drop(reply.send(Ok(outcome))))))
        });
    }

    pub fn reply<T: Send + 'static>(&mut self, reply: Reply<T>, value: T) {
        self.defer(move |_| drop(reply.send(Ok(value))));
    }

    pub fn defer(&mut self, tell: impl FnOnce(&Arc<Runtime>) + Send + 'static) {
        self.deferred.push(Box::new(tell));
    }

    /// Whether an attempt, or the ending of one, is under way.
    pub fn has_tasks(&self) -> bool {
        !self.attempts.is_empty() || self.ending > 0
    }

    /// Its alarm, if the store has that too.
    pub fn stored_alarm(&self) -> Option<u64> {
        self.armed.filter(|_| self.armed == self.stored.due)
    }

    /// True from the second time that it is asked with no pass in between, if it can sleep. A host
    /// that does not drive all sessions would have to wake a parent's children each time that it loads it.
    pub fn is_drowsy(&mut self, drives_all: bool) -> bool {
        std::mem::replace(&mut self.idle, true)
            && self.session.can_sleep()
            && (drives_all || !self.session.has_children())
            && !self.has_tasks()
            && self.waiters.are_gone()
    }
}
