//! One task from the run queue: loading a session, a pass over it, and giving it up if either fails.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use super::{Actor, Claim, Driver, Environment, Mail, Mailbox, Task};
use crate::error::{Error, Result};
use crate::stored::Write;

pub fn panicked() -> Error {
    Error::Store("a fault in flatrun stopped the session; its journal is whole".into())
}

impl<L: Send + 'static> Driver<L> {
    /// May give back a task that is ready to go on, which the caller must queue or do next.
    pub fn work(self: &Arc<Self>, env: &mut impl Environment<Local = L>, task: Task<L>) -> Option<Task<L>> {
        let (mailbox, mut was_loaded) = (Arc::clone(task.mailbox()), false);
        let passed = catch_unwind(AssertUnwindSafe(|| {
            let actor = match task {
                Task::Load(mailbox) => self.load(env, mailbox)?,
                Task::Pass(actor) => Some(actor),
            };
            was_loaded = actor.is_some();
            actor.map_or(Ok(None), |actor| self.pass(env, actor))
        }));
        let actor = passed.unwrap_or_else(|_| Err(panicked())).unwrap_or_else(|error| {
            self.give_up(env, &mailbox, &error, was_loaded);
            None
        });
        self.commit_waiting(env, actor).map(Task::Pass)
    }

    /// Leads commits for as long as there are writes to make. Of the actors that may then go on, with `ready`
    /// among them, it gives back one and queues the others.
    fn commit_waiting(
        self: &Arc<Self>,
        env: &mut impl Environment<Local = L>,
        mut ready: Option<Box<Actor<L>>>,
    ) -> Option<Box<Actor<L>>> {
        let (queue, mut is_leader) = (&self.scheduler.queue, false);
        while let Some(group) = self.committer.next_group(is_leader, || {
            let queued = queue.len();
            queued > 0 && env.puts_off_commit(queued)
        }) {
            is_leader = true;
            ready.take().into_iter().for_each(|actor| queue.push(Task::Pass(actor)));
            let mut actors = self.write(env, group);
            ready = actors.pop();
            actors.into_iter().for_each(|actor| queue.push(Task::Pass(actor)));
        }
        ready
    }

    /// For a host with one thread. Sessions go in order of id, so that the same input gives the same result.
    pub fn work_until_idle(self: &Arc<Self>, env: &mut impl Environment<Local = L>) {
        loop {
            self.hand_out_places();
            let Some(task) = self.scheduler.queue.take_least(|task| Arc::clone(&task.mailbox().id)) else {
                return;
            };
            if let Some(next) = self.work(env, task) {
                self.scheduler.queue.push(next);
            }
        }
    }

    /// Gives no actor if the session is another host's, or is not yet to be tried again.
    fn load(
        &self,
        env: &mut impl Environment<Local = L>,
        mailbox: Arc<Mailbox<L>>,
    ) -> Result<Option<Box<Actor<L>>>> {
        if let Some(until) = self.back_offs.waits_until(&mailbox.id, self.clock.now_ms()) {
            // Alarms must not cut the wait short, since a shared store lists the session as due each second.
            mailbox.take_first(usize::MAX, |mail| matches!(mail, Mail::Wake));
            if self.scheduler.remove_if_empty(&mailbox) {
                // This may have been the alarm for the end of the wait, if the clock has gone back since it rang.
                self.alarms.set(&mailbox.id, None, Some(until));
                return Ok(None);
            }
            self.back_offs.note_try(&mailbox.id);
        }
        if self.is_closing() && self.placement.is_shared() {
            return Err(Error::Closing);
        }
        match self.placement.claim(env.storage(), &mailbox.id)? {
            Claim::Mine(head) => Actor::load(self, env, mailbox, head).map(Some),
            Claim::Elsewhere { host, seq } => {
                // The mailbox stays until it is empty, so that no later mail overtakes this.
                while !self.scheduler.remove_if_empty(&mailbox) {
                    for mail in mailbox.take_mail() {
                        self.placement.route(host, &mailbox.id, seq, mail);
                    }
                }
                Ok(None)
            }
        }
    }

    /// Gives the actor back if it can go on with no commit.
    fn pass(
        self: &Arc<Self>,
        env: &mut impl Environment<Local = L>,
        mut actor: Box<Actor<L>>,
    ) -> Result<Option<Box<Actor<L>>>> {
        Ok(match actor.pass(self, env).inspect_err(|error| actor.refuse_waiters(error))? {
            Some(write) => {
                env.prepare(&write);
                self.committer.add(actor, write);
                None
            }
            None if actor.is_unfinished() => Some(actor),
            None => Arc::clone(&actor.mailbox).park(actor),
        })
    }

    /// Gives back the actors if their writes are durable.
    fn write(
        self: &Arc<Self>,
        env: &mut impl Environment<Local = L>,
        mut group: Vec<(Box<Actor<L>>, Write)>,
    ) -> Vec<Box<Actor<L>>> {
        // If this thread unwound, every later commit would wait for it for ever.
        let written = catch_unwind(AssertUnwindSafe(|| env.commit(&group)));
        if let Err(error) = written.unwrap_or_else(|_| Err(Error::Store("the store panicked".into()))) {
            // Before the actors are dropped, so that their callers are told the cause.
            self.fail_in(env, if let Error::Conflict(why) = error { Error::Store(why) } else { error });
            let why = self.why_unanswered();
            group.drain(..).for_each(|(actor, _)| self.give_up(env, &actor.mailbox, &why, true));
        }
        group.into_iter().map(|(actor, _)| actor).collect()
    }

    pub(super) fn fail_in(&self, env: &mut impl Environment<Local = L>, error: Error) {
        if self.fail(error) {
            env.host_failed();
        }
    }

    /// Drops what the session had not committed, as a crash would, and sets an alarm to load it again.
    fn give_up(
        self: &Arc<Self>,
        env: &mut impl Environment<Local = L>,
        mailbox: &Arc<Mailbox<L>>,
        error: &Error,
        was_loaded: bool,
    ) {
        // In these cases the claim is gone already, or goes with the host.
        if self.is_over() || matches!(error, Error::Unavailable(_) | Error::Closing) {
            return self.scheduler.remove(mailbox).into_iter().for_each(|mail| mail.refuse(error));
        }
        mailbox.take_mail().into_iter().for_each(|mail| mail.refuse(error));
        let now = self.clock.now_ms();
        let next_try = self.back_offs.next_try(&mailbox.id, now);
        // A child that is given up before its first commit loses its opening, which only its parent can send again.
        let is_stored = matches!(env.storage().head(&mailbox.id), Ok(Some(_)));
        if !is_stored && self.lost_openings.lock().insert(Arc::clone(&mailbox.id)) {
            let (driver, session) = (Arc::clone(self), Arc::clone(&mailbox.id));
            let reopen = move || {
                driver.lost_openings.lock().remove(&session);
                driver.reopen_children();
                driver.placement.announce_lost_mail();
            };
            self.clock.after(next_try - now, Box::new(reopen));
        }
        env.gave_up(&mailbox.id, error, next_try - now);
        let (driver, released) = (Arc::clone(self), Arc::clone(mailbox));
        let release = move |_| {
            if !driver.is_closing() {
                driver.alarms.set(&released.id, None, Some(next_try));
            }
            driver.release(released);
        };
        // Nothing will seal the work of its processes. They are ended before the release, so that the next
        // actor's processes are not ended with them.
        if was_loaded { env.end_processes(&mailbox.id, Box::new(release)) } else { release(Vec::new()) }
    }
}
