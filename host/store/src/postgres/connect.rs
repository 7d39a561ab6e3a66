//! Makes connections, each set up as the store's statements expect.

use std::future::poll_fn;
use std::sync::Arc;
use std::time::{Duration, Instant};

use flatrun_config::{DatabaseConfig, Durability};
use flatrun_kernel::error::Result;
use futures_util::future::{BoxFuture, select_ok};
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio_postgres::{AsyncMessage, Client};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::Address;
use crate::{HostId, Wakeups};

/// The channel on which all hosts listen. Each host also listens on one named [`Connector::name`].
pub(super) const EVERYONE: &str = "flatrun";

/// Sequential scans are off: each statement has an index, and a plan that was cached while a table was
/// small would otherwise go on reading the whole table.
const SETTINGS: &str = "SET default_transaction_isolation = 'read committed';
    SET standard_conforming_strings = on; SET statement_timeout = 0; SET lock_timeout = 0;
    SET plan_cache_mode = force_generic_plan; SET enable_seqscan = off; SET jit = off;";
/// Turns `synchronous_commit` on, but keeps a stronger setting of the server's, such as `remote_apply`.
const SYNC: &str = "SELECT set_config('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on'), false)";
const NO_SYNC: &str = "SET synchronous_commit = off";

/// How long a server has before the next is tried beside it.
const HEAD_START: Duration = Duration::from_millis(250);

/// A new connection, with the task that drives it and wakes the host for each notification on it.
pub(super) type Opened = Result<(Client, JoinHandle<()>), tokio_postgres::Error>;

#[derive(Clone)]
pub(super) struct Connector {
    pub config: DatabaseConfig,
    pub host: HostId,
    durability: Durability,
    /// The servers from when the host joined, for use while the URL's secret cannot be read.
    known: Vec<tokio_postgres::Config>,
    tls: MakeRustlsConnect,
    wakeups: Arc<Wakeups>,
    /// Which of the URL's servers last took a connection, and since when.
    pub primary: watch::Sender<(usize, Instant)>,
}

impl Connector {
    /// Picks a new id for the host.
    pub fn new(config: &DatabaseConfig, durability: Durability, wakeups: &Arc<Wakeups>) -> Result<Self> {
        let address = Address::read(config)?;
        Ok(Self {
            config: config.clone(),
            host: (flatrun_system::random::number() >> 11).cast_signed(),
            durability,
            tls: address.tls()?,
            known: address.servers,
            primary: watch::Sender::new((0, Instant::now())),
            wakeups: Arc::clone(wakeups),
        })
    }

    pub fn name(&self) -> String {
        format!("{EVERYONE} {}", self.host)
    }

    pub async fn open(&self) -> Opened {
        let servers = Address::read(&self.config).map_or_else(|_| self.known.clone(), |now| now.servers);
        let (count, first) = (servers.len(), self.primary.borrow().0);
        let in_turn = servers.into_iter().enumerate().cycle().skip(first).take(count);
        let tries = in_turn.zip(0..).map(|((number, mut server), turn)| {
            Box::pin(async move {
                tokio::time::sleep(HEAD_START * turn).await;
                let made = server.application_name(self.name()).connect(self.tls.clone()).await;
                made.map(|made| (number, made))
            })
        });
        let (number, (client, mut connection)) = select_ok(tries).await?.0;
        if number != self.primary.borrow().0 {
            self.primary.send_replace((number, Instant::now()));
        }
        let wakeups = Arc::clone(&self.wakeups);
        let task = tokio::spawn(async move {
            while let Some(Ok(message)) = poll_fn(|context| connection.poll_message(context)).await {
                match message {
                    AsyncMessage::Notification(it) if it.channel() == EVERYONE => wakeups.census.notify_one(),
                    AsyncMessage::Notification(_) => wakeups.mail.notify_one(),
                    _ => {}
                }
            }
        });
        let sync = if self.durability == Durability::Sync { SYNC } else { NO_SYNC };
        client.batch_execute(&format!("{SETTINGS} {sync}")).await?;
        Ok((client, task))
    }

    /// As `open`, for a host that has joined. Its lease is fenced if the server may have lost commits since.
    pub async fn reopen(&self) -> Opened {
        let (client, task) = self.open().await?;
        client.batch_execute(&format!("SELECT flatrun.check_era({})", self.host)).await?;
        Ok((client, task))
    }
}

impl deadpool_postgres::Connect for Connector {
    fn connect(&self, _: &tokio_postgres::Config) -> BoxFuture<'_, Opened> {
        Box::pin(self.reopen())
    }
}
