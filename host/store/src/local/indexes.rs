//! The rows that find sessions by what their heads say, and by the blobs that they use.

use fjall::Readable;
use flatrun_kernel::error::Result;

use super::{Open, failed};
use crate::keys::{self, Table};
use crate::rows::decode;
use crate::{FailedAt, HOST, Head};

/// Gives `put` the rows that differ between the two heads. One with no value is removed.
pub(super) fn follow_head(
    session: &str,
    old: &Head,
    new: &Head,
    mut put: impl FnMut(Vec<u8>, Option<&[u8]>),
) {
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

pub(super) fn user(digest: &str, session: &str) -> Vec<u8> {
    Table::User.key(digest, session.as_bytes())
}

impl Open {
    pub(super) fn failed(&self, since: u64, before: &FailedAt, limit: usize) -> Result<Vec<(String, Head)>> {
        let range = Table::Failed.timed_key(since, HOST)..Table::Failed.timed_key(before.0, &before.1);
        let (instant, mut found) = (self.db.snapshot(), Vec::new());
        if range.is_empty() {
            return Ok(found);
        }
        for row in instant.range(&self.tables, range).rev() {
            if found.len() == limit {
                break;
            }
            let (at, session) = keys::time_and_session(&row.key().map_err(failed)?)?;
            let head = self.head_in(&instant, &session)?.filter(|head| head.failed_at() == Some(at));
            found.extend(head.map(|head| (session, head)));
        }
        Ok(found)
    }

    pub(super) fn wrongly_listed(&self) -> Result<Vec<(String, &'static str)>> {
        let (instant, mut found) = (self.db.snapshot(), Vec::new());
        for row in instant.prefix(&self.tables, [Table::Failed as u8]) {
            let (at, session) = keys::time_and_session(&row.key().map_err(failed)?)?;
            if self.head_in(&instant, &session)?.and_then(|head| head.failed_at()) != Some(at) {
                found.push((session, "failed"));
            }
        }
        for row in instant.prefix(&self.tables, [Table::Held as u8]) {
            let session = keys::session(&row.key().map_err(failed)?);
            if !self.head_in(&instant, &session)?.is_some_and(|head| head.is_held()) {
                found.push((session, "held"));
            }
        }
        Ok(found)
    }

    /// Its rows in the indexes that follow its head. Without that head, they have to be searched for.
    pub(super) fn listings(&self, session: &str) -> Result<Vec<Vec<u8>>> {
        let mut found = Vec::new();
        if let Ok(Some(head)) = self.head(session) {
            follow_head(session, &head, &Head::default(), |key, _| found.push(key));
        } else if self.journal.prefix(Table::Journal.key(session, &[])).next().is_some() {
            found.push(Table::Held.key(session, &[]));
            for row in [Table::Due, Table::Failed].iter().flat_map(|&table| self.tables.prefix([table as u8]))
            {
                let key = row.key().map_err(failed)?;
                found.extend((keys::time_and_session(&key)?.1 == session).then(|| key.to_vec()));
            }
        }
        Ok(found)
    }

    pub(super) fn is_used(&self, digest: &str) -> Result<bool> {
        let first = self.tables.prefix(Table::User.key(digest, &[])).next();
        first.map(|row| row.key().map_err(failed)).transpose().map(|key| key.is_some())
    }

    fn head_in(&self, instant: &fjall::Snapshot, session: &str) -> Result<Option<Head>> {
        let row = instant.get(&self.tables, Table::Head.key(session, &[])).map_err(failed)?;
        row.map(|row| decode(&row)).transpose()
    }
}
