//! How rows are keyed: a table's tag, the session's id, a zero, then the rest. PostgreSQL has
//! a column for each part.
//!
//! Ids and program names hold no zero, so no session's rows lie among another's. Numbers are
//! big-endian, so they sort.

use flatrun_kernel::error::{Error, Result};
use flatrun_kernel::state::Id;

#[derive(Clone, Copy)]
#[repr(u8)]
pub enum Table {
    /// Each row holds several lines, and is keyed by the number of its last record.
    Journal = b'j',
    Head = b'h',
    /// Keyed by [`Table::timed_key`].
    Due = b'd',
    /// Keyed by [`Table::timed_key`].
    Failed = b'f',
    /// The sessions that wait on a `need-fix`.
    Held = b'w',
    Checkpoint = b's',
    Ended = b'e',
    Kv = b'k',
    Cell = b'c',
    Attached = b'a',
    /// The programs that a session has run.
    Component = b'p',
    /// One row: the bytes that were erased since the files were last rewritten.
    Garbage = b'g',
    /// Keyed by digest, in place of a session.
    Blob = b'b',
    /// The sessions that use each blob, keyed by digest and then session. It inverts `Attached` and
    /// `Component`.
    User = b'u',
    /// The blobs that may have no user, keyed by digest.
    Loose = b'l',
    /// The rows of [`flatrun_kernel::queues`].
    Queued = b'q',
    /// A session's value in each search index, keyed by the index's number.
    Indexed = b'i',
}

impl Table {
    /// The tables that can be rebuilt from a session's journal, other than `Head`.
    pub const DERIVED: [Self; 8] = [
        Self::Checkpoint,
        Self::Ended,
        Self::Kv,
        Self::Cell,
        Self::Attached,
        Self::Component,
        Self::Queued,
        Self::Indexed,
    ];
    /// The tables that [`crate::Store::ordered`] reads, each with its name. A row's value ends with its session's id.
    pub const ORDERED: [(Self, &str); 2] = [(Self::Queued, "queued"), (Self::Indexed, "search")];

    pub fn is_ordered(self) -> bool {
        matches!(self, Self::Queued | Self::Indexed)
    }

    /// In a folder, the key under which a row of an ordered table is found among those of all sessions.
    pub fn order_key(self, key_and_value: &[u8]) -> Vec<u8> {
        [&[(self as u8).to_ascii_uppercase()], key_and_value].concat()
    }

    pub fn key(self, session: &str, rest: &[u8]) -> Vec<u8> {
        [&[self as u8], session.as_bytes(), &[0], rest].concat()
    }

    /// The key in a table that is ordered by time: the tag, the time and the session, with no zero.
    pub fn timed_key(self, at: u64, session: &str) -> Vec<u8> {
        [&[self as u8][..], &at.to_be_bytes(), session.as_bytes()].concat()
    }

    /// The first key past all of the session's.
    pub fn end(self, session: &str) -> Vec<u8> {
        [&[self as u8], session.as_bytes(), &[1]].concat()
    }

    /// The first key past the whole table.
    pub fn table_end(self) -> Vec<u8> {
        vec![self as u8 + 1]
    }
}

pub(super) fn time_and_session(key: &[u8]) -> Result<(u64, String)> {
    let (at, session) = key[1..].split_at_checked(8).ok_or_else(|| Error::damaged("a key is cut short"))?;
    Ok((number(at)?, text(session)))
}

pub(super) fn session(key: &[u8]) -> String {
    text(key[1..].split(|&byte| byte == 0).next().unwrap_or_default())
}

/// What follows the session in a key of [`Table::Kv`].
pub(super) fn kv(program: &str, key: &str) -> Vec<u8> {
    [program.as_bytes(), &[0], key.as_bytes()].concat()
}

pub(super) fn program_and_key(rest: &[u8]) -> (String, String) {
    let mut parts = rest.splitn(2, |&byte| byte == 0).map(text);
    (parts.next().unwrap_or_default(), parts.next().unwrap_or_default())
}

/// What follows the session in a key of [`Table::Ended`].
pub(super) fn ended(id: &Id) -> Vec<u8> {
    match id {
        Id::Message(id) => [b"m", id.as_bytes()].concat(),
        Id::Compact(id) => [b"c", id.as_bytes()].concat(),
        Id::Turn(turn) => [&b"t"[..], &turn.to_be_bytes()].concat(),
        Id::Content(id) => [b"f", id.as_bytes()].concat(),
        Id::File(id) => [b"s", id.as_bytes()].concat(),
    }
}

pub(super) fn ended_id(rest: &[u8]) -> Result<Id> {
    match rest {
        [b'm', id @ ..] => Ok(Id::Message(text(id))),
        [b'c', id @ ..] => Ok(Id::Compact(text(id))),
        [b't', turn @ ..] => number(turn).map(Id::Turn),
        [b's', id @ ..] => Ok(Id::File(text(id))),
        [b'f', id @ ..] => Ok(Id::Content(text(id))),
        _ => Err(Error::damaged("an ended id is of no known kind")),
    }
}

pub(super) fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

pub(super) fn number(bytes: &[u8]) -> Result<u64> {
    bytes.try_into().map(u64::from_be_bytes).map_err(Error::damaged)
}
