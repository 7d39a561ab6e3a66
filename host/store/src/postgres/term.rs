//! One lease, from the joining of a host to its end, with the connections that serve it.
//!
//! The database's clock decides when it has run out. The host counts from the moment that it asked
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

use self::renewal::Line;
pub(super) use self::statements::Params;
use super::connect::Connector;
use super::fault::Fault;
use super::io::Io;
use super::schema;
use crate::HostId;

const RENEWALS_IN_A_LEASE: u32 = 4;
const RETRY: Duration = Duration::from_millis(50);
/// For a database that takes the connection and says nothing, as a pooler does while its server is away.
const GREETING: Duration = Duration::from_secs(10);
const FAREWELL: Duration = Duration::from_secs(2);

pub(super) struct Term {
    pub host: HostId,
    /// Cancelled at its end.
    pub over: CancellationToken,
    pub has_claimed: AtomicBool,
    pub sends: AtomicI64,
    /// The mail that has been read and is yet to be removed.
    pub read_mail: Mutex<Vec<i64>>,
    pub connector: Connector,
    pool: Pool,
    /// One more connection, for whichever short call finds it free. A lone session always does.
    express: Mutex<(Io, Pool)>,
    /// Taken while a snapshot has that connection.
    express_loan: Arc<Semaphore>,
    until: Mutex<Instant>,
    /// Why the last renewal failed.
    away: Mutex<Option<Error>>,
    why_over: OnceLock<Error>,
}

impl Term {
    /// `earlier` is the id that this host had before.
    pub async fn begin(
        connector: Connector,
        earlier: Option<HostId>,
        over: CancellationToken,
    ) -> Result<Arc<Self>, Fault> {
        let (host, lease) = (connector.host, connector.config.lease);
        let mut line = Line::open(&connector).await?;
        schema::migrate(&mut line.client).await?;
        let name = format!("{} {}", whoami::hostname().unwrap_or_default(), std::process::id());
        let join = async {
            line.client.execute("SELECT flatrun.remove_hosts($1, false)", &[&earlier]).await?;
            let asked = Instant::now();
            let add = "SELECT flatrun.add_host($1, $2, $3, $4)";
            line.client.execute(add, &[&host, &name, &lease.as_secs_f64(), &schema::FORMAT]).await?;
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
            express_loan: Arc::new(Semaphore::new(1)),
            until: Mutex::new(asked + lease),
            away: Mutex::default(),
            why_over: OnceLock::new(),
        });
        tokio::spawn(Arc::clone(&term).keep(line));
        Ok(term)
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
        let quietly = !self.has_claimed.load(Ordering::Relaxed);
        // The pool may be busy with statements that were cut off.
        let leave = async {
            let (client, _driver) = self.connector.open().await?;
            client.execute("SELECT flatrun.remove_hosts($1, $2)", &[&self.host, &quietly]).await
        };
        if !matches!(timeout(FAREWELL, leave).await, Ok(Ok(_))) {
            tracing::warn!("cannot tell the database that this host has gone, so its sessions move later");
        }
    }
}
