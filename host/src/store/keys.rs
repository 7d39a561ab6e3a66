//! How rows are keyed: a table's tag, the session's id, a zero, then the rest.
//!
//! Ids and program names hold no zero, so no session's rows lie among another's. Numbers are
//! big-endian, so they sort.

use flatrun_kernel::state::Id;

#[derive(Clone, Copy)]
#[repr(u8)]
pub(super) enum Table {
    /// By the number of the last record in a run of lines.
    Journal = b'j',
    Head = b'h',
    /// By time and then session, with no zero.
    Due = b'd',
    Checkpoint = b's',
    Ended = b'e',
    Kv = b'k',
    Cell = b'c',
    Attached = b'a',
    /// The programs that a session has run.
    Component = b'p',
    /// One row: the bytes that were erased since the files were last rewritten.
    Garbage = b'g',
    /// By digest, in place of a session.
    Blob = b'b',
}

impl Table {
    pub fn key(self, session: &str, rest: &[u8]) -> Vec<u8> {
        [&[self as u8], session.as_bytes(), &[0], rest].concat()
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

pub(super) fn kv(session: &str, program: &str, key: &str) -> Vec<u8> {
    Table::Kv.key(session, &[program.as_bytes(), &[0], key.as_bytes()].concat())
}

pub(super) fn due(at: u64, session: &str) -> Vec<u8> {
    [&[Table::Due as u8][..], &at.to_be_bytes(), session.as_bytes()].concat()
}

pub(super) fn ended(session: &str, id: &Id) -> Vec<u8> {
    let rest = match id {
        Id::Message(id) => [b"m", id.as_bytes()].concat(),
        Id::Compact(id) => [b"c", id.as_bytes()].concat(),
        Id::Turn(turn) => [&b"t"[..], &turn.to_be_bytes()].concat(),
    };
    Table::Ended.key(session, &rest)
}

/// The session of a key that has no rest.
pub(super) fn session(key: &[u8]) -> String {
    String::from_utf8_lossy(&key[1..key.len() - 1]).into_owned()
}
