//! Reads of journals and blobs, and a transaction in which they all see one instant.

use std::sync::Arc;

use deadpool_postgres::Object;
use flatrun_kernel::error::{Error, Result};
use tokio::sync::OwnedSemaphorePermit;
use tokio_postgres::Row;

use super::error::DbError;
use super::lease::{Lease, Params};
use super::{Postgres, bigint, column, count};
use crate::Snapshot;
use crate::rows::last_lines;

/// The first statement fixes the instant.
const BEGIN: &str = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;
    SET LOCAL idle_in_transaction_session_timeout = 0; SELECT";

pub(super) fn journal(
    query: impl Fn(&str, Params) -> Result<Vec<Row>>,
    session: &str,
    after: u64,
    bytes: usize,
) -> Result<Vec<String>> {
    let sql = "SELECT seq, lines FROM flatrun.read_journal($1, $2, $3)";
    let mut lines = Vec::new();
    for row in query(sql, &[&session, &bigint(after), &bigint(bytes)])? {
        lines.extend(last_lines(column::<&str>(&row, "lines")?.as_bytes(), count(&row, "seq")? - after)?);
    }
    Ok(lines)
}

pub(super) fn blob(
    query: impl Fn(&str, Params) -> Result<Vec<Row>>,
    digest: &str,
) -> Result<Option<Vec<u8>>> {
    let rows = query("SELECT bytes FROM flatrun.blobs WHERE digest = $1", &[&digest.as_bytes()])?;
    rows.first().map(|row| column(row, "bytes")).transpose()
}

/// A read-only transaction, which locks no row. It borrows the lease's inline connection, so snapshots need
/// no extra connection and run one at a time. If its host freezes, the host that removes that one ends it.
pub(super) struct Transaction {
    lease: Arc<Lease>,
    /// `None` only during the drop.
    client: Option<Object>,
    _loan: OwnedSemaphorePermit,
}

impl Transaction {
    pub fn begin(store: &Postgres) -> Result<Self> {
        let lease = store.current_lease();
        let (client, _loan) = lease.lend_inline(&store.io)?;
        let transaction = Self { lease, client: Some(client), _loan };
        transaction.wait(|client| client.batch_execute(BEGIN))?;
        Ok(transaction)
    }

    fn query(&self, sql: &str, params: Params) -> Result<Vec<Row>> {
        self.wait(|client| client.query(sql, params))
    }

    /// Unlike the store's other statements, these cannot be sent again on a new connection.
    fn wait<'a, T, F>(&'a self, call: impl FnOnce(&'a Object) -> F) -> Result<T>
    where
        F: Future<Output = Result<T, tokio_postgres::Error>>,
    {
        let answer = self.lease.wait_on_inline(call(self.client.as_ref().ok_or(Error::Closing)?));
        self.lease.check()?;
        Ok(answer.ok_or(Error::Closing)?.map_err(DbError::from)?)
    }
}

impl Drop for Transaction {
    fn drop(&mut self) {
        // A connection that may still be in the transaction must not go back to the pool.
        if self.wait(|client| client.batch_execute("ROLLBACK")).is_err() {
            drop(self.client.take().map(Object::take));
        }
    }
}

impl Snapshot for Transaction {
    fn journal(&self, session: &str, after: u64, bytes: usize) -> Result<Vec<String>> {
        journal(|sql, params| self.query(sql, params), session, after, bytes)
    }

    fn blob(&self, digest: &str) -> Result<Option<Vec<u8>>> {
        blob(|sql, params| self.query(sql, params), digest)
    }
}
