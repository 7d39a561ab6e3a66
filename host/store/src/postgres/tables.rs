//! The store's reads and erasures, as statements. Each sees one instant.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use flatrun_kernel::error::{Error, Result};

use super::{Postgres, bigint, column, count, head, only, snapshot};
use crate::keys::{Table, text};
use crate::rows::Row;
use crate::search::{Fill, Indexes, LookedUp};
use crate::{Cluster, Due, Dump, Erase, FailedAt, Head, Leases, Snapshot, Store, Write};

impl Store for Postgres {
    fn commit(&self, writes: &[&Write]) -> Result<()> {
        self.commit_group(writes)
    }

    fn head(&self, session: &str) -> Result<Option<Head>> {
        let rows = self.query("SELECT * FROM flatrun.sessions WHERE id = $1 AND seq > 0", &[&session])?;
        rows.first().map(head).transpose()
    }

    fn heads(&self, after: &str, limit: usize) -> Result<Vec<(String, Head)>> {
        // PostgreSQL's text cannot hold a zero. No id holds one, so cutting `after` there gives the
        // same result.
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

    fn failed(&self, since: u64, before: &FailedAt, limit: usize) -> Result<Vec<(String, Head)>> {
        let sql = "SELECT * FROM flatrun.sessions WHERE failed_at >= $1 AND (failed_at, id) < ($2, $3)
            AND failed IS NOT NULL ORDER BY failed_at DESC, id DESC LIMIT $4";
        let id = before.1.split('\0').next();
        let rows = self.query(sql, &[&bigint(since), &bigint(before.0), &id, &bigint(limit)])?;
        rows.iter().map(|row| Ok((column(row, "id")?, head(row)?))).collect()
    }

    fn held(&self, after: &str, limit: usize) -> Result<Vec<String>> {
        let sql = "SELECT id FROM flatrun.sessions WHERE held AND id > $1 ORDER BY id LIMIT $2";
        self.query(sql, &[&after, &bigint(limit)])?.iter().map(|row| column(row, "id")).collect()
    }

    fn journal(&self, session: &str, after: u64, bytes: usize) -> Result<Vec<String>> {
        snapshot::journal(|sql, params| self.query(sql, params), session, after, bytes)
    }

    fn row(&self, table: Table, session: &str, key: &[u8]) -> Result<Option<Vec<u8>>> {
        let sql = "SELECT value FROM flatrun.entries WHERE session = $1 AND kind = $2 AND key = $3";
        let rows = self.query(sql, &[&session, &(table as i8), &key])?;
        rows.first().map(|row| column(row, "value")).transpose()
    }

    fn rows(&self, table: Table, session: &str, keys: Range<&[u8]>, limit: usize) -> Result<Vec<Row>> {
        let sql = "SELECT key, value FROM flatrun.entries
            WHERE session = $1 AND kind = $2 AND key >= $3 AND key < $4 ORDER BY key LIMIT $5";
        let rows = self.query(sql, &[&session, &(table as i8), &keys.start, &keys.end, &bigint(limit)])?;
        rows.iter().map(|row| Ok((column(row, "key")?, column(row, "value")?))).collect()
    }

    fn ordered(
        &self,
        table: Table,
        ranges: &[Range<Vec<u8>>],
        reverse: bool,
        limit: usize,
    ) -> Result<Vec<Vec<Vec<u8>>>> {
        self.read_ordered(table, ranges, reverse, limit)
    }

    fn look_up(&self, sessions: &[String], keys: &[Vec<u8>]) -> Result<Vec<Option<LookedUp>>> {
        self.look_up_each(sessions, keys)
    }

    fn first_lines(&self, sessions: &[String]) -> Result<Vec<Option<String>>> {
        self.read_first_lines(sessions)
    }

    fn change_indexes(&self, from: &Indexes, to: &Indexes, fills: &[Fill]) -> Result<bool> {
        self.write_indexes(from, to, fills)
    }

    fn blob(&self, digest: &str) -> Result<Option<Vec<u8>>> {
        snapshot::blob(|sql, params| self.query(sql, params), digest)
    }

    fn dump(&self, session: &str) -> Result<Option<Dump>> {
        let sql = "SELECT *, (SELECT value FROM flatrun.entries WHERE session = '' AND kind = 'k' AND key = $2) AS indexes
            FROM flatrun.sessions LEFT JOIN flatrun.entries ON session = id
            WHERE id = $1 AND seq > 0 ORDER BY kind, key";
        let rows = self.query(sql, &[&session, &Indexes::row_key()])?;
        let Some(first) = rows.first() else { return Ok(None) };
        let head = head(first)?;
        let mut dump = Dump {
            is_listed_as_due: head.due.is_some(),
            is_listed_as_failed: head.failed.is_some() && is_listed_in_time(first, &head)?,
            is_listed_as_held: column(first, "held")?,
            head,
            indexes: Indexes::read(column(first, "indexes")?)?,
            ..Dump::default()
        };
        for row in &rows {
            let Some(kind) = column::<Option<i8>>(row, "kind")? else { break };
            let table = Table::DERIVED.into_iter().find(|&table| table as i8 == kind);
            let table = table.ok_or_else(|| Error::damaged("an entry is of no known kind"))?;
            dump.add(table, column(row, "key")?, column(row, "value")?)?;
        }
        Ok(Some(dump))
    }

    fn wrongly_listed(&self) -> Result<Vec<(String, &'static str)>> {
        let mut found = Vec::new();
        for row in self.query("SELECT * FROM flatrun.sessions WHERE failed_at IS NOT NULL", &[])? {
            found
                .extend((!is_listed_in_time(&row, &head(&row)?)?).then_some((column(&row, "id")?, "failed")));
        }
        for row in self.query("SELECT * FROM flatrun.sessions WHERE held", &[])? {
            found.extend((!head(&row)?.is_held()).then_some((column(&row, "id")?, "held")));
        }
        Ok(found)
    }

    fn snapshot(&self) -> Result<Box<dyn Snapshot + '_>> {
        Ok(Box::new(snapshot::Transaction::begin(self)?))
    }

    fn into_cluster(self: Arc<Self>) -> Option<Arc<dyn Cluster>> {
        Some(self)
    }

    fn close(&self) {
        self.retire();
        self.io.wait(self.current_lease().leave());
    }
}

fn is_listed_in_time(row: &tokio_postgres::Row, head: &Head) -> Result<bool> {
    Ok(column::<Option<i64>>(row, "failed_at")? == head.failed_at().map(bigint))
}

impl Erase for Postgres {
    fn erase(&self, sessions: &[String]) -> Result<()> {
        let sql = "SELECT flatrun.check_lease($1), flatrun.erase($1, $2)";
        self.query_as_host(sql, &[&sessions]).map(drop)
    }

    fn unused_blobs(&self, spared: &BTreeSet<String>) -> Result<BTreeSet<String>> {
        let sql = "SELECT flatrun.check_lease($1), flatrun.unused_blobs($2) AS digest";
        let rows = self.query_as_host(sql, &[&Vec::from_iter(spared.iter().map(String::as_bytes))])?;
        rows.iter().map(|row| column(row, "digest").map(text)).collect()
    }

    fn erase_blobs(&self, digests: &BTreeSet<String>, host_seq: u64) -> Result<bool> {
        if digests.is_empty() {
            return Ok(true);
        }
        let digests = Vec::from_iter(digests.iter().map(String::as_bytes));
        let sql = "SELECT flatrun.check_lease($1), flatrun.erase_blobs($2, $3) AS done";
        column(&only(self.query_as_host(sql, &[&digests, &bigint(host_seq)])?)?, "done")
    }
}
