//! Callers that wait on a session. They are only ever told what is durable.

use std::collections::BTreeMap;

use flatrun_kernel::error::{Error, Result};
use flatrun_kernel::report::{Answer, answer_in};
use flatrun_kernel::state::Id;

use super::actor::Actor;
use super::{Reply, Runtime};

/// The fewest new waits between two prunings.
const PRUNE_AFTER: usize = 16;

#[derive(Default)]
pub(super) struct Waiters {
    answers: BTreeMap<Id, Vec<Reply<Answer>>>,
    folds: BTreeMap<String, Vec<Reply<Option<u64>>>>,
    quiet: Vec<Reply<()>>,
    /// Waited for since the last commit, so not yet looked for among those that are over.
    unchecked: Vec<Id>,
    /// How many waits may be added before the next pruning.
    until_pruning: usize,
}

impl Waiters {
    pub fn add(&mut self, id: Id, reply: Reply<Answer>) {
        self.prune_if_due();
        self.unchecked.push(id.clone());
        self.answers.entry(id).or_default().push(reply);
    }

    pub fn add_fold(&mut self, id: String, reply: Reply<Option<u64>>) {
        self.prune_if_due();
        self.unchecked.push(Id::Compact(id.clone()));
        self.folds.entry(id).or_default().push(reply);
    }

    pub fn add_quiet(&mut self, reply: Reply<()>) {
        self.prune_if_due();
        self.quiet.push(reply);
    }

    /// Forgets callers that have gone. It is due once the waits have doubled, so each costs the same.
    fn prune_if_due(&mut self) {
        if let Some(left) = self.until_pruning.checked_sub(1) {
            return self.until_pruning = left;
        }
        self.answers.retain(|_, replies| prune(replies));
        self.folds.retain(|_, replies| prune(replies));
        prune(&mut self.quiet);
        self.until_pruning = self.count().max(PRUNE_AFTER);
    }

    fn count(&self) -> usize {
        self.answers.values().flatten().count() + self.folds.values().flatten().count() + self.quiet.len()
    }

    pub fn answer(&mut self, messages: Vec<String>, answer: &Answer) {
        for id in messages.into_iter().map(Id::Message).chain(answer.turn.map(Id::Turn)) {
            tell(self.answers.remove(&id), &Ok(answer.clone()));
        }
    }

    pub fn folded(&mut self, ids: &[String], seq: u64) {
        ids.iter().for_each(|id| tell(self.folds.remove(id), &Ok(Some(seq))));
    }

    pub fn refuse(&mut self, error: &Error) {
        let Self { answers, folds, quiet, .. } = std::mem::take(self);
        tell(answers.into_values(), &Err(error.clone()));
        tell(folds.into_values(), &Err(error.clone()));
        tell([quiet], &Err(error.clone()));
    }

    pub fn are_gone(&self) -> bool {
        self.answers.values().flatten().all(Reply::is_closed)
            && self.folds.values().flatten().all(Reply::is_closed)
            && self.quiet.iter().all(Reply::is_closed)
    }
}

impl Actor {
    /// Called with nothing uncommitted.
    pub(super) fn answer_waiters(&mut self, runtime: &Runtime) -> Result<()> {
        for id in std::mem::take(&mut self.waiters.unchecked) {
            self.answer_if_over(runtime, id)?;
        }
        if let Some(why) = self.deployment.load_failure().filter(|_| self.awaits_code) {
            self.waiters.refuse(&Error::Config(format!("{why}; the session waits until that is mended")));
        }
        let Waiters { answers, folds, quiet, .. } = &mut self.waiters;
        if self.unfinished
            || self.awaits_code
            || self.watcher.awaits_first_look()
            || (answers.is_empty() && folds.is_empty() && quiet.is_empty())
        {
            return Ok(());
        }
        if let Some(standstill) = self.session.standstill() {
            tell(std::mem::take(answers).into_values(), &Ok(standstill));
            tell(std::mem::take(folds).into_values(), &Ok(None));
        }
        if !quiet.is_empty() && !self.session.is_busy() && !self.session.is_deciding() {
            tell([std::mem::take(quiet)], &Ok(()));
        }
        Ok(())
    }

    fn answer_if_over(&mut self, runtime: &Runtime, id: Id) -> Result<()> {
        let (state, waiters) = (self.session.state(), &mut self.waiters);
        let (waited_for, is_open, what) = match &id {
            Id::Message(message) => {
                (waiters.answers.contains_key(&id), state.holds_message(message), "message")
            }
            Id::Turn(turn) => (waiters.answers.contains_key(&id), state.open_turn() == Some(*turn), "turn"),
            Id::Compact(command) => {
                (waiters.folds.contains_key(command), state.holds_compact(command), "fold")
            }
            Id::Content(_) | Id::File(_) => return Ok(()),
        };
        if !waited_for || is_open {
            return Ok(());
        }
        let missing = || match state.seq() {
            0 => Error::UnknownSession(state.id().to_owned()),
            _ => Error::NotFound(format!("the session has no such {what}")),
        };
        let ended = runtime.store.ended(state.id(), &id)?;
        if let Id::Compact(command) = &id {
            tell(waiters.folds.remove(command), &ended.map(Some).ok_or_else(missing));
        } else {
            let record = ended.map(|seq| runtime.store.record(state.id(), seq)).transpose()?;
            tell(
                waiters.answers.remove(&id),
                &record.and_then(|line| answer_in(state.id(), &line.record)).ok_or_else(missing),
            );
        }
        Ok(())
    }
}

/// Says whether any is left.
fn prune<T>(replies: &mut Vec<Reply<T>>) -> bool {
    replies.retain(|reply| !reply.is_closed());
    !replies.is_empty()
}

fn tell<T: Clone>(replies: impl IntoIterator<Item = Vec<Reply<T>>>, result: &Result<T>) {
    replies.into_iter().flatten().for_each(|reply| drop(reply.send(result.clone())));
}

#[cfg(test)]
mod tests {
    use tokio::sync::oneshot::channel;

    use super::*;

    #[test]
    fn abandoned_waits_are_pruned_and_a_caller_that_stays_is_told() {
        let (mut waiters, (reply, mut stays)) = (Waiters::default(), channel());
        waiters.add_fold("f".to_owned(), reply);
        for turn in 0..1000 {
            waiters.add(Id::Turn(turn), channel().0);
            waiters.add_fold("f".to_owned(), channel().0);
            waiters.add_quiet(channel().0);
            assert!(waiters.count().max(waiters.answers.len()) <= 2 * PRUNE_AFTER);
        }
        waiters.folded(&["f".to_owned()], 7);
        assert!(matches!(stays.try_recv(), Ok(Ok(Some(7)))));
    }

    #[test]
    fn a_caller_that_waits_for_quiet_is_not_gone() {
        let (mut waiters, (reply, caller)) = (Waiters::default(), channel());
        waiters.add_quiet(reply);
        assert!(!waiters.are_gone());
        drop(caller);
        assert!(waiters.are_gone());
    }
}
