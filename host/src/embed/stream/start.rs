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
    /// It fails with [`Error::UnknownSession`] if `after` is from a session that has since been deleted.
    pub async fn stream(&self, after: Option<&str>) -> Result<UserStream> {
        let cursor = self.checked(after).await?.unwrap_or_default();
        UserStream::new(self, cursor, None, false)
    }

    /// As [`Session::stream`], without what is stored already. The session must exist.
    pub async fn stream_from_now(&self) -> Result<UserStream> {
        UserStream::new(self, self.read(newest).await?, None, false)
    }

    /// As [`Session::stream`], but from the delivery of a stored message up to its answer.
    pub async fn stream_of(&self, message_id: &str, after: Option<&str>) -> Result<UserStream> {
        check_name("a message id", message_id).map_err(Error::Invalid)?;
        let (after, message) = (self.checked(after).await?, message_id.to_owned());
        let (now, Extent { start, end }) =
            self.read(|store, id| Ok((newest(store, id)?, extent(store, id, message)?))).await?;
        let cursor = after.unwrap_or(Cursor { seq: start, ..now });
        // A reader that has had the answer gets it again, so that its stream ends.
        let cursor = Cursor { seq: cursor.seq.min(end.end() - 1), ..cursor };
        UserStream::new(self, cursor, Some((message_id.to_owned(), *end.start())), after.is_none())
    }

    async fn checked(&self, after: Option<&str>) -> Result<Option<Cursor>> {
        let cursor = after.map(str::parse::<Cursor>).transpose()?;
        if let Some(cursor) = cursor.filter(|cursor| cursor.seq > 0) {
            let now = self.read(newest).await?;
            if cursor.opened_at != now.opened_at || cursor.seq > now.seq {
                return Err(Error::UnknownSession(self.id.clone()));
            }
        }
        Ok(cursor)
    }
}

/// The cursor of a reader that has had every record.
fn newest(store: &(dyn Store + 'static), session: &str) -> Result<Cursor> {
    let opened_at = line::read(&store.line(session, 1)?).map_err(Error::damaged)?.at;
    Ok(Cursor { opened_at, seq: store.head(session)?.map_or(0, |head| head.seq), ..Cursor::default() })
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
