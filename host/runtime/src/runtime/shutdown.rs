//! The ways in which a host ends.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use flatrun_kernel::error::{Error, Result};
use futures_util::future::join_all;
use tokio::time::{sleep, timeout};

use super::actor::Actor;
use super::{Mail, Runtime};

const FIRST_POLL: Duration = Duration::from_micros(200);
const LONGEST_POLL: Duration = Duration::from_millis(20);
/// For sessions to record that they were cut short. Only a stuck disk takes longer.
const LAST_WORDS: Duration = Duration::from_secs(5);

/// Who cut the host short, and why.
#[derive(Clone)]
pub struct Cause {
    pub actor: String,
    pub reason: String,
}

impl Runtime {
    /// Whether some session is known to have an attempt under way.
    pub fn has_tasks(&self) -> bool {
        !self.slots.find(|actor| actor.is_some_and(Actor::has_tasks)).is_empty()
    }

    /// Lets started work seal, however long it takes, and starts nothing after it. Until then,
    /// sessions that had none go on, so that one slow command does not hold up every caller.
    pub async fn drain(&self) {
        let mut poll = FIRST_POLL;
        loop {
            let busy = self.slots.find(|actor| actor.is_some_and(Actor::has_tasks));
            if busy.is_empty() {
                break;
            }
            busy.iter().for_each(|slot| slot.post(&self.queue, Mail::Shutdown { urgent: false }));
            sleep(poll).await;
            poll = (poll * 2).min(LONGEST_POLL);
        }
        self.wind_down(false).await;
        self.history.requests.finish().await;
        if !self.over.is_cancelled() {
            self.deployer.processes.forget();
        }
    }

    /// Gives started work until `patience` resolves, records the cause in each session that it
    /// cuts short, and ends those sessions' processes. The next host recovers what is unsealed.
    pub async fn cut_short(&self, cause: Cause, patience: impl Future<Output = ()>) {
        tokio::select! {
            () = self.wind_down(true) => {}
            () = patience => {}
        }
        self.slots.tell_all(&self.queue, || Mail::CutShort(cause.clone()));
        let _recorded_or_stuck = timeout(LAST_WORDS, self.until(|actor| actor.is_some())).await;
        let _answered_or_stuck = timeout(LAST_WORDS, self.history.requests.finish()).await;
        let cut = self.slots.find(|actor| actor.is_none_or(Actor::has_tasks));
        // First, so that the deaths of the processes are not sealed as their results.
        self.abort();
        if let Ok(deployment) = self.deployer.current() {
            join_all(cut.iter().map(|slot| deployment.end_session(&slot.id))).await;
        }
        self.deployer.processes.forget();
    }

    async fn wind_down(&self, urgent: bool) {
        self.closing.store(true, Ordering::Release);
        self.slots.tell_all(&self.queue, || Mail::Shutdown { urgent });
        let is_shared = self.store.cluster().is_some();
        self.until(|actor| !is_shared && actor.is_some_and(|actor| !actor.has_tasks())).await;
    }

    /// Waits until every session is `done`, or handed over. One that is not parked is `None`.
    async fn until(&self, done: impl Fn(Option<&Actor>) -> bool) {
        let mut poll = FIRST_POLL;
        while !self.slots.find(|actor| !done(actor)).is_empty() {
            self.hand_over();
            sleep(poll).await;
            poll = (poll * 2).min(LONGEST_POLL);
        }
    }

    /// Ends the workers, and lets another process have the store.
    pub async fn release(self: &Arc<Self>) -> Result<()> {
        self.abort();
        self.deployer.toolboxes.close().await;
        if self.failure.get().is_some() && self.deployer.processes.were_started() {
            self.deployer.processes.end_all().await;
        }
        self.blocking(|runtime| {
            let workers = std::mem::take(&mut *runtime.workers.lock());
            workers.into_iter().for_each(|worker| drop(worker.join()));
            // A worker may have passed mail on since the abort.
            runtime.relay.forget(&Error::Closing);
            runtime.store.close();
            runtime.folder.unlock();
            runtime.failure.get().cloned().map_or(Ok(()), Err)
        })
        .await
    }
}
