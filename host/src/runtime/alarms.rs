//! One clock for every session. A session that sleeps costs its entry here and nothing else.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

use super::{Mail, Runtime, now_ms};

/// The wall clock can jump, so no sleep is longer.
const LONGEST_SLEEP_MS: u64 = 1000;
/// How long alarms wait for a program that is being compiled, before the old one takes their joins.
const COMPILE_WAIT: Duration = Duration::from_secs(2);
const HOUSEKEEPING: Duration = Duration::from_millis(100);
const SWEEP_EVERY: u64 = 10;

#[derive(Default)]
pub(super) struct Alarms {
    set: Mutex<BTreeSet<(u64, Arc<str>)>>,
    earlier: Notify,
}

impl Alarms {
    pub fn set(&self, session: &Arc<str>, old: Option<u64>, new: Option<u64>) {
        let mut set = self.set.lock();
        if let Some(at) = old {
            set.remove(&(at, Arc::clone(session)));
        }
        if let Some(at) = new {
            if at < now_ms() + LONGEST_SLEEP_MS && set.first().is_none_or(|(first, _)| at < *first) {
                self.earlier.notify_one();
            }
            set.insert((at, Arc::clone(session)));
        }
    }

    fn next(&self) -> Option<u64> {
        self.set.lock().first().map(|(at, _)| *at)
    }

    fn pop_due(&self, now: u64) -> Option<Arc<str>> {
        let mut set = self.set.lock();
        set.first().filter(|(at, _)| *at <= now)?;
        set.pop_first().map(|(_, session)| session)
    }
}

impl Runtime {
    pub(super) async fn ring_alarms(self: Arc<Self>) {
        loop {
            let wait = self
                .alarms
                .next()
                .map_or(LONGEST_SLEEP_MS, |at| at.saturating_sub(now_ms()).min(LONGEST_SLEEP_MS));
            if wait > 0 {
                let _either_way_look_again =
                    timeout(Duration::from_millis(wait), self.alarms.earlier.notified()).await;
                continue;
            }
            let _old_programs_go_on = timeout(COMPILE_WAIT, self.refresh()).await;
            let now = now_ms();
            while let Some(session) = self.alarms.pop_due(now) {
                self.post(&session, Mail::Wake);
                tokio::task::coop::consume_budget().await;
            }
        }
    }

    /// Follows the config for work in flight, and lets idle sessions sleep.
    pub(super) async fn keep_house(self: Arc<Self>) {
        for round in 1.. {
            sleep(HOUSEKEEPING).await;
            if self.deployer.current().is_ok() && self.refresh().await.is_err() {
                return;
            }
            if round % SWEEP_EVERY == 0 {
                self.slots.sweep();
                self.feeds.sweep();
            }
        }
    }
}
