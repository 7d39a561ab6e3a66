//! The loop that gives out the permits of rates and queues, on whichever host has that role.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use flatrun_kernel::driver::{Duty, LONGEST_SLEEP_MS, PERMIT_MS, Permits};
use flatrun_kernel::error::{Error, Result};
use flatrun_kernel::state::Tables;
use tokio::time::sleep;

use super::role::{KEEP_EVERY, Role};
use super::{Runtime, StoreReads, now_ms};

/// Requests take different times to arrive, and a server counts them as they do.
const MARGIN_MS: u64 = 20;
/// A host that takes over waits for the last one's permits to expire, and this long for their commits.
const COMMIT_MS: u64 = 1000;
const SWEEP_MS: u64 = 3_600_000;
/// A host for one command serves only its own sessions. So if there are other hosts, it gives the role up after a turn.
const TURN: Duration = Duration::from_secs(10);
const BETWEEN_TURNS: Duration = Duration::from_millis(1500);
const BETWEEN_ANNOUNCEMENTS: Duration = Duration::from_millis(2);

struct Giver {
    permits: Permits,
    since: Instant,
    /// When the start rows are next swept, and from which row on.
    sweep: (u64, Option<Vec<u8>>),
    /// The missing queues that have been logged.
    warned: BTreeSet<String>,
}

pub(super) async fn give_permits(runtime: Arc<Runtime>) {
    let (mut role, mut giver, mut next) = (Role::new("\u{1}permits"), None, None);
    loop {
        let until_due =
            next.map(|at: u64| Duration::from_millis(at.saturating_sub(now_ms()).min(LONGEST_SLEEP_MS)));
        let wait =
            until_due.into_iter().chain((runtime.is_shared() && giver.is_some()).then_some(KEEP_EVERY)).min();
        let (is_asked, changed_here) = tokio::select! {
            () = runtime.tasks.asked_for(Duty::GivePermits).notified() => (true, true),
            () = runtime.tasks.asked_for(Duty::PeerQueued).notified() => (runtime.driver.alarms.reads_store() || giver.is_some(), false),
            () = sleep(wait.unwrap_or_default()), if wait.is_some() => (false, false),
        };
        if !role.keep(&runtime) {
            giver = None;
            if changed_here && runtime.is_shared() && uses_permits(&runtime) {
                runtime.driver.placement.announce_queued();
                sleep(BETWEEN_ANNOUNCEMENTS).await;
            }
        }
        // A time that is far ahead may be so because the clock has gone back.
        if is_asked || next.is_some_and(|at| at <= now_ms() || at > now_ms() + LONGEST_SLEEP_MS) {
            next = round(&runtime, &mut role, &mut giver).await.unwrap_or_else(|error| {
                if !matches!(error, Error::Unavailable(_) | Error::Closing | Error::Config(_)) {
                    tracing::warn!("cannot start queued work: {error}");
                }
                Some(now_ms() + LONGEST_SLEEP_MS)
            });
        }
    }
}

fn uses_permits(runtime: &Runtime) -> bool {
    runtime.deployer.current().is_ok_and(|it| !it.setup.rates.is_empty() || !it.setup.queues.is_empty())
}

/// Gives the time of the next round.
async fn round(runtime: &Arc<Runtime>, role: &mut Role, slot: &mut Option<Giver>) -> Result<Option<u64>> {
    let (drives_all, soon) = (runtime.driver.alarms.reads_store(), now_ms() + LONGEST_SLEEP_MS);
    let has_peers =
        async || runtime.read(|it| it.driver.placement.peers()).await.map(|peers| !peers.is_empty());
    if slot.is_none() {
        let any_waits = async || runtime.read(|it| Permits::any_work_waits(&StoreReads(&it.store))).await;
        let is_needed = (drives_all && uses_permits(runtime)) || any_waits().await?;
        if !is_needed {
            return Ok(None);
        }
        if !role.take(runtime).await {
            return Ok(Some(soon));
        }
        let wait_ms = if has_peers().await.unwrap_or(true) { PERMIT_MS + COMMIT_MS } else { 0 };
        let permits = Permits::new(now_ms() + wait_ms, MARGIN_MS);
        *slot = Some(Giver { permits, since: Instant::now(), sweep: (0, None), warned: BTreeSet::new() });
    }
    if let Some(giver) = slot.as_mut().filter(|giver| !drives_all && giver.since.elapsed() > TURN) {
        giver.since = Instant::now();
        if has_peers().await? {
            *slot = None;
            role.give_up();
            sleep(BETWEEN_TURNS).await;
        }
    }
    let Some(mut giver) = slot.take() else { return Ok(Some(now_ms())) };
    let (giver, next) = runtime
        .blocking(move |runtime| {
            let next = giver.give(runtime);
            Ok((giver, next))
        })
        .await?;
    *slot = Some(giver);
    next
}

impl Giver {
    fn give(&mut self, runtime: &Runtime) -> Result<Option<u64>> {
        let (setup, storage, now) =
            (Arc::clone(&runtime.deployer.current()?.setup), StoreReads(&runtime.store), now_ms());
        let round = self.permits.give(&runtime.driver, &storage, &setup)?;
        self.warned.retain(|queue| setup.lacks_queue(queue));
        for queue in round.missing.into_iter().filter(|queue| self.warned.insert(queue.clone())) {
            tracing::warn!("work waits for the queue {queue:?}, which the config lacks");
        }
        let (due, from) = &mut self.sweep;
        if runtime.driver.alarms.reads_store() && *due <= now {
            let stale = self.permits.stale_starts(&storage, &setup, from)?;
            *due = if from.is_some() { now } else { now + SWEEP_MS };
            let tables =
                Tables { starts: stale.into_iter().map(|key| (key, None)).collect(), ..Tables::default() };
            runtime.deployer.journal.append(&[], tables).inspect_err(|error| runtime.fail(error.clone()))?;
        }
        // No word comes of a session that is deleted, and a word from another host may be lost.
        let poll =
            (round.is_in_use || runtime.is_shared() || from.is_some()).then_some(now + LONGEST_SLEEP_MS);
        Ok(round.next.into_iter().chain(poll).min())
    }
}
