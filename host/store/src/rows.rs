//! What a write puts in the tables, and what is read back from them. Every store keeps the same rows.

use std::collections::BTreeMap;
use std::ops::Range;

use flatrun_kernel::context::StoredCell;
use flatrun_kernel::error::{Error, Result};
use flatrun_kernel::json::{Json, mend_text};
use flatrun_kernel::state::Id;
use serde::de::DeserializeOwned;

use super::keys::{self, Table};
use super::search::{Indexes, row_value};
use super::{Dump, Store, Write};

/// Lines share a row up to this size, so that a commit needs few inserts and one record is cheap to read.
const JOURNAL_ROW: usize = 32 * 1024;
const LONG_LINE: usize = 1024;
/// A row is read whole, so it takes no further line that would bring it past this size.
const LARGEST_ROW: usize = 1 << 20;
/// The kinds of record that hold a value from a run's outcome.
const EFFECTS: [&str; 10] = [
    "batch-opened",
    "cell-appended",
    "condition-raised",
    "kv-set",
    "message-posted",
    "replied",
    "result-proposed",
    "signal-emitted",
    "turn-ended",
    "work-minted",
];
/// Sorts after any text, since UTF-8 never holds this byte.
const PAST_TEXT: &[u8] = &[0xff];

/// A key within a session's table, and its value.
pub(super) type Row = (Vec<u8>, Vec<u8>);

/// Splits the journal lines into rows, each with the number of its last record.
pub(super) fn journal_rows(write: &Write) -> impl Iterator<Item = (u64, &[u8])> {
    let (mut rest, mut seq) = (&write.journal[..], write.after);
    std::iter::from_fn(move || {
        let (lines, length) = if rest.len() > JOURNAL_ROW { first_row(rest) } else { (0, rest.len()) };
        let row = rest.split_off(..length)?;
        seq = if rest.is_empty() { write.head.seq } else { seq + lines };
        (!row.is_empty()).then_some((seq, row))
    })
}

/// How many lines the first row has, and its length. A long line that repeats a value of the outcome before
/// it stays in that row up to [`LARGEST_ROW`], so that compression stores the value once.
fn first_row(journal: &[u8]) -> (u64, usize) {
    let (mut lines, mut length, mut in_short_lines) = (0, 0, 0);
    for end in memchr::memchr_iter(b'\n', journal) {
        let line = &journal[length..=end];
        let is_long = line.len() > LONG_LINE;
        let stays = || end < LARGEST_ROW && repeats_an_outcome(line);
        if in_short_lines > JOURNAL_ROW || (is_long && length > JOURNAL_ROW && !stays()) {
            return (lines, length);
        }
        (lines, length) = (lines + 1, end + 1);
        in_short_lines += if is_long { 0 } else { line.len() };
    }
    (lines, journal.len())
}

fn repeats_an_outcome(line: &[u8]) -> bool {
    // A line starts with `{"seq":1,"at":2,"kind":"`.
    let kind = line.split(|&byte| byte == b'"').nth(7);
    EFFECTS.iter().any(|effect| Some(effect.as_bytes()) == kind)
}

pub(super) fn refers_to(write: &Write, digest: &str) -> bool {
    write.tables.attached.contains(digest) || write.tables.components.contains(digest)
}

/// Calls `put` for each row of the [`Table::DERIVED`] tables. A value of `None` removes the row.
pub(super) fn each_row(write: &Write, indexes: &Indexes, mut put: impl FnMut(Table, &[u8], Option<&[u8]>)) {
    if let Some(checkpoint) = &write.checkpoint {
        put(Table::Checkpoint, &[], Some(checkpoint));
    }
    for (program, entries) in &write.tables.kv {
        for (key, value) in entries {
            let value = value.as_ref().map(|value| value.as_str().as_bytes());
            put(Table::Kv, &keys::kv(program, key), value);
            if let Some(index) = indexes.of(program, key) {
                put(
                    Table::Indexed,
                    &index.row_key(),
                    value.map(|it| row_value(it, &write.session)).as_deref(),
                );
            }
        }
    }
    for (key, value) in &write.tables.queued {
        put(Table::Queued, key.as_bytes(), value.as_deref().map(str::as_bytes));
    }
    for cell in &write.tables.cells {
        put(Table::Cell, &cell.index.to_be_bytes(), Some(Json::of(cell).as_str().as_bytes()));
    }
    for (id, seq) in &write.tables.ended {
        put(Table::Ended, &keys::ended(id), Some(&seq.to_be_bytes()));
    }
    for digest in &write.tables.attached {
        put(Table::Attached, digest.as_bytes(), Some(&[]));
    }
    for digest in &write.tables.components {
        put(Table::Component, digest.as_bytes(), Some(&[]));
    }
}

/// The host's rows of [`Table::Queued`] that any of the writes sets, each once and in order of key.
pub(super) fn start_rows<'a>(writes: &[&'a Write]) -> BTreeMap<&'a [u8], Option<&'a [u8]>> {
    let mut rows = BTreeMap::new();
    for (key, value) in writes.iter().flat_map(|write| &write.tables.starts) {
        let latest: &mut Option<_> = rows.entry(key.as_bytes()).or_default();
        *latest = value.as_deref().map(str::as_bytes).max(*latest);
    }
    rows
}

/// The last `wanted` lines of a row of the journal, or all that it has. Their text is mended,
/// since flatrun 0.1 stored broken Unicode as it came.
pub(super) fn last_lines(row: &[u8], wanted: u64) -> Result<impl Iterator<Item = String>> {
    let held: Vec<&str> = str::from_utf8(row).map_err(Error::damaged)?.split_terminator('\n').collect();
    let unwanted = held.len().saturating_sub(usize::try_from(wanted).unwrap_or(usize::MAX));
    Ok(held.into_iter().skip(unwanted).map(|line| mend_text(line).into_owned()))
}

