//! Sends statements under a lease, through breaks in the connection.

use std::sync::Arc;
use std::time::Duration;

use deadpool_postgres::{Object, Pool, PoolError};
use flatrun_kernel::error::{Error, Result};
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::{Instant, sleep, timeout};
use tokio_postgres::Row;
use tokio_postgres::types::ToSql;

use super::{Connector, Fault, Io, RETRY, Term};

const LEASES_OF_PATIENCE: u32 = 3;
/// In bytes a second.
const SLOWEST_LINK: usize = 1 << 20;

pub type Params<'a> = &'a [&'a (dyn ToSql + Sync)];

impl Term {
    /// Sends one statement until it is answered, so it must be safe to repeat.
    pub async fn query(&self, sql: &str, params: Params<'_>) -> Result<Vec<Row>> {
        self.query_on(&self.pool, sql, params).await
    }

    async fn query_on(&self, pool: &Pool, sql: &str, params: Params<'_>) -> Result<Vec<Row>> {
        let mut failing_since = None;
        loop {
            self.check()?;
            match self.over.run_until_cancelled(try_query(&self.connector, pool, sql, params)).await {
                Some(Ok(rows)) => return Ok(rows),
                Some(Err(fault @ Fault::Away(_))) => {
                    // Renewals may go through where this never will, as on a disk that is nearly full.
                    if failing_since.get_or_insert_with(Instant::now).elapsed() > self.lease() {
                        self.end(fault.into());
                    }
                    sleep(RETRY).await;
                }
                Some(Err(fault @ Fault::Fenced(_))) => self.end(fault.into()),
                Some(Err(fault)) => return Err(fault.into()),
                None => {}
            }
        }
    }

    /// For a statement of about `bytes` that many sessions wait for. A connection can hang while
    /// renewals go through, and then they are better off with another host.
    pub fn call(&self, io: &Io, sql: &str, params: Params<'_>, bytes: usize) -> Result<Vec<Row>> {
        let patience = LEASES_OF_PATIENCE * self.lease() + Duration::from_secs((bytes / SLOWEST_LINK) as u64);
        let express = self.express.try_lock().filter(|_| self.express_loan.available_permits() > 0);
        let (io, pool) = express.as_deref().map_or((io, &self.pool), |(io, pool)| (io, pool));
        io.wait(async { timeout(patience, self.query_on(pool, sql, params)).await }).unwrap_or_else(|_| {
            self.end(Fault::silence().into());
            Err(Fault::silence().into())
        })
    }

    /// Waits until the express connection is free. Calls use the pool for as long as the permit is held.
    pub fn lend_express(&self, io: &Io) -> Result<(Object, OwnedSemaphorePermit)> {
        let loan = io.wait(self.over.run_until_cancelled(Arc::clone(&self.express_loan).acquire_owned()));
        self.check()?;
        let loan = loan.and_then(Result::ok).ok_or(Error::Closing)?;
        let (io, pool) = &*self.express.lock();
        io.wait(async {
            // It may have broken while it was idle.
            self.query_on(pool, "SELECT", &[]).await?;
            Ok((pool.get().await.map_err(|why| Fault::Away(why.to_string()))?, loan))
        })
    }

    /// Gives nothing if the lease ends first.
    pub fn wait_on_express<T>(&self, call: impl Future<Output = T>) -> Option<T> {
        self.express.lock().0.wait(self.over.run_until_cancelled(call))
    }
}

async fn try_query(
    connector: &Connector,
    pool: &Pool,
    sql: &str,
    params: Params<'_>,
) -> Result<Vec<Row>, Fault> {
    let client = pool.get().await.map_err(|error| match error {
        PoolError::Backend(error) => match Fault::from(error) {
            // A password may be changing.
            Fault::Refused(why) => Fault::Away(why),
            fault => fault,
        },
        other => Fault::Away(other.to_string()),
    })?;
    let (mut primary, made) = (connector.primary.subscribe(), Object::metrics(&client).created);
    let rows = tokio::select! {
        biased;
        // The server before it may hang, and never close its connections.
        _ = primary.wait_for(|(_, since)| *since > made) => Err(Fault::Away("it has moved".to_owned())),
        rows = async { client.query(&client.prepare_cached(sql).await?, params).await } => rows.map_err(Fault::from),
    };
    if let Err(Fault::Away(_)) = rows {
        // The next one may reach another server.
        drop(Object::take(client));
    }
    rows
}
