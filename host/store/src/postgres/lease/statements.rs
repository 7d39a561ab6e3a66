//! Sends statements under a lease, and sends them again if the connection breaks.

use std::sync::Arc;
use std::time::Duration;

use deadpool_postgres::{Object, Pool, PoolError};
use flatrun_kernel::error::{Error, Result};
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::{Instant, sleep, timeout};
use tokio_postgres::Row;
use tokio_postgres::types::ToSql;

use super::{Connector, DbError, Io, Lease, RETRY};

/// A `call` times out after this many lease durations, plus the time to send its bytes.
const CALL_TIMEOUT_LEASES: u32 = 3;
const MIN_BYTES_PER_SECOND: usize = 1 << 20;

pub type Params<'a> = &'a [&'a (dyn ToSql + Sync)];

impl Lease {
    /// Sends one statement until it is answered, so it must be safe to repeat.
    pub async fn query(&self, sql: &str, params: Params<'_>) -> Result<Vec<Row>> {
        self.query_on(&self.pool, sql, params).await
    }

    async fn query_on(&self, pool: &Pool, sql: &str, params: Params<'_>) -> Result<Vec<Row>> {
        let mut failing_since = None;
        loop {
            self.check()?;
            match self.ended.run_until_cancelled(try_query(&self.connector, pool, sql, params)).await {
                Some(Ok(rows)) => return Ok(rows),
                Some(Err(error @ DbError::Unavailable(_))) => {
                    // Renewals may succeed while this statement never will, as on a nearly full disk.
                    if failing_since.get_or_insert_with(Instant::now).elapsed() > self.duration() {
                        self.end(error.into());
                    }
                    sleep(RETRY).await;
                }
                Some(Err(error @ DbError::Fenced(_))) => self.end(error.into()),
                Some(Err(error)) => return Err(error.into()),
                None => {}
            }
        }
    }

    /// Sends a statement of about `bytes` that many sessions wait for. Its connection can hang while
    /// renewals succeed, so a time-out ends the lease and lets another host take the sessions.
    pub fn call(&self, io: &Io, sql: &str, params: Params<'_>, bytes: usize) -> Result<Vec<Row>> {
        let limit = CALL_TIMEOUT_LEASES * self.duration()
            + Duration::from_secs((bytes / MIN_BYTES_PER_SECOND) as u64);
        let inline = self.inline.try_lock().filter(|_| self.inline_loan.available_permits() > 0);
        let (io, pool) = inline.as_deref().map_or((io, &self.pool), |(io, pool)| (io, pool));
        io.wait(async { timeout(limit, self.query_on(pool, sql, params)).await }).unwrap_or_else(|_| {
            self.end(DbError::no_answer().into());
            Err(DbError::no_answer().into())
        })
    }

    /// Waits until the inline connection is free. Calls use the pool for as long as the permit is held.
    pub fn lend_inline(&self, io: &Io) -> Result<(Object, OwnedSemaphorePermit)> {
        let loan = io.wait(self.ended.run_until_cancelled(Arc::clone(&self.inline_loan).acquire_owned()));
        self.check()?;
        let loan = loan.and_then(Result::ok).ok_or(Error::Closing)?;
        let (io, pool) = &*self.inline.lock();
        io.wait(async {
            // This replaces the connection if it broke while idle.
            self.query_on(pool, "SELECT", &[]).await?;
            Ok((pool.get().await.map_err(|why| DbError::Unavailable(why.to_string()))?, loan))
        })
    }

    /// Returns `None` if the lease ends first.
    pub fn wait_on_inline<T>(&self, call: impl Future<Output = T>) -> Option<T> {
        self.inline.lock().0.wait(self.ended.run_until_cancelled(call))
    }
}

async fn try_query(
    connector: &Connector,
    pool: &Pool,
    sql: &str,
    params: Params<'_>,
) -> Result<Vec<Row>, DbError> {
    let client = pool.get().await.map_err(|error| match error {
        PoolError::Backend(error) => match DbError::from(error) {
            // The password may be in the middle of a change, so try again.
            DbError::Refused(why) => DbError::Unavailable(why),
            error => error,
        },
        other => DbError::Unavailable(other.to_string()),
    })?;
    let (mut primary, made) = (connector.primary.subscribe(), Object::metrics(&client).created);
    let rows = tokio::select! {
        biased;
        // After a fail-over, the old primary may hang and never close this connection.
        _ = primary.wait_for(|(_, since)| *since > made) => Err(DbError::Unavailable("it has moved".to_owned())),
        rows = async { client.query(&client.prepare_cached(sql).await?, params).await } => rows.map_err(DbError::from),
    };
    if let Err(DbError::Unavailable(_)) = rows {
        // Take the connection out of the pool: a new one may reach another server.
        drop(Object::take(client));
    }
    rows
}
