//! All of a session's rows but its journal, as they were at one instant.

use fjall::{Readable, Slice};
use flatrun_kernel::state::{Id, Tables};

use super::{Local, decode, failed, number};
use crate::error::{Error, Result};
use crate::store::keys::{self, Table};
use crate::store::{Dump, Head};

impl Local {
    pub(super) fn dump_session(&self, session: &str) -> Result<Option<Dump>> {
        self.with(|open| {
            let snapshot = open.db.snapshot();
            let get = |key: Vec<u8>| snapshot.get(&open.tables, key).map_err(failed);
            // Each row of a table, with what its key has after the session.
            let each = |table: Table, take: &mut dyn FnMut(&[u8], Slice) -> Result<()>| {
                let start = table.key(session, &[]);
                snapshot.prefix(&open.tables, &start).try_for_each(|row| {
                    row.into_inner().map_err(failed).and_then(|(key, value)| take(&key[start.len()..], value))
                })
            };
            let Some(head) = get(Table::Head.key(session, &[]))? else { return Ok(None) };
            let head: Head = decode(&head)?;
            let mut tables = Tables::default();
            each(Table::Kv, &mut |rest, value| {
                let rest = text(rest);
                let (program, key) = rest.split_once('\0').unwrap_or((&rest, ""));
                tables
                    .kv
                    .entry(program.to_owned())
                    .or_default()
                    .insert(key.to_owned(), Some(decode(&value)?));
                Ok(())
            })?;
            each(Table::Cell, &mut |_, cell| decode(&cell).map(|cell| tables.cells.push(cell)))?;
            each(Table::Ended, &mut |rest, seq| {
                tables.ended.insert(ended_id(rest)?, number(&seq)?);
                Ok(())
            })?;
            for (table, digests) in
                [(Table::Attached, &mut tables.attached), (Table::Component, &mut tables.components)]
            {
                each(table, &mut |digest, _| {
                    digests.insert(text(digest));
                    Ok(())
                })?;
            }
            let listed = head.due.map(|at| get(keys::due(at, session))).transpose()?.flatten();
            let checkpoint = get(Table::Checkpoint.key(session, &[]))?.map(|row| row.to_vec());
            Ok(Some(Dump { head, is_listed_as_due: listed.is_some(), checkpoint, tables }))
        })
    }
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

fn ended_id(key: &[u8]) -> Result<Id> {
    match key {
        [b'm', id @ ..] => Ok(Id::Message(text(id))),
        [b'c', id @ ..] => Ok(Id::Compact(text(id))),
        [b't', turn @ ..] => number(turn).map(Id::Turn),
        _ => Err(Error::damaged("an ended id is of no known kind")),
    }
}
