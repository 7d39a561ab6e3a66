//! Renews a lease, and notices when the database cannot be reached.

use std::sync::Arc;

use flatrun_kernel::error::Error;
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_postgres::Client;
use tokio_util::task::AbortOnDropHandle;

use super::{CONNECT_TIMEOUT, Connector, DbError, Lease, RETRY, schema};
use crate::postgres::connect::{EVERYONE, Opened};

/// Renews the lease and listens for notifications. It is outside the pool, so no slow statement delays it.
pub(super) struct RenewalConnection {
    pub client: Client,
    /// Ends when the connection breaks.
    driver: AbortOnDropHandle<()>,
}

impl RenewalConnection {
    pub async fn listen(
        connector: &Connector,
        connection: impl Future<Output = Opened>,
    ) -> Result<Self, DbError> {
        let listen = async {
            let (client, driver) = connection.await?;
            let connection = Self { client, driver: AbortOnDropHandle::new(driver) };
            let sql = format!("LISTEN {EVERYONE}; LISTEN \"{}\"", connector.name());
            connection.client.batch_execute(&sql).await?;
            Ok(connection)
        };
        timeout(CONNECT_TIMEOUT, listen).await.map_err(|_| DbError::no_answer())?
    }
}

impl Lease {
    pub(super) async fn keep_alive(self: Arc<Self>, connection: RenewalConnection) {
        let run_out = async {
            while self.check().is_ok() {
                let until = *self.expires.lock();
                sleep_until(until).await;
            }
        };
        tokio::select! {
            () = self.ended.cancelled() => {}
            () = run_out => {}
            () = self.renew_for_ever(connection) => {}
        }
        self.pool.close();
    }

    async fn renew_for_ever(&self, connection: RenewalConnection) {
        let mut connection = Some(connection);
        loop {
            match &mut connection {
                Some(connection) => drop(timeout(self.renewal_interval(), &mut connection.driver).await),
                None => sleep(RETRY).await,
            }
            let unbroken = connection.take().filter(|connection| !connection.driver.is_finished());
            let renewed = timeout(2 * self.renewal_interval(), self.renew(unbroken)).await;
            match renewed.unwrap_or_else(|_| Err(DbError::no_answer())) {
                Ok(used) => {
                    connection = Some(used);
                    if self.renewal_error.lock().take().is_some() {
                        tracing::warn!("the database is back");
                    }
                }
                Err(error @ DbError::Fenced(_)) => return self.end(error.into()),
                Err(error) => {
                    let why = Error::Unavailable(Error::from(error).to_string());
                    if self.renewal_error.lock().replace(why.clone()).is_none() {
                        tracing::warn!("{why}");
                    }
                }
            }
        }
    }

    /// A host cannot renew once a newer one has changed the format.
    async fn renew(&self, connection: Option<RenewalConnection>) -> Result<RenewalConnection, DbError> {
        let connection = match connection {
            Some(connection) => connection,
            None => RenewalConnection::listen(&self.connector, self.connector.reopen()).await?,
        };
        let renew = "UPDATE flatrun.hosts SET expires = clock_timestamp() + make_interval(secs => $2)
            WHERE id = $1 AND (SELECT format FROM flatrun.meta) = $3";
        let (asked, seconds) = (Instant::now(), self.duration().as_secs_f64());
        if connection.client.execute(renew, &[&self.host, &seconds, &schema::FORMAT]).await? == 0 {
            return Err(DbError::Fenced("its lease was not renewed".into()));
        }
        *self.expires.lock() = asked + self.duration();
        Ok(connection)
    }
}
