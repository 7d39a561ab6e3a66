//! Callers that wait on a session. They are only ever told what is durable.

use std::collections::BTreeMap;

use crate::driver::{Reply, Storage};
use crate::error::{Error, Result};
use crate::line;
use crate::record::Record;
use crate::report::{Answer, answer_in};
use crate::session::Session;
use crate::state::{Id, State};

/// The fewest new waits between two prunings.
const PRUNE_AFTER: usize = 16;

#[derive(Default)]
pub(super) struct Waiters {
    answers: BTreeMap<Id, Vec<Reply<Answer>>>,
    folds: BTreeMap<String, Vec<Reply<Option<u64>>>>,
    quiet: Vec<Reply<()>>,
    /// Each with the children that may have yet to confirm a stop.
    child_stops: Vec<(Vec<String>, Reply<()>)>,
    /// The waits since the last commit, for what may have ended long ago.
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

    pub fn add_child_stops(&mut self, state: &State, reply: Reply<()>) {
        self.child_stops.push((state.stopping_children(), reply));
    }

    /// The child took nothing of what was sent to it, and may not for a long time.
    pub fn refuse_child_stops(&mut self, child: &str) {
        for (_, reply) in
            self.child_stops.extract_if(.., |(children, _)| children.iter().any(|it| it == child))
        {
            reply.send(Err(Error::Unavailable(format!("`{child}` has not confirmed it"))));
        }
    }

    /// The state must be durable.
    pub fn answer_child_stops(&mut self, state: &State) {
        let confirmed = self.child_stops.extract_if(.., |(children, _)| {
            while children.pop_if(|child| !state.is_stopping_child(child)).is_some() {}
            children.is_empty()
        });
        confirmed.for_each(|(_, reply)| reply.send(Ok(())));
    }

    /// Forgets callers that have gone. It runs each time the waits have doubled, so its cost for each is constant.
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
        let Self { answers, folds, quiet, child_stops, .. } = std::mem::take(self);
        tell(answers.into_values(), &Err(error.clone()));
        tell(folds.into_values(), &Err(error.clone()));
        tell([quiet], &Err(error.clone()));
        child_stops.into_iter().for_each(|(_, reply)| reply.send(Err(error.clone())));
    }

    pub fn are_abandoned(&self) -> bool {
        self.answers.values().flatten().all(Reply::is_abandoned)
            && self.folds.values().flatten().all(Reply::is_abandoned)
            && self.quiet.iter().all(Reply::is_abandoned)
    }

    /// Answers the new waits for what had ended before they began. The state must be durable.
    pub fn answer_those_over(&mut self, state: &State, storage: &dyn Storage) -> Result<()> {
        std::mem::take(&mut self.unchecked)
            .into_iter()
            .try_for_each(|id| self.answer_if_over(state, storage, id))
    }

    /// Answers those who would wait in vain, for a session that has rested.
    pub fn answer_at_rest(&mut self, session: &Session) {
        if self.answers.is_empty() && self.folds.is_empty() && self.quiet.is_empty() {
            return;
        }
        if let Some(standstill) = session.standstill() {
            tell(std::mem::take(&mut self.answers).into_values(), &Ok(standstill));
            tell(std::mem::take(&mut self.folds).into_values(), &Ok(None));
        }
        if !self.quiet.is_empty() && !session.is_busy() && !session.is_deciding() {
            tell([std::mem::take(&mut self.quiet)], &Ok(()));
        }
    }

    fn answer_if_over(&mut self, state: &State, storage: &dyn Storage, id: Id) -> Result<()> {
        let (waited_for, is_open, what) = match &id {
            Id::Message(message) => (self.answers.contains_key(&id), state.holds_message(message), "message"),
            Id::Turn(turn) => (self.answers.contains_key(&id), state.open_turn() == Some(*turn), "turn"),
            Id::Compact(command) => (self.folds.contains_key(command), state.holds_compact(command), "fold"),
            Id::Content(_) | Id::File(_) => return Ok(()),
        };
        if !waited_for || is_open {
            return Ok(());
        }
        let missing = || match state.seq() {
            0 => Error::UnknownSession(state.id().to_owned()),
            _ => Error::NotFound(format!("the session has no such {what}")),
        };
        let ended = storage.ended(state.id(), &id)?;
        if let Id::Compact(command) = &id {
            tell(self.folds.remove(command), &ended.map(Some).ok_or_else(missing));
        } else {
            let record = ended.map(|seq| record(storage, state.id(), seq)).transpose()?;
            tell(
                self.answers.remove(&id),
                &record.and_then(|record| answer_in(state.id(), &record)).ok_or_else(missing),
            );
        }
        Ok(())
    }
}

fn record(storage: &dyn Storage, session: &str, seq: u64) -> Result<Record> {
    let lines = storage.journal(session, seq.saturating_sub(1), 0)?;
    let text = lines.first().ok_or_else(|| Error::damaged(format_args!("`{session}` lacks record {seq}")))?;
    Ok(line::read(text).map_err(Error::damaged)?.record)
}

/// Says whether any is left.
fn prune<T>(replies: &mut Vec<Reply<T>>) -> bool {
    replies.retain(|reply| !reply.is_abandoned());
    !replies.is_empty()
}

fn tell<T: Clone>(replies: impl IntoIterator<Item = Vec<Reply<T>>>, result: &Result<T>) {
    replies.into_iter().flatten().for_each(|reply| reply.send(result.clone()));
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc::channel;

    use super::*;

    fn abandoned<T>() -> Reply<T> {
        Reply::with_interest(|_| ()).0
    }

    #[test]
    fn abandoned_waits_are_pruned_and_a_caller_that_stays_is_told() {
        let (mut waiters, (tell, stays)) = (Waiters::default(), channel());
        waiters.add_fold("f".to_owned(), Reply::new(move |result| tell.send(result).unwrap()));
        for turn in 0..1000 {
            waiters.add(Id::Turn(turn), abandoned());
            waiters.add_fold("f".to_owned(), abandoned());
            waiters.add_quiet(abandoned());
            assert!(waiters.count().max(waiters.answers.len()) <= 2 * PRUNE_AFTER);
        }
        waiters.folded(&["f".to_owned()], 7);
        assert!(matches!(stays.try_recv(), Ok(Some(Ok(Some(7))))));
    }

    #[test]
    fn a_caller_that_waits_for_quiet_is_not_gone() {
        let (mut waiters, (reply, caller)) = (Waiters::default(), Reply::with_interest(|_| ()));
        waiters.add_quiet(reply);
        assert!(!waiters.are_abandoned());
        drop(caller);
        assert!(waiters.are_abandoned());
    }
}
