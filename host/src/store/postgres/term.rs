//! One lease, from the joining of a host to its end, with the connections that serve it.
//!
//! The database's clock decides when it has run out. The host counts from the moment that it asked
//! for each renewal, so it gives up before any other host can take its sessions.

use std::sync::atomic::{AtomicBool, AtomicI64};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use deadpool_postgres::{Manager, ManagerConfig, Object, Pool, PoolError};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_postgres::types::ToSql;
use tokio_postgres::{Client, Row};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::connect::{Connector, EVERYONE};
use super::fault::Fault;
use super::io::Io;
use super::schema;
use crate::error::{Error, Result};
use crate::store::HostId;

const RENEWALS_IN_A_LEASE: u32 = 4;
const LEASES_OF_PATIENCE: u32 = 3;
/// In bytes a second.
const SLOWEST_LINK: usize = 1 << 20;
const RETRY: Duration = Duration::from_millis(50);
/// For a database that takes the connection and says nothing.
const GREETING: Duration = Duration::from_secs(10);
const FAREWELL: Duration = Duration::from_secs(2);

pub(super) type Params<'a> = &'a [&'a (dyn ToSql + Sync)];

pub(super) struct Term {
    pub host: HostId,
    /// Cancelled at its end.
    pub over: CancellationToken,
    pub has_claimed: AtomicBool,
    pub sends: AtomicI64,
    /// The mail that has been read and is yet to be removed.
    pub read_mail: Mutex<Vec<i64>>,
    connector: Connector,
    pool: Pool,
    /// One more connection, for whichever short call finds it free. A lone session always does.
    express: Mutex<(Io, Pool)>,
    until: Mutex<Instant>,
    /// Why the last renewal failed.
    away: Mutex<Option<Error>>,
    why_over: OnceLock<Error>,
}

/// The connection that renews and listens. No statement of the pool's can hold it up.
struct Line {
    client: Client,
    driver: AbortOnDropHandle<()>,
}

impl Line {
    async fn open(connector: &Connector) -> Result<Self, Fault> {
        let (client, driver) = connector.open().await?;
        let line = Self { client, driver: AbortOnDropHandle::new(driver) };
        line.client.batch_execute(&format!("LISTEN {EVERYONE}; LISTEN \"{}\"", connector.name())).await?;
        Ok(line)
    }
}

impl Term {
    /// `earlier` is the id that this host had before.
    pub async fn begin(
        connector: Connector,
        earlier: Option<HostId>,
        over: CancellationToken,
    ) -> Result<Arc<Self>, Fault> {
        let (host, lease) = (connector.host, connector.config.lease);
        let mut line = timeout(GREETING, Line::open(&connector)).await.map_err(|_| Fault::silence())??;
        schema::migrate(&mut line.client).await?;
        let name = format!("{} {}", whoami::hostname().unwrap_or_default(), std::process::id());
        let join = async {
            line.client.execute("SELECT flatrun.remove_hosts($1, false)", &[&earlier]).await?;
            let asked = Instant::now();
            line.client
                .execute("SELECT flatrun.add_host($1, $2, $3)", &[&host, &name, &lease.as_secs_f64()])
                .await?;
            Ok::<_, Fault>(asked)
        };
        let asked = timeout(GREETING, join).await.map_err(|_| Fault::silence())??;
        let pool = |size| {
            let manager =
                Manager::from_connect(Default::default(), connector.clone(), ManagerConfig::default());
            Pool::builder(manager).max_size(size).build().map_err(|why| Fault::Refused(why.to_string()))
        };
        let (pool, express) = (pool(connector.config.connections - 1)?, (Io::inline()?, pool(1)?));
        let term = Arc::new(Self {
            host,
            over,
            has_claimed: AtomicBool::new(false),
            sends: AtomicI64::new(0),
            read_mail: Mutex::default(),
            connector,
            pool,
            express: Mutex::new(express),
            until: Mutex::new(asked + lease),
            away: Mutex::default(),
            why_over: OnceLock::new(),
        });
        tokio::spawn(Arc::clone(&term).keep(line));
        Ok(term)
    }

    /// Sends one statement until it is answered, so it must be safe to repeat.
    pub async fn query(&self, sql: &str, params: Params<'_>) -> Result<Vec<Row>> {
        self.query_on(&self.pool, sql, params).await
    }

    async fn query_on(&self, pool: &Pool, sql: &str, params: Params<'_>) -> Result<Vec<Row>> {
        let mut failing_since = None;
        loop {
            self.check()?;
            match self.over.run_until_cancelled(try_query(pool, sql, params)).await {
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
        let express = self.express.try_lock();
        let (io, pool) = express.as_deref().map_or((io, &self.pool), |(io, pool)| (io, pool));
        io.wait(async { timeout(patience, self.query_on(pool, sql, params)).await }).unwrap_or_else(|_| {
            self.end(Fault::silence().into());
            Err(Fault::silence().into())
        })
    }

    pub fn lease(&self) -> Duration {
        self.connector.config.lease
    }

    pub fn beat(&self) -> Duration {
        self.lease() / RENEWALS_IN_A_LEASE
    }

    /// Whether it stands.
    pub fn check(&self) -> Result<()> {
        if !self.over.is_cancelled() && Instant::now() >= *self.until.lock() {
            let away = self.away.lock().clone();
            self.end(away.unwrap_or_else(|| Fault::Fenced("its lease has run out".into()).into()));
        }
        match self.over.is_cancelled() {
            true => Err(self.why_over.get().cloned().unwrap_or(Error::Closing)),
            false => Ok(()),
        }
    }

    pub fn reachable(&self) -> Result<()> {
        self.check()?;
        self.away.lock().clone().map_or(Ok(()), Err)
    }

    pub fn end(&self, why: Error) {
        if !self.over.is_cancelled() {
            let _the_first_cause_stands = self.why_over.set(why);
            self.over.cancel();
        }
    }

    /// Gives up every claim. If the database cannot be told, they last until the lease runs out.
    pub async fn leave(&self) {
        let quietly = !self.has_claimed.load(std::sync::atomic::Ordering::Relaxed);
        // The pool may be busy with statements that were cut off.
        let leave = async {
            let (client, _driver) = self.connector.open().await?;
            client.execute("SELECT flatrun.remove_hosts($1, $2)", &[&self.host, &quietly]).await
        };
        if !matches!(timeout(FAREWELL, leave).await, Ok(Ok(_))) {
            tracing::warn!("cannot tell the database that this host has gone, so its sessions move later");
        }
    }

    async fn keep(self: Arc<Self>, line: Line) {
        let run_out = async {
            while self.check().is_ok() {
                let until = *self.until.lock();
                sleep_until(until).await;
            }
        };
        tokio::select! {
            () = self.over.cancelled() => {}
            () = run_out => {}
            () = self.renew_for_ever(line) => {}
        }
        self.pool.close();
    }

    async fn renew_for_ever(&self, line: Line) {
        let mut line = Some(line);
        loop {
            match &mut line {
                Some(line) => drop(timeout(self.beat(), &mut line.driver).await),
                None => sleep(RETRY).await,
            }
            let whole = line.take().filter(|line| !line.driver.is_finished());
            let renewed = timeout(2 * self.beat(), self.renew(whole)).await;
            match renewed.unwrap_or_else(|_| Err(Fault::silence())) {
                Ok(whole) => {
                    line = Some(whole);
                    if self.away.lock().take().is_some() {
                        tracing::warn!("the database is back");
                    }
                }
                Err(fault @ Fault::Fenced(_)) => return self.end(fault.into()),
                Err(fault) => {
                    let why = Error::Unavailable(Error::from(fault).to_string());
                    if self.away.lock().replace(why.clone()).is_none() {
                        tracing::warn!("{why}");
                    }
                }
            }
        }
    }

    /// A host cannot renew once a newer one has changed the format.
    async fn renew(&self, line: Option<Line>) -> Result<Line, Fault> {
        let line = match line {
            Some(line) => line,
            None => Line::open(&self.connector).await?,
        };
        let renew = "UPDATE flatrun.hosts SET expires = clock_timestamp() + make_interval(secs => $2)
            WHERE id = $1 AND (SELECT format FROM flatrun.meta) = $3";
        let asked = Instant::now();
        if line.client.execute(renew, &[&self.host, &self.lease().as_secs_f64(), &schema::FORMAT]).await? == 0
        {
            return Err(Fault::Fenced("its lease was not renewed".into()));
        }
        *self.until.lock() = asked + self.lease();
        Ok(line)
    }
}

async fn try_query(pool: &Pool, sql: &str, params: Params<'_>) -> Result<Vec<Row>, Fault> {
    let client = pool.get().await.map_err(|error| match error {
        PoolError::Backend(error) => match Fault::from(error) {
            // A password may be changing.
            Fault::Refused(why) => Fault::Away(why),
            fault => fault,
        },
        other => Fault::Away(other.to_string()),
    })?;
    let rows = async { client.query(&client.prepare_cached(sql).await?, params).await };
    let rows = rows.await.map_err(Fault::from);
    if let Err(Fault::Away(_)) = rows {
        // The next one may reach another server.
        drop(Object::take(client));
    }
    rows
}
