//! The loops of a host that shares its store: they carry the driver's [`Peers`] through one lease after another.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use flatrun_kernel::driver::{Duty, Mail, PeerRequest, Peers, Placement, Update};
use flatrun_kernel::error::{Error, Result};
use flatrun_store::Cluster;
use futures_util::future::join_all;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::{Runtime, StoreReads, replies};
use crate::deploy::Deployer;

const REJOIN_POLL: Duration = Duration::from_millis(200);
/// So that a fault which ends each lease at once does not make the host spin.
const SHORTEST_LEASE: Duration = Duration::from_secs(1);
/// Long enough for another host to get to SIGKILL. A host that is dead must not hold up a stop for its whole lease.
const END_PROCESSES_WAIT: Duration = Duration::from_secs(2);
const DROP_POLL: Duration = Duration::from_millis(2);

#[derive(Clone)]
struct Member {
    runtime: Arc<Runtime>,
    peers: Arc<Peers>,
    cluster: Arc<dyn Cluster>,
}

pub(super) fn join(runtime: &Arc<Runtime>, peers: Arc<Peers>, cluster: Arc<dyn Cluster>) {
    let member = Member { runtime: Arc::clone(runtime), peers, cluster };
    runtime.tasks.spawn(member.clone().release_claims());
    runtime.tasks.spawn(member.hold_leases());
}

pub(super) async fn end_processes(
    deployer: &Deployer,
    placement: &dyn Placement,
    session: &str,
) -> Vec<String> {
    let mut elsewhere = Vec::new();
    placement.end_processes_elsewhere(session, &mut || {
        let (reply, answer) = replies::channel();
        elsewhere.push(answer);
        reply
    });
    let (theirs, mut jobs) =
        tokio::join!(timeout(END_PROCESSES_WAIT, join_all(elsewhere)), end_processes_here(deployer, session));
    jobs.extend(theirs.unwrap_or_default().into_iter().flatten().flatten().flatten());
    // Hosts on one machine find the same jobs.
    jobs.sort();
    jobs.dedup();
    jobs
}

async fn end_processes_here(deployer: &Deployer, session: &str) -> Vec<String> {
    match deployer.current() {
        Ok(deployment) => deployment.end_session(session).await,
        Err(_) => Vec::new(),
    }
}

impl Member {
    async fn blocking<T: Send + 'static>(
        &self,
        task: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let member = self.clone();
        self.runtime.tasks.blocking(move || task(&member)).await
    }

    async fn hold_leases(self) {
        loop {
            let began = Instant::now();
            let why = self.serve_until_lease_ends().await;
            if self.runtime.driver.is_over() {
                return;
            }
            tracing::error!("the host drops its sessions, and will join again: {why}");
            self.drop_sessions(&why).await;
            sleep_until(began + SHORTEST_LEASE).await;
            self.rejoin().await;
            self.runtime.driver.held.wake_all();
        }
    }

    /// Each loop is left to end by itself. One that was cut off could take a message under the next lease, and lose it.
    async fn serve_until_lease_ends(&self) -> Error {
        let resign = |ended: Result<Infallible>| {
            let Err(why) = ended;
            self.cluster.resign(&why);
        };
        tokio::join!(async { resign(self.send().await) }, async { resign(self.receive().await) }, async {
            resign(self.count_peers().await)
        },);
        self.cluster.lease().err().unwrap_or(Error::Closing)
    }

    async fn send(&self) -> Result<Infallible> {
        loop {
            match self.peers.has_unsent() {
                true => self.blocking(|member| member.peers.send()).await?,
                false => self.wait_for(self.runtime.tasks.asked_for(Duty::SendToPeers)).await?,
            }
        }
    }

    async fn receive(&self) -> Result<Infallible> {
        loop {
            if self.blocking(Self::take_messages).await? == 0 {
                self.wait_for(&self.cluster.wakeups().mail).await?;
            }
        }
    }

    /// Says how many there were.
    fn take_messages(&self) -> Result<usize> {
        let (Runtime { driver, feeds, tasks, .. }, messages) = (&*self.runtime, self.peers.receive()?);
        let count = messages.len();
        for (from, message) in messages {
            if message.may_start_a_run() {
                self.runtime.catch_up()?;
            }
            match self.peers.take(driver, from, message) {
                Some(PeerRequest::Publish { session, update: Some(update) }) => {
                    feeds.publish_here(&session, || update)
                }
                Some(PeerRequest::Publish { session, update: None }) => feeds.end_here(&session),
                Some(PeerRequest::EndProcesses { session, reply }) => {
                    let runtime = Arc::clone(&self.runtime);
                    tasks.spawn(async move {
                        reply.send(Ok(end_processes_here(&runtime.deployer, &session).await))
                    });
                }
                None => {}
            }
        }
        Ok(count)
    }

    async fn count_peers(&self) -> Result<Infallible> {
        let (mut newest, mut polled) = (Vec::<(String, u64)>::new(), Instant::now());
        loop {
            if self
                .blocking(|it| it.peers.take_census(&it.runtime.driver, &StoreReads(&it.runtime.store)))
                .await?
            {
                self.runtime.feeds.note_missed();
            }
            if polled.elapsed() >= self.cluster.poll_interval() {
                self.peers.cancel_abandoned();
                // This makes up for updates that were lost with a host. They are from the poll before, so that
                // they overtake no progress.
                for (session, seq) in newest {
                    self.runtime.feeds.publish_here(&session, || Update::Committed(seq));
                }
                newest = self.blocking(|member| member.cluster.newest(&member.peers.followed())).await?;
                polled = Instant::now();
            }
            self.wait_for(&self.cluster.wakeups().census).await?;
        }
    }

    /// Waits no longer than the poll interval. It fails once the lease has ended.
    async fn wait_for(&self, wakeup: &Notify) -> Result<()> {
        let woken = timeout(self.cluster.poll_interval(), wakeup.notified());
        self.cluster.lease_ended().run_until_cancelled(woken).await;
        self.cluster.lease()
    }

    async fn release_claims(self) {
        loop {
            self.runtime.tasks.asked_for(Duty::ReleaseClaims).notified().await;
            let _tokio_is_closing = self.blocking(|it| Ok(it.peers.release_claims(&it.runtime.driver))).await;
        }
    }

    /// Nothing can be committed any more, so the deaths of the processes are not sealed as their results.
    async fn drop_sessions(&self, why: &Error) {
        let Runtime { driver, deployer, .. } = &*self.runtime;
        self.peers.forget(why);
        driver.offers.forget_peers(|_| true);
        let mut mailboxes = driver.scheduler.find(|_| true);
        // Each session finds in its next pass that the lease is over.
        mailboxes.iter().for_each(|mailbox| mailbox.post(Mail::Wake));
        loop {
            mailboxes.retain(|mailbox| !mailbox.is_closed());
            self.peers.forget(why);
            if deployer.processes.were_started() {
                deployer.processes.end_all().await;
            }
            if mailboxes.is_empty() {
                return;
            }
            sleep(DROP_POLL).await;
        }
    }

    async fn rejoin(&self) {
        let mut logged = None;
        while let Err(error) = self.blocking(|member| member.cluster.rejoin()).await {
            if logged.replace(error.to_string()) != logged {
                tracing::warn!("cannot join yet: {error}");
            }
            sleep(REJOIN_POLL).await;
        }
        tracing::warn!("the host has joined again");
    }
}