impl Dump {
    /// Adds one stored row. Cells must be added in order.
    pub(super) fn add(&mut self, table: Table, key: &[u8], value: &[u8]) -> Result<()> {
        let tables = &mut self.tables;
        match table {
            Table::Checkpoint => self.checkpoint = Some(value.to_vec()),
            Table::Kv => {
                let (program, key) = keys::program_and_key(key);
                tables.kv.entry(program).or_default().insert(key, Some(decode(value)?));
            }
            Table::Cell => tables.cells.push(decode(value)?),
            Table::Ended => drop(tables.ended.insert(keys::ended_id(key)?, keys::number(value)?)),
            Table::Attached => drop(tables.attached.insert(keys::text(key))),
            Table::Component => drop(tables.components.insert(keys::text(key))),
            Table::Queued => drop(tables.queued.insert(keys::text(key), Some(keys::text(value)))),
            Table::Indexed => drop(self.indexed.insert(key.to_vec(), value.to_vec())),
            _not_derived => {}
        }
        Ok(())
    }
}

impl dyn Store + '_ {
    pub fn checkpoint(&self, session: &str) -> Result<Option<Vec<u8>>> {
        self.row(Table::Checkpoint, session, &[])
    }

    pub fn ended(&self, session: &str, id: &Id) -> Result<Option<u64>> {
        self.row(Table::Ended, session, &keys::ended(id))?.map(|row| keys::number(&row)).transpose()
    }

    pub fn get(&self, session: &str, program: &str, key: &str) -> Result<Option<Json>> {
        self.row(Table::Kv, session, &keys::kv(program, key))?.map(|row| decode(&row)).transpose()
    }

    pub fn scan(
        &self,
        session: &str,
        program: &str,
        prefix: &str,
        after: Option<&str>,
        limit: usize,
    ) -> Result<Vec<(String, Json)>> {
        let first = keys::kv(program, prefix);
        let end = [&first, PAST_TEXT].concat();
        let past = after.map(|after| [&keys::kv(program, after)[..], &[0]].concat());
        let start = past.unwrap_or_default().max(first);
        let rows = self.rows_between(Table::Kv, session, &start[..]..&end, limit)?;
        rows.iter().map(|(key, value)| Ok((keys::program_and_key(key).1, decode(value)?))).collect()
    }

    /// The first program after `after` that has any KV.
    pub fn next_program(&self, session: &str, after: &str) -> Result<Option<String>> {
        let start = [after.as_bytes(), &[1]].concat();
        let first = self.rows_between(Table::Kv, session, &start[..]..PAST_TEXT, 1)?.pop();
        Ok(first.map(|(key, _)| keys::program_and_key(&key).0))
    }

    pub fn cells(&self, session: &str, range: Range<u64>) -> Result<Vec<StoredCell>> {
        let (start, end) = (range.start.to_be_bytes(), range.end.to_be_bytes());
        let rows = self.rows_between(Table::Cell, session, &start[..]..&end, usize::MAX)?;
        rows.iter().map(|(_, cell)| decode(cell)).collect()
    }

    /// See [`flatrun_kernel::driver::Storage::queued`].
    pub fn queued(&self, ranges: &[Range<Vec<u8>>], limit: usize) -> Result<Vec<Vec<Vec<u8>>>> {
        self.ordered(Table::Queued, ranges, false, limit)
    }

    pub fn is_attached(&self, session: &str, digest: &str) -> Result<bool> {
        Ok(self.row(Table::Attached, session, digest.as_bytes())?.is_some())
    }

    fn rows_between(
        &self,
        table: Table,
        session: &str,
        keys: Range<&[u8]>,
        limit: usize,
    ) -> Result<Vec<Row>> {
        if keys.is_empty() { Ok(Vec::new()) } else { self.rows(table, session, keys, limit) }
    }
}

pub(super) fn decode<T: DeserializeOwned>(row: &[u8]) -> Result<T> {
    serde_json::from_slice(row).map_err(Error::damaged)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::conformance::write;

    /// The number of each row's last record, for lines of these kinds and lengths.
    fn ends(lines: &[(&str, usize)]) -> Vec<u64> {
        let line =
            |&(kind, length)| format!(r#"{{"seq":1,"at":2,"kind":"{kind}","x":"{}"}}"#, "x".repeat(length));
        let write = write("s", 0, &Vec::from_iter(lines.iter().map(line)), &[]);
        assert_eq!(Vec::from_iter(journal_rows(&write).map(|(_, row)| row)).concat(), write.journal);
        journal_rows(&write).map(|(seq, _)| seq).collect()
    }

    #[test]
    fn a_run_and_its_long_effects_share_a_row_and_other_long_lines_do_not() {
        let (sealed, run) = (("work-sealed", 40_000), ("run", 90_000));
        let effects =
            [("event-disposed", 1), ("kv-set", 40_000), ("replied", 40_000), ("turn-ended", 40_000)];
        assert_eq!(ends(&[&[sealed, sealed, run][..], &effects, &[run]].concat()), [1, 2, 7, 8]);
        assert_eq!(ends(&[("work-minted", 900); 80]), [35, 70, 80]);
        assert_eq!(ends(&[("run", 400_000), ("replied", 400_000), ("turn-ended", 400_000)]), [2, 3]);
    }
}
