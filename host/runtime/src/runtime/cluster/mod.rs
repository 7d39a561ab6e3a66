//! Life among other hosts, on a store that they share.
//!
//! Under each lease the host sends letters, reads letters and counts its peers. When the lease ends
//! it drops every session, as a crash would, and joins again as a new host.

mod claims;
mod desk;
mod following;
mod letters;
mod relay;

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use flatrun_kernel::error::{Error, Result};
use flatrun_store::{Census, Cluster};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, sleep_until, timeout};

pub(super) use self::claims::{Releases, Taken};
pub(super) use self::desk::Desk;
use self::letters::{Call, Letter, Told};
pub use self::relay::Relay;
use super::{Live, Mail, Runtime};
use crate::deploy::Deployer;

const REJOIN_POLL: Duration = Duration::from_millis(200);
/// So that a fault which ends each lease at once does not make the host spin.
const SHORTEST_TERM: Duration = Duration::from_secs(1);
/// Long enough for another host to get to SIGKILL. One that is dead must not hold a stop for its whole lease.
const ENDING: Duration = Duration::from_secs(2);
const DROP_POLL: Duration = Duration::from_millis(2);

impl Runtime {
    pub(super) fn join_cluster(self: &Arc<Self>) {
        self.feeds.share(Arc::clone(&self.relay));
        self.spawn(Arc::clone(self).release_claims());
        let runtime = Arc::clone(self);
        self.spawn(async move {
            let Some(cluster) = runtime.store.cluster() else { return };
            loop {
                let began = Instant::now();
                let why = runtime.serve_term(cluster).await;
                if runtime.over.is_cancelled() {
                    return;
                }
                tracing::error!("the host drops its sessions, and will join again: {why}");
                runtime.drop_sessions(&why).await;
                sleep_until(began + SHORTEST_TERM).await;
                runtime.rejoin().await;
                runtime.held.wake_all();
            }
        });
    }

    /// Ends what the session's work has left running, on every host. Gives the commands of the jobs among that.
    pub(super) async fn end_session(&self, session: &str) -> Vec<String> {
        let elsewhere = self.relay.ask_each(&self.relay.peers(), session, &Call::EndProcesses);
        // Some may be frozen.
        let (told, mut jobs) = tokio::join!(timeout(ENDING, elsewhere), self.end_session_here(session));
        for told in told.unwrap_or_default() {
            if let Told::Jobs(theirs) = told {
                jobs.extend(theirs);
            }
        }
        // Hosts on one machine find the same ones.
        jobs.sort();
        jobs.dedup();
        jobs
    }

    async fn end_session_here(&self, session: &str) -> Vec<String> {
        match self.deployer.current() {
            Ok(deployment) => deployment.end_session(session).await,
            Err(_) => Vec::new(),
        }
    }

    /// Takes up the programs that another host has published. It blocks.
    fn catch_up(&self) -> Result<()> {
        match self.deployer.is_behind() {
            true => self.redeploy(Deployer::refresh),
            false => Ok(()),
        }
    }

