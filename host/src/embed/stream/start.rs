//! Where a stream for end users starts.

use std::ops::RangeInclusive;

use flatrun_kernel::error::{Error, Result};
use flatrun_kernel::line;
use flatrun_kernel::names::check_name;
use flatrun_kernel::record::Record;
use flatrun_kernel::state::Id;
use flatrun_store::Store;

use super::UserStream;
use super::cursor::Cursor;
use crate::embed::Session;

impl Session {
    /// Its conversation from the start, or after the event with the id `after`. The session need not exist yet.
    pub fn stream(&self, after: Option<&str>) -> Result<UserStream> {
        UserStream::new(self, after.map(str::parse).transpose()?.unwrap_or_default(), None, false)
    }

    /// As [`Session::stream`], but from the delivery of a stored message up to its answer.
    pub async fn stream_of(&self, message_id: &str, after: Option<&str>) -> Result<UserStream> {
        check_name("a message id", message_id).map_err(Error::Invalid)?;
        let (after, message) = (after.map(str::parse::<Cursor>).transpose()?, message_id.to_owned());
        let Extent { start, end } = self.read(move |store, id| extent(store, id, message)).await?;
        let cursor = after.unwrap_or(Cursor { seq: start, ..Cursor::default() });
        // A reader that has had the answer gets it again, so that its stream ends.
        let cursor = Cursor { seq: cursor.seq.min(end.end() - 1), ..cursor };
        UserStream::new(self, cursor, Some((message_id.to_owned(), *end.start())), after.is_none())
    }
}

struct Extent {
    /// A record before the message's delivery.
    start: u64,
    /// Where its answer is, or will be. A message that was retried has an older answer too.
    end: RangeInclusive<u64>,
}

fn extent(store: &(dyn Store + 'static), session: &str, message: String) -> Result<Extent> {
    let before_turn = |turn: u64| Ok(store.ended(session, &Id::Turn(turn.saturating_sub(1)))?.unwrap_or(0));
    let (state, _) = store.load(session)?;
    if state.holds_message(&message) {
        return before_turn(state.turns()).map(|start| Extent { start, end: state.seq()..=u64::MAX });
    }
    let missing = || Error::NotFound("the session has no such message".to_owned());
    let end = store.ended(session, &Id::Message(message))?.ok_or_else(missing)?;
    match line::read(&store.line(session, end)?).map_err(Error::damaged)?.record {
        Record::TurnEnded(terminal) => {
            before_turn(terminal.turn).map(|start| Extent { start, end: end..=end })
        }
        _ => Ok(Extent { start: end - 1, end: end..=end }),
    }
}
