//! Makes a session of its own out of a copy of another's journal.

use std::sync::Arc;

use super::fold::INTERRUPTED;
use super::{Commit, Session};
use crate::program::{Ending, Seal};
use crate::record::Record;
use crate::setup::Setup;
use crate::state::State;

const REASON: &str = "it stays with the session that this one was forked from";

impl Session {
    /// `copy` is the state, under the new id, that a journal gives up to a point between turns. `forked` is
    /// the `session-forked` record. Everything that was open at that point belongs to the original, so the
    /// fork ends it and performs no action.
    pub fn fork(copy: State, setup: Arc<Setup>, now: u64, forked: Record) -> (State, Commit) {
        let mut fork = Self::new(copy, setup, now);
        fork.record(forked);
        for id in fork.state.questions.iter().map(|(id, _)| id).collect::<Vec<_>>() {
            fork.drop_question(id, REASON);
        }
        for batch in fork.state.work.batches_where(true, |_| true) {
            for work in fork.state.work.open_in(batch) {
                fork.write_seal(work, Seal::Cancelled(REASON.to_owned()), None);
            }
            fork.record(Record::BatchClosed { batch });
        }
        fork.give_up_fold(INTERRUPTED);
        fork.clear_turn(REASON, true);
        fork.end_turn(Ending::Stopped, Some(REASON.to_owned()), None);
        for id in fork.state.inbox.iter().map(|(_, message)| message.id.clone()).collect::<Vec<_>>() {
            fork.record(Record::MessageRejected {
                sender: fork.sender_of_pending(&id),
                id,
                reason: REASON.to_owned(),
            });
        }
        let commit = Commit { actions: Vec::new(), ..fork.take_commit() };
        (fork.state, commit)
    }
}
