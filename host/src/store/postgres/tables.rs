//! The store's reads and erasures, as statements. Each sees one instant.

use std::collections::BTreeSet;
use std::ops::Range;

use super::{Postgres, bigint, column, count, head, only};
use crate::error::{Error, Result};
use crate::store::keys::Table;
use crate::store::rows::{Row, last_lines};
use crate::store::{Cluster, Due, Dump, Erase, Head, Store, Write};

impl Store for Postgres {
    fn commit(&self, writes: &[&Write]) -> Result<()> {
        self.commit_group(writes)
    }

    fn head(&self, session: &str) -> Result<Option<Head>> {
        let rows = self.query("SELECT * FROM flatrun.sessions WHERE id = $1 AND seq > 0", &[&session])?;
        rows.first().map(head).transpose()
    }

    fn heads(&self, after: &str, limit: usize) -> Result<Vec<(String, Head)>> {
        // PostgreSQL's text cannot hold a zero. Nor can an id, so the same ones follow what is before it.
        let after = after.split('\0').next();
        let sql = "SELECT * FROM flatrun.sessions WHERE id > $1 AND seq > 0 ORDER BY id LIMIT $2";
        let rows = self.query(sql, &[&after, &bigint(limit)])?;
        rows.iter().map(|row| Ok((column(row, "id")?, head(row)?))).collect()
    }

    fn journaled(&self, after: &str, limit: usize) -> Result<Vec<(String, bool)>> {
        // One step in the index for each session, however long its journal.
        let sql = "WITH RECURSIVE found (id) AS (
                SELECT min(session) FROM flatrun.journal WHERE session > $1
                UNION ALL
                SELECT (SELECT min(session) FROM flatrun.journal WHERE session > id) FROM found WHERE id IS NOT NULL
            )
            SELECT id, coalesce((SELECT seq > 0 FROM flatrun.sessions WHERE id = found.id), false) AS has_head
            FROM found WHERE id IS NOT NULL LIMIT $2";
        let rows = self.query(sql, &[&after, &bigint(limit)])?;
        rows.iter().map(|row| Ok((column(row, "id")?, column(row, "has_head")?))).collect()
    }

    fn due(&self, after: &Due, until: u64, limit: usize) -> Result<Vec<Due>> {
        let sql = "SELECT due, id FROM flatrun.sessions WHERE (due, id) > ($1, $2) AND due <= $3
            AND (owner IS NULL OR owner NOT IN (SELECT id FROM flatrun.hosts)) ORDER BY due, id LIMIT $4";
        let rows = self.query(sql, &[&bigint(after.0), &after.1, &bigint(until), &bigint(limit)])?;
        rows.iter().map(|row| Ok((count(row, "due")?, column(row, "id")?))).collect()
    }

    fn journal(&self, session: &str, after: u64, bytes: usize) -> Result<Vec<String>> {
        let sql = "SELECT seq, lines FROM flatrun.read_journal($1, $2, $3)";
        let mut lines = Vec::new();
        for row in self.query(sql, &[&session, &bigint(after), &bigint(bytes)])? {
            lines.extend(last_lines(column::<&str>(&row, "lines")?.as_bytes(), count(&row, "seq")? - after)?);
        }
        Ok(lines)
    }

    fn row(&self, table: Table, session: &str, key: &[u8]) -> Result<Option<Vec<u8>>> {
        let sql = "SELECT value FROM flatrun.entries WHERE session = $1 AND kind = $2 AND key = $3";
        self.query(sql, &[&session, &(table as i8), &key])?
            .first()
            .map(|row| column(row, "value"))
            .transpose()
    }

    fn rows(&self, table: Table, session: &str, keys: Range<&[u8]>, limit: usize) -> Result<Vec<Row>> {
        let sql = "SELECT key, value FROM flatrun.entries
            WHERE session = $1 AND kind = $2 AND key >= $3 AND key < $4 ORDER BY key LIMIT $5";
        let rows = self.query(sql, &[&session, &(table as i8), &keys.start, &keys.end, &bigint(limit)])?;
        rows.iter().map(|row| Ok((column(row, "key")?, column(row, "value")?))).collect()
    }

    fn blob(&self, digest: &str) -> Result<Option<Vec<u8>>> {
        let rows = self.query("SELECT bytes FROM flatrun.blobs WHERE digest = $1", &[&digest.as_bytes()])?;
        rows.first().map(|row| column(row, "bytes")).transpose()
    }

    fn dump(&self, session: &str) -> Result<Option<Dump>> {
        let sql = "SELECT * FROM flatrun.sessions LEFT JOIN flatrun.entries ON session = id
            WHERE id = $1 AND seq > 0 ORDER BY kind, key";
        let rows = self.query(sql, &[&session])?;
        let Some(head) = rows.first().map(head).transpose()? else { return Ok(None) };
        let mut dump = Dump { head, is_listed_as_due: head.due.is_some(), ..Dump::default() };
        for row in &rows {
            let Some(kind) = column::<Option<i8>>(row, "kind")? else { break };
            let table = Table::DERIVED.into_iter().find(|&table| table as i8 == kind);
            let table = table.ok_or_else(|| Error::damaged("an entry is of no known kind"))?;
            dump.add(table, column(row, "key")?, column(row, "value")?)?;
        }
        Ok(Some(dump))
    }

    fn cluster(&self) -> Option<&dyn Cluster> {
        Some(self)
    }

    fn close(&self) {
        self.retire();
        self.io.wait(self.term().leave());
    }
}

impl Erase for Postgres {
    fn erase(&self, sessions: &[String]) -> Result<()> {
        let sql = "SELECT flatrun.check_lease($1), flatrun.erase($1, $2)";
        self.query_as(&self.term(), sql, &[&sessions]).map(drop)
    }

    fn erase_blobs(&self, spared: &BTreeSet<String>, host_seq: u64) -> Result<bool> {
        let spared = Vec::from_iter(spared.iter().map(String::as_bytes));
        let sql = "SELECT flatrun.check_lease($1), flatrun.erase_blobs($2, $3) AS done";
        column(&only(self.query_as(&self.term(), sql, &[&spared, &bigint(host_seq)])?)?, "done")
    }
}
