//! The store on PostgreSQL, which any number of hosts share. What must be atomic is a function in the `.sql` files.

mod address;
mod cluster;
mod commit;
mod connect;
mod fault;
mod identity;
mod io;
mod schema;
mod snapshot;
mod tables;
mod term;
#[cfg(test)]
mod tests;
mod tls;

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use flatrun_config::{DatabaseConfig, Durability};
use flatrun_kernel::error::{Error, Result};
use parking_lot::{Mutex, RwLock};
use tokio_postgres::Row;
use tokio_postgres::types::FromSql;
use tokio_util::sync::CancellationToken;

pub use self::address::Address;
use self::connect::Connector;
use self::io::Io;
use self::term::{Params, Term};
use super::{Cluster, Head, Store, Wakeups, upgrade};

pub struct Postgres {
    config: DatabaseConfig,
    durability: Durability,
    term: RwLock<Arc<Term>>,
    /// Cancelled when no further lease is to be taken. Each term ends with it.
    retired: CancellationToken,
    /// Why the last try to join again failed.
    shut_out: Mutex<Option<Error>>,
    edition: AtomicU64,
    wakeups: Arc<Wakeups>,
    io: Io,
}

impl Postgres {
    /// Brings the schema up to date, and joins as a new host.
    pub fn open(config: &DatabaseConfig, durability: Durability) -> Result<Self> {
        let (io, wakeups, retired) = (Io::apart()?, Arc::default(), CancellationToken::new());
        let connector = Connector::new(config, durability, &wakeups)?;
        let term = io.wait(Term::begin(connector, None, retired.child_token()))?;
        let (config, term, (shut_out, edition)) = (config.clone(), RwLock::new(term), Default::default());
        let store = Self { config, durability, term, retired, shut_out, edition, wakeups, io };
        // The census is for the edition, so that the first load is not done twice.
        upgrade::finish(&store, &store).and_then(|()| store.census()).inspect_err(|_| store.close())?;
        Ok(store)
    }

    fn term(&self) -> Arc<Term> {
        Arc::clone(&self.term.read())
    }

    fn query(&self, sql: &str, params: Params) -> Result<Vec<Row>> {
        self.io.wait(self.term().query(sql, params))
    }

    /// For a statement whose first parameter is this host's id, and that may take long.
    fn query_as(&self, term: &Term, sql: &str, params: Params) -> Result<Vec<Row>> {
        self.io.wait(term.query(sql, &[&[&term.host as _], params].concat()))
    }

    /// For one of about `bytes` that may not.
    fn call_as(&self, term: &Term, sql: &str, params: Params, bytes: usize) -> Result<Vec<Row>> {
        term.call(&self.io, sql, &[&[&term.host as _], params].concat(), bytes)
    }
}

fn column<'a, T: FromSql<'a>>(row: &'a Row, name: &str) -> Result<T> {
    row.try_get(name).map_err(Error::damaged)
}

fn count(row: &Row, name: &str) -> Result<u64> {
    column(row, name).map(i64::cast_unsigned)
}

/// What is too large for a `bigint` is a limit or a time that is never reached.
fn bigint(number: impl TryInto<i64>) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}

fn only<T>(rows: Vec<T>) -> Result<T> {
    rows.into_iter().next().ok_or_else(|| Error::damaged("a row is missing"))
}

fn head(row: &Row) -> Result<Head> {
    Ok(Head {
        seq: count(row, "seq")?,
        at: count(row, "at")?,
        state: serde_json::from_value(column::<&str>(row, "state")?.into()).map_err(Error::damaged)?,
        turn: count(row, "turn")?,
        due: column::<Option<i64>>(row, "due")?.map(i64::cast_unsigned),
        last_turn: json(row, "last_turn")?,
        failed: json(row, "failed")?,
    })
}

fn json<T: serde::de::DeserializeOwned>(row: &Row, name: &str) -> Result<Option<T>> {
    column::<Option<&str>>(row, name)?.map(serde_json::from_str).transpose().map_err(Error::damaged)
}
