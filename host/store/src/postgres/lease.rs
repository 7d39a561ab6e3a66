//! One lease, from the joining of a host to its end, with the connections that serve it.
//!
//! The database's clock decides when a lease has run out. The host counts from the moment that it asked
//! for each renewal, so it gives up before any other host can take its sessions.

mod renewal;
mod statements;

use std::sync::atomic::{AtomicBool, AtomicI64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use deadpool_postgres::{Manager, ManagerConfig, Pool};
use flatrun_kernel::error::{Error, Result};
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout};
use tokio_util::sync::CancellationToken;

use self::renewal::RenewalConnection;
pub(super) use self::statements::Params;
use super::connect::Connector;
use super::error::DbError;
use super::io::Io;
use super::schema;
use crate::HostId;

const RENEWALS_IN_A_LEASE: u32 = 4;
const RETRY: Duration = Duration::from_millis(50);
/// A database may accept the connection and then say nothing, as a pooler does while its server is down.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const LEAVE_TIMEOUT: Duration = Duration::from_secs(2);

pub(super) struct Lease {
    pub host: HostId,
    /// Cancelled when the lease ends.
    pub ended: CancellationToken,
    pub has_claimed: AtomicBool,
    /// Numbers the sends, so that the database can tell a repeated one.
    pub sends: AtomicI64,
    /// The mail that has been read and is yet to be removed.
    pub read_mail: Mutex<Vec<i64>>,
    pub connector: Connector,
    pool: Pool,
    /// One more connection, which runs on its caller's thread and so answers sooner. A short call uses it
    /// if it is free, as it always is with only one busy session.
    inline: Mutex<(Io, Pool)>,
    /// Its one permit is held while a snapshot has borrowed the `inline` connection.
    inline_loan: Arc<Semaphore>,
    expires: Mutex<Instant>,
    /// Why the last renewal failed.
    renewal_error: Mutex<Option<Error>>,
    why_ended: OnceLock<Error>,
}

impl Lease {
    /// `earlier` is the id that this host had before.
    pub async fn begin(
        connector: Connector,
        earlier: Option<HostId>,
        ended: CancellationToken,
    ) -> Result<Arc<Self>, DbError> {
        let (host, duration) = (connector.host, connector.config.lease);
        let mut connection = RenewalConnection::listen(&connector, connector.open()).await?;
        schema::migrate(&mut connection.client, schema::STEPS).await?;
        let name = format!("{} {}", whoami::hostname().unwrap_or_default(), std::process::id());
        let join = async {
            connection.client.execute("SELECT flatrun.remove_hosts($1, false)", &[&earlier]).await?;
            let asked = Instant::now();
            let add = "SELECT flatrun.add_host($1, $2, $3, $4)";
            connection.client.execute(add, &[&host, &name, &duration.as_secs_f64(), &schema::FORMAT]).await?;
            Ok::<_, DbError>(asked)
        };
        let asked = timeout(CONNECT_TIMEOUT, join).await.map_err(|_| DbError::no_answer())??;
        let pool = |size| {
            let manager =
                Manager::from_connect(Default::default(), connector.clone(), ManagerConfig::default());
            Pool::builder(manager).max_size(size).build().map_err(|why| DbError::Refused(why.to_string()))
        };
        let (pool, inline) = (pool(connector.config.connections - 1)?, (Io::inline()?, pool(1)?));
        let lease = Arc::new(Self {
            host,
            ended,
            has_claimed: AtomicBool::new(false),
            sends: AtomicI64::new(0),
            read_mail: Mutex::default(),
            connector,
            pool,
            inline: Mutex::new(inline),
            inline_loan: Arc::new(Semaphore::new(1)),
            expires: Mutex::new(asked + duration),
            renewal_error: Mutex::default(),
            why_ended: OnceLock::new(),
        });
        tokio::spawn(Arc::clone(&lease).keep_alive(connection));
        Ok(lease)
    }

    pub fn duration(&self) -> Duration {
        self.connector.config.lease
    }

    pub fn renewal_interval(&self) -> Duration {
        self.duration() / RENEWALS_IN_A_LEASE
    }

    /// Fails, with the reason, if the lease has ended.
    pub fn check(&self) -> Result<()> {
        if !self.ended.is_cancelled() && Instant::now() >= *self.expires.lock() {
            let renewal_error = self.renewal_error.lock().clone();
            self.end(renewal_error.unwrap_or_else(|| DbError::Fenced("its lease has run out".into()).into()));
        }
        match self.ended.is_cancelled() {
            true => Err(self.why_ended.get().cloned().unwrap_or(Error::Closing)),
            false => Ok(()),
        }
    }

    pub fn reachable(&self) -> Result<()> {
        self.check()?;
        self.renewal_error.lock().clone().map_or(Ok(()), Err)
    }

    pub fn end(&self, why: Error) {
        if !self.ended.is_cancelled() {
            let _only_the_first_cause_is_kept = self.why_ended.set(why);
            self.ended.cancel();
        }
    }

    /// Gives up every claim. If the database cannot be told, they last until the lease runs out.
    pub async fn leave(&self) {
        let quietly = !self.has_claimed.load(Ordering::Relaxed);
        // A new connection, since the pool's may be busy with statements that were cut off.
        let leave = async {
            let (client, _driver) = self.connector.open().await?;
            client.execute("SELECT flatrun.remove_hosts($1, $2)", &[&self.host, &quietly]).await
        };
        if !matches!(timeout(LEAVE_TIMEOUT, leave).await, Ok(Ok(_))) {
            tracing::warn!("cannot tell the database that this host has gone, so its sessions move later");
        }
    }
}
