//! The ways in which a host ends.

use std::sync::Arc;
use std::time::Duration;

use flatrun_kernel::driver::{Cause, Mail};
use flatrun_kernel::error::Result;
use futures_util::future::join_all;
use tokio::time::{sleep, timeout};

use super::{Actor, Runtime};

const FIRST_POLL: Duration = Duration::from_micros(200);
const LONGEST_POLL: Duration = Duration::from_millis(20);
/// How long sessions get to record that they were cut short. Only a stuck disk takes longer.
const RECORDING_WAIT: Duration = Duration::from_secs(5);

impl Runtime {
    /// Whether some session is known to have an attempt under way.
    pub fn has_tasks(&self) -> bool {
        !self.driver.scheduler.find(|actor| actor.is_some_and(Actor::has_tasks)).is_empty()
    }

    /// Lets started work seal, however long it takes, and starts nothing after it. Until then,
    /// sessions that had none go on, so that one slow command does not hold up every caller.
    pub async fn drain(&self) {
        poll_until(|| {
            let busy = self.driver.scheduler.find(|actor| actor.is_some_and(Actor::has_tasks));
            busy.iter().for_each(|mailbox| mailbox.post(Mail::Shutdown { urgent: false }));
            busy.is_empty()
        })
        .await;
        self.wind_down(false).await;
        self.requests.finish().await;
        if !self.driver.is_over() {
            self.deployer.processes.forget();
        }
    }

    /// Gives started work until `deadline` resolves, records the cause in each session that it
    /// cuts short, and ends those sessions' processes. The next host recovers what is unsealed.
    pub async fn cut_short(&self, cause: Cause, deadline: impl Future<Output = ()>) {
        tokio::select! {
            () = self.wind_down(true) => {}
            () = deadline => {}
        }
        let scheduler = &self.driver.scheduler;
        scheduler.post_to_all(|| Mail::CutShort(cause.clone()));
        let all_parked = self.hand_over_until(|| scheduler.find(|actor| actor.is_none()).is_empty());
        let _recorded_or_stuck = timeout(RECORDING_WAIT, all_parked).await;
        let _answered_or_stuck = timeout(RECORDING_WAIT, self.requests.finish()).await;
        let cut = scheduler.find(|actor| actor.is_none_or(Actor::has_tasks));
        // First, so that the deaths of the processes are not sealed as their results.
        self.abort();
        if let Ok(deployment) = self.deployer.current() {
            join_all(cut.iter().map(|mailbox| deployment.end_session(&mailbox.id))).await;
        }
        self.deployer.processes.forget();
    }

    async fn wind_down(&self, urgent: bool) {
        self.driver.begin_closing(urgent);
        self.hand_over_until(|| self.driver.has_wound_down()).await;
    }

    async fn hand_over_until(&self, is_done: impl Fn() -> bool) {
        poll_until(|| {
            let is_done = is_done();
            if !is_done {
                self.driver.hand_over();
            }
            is_done
        })
        .await;
    }

    /// Ends the pass threads, and lets another process have the store.
    pub async fn release(self: &Arc<Self>) -> Result<()> {
        self.abort();
        self.deployer.toolboxes.close().await;
        if self.driver.placement.failure().is_some() && self.deployer.processes.were_started() {
            self.deployer.processes.end_all().await;
        }
        self.blocking(|runtime| {
            runtime.pass_threads.join();
            // Again, since a pass thread may have routed mail to another host after the first.
            runtime.driver.abort();
            runtime.store.close();
            runtime.folder.unlock();
            runtime.driver.placement.failure().map_or(Ok(()), Err)
        })
        .await
    }
}

async fn poll_until(is_done: impl Fn() -> bool) {
    let mut poll = FIRST_POLL;
    while !is_done() {
        sleep(poll).await;
        poll = (poll * 2).min(LONGEST_POLL);
    }
}
