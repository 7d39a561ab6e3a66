//! The tables that are read across sessions. Each of a session's rows has a second one, whose key holds the row's key
//! and value, and whose value says whose row that is.

use std::ops::Range;

use fjall::{OwnedWriteBatch, Readable, Snapshot};
use flatrun_kernel::error::{Error, Result};

use crate::engine::{Engine, read_failed};
use crate::keys::{self, Table};
use crate::search::{Fill, Indexes, value_start};
use crate::{HOST, Write};

pub(super) fn order_key(table: Table, key: &[u8], value: &[u8]) -> Vec<u8> {
    table.order_key(&[key, value].concat())
}

/// A value of `None` removes the row.
pub(super) fn put(
    engine: &Engine,
    batch: &mut OwnedWriteBatch,
    (table, session): (Table, &str),
    key: &[u8],
    value: Option<&[u8]>,
) -> Result<()> {
    let own = table.key(session, key);
    let old = engine.tables.get(&own).map_err(read_failed)?;
    if old.as_deref() == value {
        return Ok(());
    }
    old.into_iter().for_each(|old| batch.remove(&engine.tables, order_key(table, key, &old)));
    match value {
        Some(value) => {
            batch.insert(&engine.tables, order_key(table, key, value), owner(key, session));
            batch.insert(&engine.tables, own, value);
        }
        None => batch.remove(&engine.tables, own),
    }
    Ok(())
}

/// The lengths of the row's key and of the session's id, with which its value ends.
fn owner(key: &[u8], session: &str) -> Vec<u8> {
    [key.len(), session.len()].map(|length| (length as u16).to_be_bytes()).concat()
}

pub(super) fn read(
    engine: &Engine,
    table: Table,
    ranges: &[Range<Vec<u8>>],
    reverse: bool,
    limit: usize,
) -> Result<Vec<Vec<Vec<u8>>>> {
    let rows_in = |range: &Range<Vec<u8>>| match reverse {
        _ if range.is_empty() => Ok(Vec::new()),
        true => scan(engine, table, range).rev().take(limit).collect(),
        false => scan(engine, table, range).take(limit).collect(),
    };
    ranges.iter().map(rows_in).collect()
}

pub(super) fn scan(
    engine: &Engine,
    table: Table,
    range: &Range<Vec<u8>>,
) -> impl DoubleEndedIterator<Item = Result<Vec<u8>>> + use<> {
    let rows =
        engine.snapshot().range(&engine.tables, table.order_key(&range.start)..table.order_key(&range.end));
    rows.map(|row| row.key().map(|key| key[1..].to_vec()).map_err(read_failed))
}

/// Those that the writes put in the table of queued work, as [`scan`] gives them.
pub(super) fn queued_rows<'a>(writes: &'a [&Write]) -> impl Iterator<Item = Vec<u8>> + 'a {
    let rows = writes.iter().flat_map(|write| write.tables.queued.iter().chain(&write.tables.starts));
    rows.filter_map(|(key, value)| Some([key.as_bytes(), value.as_ref()?.as_bytes()].concat()))
}

/// The sessions that have a second row with no row of their own behind it.
pub(super) fn wrongly_listed(engine: &Engine) -> Result<Vec<(String, &'static str)>> {
    let (snapshot, mut found) = (engine.snapshot(), Vec::new());
    for (table, name) in Table::ORDERED {
        for row in snapshot.prefix(&engine.tables, table.order_key(&[])) {
            let (joined, lengths) = row.into_inner().map_err(read_failed)?;
            let parts = || {
                let (key, session) = lengths.split_at_checked(2)?;
                let [key, session] =
                    [key, session].map(|it| it.try_into().map(u16::from_be_bytes).map(usize::from).ok());
                let (key, value) = joined[1..].split_at_checked(key?)?;
                Some((key, value, keys::text(&value[value.len().checked_sub(session?)?..])))
            };
            let (key, value, session) =
                parts().ok_or_else(|| Error::damaged("a row of an index is cut short"))?;
            if snapshot.get(&engine.tables, table.key(&session, key)).map_err(read_failed)?.as_deref()
                != Some(value)
            {
                found.push((session, name));
            }
        }
    }
    Ok(found)
}

pub(super) fn stored_indexes(engine: &Engine, snapshot: &Snapshot) -> Result<Indexes> {
    Indexes::read(
        snapshot
            .get(&engine.tables, Table::Kv.key(HOST, &Indexes::row_key()))
            .map_err(read_failed)?
            .as_deref(),
    )
}

pub(super) fn change_indexes(engine: &Engine, to: &Indexes, fills: &[Fill]) -> Result<()> {
    let mut batch = engine.batch();
    batch.insert(&engine.tables, Table::Kv.key(HOST, &Indexes::row_key()), to.to_row());
    for Fill { session, key, value, source } in fills {
        let get = |table: Table, key| engine.tables.get(table.key(session, key)).map_err(read_failed);
        if value.is_none() && get(Table::Indexed, key)?.as_deref() != Some(&source.1) {
            // Only damage leaves a second row by itself.
            batch.remove(&engine.tables, order_key(Table::Indexed, key, &source.1));
        } else if value.is_none() || get(Table::Kv, &source.0)?.as_deref().map(value_start) == Some(&source.1)
        {
            put(engine, &mut batch, (Table::Indexed, session), key, value.as_deref())?;
        }
    }
    engine.commit(batch)
}
