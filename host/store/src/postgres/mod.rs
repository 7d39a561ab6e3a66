//! The store on PostgreSQL, which any number of hosts share. What must be atomic is a function in the
//! `.sql` files.

mod address;
mod cluster;
mod commit;
mod connect;
mod error;
mod identity;
mod io;
mod lease;
mod ordered;
mod pem;
mod schema;
mod snapshot;
mod tables;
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
use self::lease::{Lease, Params};
use super::search::Indexes;
use super::{Head, Leases, Store, Wakeups, upgrade};

pub struct Postgres {
    config: DatabaseConfig,
    durability: Durability,
    lease: RwLock<Arc<Lease>>,
    /// Cancelled when the host is to take no further lease. That also ends the present one.
    retired: CancellationToken,
    /// Why the last try to join again failed.
    rejoin_error: Mutex<Option<Error>>,
    edition: AtomicU64,
    /// As this host last read them. A commit finds out if they have changed.
    indexes: RwLock<Arc<Indexes>>,
    wakeups: Arc<Wakeups>,
    io: Io,
}

impl Postgres {
    /// Brings the schema up to date, and joins as a new host.
    pub fn open(config: &DatabaseConfig, durability: Durability) -> Result<Self> {
        let (io, wakeups, retired) = (Io::on_own_thread()?, Arc::default(), CancellationToken::new());
        let connector = Connector::new(config, durability, &wakeups)?;
        let lease = io.wait(Lease::begin(connector, None, retired.child_token()))?;
        let (config, lease, (rejoin_error, edition, indexes)) =
            (config.clone(), RwLock::new(lease), Default::default());
        let store = Self { config, durability, lease, retired, rejoin_error, edition, indexes, wakeups, io };
        // The census reads the deployment's edition. Without it, the host would load the deployment twice.
        upgrade::finish(&store, &store).and_then(|()| store.census()).inspect_err(|_| store.close())?;
        Ok(store)
    }

    fn current_lease(&self) -> Arc<Lease> {
        Arc::clone(&self.lease.read())
    }

    fn query(&self, sql: &str, params: Params) -> Result<Vec<Row>> {
        self.io.wait(self.current_lease().query(sql, params))
    }

    /// Sends a statement that may take long, with this host's id as its first parameter.
    fn query_as_host(&self, sql: &str, params: Params) -> Result<Vec<Row>> {
        let lease = self.current_lease();
        self.io.wait(lease.query(sql, &[&[&lease.host as _], params].concat()))
    }

    /// As `query_as_host`, for a statement of about `bytes` that must end soon. See [`Lease::call`].
    fn call_as_host(&self, lease: &Lease, sql: &str, params: Params, bytes: usize) -> Result<Vec<Row>> {
        lease.call(&self.io, sql, &[&[&lease.host as _], params].concat(), bytes)
    }
}

fn column<'a, T: FromSql<'a>>(row: &'a Row, name: &str) -> Result<T> {
    row.try_get(name).map_err(Error::damaged)
}

fn count(row: &Row, name: &str) -> Result<u64> {
    column(row, name).map(i64::cast_unsigned)
}

/// Saturates. A number too large for a `bigint` can only be a limit or a time that is never reached.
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
