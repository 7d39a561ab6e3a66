//! Keeps a lease, and notices that the database is away.

use std::sync::Arc;

use flatrun_kernel::error::Error;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_postgres::Client;
use tokio_util::task::AbortOnDropHandle;

use super::{Connector, Fault, GREETING, RETRY, Term, schema};
use crate::postgres::connect::EVERYONE;

/// The connection that renews and listens. No statement of the pool's can hold it up.
pub(super) struct Line {
    pub client: Client,
    driver: AbortOnDropHandle<()>,
}

impl Line {
    pub async fn open(connector: &Connector) -> Result<Self, Fault> {
        Self::listen(connector, connector.open()).await
    }

    async fn listen(
        connector: &Connector,
        connection: impl Future<Output = Result<(Client, JoinHandle<()>), tokio_postgres::Error>>,
    ) -> Result<Self, Fault> {
        let listen = async {
            let (client, driver) = connection.await?;
            let line = Self { client, driver: AbortOnDropHandle::new(driver) };
            line.client.batch_execute(&format!("LISTEN {EVERYONE}; LISTEN \"{}\"", connector.name())).await?;
            Ok(line)
        };
        timeout(GREETING, listen).await.map_err(|_| Fault::silence())?
    }
}

impl Term {
    pub(super) async fn keep(self: Arc<Self>, line: Line) {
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
            None => Line::listen(&self.connector, self.connector.reopen()).await?,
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
