//! Wakes the sessions that wait on `need-fix` whenever the programs may have changed. Each then sees
//! for itself whether its own has, so they can sleep in between.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use flatrun_kernel::error::Result;
use flatrun_store::HostId;
use tokio::sync::Notify;

use super::{Mail, Runtime};

const PAGE: usize = 1024;
const AFTER_AN_ERROR: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct HeldSessions {
    /// Whether each has been woken under the programs in force.
    are_woken: AtomicBool,
    news: Notify,
}

impl HeldSessions {
    pub fn wake_all(&self) {
        self.are_woken.store(false, Ordering::Release);
        self.news.notify_one();
    }

    pub fn note_departure(&self) {
        self.news.notify_one();
    }
}

impl Runtime {
    pub(super) async fn wake_held_sessions(self: Arc<Self>) {
        let mut peers = Vec::new();
        loop {
            if let Err(error) = self.wake_held_if_due(&mut peers).await {
                tracing::warn!("cannot look for sessions that wait for a fix: {error}");
                tokio::time::sleep(AFTER_AN_ERROR).await;
                self.held.wake_all();
            }
            self.held.news.notified().await;
        }
    }

    /// `peers` are the hosts that there were at the last waking. One that has gone since may have had
    /// a held session, and never have seen the new programs.
    async fn wake_held_if_due(self: &Arc<Self>, peers: &mut Vec<HostId>) -> Result<()> {
        let were_woken = self.held.are_woken.swap(true, Ordering::AcqRel);
        let census =
            self.blocking(|runtime| runtime.store.cluster().map(|it| it.census()).transpose()).await?;
        let present = census.map(|census| census.peers).unwrap_or_default();
        if were_woken && peers.iter().all(|peer| present.contains(peer)) {
            return Ok(());
        }
        peers.retain(|peer| present.contains(peer));
        if !were_woken {
            *peers = present;
        }
        let mut after = String::new();
        loop {
            let page = self.blocking(move |runtime| runtime.store.held(&after, PAGE)).await?;
            for session in &page {
                self.caught_up().await;
                self.post(session, Mail::Wake);
            }
            let Some(last) = page.into_iter().next_back() else { return Ok(()) };
            after = last;
        }
    }
}
