//! One clock for every session. Only the alarms that are near are in memory, so a session that
//! sleeps for long costs none.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use flatrun_kernel::error::Result;
use flatrun_store::Due;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

use super::{Mail, Runtime, now_ms};

/// The wall clock can jump, so no sleep is longer.
const LONGEST_SLEEP_MS: u64 = 1000;
/// How long alarms wait for a program that is being compiled, before the old one takes their joins.
const COMPILE_WAIT: Duration = Duration::from_secs(2);
/// How far ahead the store's alarms are read, and how many at a time.
const AHEAD_MS: u64 = 3 * LONGEST_SLEEP_MS;
const PAGE: usize = 1024;
const PAGE_POLL: Duration = Duration::from_millis(5);

#[derive(Default)]
pub(super) struct Alarms {
    near: Mutex<Near>,
    earlier: Notify,
    orphaned: Notify,
}

#[derive(Default)]
struct Near {
    set: BTreeSet<(u64, Arc<str>)>,
    /// Stored alarms after this time are yet to be read. `None` if this host never reads them.
    horizon: Option<u64>,
}

impl Alarms {
    pub fn set(&self, session: &Arc<str>, old: Option<u64>, new: Option<u64>) {
        let set = &mut self.near.lock().set;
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

    /// Forgets an alarm that is stored, if it will be read from there in time.
    pub fn leave_to_store(&self, session: &Arc<str>, at: u64) {
        let mut near = self.near.lock();
        if near.horizon.is_some_and(|horizon| at > horizon) {
            near.set.remove(&(at, Arc::clone(session)));
        }
    }

    /// Whether this host takes up every stored session that is due.
    pub fn reads_store(&self) -> bool {
        self.near.lock().horizon.is_some()
    }

    /// Sessions may have lost their host.
    pub fn look_again(&self) {
        self.orphaned.notify_one();
    }

    /// Moves the horizon with the clock, and gives it. It never goes back.
    fn look_ahead(&self) -> u64 {
        let horizon = &mut self.near.lock().horizon;
        *horizon.insert(horizon.unwrap_or_default().max(now_ms() + AHEAD_MS))
    }

    fn next(&self) -> Option<u64> {
        self.near.lock().set.first().map(|(at, _)| *at)
    }

    fn pop_due(&self, now: u64) -> Option<Arc<str>> {
        let set = &mut self.near.lock().set;
        set.first().filter(|(at, _)| *at <= now)?;
        set.pop_first().map(|(_, session)| session)
    }
}

impl Runtime {
    /// Takes up every session that has something due, now or later.
    pub async fn drive_all(self: &Arc<Self>) -> Result<()> {
        crate::history::attend(self);
        let mut read = Due::default();
        let mut more = self.read_alarms(&mut read).await?;
        self.spawn(Arc::clone(self).wake_held_sessions());
        let runtime = Arc::clone(self);
        self.spawn(async move {
            loop {
                if !more {
                    let _either_way_look =
                        timeout(Duration::from_millis(LONGEST_SLEEP_MS), runtime.alarms.orphaned.notified())
                            .await;
                    // What other hosts let go of may be due at any time, also one that has been read past.
                    if runtime.store.cluster().is_some() {
                        read = Due::default();
                    }
                }
                while more && runtime.alarms.next().is_some_and(|at| at <= read.0) {
                    sleep(PAGE_POLL).await;
                }
                more = runtime.read_alarms(&mut read).await.unwrap_or_else(|error| {
                    runtime.fail(error);
                    false
                });
            }
        });
        Ok(())
    }

    /// Sets the next page of stored alarms, and says whether it was full.
    async fn read_alarms(self: &Arc<Self>, read: &mut Due) -> Result<bool> {
        let (after, until) = (read.clone(), self.alarms.look_ahead());
        let mut page = self.blocking(move |runtime| runtime.store.due(&after, until, PAGE)).await?;
        page.iter().for_each(|(at, session)| self.alarms.set(&Arc::from(&**session), None, Some(*at)));
        let full = page.len() == PAGE;
        *read = page.pop().filter(|_| full).unwrap_or((until + 1, String::new()));
        Ok(full)
    }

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
                self.caught_up().await;
                self.post(&session, Mail::Wake);
            }
        }
    }
}
