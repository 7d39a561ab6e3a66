//! Reads of journals and blobs, and a transaction in which they all see one instant.

use std::sync::Arc;

use tokio_postgres::{Client, Row};
use tokio_util::task::AbortOnDropHandle;

use super::fault::Fault;
use super::term::{Params, Term};
use super::{Postgres, bigint, column, count};
use crate::error::{Error, Result};
use crate::store::Snapshot;
use crate::store::rows::last_lines;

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

/// It has a connection of its own, and locks no row. If its host freezes, whoever removes the host ends it.
pub(super) struct Transaction<'a> {
    store: &'a Postgres,
    term: Arc<Term>,
    client: Client,
    _driver: AbortOnDropHandle<()>,
}

impl<'a> Transaction<'a> {
    pub fn begin(store: &'a Postgres) -> Result<Self> {
        let term = store.term();
        let begin = async {
            let (client, driver) = term.connector.reopen().await?;
            let driver = AbortOnDropHandle::new(driver);
            client.batch_execute(BEGIN).await.map(|()| (client, driver))
        };
        let (client, _driver) = wait(store, &term, begin)?;
        Ok(Self { store, term, client, _driver })
    }

    fn query(&self, sql: &str, params: Params) -> Result<Vec<Row>> {
        wait(self.store, &self.term, self.client.query(sql, params))
    }
}

/// Unlike the store's other statements, these cannot be sent again on a new connection.
fn wait<T>(
    store: &Postgres,
    term: &Term,
    call: impl Future<Output = Result<T, tokio_postgres::Error>>,
) -> Result<T> {
    let answer = store.io.wait(term.over.run_until_cancelled(call));
    term.check()?;
    Ok(answer.ok_or(Error::Closing)?.map_err(Fault::from)?)
}

impl Snapshot for Transaction<'_> {
    fn journal(&self, session: &str, after: u64, bytes: usize) -> Result<Vec<String>> {
        journal(|sql, params| self.query(sql, params), session, after, bytes)
    }

    fn blob(&self, digest: &str) -> Result<Option<Vec<u8>>> {
        blob(|sql, params| self.query(sql, params), digest)
    }
}
