//! The loops that do what the driver asks for, and what the host does at regular times.

use std::sync::Arc;
use std::time::Duration;

use flatrun_kernel::driver::{Clock, Duty, LONGEST_SLEEP_MS, Mail};
use flatrun_kernel::error::Result;
use tokio::time::{sleep, timeout};

use super::{Runtime, StoreReads, indexes, now_ms, permits, schedules};

const ROUND: Duration = Duration::from_millis(100);
const SWEEP: Duration = Duration::from_secs(1);
/// Eviction comes sooner once this many more sessions are in memory, so that memory does not grow with
/// the rate at which they come.
const EVICT_EARLY_AFTER: usize = 2048;
/// How long alarms wait for a program that is being compiled, before the old one takes their joins.
const COMPILE_WAIT: Duration = Duration::from_secs(2);
const PAGE_POLL: Duration = Duration::from_millis(5);
const HELD_PAGE: usize = 1024;
const AFTER_AN_ERROR: Duration = Duration::from_secs(1);

pub(super) fn start(runtime: &Arc<Runtime>) {
    runtime.tasks.spawn(ring_alarms(Arc::clone(runtime)));
    runtime.tasks.spawn(hand_out_places(Arc::clone(runtime)));
    runtime.tasks.spawn(permits::give_permits(Arc::clone(runtime)));
    runtime.tasks.spawn(follow_config(Arc::clone(runtime)));
    runtime.tasks.spawn(follow_owners(Arc::clone(runtime)));
    runtime.tasks.spawn(evict_idle(Arc::clone(runtime)));
    runtime.tasks.spawn(runtime.telemetry.failures.clone().report_regularly());
}

/// It returns once the first page of stored alarms is set.
pub(super) async fn start_reading_store(runtime: &Arc<Runtime>) -> Result<()> {
    let has_more = read_alarms(runtime).await?;
    runtime.tasks.spawn(wake_held_sessions(Arc::clone(runtime)));
    runtime.tasks.spawn(keep_reading_alarms(Arc::clone(runtime), has_more));
    runtime.tasks.spawn(schedules::fire_schedules(Arc::clone(runtime)));
    runtime.tasks.spawn(indexes::follow_indexes(Arc::clone(runtime)));
    runtime.tasks.wake(Duty::GivePermits);
    Ok(())
}

async fn read_alarms(runtime: &Arc<Runtime>) -> Result<bool> {
    runtime.blocking(|runtime| runtime.driver.alarms.read_stored(&StoreReads(&runtime.store))).await
}

async fn keep_reading_alarms(runtime: Arc<Runtime>, mut has_more: bool) {
    loop {
        if !has_more {
            wait_until_asked(&runtime, Duty::ReadAlarms, LONGEST_SLEEP_MS).await;
        }
        while runtime.driver.alarms.has_unrung_page() {
            sleep(PAGE_POLL).await;
        }
        has_more = read_alarms(&runtime).await.map_err(|error| runtime.fail(error)).unwrap_or(false);
    }
}

async fn ring_alarms(runtime: Arc<Runtime>) {
    let alarms = &runtime.driver.alarms;
    loop {
        let wait_ms = alarms.next().map_or(u64::MAX, |at| at.saturating_sub(now_ms()));
        if wait_ms > 0 {
            wait_until_asked(&runtime, Duty::RingAlarms, wait_ms.min(LONGEST_SLEEP_MS)).await;
            continue;
        }
        let _old_programs_go_on = timeout(COMPILE_WAIT, runtime.refresh()).await;
        let now = now_ms();
        while let Some(session) = alarms.pop_due(now) {
            wake(&runtime, &session).await;
        }
    }
}

async fn wait_until_asked(runtime: &Runtime, duty: Duty, at_most_ms: u64) {
    let _either_way_go_on =
        timeout(Duration::from_millis(at_most_ms), runtime.tasks.asked_for(duty).notified()).await;
}

async fn wake(runtime: &Runtime, session: &str) {
    runtime.admission.caught_up().await;
    runtime.driver.post(session, Mail::Wake);
}

async fn wake_held_sessions(runtime: Arc<Runtime>) {
    loop {
        if let Err(error) = wake_held_if_due(&runtime).await {
            tracing::warn!("cannot look for sessions that wait for a fix: {error}");
            sleep(AFTER_AN_ERROR).await;
            runtime.driver.held.wake_all();
        }
        runtime.tasks.asked_for(Duty::WakeHeld).notified().await;
    }
}

async fn wake_held_if_due(runtime: &Arc<Runtime>) -> Result<()> {
    let are_due = runtime.blocking(|runtime| runtime.driver.held.are_due(&*runtime.driver.placement)).await?;
    let mut next = are_due.then(String::new);
    while let Some(after) = next {
        let mut page = runtime.blocking(move |runtime| runtime.store.held(&after, HELD_PAGE)).await?;
        for session in &page {
            wake(runtime, session).await;
        }
        next = page.pop();
    }
    Ok(())
}

async fn hand_out_places(runtime: Arc<Runtime>) {
    loop {
        runtime.tasks.asked_for(Duty::HandOutPlaces).notified().await;
        runtime.driver.hand_out_places();
    }
}

async fn follow_config(runtime: Arc<Runtime>) {
    loop {
        sleep(ROUND).await;
        if runtime.deployer.current().is_ok() {
            let _has_failed_the_host = runtime.refresh().await;
        }
    }
}

async fn follow_owners(runtime: Arc<Runtime>) {
    let refresh = |runtime: &Arc<Runtime>| {
        let bounds = runtime.deployer.current()?.config.owner_bounds;
        runtime.owners.refresh(&*runtime.store, runtime.is_shared(), bounds)
    };
    loop {
        sleep(SWEEP).await;
        if !runtime.owners.is_empty() && runtime.read(refresh).await.is_ok_and(|is_freed| is_freed) {
            runtime.driver.held.wake_all();
        }
    }
}

async fn evict_idle(runtime: Arc<Runtime>) {
    let (mut since, mut left) = (Duration::ZERO, 0);
    loop {
        sleep(ROUND).await;
        since += ROUND;
        if since >= SWEEP || runtime.sessions_in_memory() > left + EVICT_EARLY_AFTER {
            runtime.driver.evict_idle();
            runtime.feeds.sweep();
            (since, left) = (Duration::ZERO, runtime.sessions_in_memory());
        }
    }
}

pub(super) async fn tidy_store(runtime: Arc<Runtime>) {
    loop {
        sleep(SWEEP).await;
        if let Err(error) = runtime.blocking(|runtime| runtime.store.tidy()).await {
            return runtime.fail(error);
        }
    }
}
