//! The rows that find sessions by what their heads say, and by the blobs that they use.

use fjall::Readable;
use flatrun_kernel::error::Result;

use super::packing::unpack_head;
use super::read_head;
use crate::engine::{Engine, read_failed};
use crate::keys::{self, Table};
use crate::{FailedAt, HOST, Head};

/// Calls `put` for each index row that changes between the two heads. A value of `None` removes the row.
pub(super) fn update(session: &str, old: &Head, new: &Head, mut put: impl FnMut(Vec<u8>, Option<&[u8]>)) {
    for (table, old, new) in
        [(Table::Due, old.due, new.due), (Table::Failed, old.failed_at(), new.failed_at())]
    {
        if old != new {
            old.into_iter().for_each(|at| put(table.timed_key(at, session), None));
            new.into_iter().for_each(|at| put(table.timed_key(at, session), Some(&[])));
        }
    }
    if old.is_held() != new.is_held() {
        put(Table::Held.key(session, &[]), new.is_held().then_some(&[]));
    }
}

/// The key of the row which says that `session` uses a blob.
pub(super) fn user_key(digest: &str, session: &str) -> Vec<u8> {
    Table::User.key(digest, session.as_bytes())
}

pub(super) fn failed(
    engine: &Engine,
    since: u64,
    before: &FailedAt,
    limit: usize,
) -> Result<Vec<(String, Head)>> {
    let range = Table::Failed.timed_key(since, HOST)..Table::Failed.timed_key(before.0, &before.1);
    let (snapshot, mut found) = (engine.snapshot(), Vec::new());
    if range.is_empty() {
        return Ok(found);
    }
    for row in snapshot.range(&engine.tables, range).rev() {
        if found.len() == limit {
            break;
        }
        let (at, session) = keys::time_and_session(&row.key().map_err(read_failed)?)?;
        let head = head_in(engine, &snapshot, &session)?.filter(|head| head.failed_at() == Some(at));
        found.extend(head.map(|head| (session, head)));
    }
    Ok(found)
}

pub(super) fn wrongly_listed(engine: &Engine) -> Result<Vec<(String, &'static str)>> {
    let (snapshot, mut found) = (engine.snapshot(), Vec::new());
    for row in snapshot.prefix(&engine.tables, [Table::Failed as u8]) {
        let (at, session) = keys::time_and_session(&row.key().map_err(read_failed)?)?;
        if head_in(engine, &snapshot, &session)?.and_then(|head| head.failed_at()) != Some(at) {
            found.push((session, "failed"));
        }
    }
    for row in snapshot.prefix(&engine.tables, [Table::Held as u8]) {
        let session = keys::session(&row.key().map_err(read_failed)?);
        if !head_in(engine, &snapshot, &session)?.is_some_and(|head| head.is_held()) {
            found.push((session, "held"));
        }
    }
    Ok(found)
}

/// The keys of a session's rows in the indexes of heads. If its head is lost, the indexes are searched.
pub(super) fn keys_of(engine: &Engine, session: &str) -> Result<Vec<Vec<u8>>> {
    let mut found = Vec::new();
    if let Ok(Some(head)) = read_head(engine, session) {
        update(session, &head, &Head::default(), |key, _| found.push(key));
    } else if engine.journal.prefix(Table::Journal.key(session, &[])).next().is_some() {
        found.push(Table::Held.key(session, &[]));
        for row in [Table::Due, Table::Failed].iter().flat_map(|&table| engine.tables.prefix([table as u8])) {
            let key = row.key().map_err(read_failed)?;
            found.extend((keys::time_and_session(&key)?.1 == session).then(|| key.to_vec()));
        }
    }
    Ok(found)
}

pub(super) fn is_used(engine: &Engine, digest: &str) -> Result<bool> {
    let first = engine.tables.prefix(Table::User.key(digest, &[])).next();
    first.map(|row| row.key().map_err(read_failed)).transpose().map(|key| key.is_some())
}

fn head_in(engine: &Engine, snapshot: &fjall::Snapshot, session: &str) -> Result<Option<Head>> {
    let row = snapshot.get(&engine.tables, Table::Head.key(session, &[])).map_err(read_failed)?;
    row.map(|row| unpack_head(&row)).transpose()
}
