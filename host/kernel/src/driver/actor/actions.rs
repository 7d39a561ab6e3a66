//! Takes the actions of a commit that is durable.

use std::sync::Arc;

use super::Actor;
use crate::attempt::Attempt;
use crate::driver::{Driver, Environment, Mail, Reply, Report};
use crate::error::Result;
use crate::session::{Action, Dispatch, Scope};
use crate::setup::executor::ECHO;

/// How long a sender waits before it tries a full inbox again.
const FULL_INBOX_WAIT_MS: u64 = 100;
/// How long it waits before it tries a session that could not be driven.
const FAULT_WAIT_MS: u64 = 3000;

impl<L: Send + 'static> Actor<L> {
    pub(super) fn perform(
        &mut self,
        driver: &Driver<L>,
        env: &mut impl Environment<Local = L>,
        action: Action,
    ) -> Result<()> {
        match action {
            Action::Start(dispatch) => self.start(env, dispatch)?,
            // The worker learns of it from the reply to its call.
            Action::Leased { .. } => {}
            Action::End(scope) => self.end(env, scope),
            Action::Send { target, items } => {
                let (sent, sender, to) = (items.len(), Arc::clone(self.id()), target.clone());
                let taken = self.reply_by_mail(driver, move |count| {
                    let wait_ms =
                        count.map_or(Some(FAULT_WAIT_MS), |n| (n < sent).then_some(FULL_INBOX_WAIT_MS));
                    (Mail::Taken { target, count: count.unwrap_or(0) }, wait_ms)
                });
                let cwd = self.session.state().origin().cwd.clone();
                driver.post(&to, Mail::Posts { sender, cwd, items, taken });
            }
            Action::OpenChild { child, origin, message } => {
                driver.post(&child, Mail::Open { origin, message })
            }
            Action::Report { parent, work, report, result } => {
                let stored = self.reply_by_mail(driver, |stored: Option<()>| {
                    (Mail::Reported(stored.is_some()), stored.is_none().then_some(FAULT_WAIT_MS))
                });
                let (child, seq) = (self.id().to_string(), self.stored.seq);
                let report = Report { child, work, seq, report, result };
                driver.post(&parent, Mail::Report { report, stored });
            }
            Action::Answer { ids, answer } => self.waiters.answer(ids, &answer),
            Action::Folded { ids, seq } => self.waiters.folded(&ids, seq),
            Action::DecideReducer { digest, confirmed, actor } => {
                env.decide_reducer(digest, confirmed, actor)
            }
        }
        Ok(())
    }

    /// A reply that comes back to this actor as mail. `mail` makes that mail, and says how long to wait before
    /// posting it. After a failure there must be a wait, since a dropped [`Reply`] may not post at once.
    fn reply_by_mail<T: 'static>(
        &self,
        driver: &Driver<L>,
        mail: impl FnOnce(Option<T>) -> (Mail, Option<u64>) + Send + 'static,
    ) -> Reply<T> {
        let (mailbox, clock) = (Arc::clone(&self.mailbox), Arc::clone(&driver.clock));
        Reply::new(move |result| match mail(result.and_then(Result::ok)) {
            (mail, Some(wait_ms)) => clock.after(wait_ms, Box::new(move || mailbox.post(mail))),
            (mail, None) => mailbox.post(mail),
        })
    }

    fn start(&mut self, env: &mut impl Environment<Local = L>, dispatch: Dispatch) -> Result<()> {
        let Dispatch { work, attempt, .. } = dispatch;
        let result = match dispatch.executor == ECHO {
            true => Some(Attempt::Ok(dispatch.input)),
            false => env.start(self, dispatch)?,
        };
        match result {
            Some(result) => self.mailbox.post(Mail::Attempted { work, attempt, result, seen: None }),
            None => drop(self.attempts.insert((work, attempt))),
        }
        Ok(())
    }

    fn end(&mut self, env: &mut impl Environment<Local = L>, scope: Scope) {
        self.ending += 1;
        let mailbox = Arc::clone(&self.mailbox);
        let Scope::Attempt { work, attempt } = scope else {
            let drained = move |jobs| {
                [Mail::JobsEnded(jobs), Mail::Drained(scope)].into_iter().for_each(|it| mailbox.post(it))
            };
            return env.end_processes(self.id(), Box::new(drained));
        };
        let place = self.places.take(work, attempt);
        let drained = move || {
            // Only now, so that the limit counts an attempt that is still being ended.
            drop(place);
            mailbox.post(Mail::Drained(scope));
        };
        if self.attempts.remove(&(work, attempt)) {
            env.end_attempt(self, work, attempt, Box::new(drained));
        } else {
            drained();
        }
    }
}