    async fn with_cluster<T: Send + 'static>(
        self: &Arc<Self>,
        task: impl FnOnce(&Arc<Self>, &dyn Cluster) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.blocking(|runtime| task(runtime, runtime.store.cluster().ok_or(Error::Closing)?)).await
    }

    /// Each loop is left to end by itself. One that was cut off could take mail under the next lease, and lose it.
    async fn serve_term(self: &Arc<Self>, cluster: &dyn Cluster) -> Error {
        let end = |ended: Result<Infallible>| {
            let Err(why) = ended;
            cluster.resign(&why);
        };
        tokio::join!(
            async { end(self.send_letters(cluster).await) },
            async { end(self.read_letters(cluster).await) },
            async { end(self.count_peers(cluster).await) },
        );
        cluster.lease().err().unwrap_or(Error::Closing)
    }

    async fn send_letters(self: &Arc<Self>, cluster: &dyn Cluster) -> Result<Infallible> {
        loop {
            let batch = self.relay.next_batch();
            if batch.is_empty() {
                rest(cluster, &self.relay.filled).await?;
            } else {
                self.with_cluster(move |_, cluster| cluster.send(&batch)).await?;
            }
        }
    }

    async fn read_letters(self: &Arc<Self>, cluster: &dyn Cluster) -> Result<Infallible> {
        loop {
            let read = self.with_cluster(|runtime, cluster| {
                let parcels = cluster.receive()?;
                for (from, bytes) in &parcels {
                    let letter: Letter = serde_json::from_slice(bytes).map_err(Error::damaged)?;
                    if letter.may_start_a_run() {
                        runtime.catch_up()?;
                    }
                    runtime.take_letter(*from, letter);
                }
                Ok(parcels.len())
            });
            if read.await? == 0 {
                rest(cluster, &cluster.wakeups().mail).await?;
            }
        }
    }

    async fn count_peers(self: &Arc<Self>, cluster: &dyn Cluster) -> Result<Infallible> {
        let (mut departures, mut newest, mut polled) = (None, Vec::new(), Instant::now());
        loop {
            let now = self.with_cluster(|runtime, cluster| runtime.take_census(cluster)).await?;
            if departures.replace(now) != Some(now) {
                self.alarms.look_again();
                self.held.note_departure();
                let may_have_children =
                    self.slots.find(|actor| actor.is_none_or(|it| it.session.has_children()));
                may_have_children.iter().for_each(|slot| slot.post(&self.queue, Mail::Departure));
            }
            if polled.elapsed() >= cluster.beat() {
                self.relay.cancel_abandoned();
                // For news that was lost with a host. It is a beat old, so that it overtakes no progress.
                newest.iter().for_each(|(session, seq): &(String, u64)| {
                    self.feeds.publish_here(session, || Live::Committed(*seq));
                });
                newest =
                    self.with_cluster(|runtime, cluster| cluster.newest(&runtime.relay.followed())).await?;
                polled = Instant::now();
            }
            rest(cluster, &cluster.wakeups().census).await?;
        }
    }

    /// Gives the count of departures.
    fn take_census(self: &Arc<Self>, cluster: &dyn Cluster) -> Result<u64> {
        // Listed first: a host that joins meanwhile may be missing from the census, and has not gone.
        let mut gone = self.relay.followers();
        gone.extend(self.relay.debtors().into_iter().chain(self.desk.creditors()));
        let Census { peers, departures } = cluster.census()?;
        let gone: Vec<_> = gone.into_iter().filter(|host| !peers.contains(host)).collect();
        self.relay.take_census(peers, &gone);
        self.desk.owe_nothing_to(|host| gone.contains(&host));
        self.relay.take_asked_of(&gone).into_iter().for_each(|asked| self.ask_again(asked));
        Ok(departures)
    }

    /// Nothing can be committed any more, so the deaths of the processes are not sealed as their results.
    async fn drop_sessions(&self, why: &Error) {
        self.desk.owe_nothing_to(|_| true);
        let mut slots = self.slots.find(|_| true);
        // Each finds in its next pass that the lease is over.
        slots.iter().for_each(|slot| slot.post(&self.queue, Mail::Wake));
        loop {
            slots.retain(|slot| !slot.is_closed());
            self.relay.forget(why);
            if self.deployer.processes.were_started() {
                self.deployer.processes.end_all().await;
            }
            if slots.is_empty() {
                return;
            }
            sleep(DROP_POLL).await;
        }
    }

    async fn rejoin(self: &Arc<Self>) {
        let mut told = None;
        while let Err(error) = self.with_cluster(|_, cluster| cluster.rejoin()).await {
            if told.replace(error.to_string()) != told {
                tracing::warn!("cannot join yet: {error}");
            }
            sleep(REJOIN_POLL).await;
        }
        tracing::warn!("the host has joined again");
    }
}

/// Until the bell rings or a beat has passed. It fails when the lease ends.
async fn rest(cluster: &dyn Cluster, bell: &Notify) -> Result<()> {
    cluster.lapse().run_until_cancelled(timeout(cluster.beat(), bell.notified())).await;
    cluster.lease()
}
