//! Claims, mail and the census, as statements.

use std::sync::atomic::Ordering;
use std::time::Duration;

use flatrun_kernel::error::{Error, Result};
use tokio_postgres::Row;
use tokio_postgres::types::ToSql;
use tokio_util::sync::CancellationToken;

use super::connect::Connector;
use super::lease::Lease;
use super::{Postgres, column, count, head, only};
use crate::{Census, Claim, Cluster, Leases, Parcel, Wakeups};

const MAX_POLL_INTERVAL: Duration = Duration::from_secs(1);

impl Postgres {
    fn claims(&self, sql: &str, wanted: &(dyn ToSql + Sync)) -> Result<Vec<Claim>> {
        let lease = self.current_lease();
        lease.has_claimed.store(true, Ordering::Relaxed);
        let claim = |row| {
            self.note_edition(row)?;
            let (host, head) = (column(row, "owner")?, head(row)?);
            Ok(match host == lease.host {
                true => Claim::Mine(Some(head).filter(|head| head.seq > 0)),
                false => Claim::Elsewhere { host, seq: head.seq },
            })
        };
        let rows = self.call_as_host(&lease, sql, &[wanted], 0)?;
        rows.iter().map(claim).collect()
    }

    fn note_edition(&self, row: &Row) -> Result<()> {
        self.edition.fetch_max(count(row, "edition")?, Ordering::AcqRel);
        Ok(())
    }
}

impl Leases for Postgres {
    fn claim(&self, session: &str) -> Result<Claim> {
        let sql = "SELECT *, (SELECT edition FROM flatrun.meta) FROM flatrun.claim($1, $2)";
        only(self.claims(sql, &session)?)
    }

    fn claim_each(&self, sessions: &[String]) -> Result<Vec<Claim>> {
        let sql = "SELECT claim.*, (SELECT edition FROM flatrun.meta)
            FROM unnest($2::text[]) WITH ORDINALITY AS _ (wanted, place), flatrun.claim($1, wanted) ORDER BY place";
        self.claims(sql, &sessions)
    }

    fn release(&self, sessions: &[String], urgently: bool) -> Result<()> {
        let sql = "SELECT flatrun.release($1, $2, $3)";
        self.call_as_host(&self.current_lease(), sql, &[&sessions, &urgently], 0).map(drop)
    }

    fn send(&self, parcels: &[Parcel]) -> Result<()> {
        let lease = self.current_lease();
        let number = lease.sends.fetch_add(1, Ordering::Relaxed) + 1;
        let (hosts, bodies): (Vec<i64>, Vec<&[u8]>) =
            parcels.iter().map(|(host, body)| (*host, &body[..])).unzip();
        let bytes = bodies.iter().map(|body| body.len()).sum();
        self.call_as_host(&lease, "SELECT flatrun.send($1, $2, $3, $4)", &[&number, &hosts, &bodies], bytes)
            .map(drop)
    }

    fn receive(&self) -> Result<Vec<Parcel>> {
        // Mail is removed by the call after the one that read it, so that no mail is lost with a lost answer.
        let sql = "WITH removed AS (DELETE FROM flatrun.mail WHERE recipient = $1 AND id = ANY ($2))
            SELECT id, sender, body, (SELECT edition FROM flatrun.meta) FROM flatrun.mail
            WHERE recipient = $1 AND id <> ALL ($2) ORDER BY id LIMIT 64";
        let lease = self.current_lease();
        let mut read = lease.read_mail.lock();
        let rows = self.call_as_host(&lease, sql, &[&*read], 0)?;
        *read = rows.iter().map(|row| column(row, "id")).collect::<Result<_>>()?;
        rows.first().map(|row| self.note_edition(row)).transpose()?;
        rows.iter().map(|row| Ok((column(row, "sender")?, column(row, "body")?))).collect()
    }

    fn census(&self) -> Result<Census> {
        let lease = self.current_lease();
        let query = |sql| self.io.wait(lease.query(sql, &[&lease.host]));
        query("SELECT flatrun.check_lease($1), flatrun.remove_hosts(NULL, false)")?;
        let sql = "SELECT edition, departures, ARRAY(SELECT id FROM flatrun.hosts WHERE id <> $1) AS peers
            FROM flatrun.meta";
        let row = only(query(sql)?)?;
        self.note_edition(&row)?;
        Ok(Census { peers: column(&row, "peers")?, departures: count(&row, "departures")? })
    }

    fn lease(&self) -> Result<()> {
        self.lease.read().check()
    }

    fn reachable(&self) -> Result<()> {
        self.current_lease().reachable().map_err(|why| self.rejoin_error.lock().clone().unwrap_or(why))
    }

    fn resign(&self, why: &Error) {
        self.current_lease().end(Error::Unavailable(why.to_string()));
    }

    fn rejoin(&self) -> Result<()> {
        let joined = Connector::new(&self.config, self.durability, &self.wakeups).and_then(|connector| {
            let begin = Lease::begin(connector, Some(self.current_lease().host), self.retired.child_token());
            Ok(self.io.wait(self.retired.run_until_cancelled(begin)).ok_or(Error::Closing)??)
        });
        *self.rejoin_error.lock() = joined.as_ref().err().map(|why| Error::Unavailable(why.to_string()));
        *self.lease.write() = joined?;
        // The edition may have gone back: the database may be another one, or restored from a backup.
        self.edition.store(0, Ordering::Release);
        Ok(())
    }

    fn retire(&self) {
        self.retired.cancel();
    }
}

impl Cluster for Postgres {
    fn newest(&self, sessions: &[String]) -> Result<Vec<(String, u64)>> {
        if sessions.is_empty() {
            return Ok(Vec::new());
        }
        let rows =
            self.query("SELECT id, seq FROM flatrun.sessions WHERE id = ANY ($1) AND seq > 0", &[&sessions])?;
        rows.iter().map(|row| Ok((column(row, "id")?, count(row, "seq")?))).collect()
    }

    fn edition(&self) -> u64 {
        self.edition.load(Ordering::Acquire)
    }

    fn wakeups(&self) -> &Wakeups {
        &self.wakeups
    }

    fn poll_interval(&self) -> Duration {
        self.current_lease().renewal_interval().min(MAX_POLL_INTERVAL)
    }

    fn lease_ended(&self) -> CancellationToken {
        self.current_lease().ended.clone()
    }
}
