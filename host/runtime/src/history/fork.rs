//! Creates a session from a copy of another session's journal, up to the end of a turn.

use std::sync::Arc;

use flatrun_kernel::error::{Error, Result};
use flatrun_kernel::names::{CHILD_MARK, check_session};
use flatrun_kernel::record::Record;
use flatrun_kernel::session::Session;
use flatrun_kernel::state::Id;

use super::Task;
use super::create::NewSession;
use super::journal::damaged;
use crate::runtime::now_ms;

/// Where in a session's history a fork is made.
#[derive(Clone, Copy)]
pub enum ForkPoint {
    /// At the session's last record or, if a turn is open, at the end of the previous turn.
    Latest,
    /// At the end of this turn.
    Turn(u64),
    /// At the `turn-ended` record with this `seq`.
    Record(u64),
}

pub fn fork(task: &Task, from: &str, new: &str, point: ForkPoint, actor: String) -> Result<()> {
    check_session(new).map_err(Error::Invalid)?;
    if new.contains(CHILD_MARK) {
        return Err(Error::Invalid(format!("`{CHILD_MARK}` in a session id is kept for child sessions")));
    }
    let setup = Arc::clone(&task.runtime.deployer.current()?.setup);
    // Check the fork point now, and again inside `create`, since only the lock that `create` takes keeps the
    // original from being deleted.
    last_record(task, from, point)?;
    task.create(&[new.to_owned()], &[], &[], |creation| {
        let mut copy = NewSession::new(new);
        task.each_line(from, last_record(task, from, point)?, |text, line| {
            copy.push(text, line).map_err(|misfit| damaged(from, misfit))?;
            creation.write_if_large(&mut copy)
        })?;
        creation.write(&mut copy)?;
        let forked =
            Record::SessionForked { from: from.to_owned(), salt: flatrun_system::random::number(), actor };
        let (state, commit) = Session::fork(copy.state, setup, now_ms(), forked);
        creation.finish(NewSession::continued(state, commit))
    })
}

fn last_record(task: &Task, session: &str, point: ForkPoint) -> Result<u64> {
    let (store, head) = (task.store(), task.head(session)?);
    task.refuse_child(session, "fork")?;
    let end_of = |turn| store.ended(session, &Id::Turn(turn));
    let (found, lack) = match point {
        ForkPoint::Turn(turn) => (end_of(turn)?, format!("turn {turn} of `{session}` has not ended")),
        ForkPoint::Record(seq) => {
            let ends_turn = (1..=head.seq).contains(&seq)
                && matches!(store.record(session, seq)?.record, Record::TurnEnded(_));
            (ends_turn.then_some(seq), format!("record {seq} of `{session}` is not a `turn-ended`"))
        }
        ForkPoint::Latest => {
            let found = match end_of(head.turn)? {
                Some(end) => Some(end.max(head.seq)),
                None => end_of(head.turn.saturating_sub(1))?,
            };
            (found, format!("no turn of `{session}` has ended"))
        }
    };
    found.ok_or_else(|| Error::NotFound(format!("{lack}, and a fork starts at the end of a turn")))
}
