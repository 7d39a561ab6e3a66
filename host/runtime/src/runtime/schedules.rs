//! The loop that sends the firings of the config's schedules, on whichever host has that role.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use flatrun_kernel::driver::{LONGEST_SLEEP_MS, Mail};
use flatrun_kernel::error::{Error, Result};
use flatrun_kernel::json::Json;
use flatrun_kernel::schedule::{Progress, Schedule};
use flatrun_kernel::session::Request;
use flatrun_kernel::state::Tables;
use flatrun_store::{HOST, Store};
use futures_util::future::join_all;
use tokio::time::{sleep, timeout};

use super::role::{KEEP_EVERY, Role};
use super::{Runtime, now_ms};

/// The namespace in the host's own KV.
const SCHEDULES: &str = "schedules";
/// How long the other schedules wait for one whose session does not answer. It is tried again afterwards.
const FIRING_WAIT: Duration = Duration::from_secs(5);

/// By name.
pub fn schedule_progress(store: &dyn Store) -> Result<BTreeMap<String, Progress>> {
    let rows = store.scan(HOST, SCHEDULES, "", None, usize::MAX)?;
    rows.into_iter().map(|(name, row)| Ok((name, row.read().map_err(Error::damaged)?))).collect()
}

/// For the host's own journal. `None` forgets a schedule.
pub(crate) fn progress_tables(changes: impl IntoIterator<Item = (String, Option<Progress>)>) -> Tables {
    let mut tables = Tables::default();
    for (name, progress) in changes {
        tables.kv.entry(SCHEDULES.to_owned()).or_default().insert(name, progress.as_ref().map(Json::of));
    }
    tables
}

pub(super) async fn fire_schedules(runtime: Arc<Runtime>) {
    let (mut role, mut warned) = (Role::new("\u{1}schedules"), BTreeMap::new());
    // The store may know of schedules that the config has lost, which must be forgotten.
    let mut is_any_stored =
        runtime.read(|it| schedule_progress(&*it.store)).await.is_ok_and(|it| !it.is_empty());
    loop {
        let deployment = runtime.deployer.current().ok();
        let schedules =
            deployment.as_ref().map(|it| &it.config.schedules).filter(|it| is_any_stored || !it.is_empty());
        let mut next = None;
        match schedules {
            Some(schedules) if role.take(&runtime).await => {
                if let Ok(first) = round(&runtime, schedules, &mut warned).await {
                    (next, is_any_stored) = (first, !schedules.is_empty());
                }
            }
            _ => role.give_up(),
        }
        // So that no code is kept in memory during the wait.
        drop(deployment);
        let mut left = Duration::from_millis(
            next.map_or(u64::MAX, |at: u64| at.saturating_sub(now_ms())).min(LONGEST_SLEEP_MS),
        );
        while !left.is_zero() {
            let nap = if runtime.is_shared() && role.keep(&runtime) { left.min(KEEP_EVERY) } else { left };
            sleep(nap).await;
            left -= nap;
        }
    }
}

/// Gives the time of the next firing. `warned` has the last trouble that was logged for each schedule.
async fn round(
    runtime: &Arc<Runtime>,
    schedules: &[Schedule],
    warned: &mut BTreeMap<String, String>,
) -> Result<Option<u64>> {
    let (mut stored, now) = (runtime.read(|runtime| schedule_progress(&*runtime.store)).await?, now_ms());
    let befores = Vec::from_iter(schedules.iter().map(|schedule| stored.remove(&schedule.name)));
    let firings = schedules.iter().zip(&befores).map(|(schedule, before)| {
        timeout(FIRING_WAIT, fire(runtime, schedule, schedule.resume(before.clone(), now), now))
    });
    let afters = join_all(Vec::from_iter(firings)).await;
    let (mut changes, mut next) = (Vec::from_iter(stored.into_keys().map(|name| (name, None))), None);
    for ((schedule, before), after) in schedules.iter().zip(befores).zip(afters) {
        let name = &schedule.name;
        let trouble = match after
            .unwrap_or_else(|_| Err(Error::Store("its session does not answer".to_owned())))
        {
            Ok(after) => {
                next = next.into_iter().chain(schedule.next(&after)).min();
                if before.as_ref() == Some(&after) {
                    continue;
                }
                let is_new =
                    |skipped: &_| before.as_ref().is_none_or(|it| it.last_skipped.as_ref() != Some(skipped));
                let skipped = after.last_skipped.clone().filter(is_new);
                changes.push((name.clone(), Some(after)));
                skipped.map(|skipped| format!("has skipped a firing, since {}", skipped.reason))
            }
            Err(Error::Closing | Error::Unavailable(_)) => continue,
            Err(error) => Some(format!("cannot fire, and will try again: {error}")),
        };
        match trouble {
            Some(trouble) if warned.get(name) == Some(&trouble) => {}
            Some(trouble) => {
                tracing::warn!("the schedule `{name}` {trouble}");
                warned.insert(name.clone(), trouble);
            }
            None => drop(warned.remove(name)),
        }
    }
    if !changes.is_empty() {
        let store = move |runtime: &Arc<Runtime>| {
            runtime
                .deployer
                .journal
                .append(&[], progress_tables(changes))
                .inspect_err(|error| runtime.fail(error.clone()))
        };
        runtime.blocking(store).await?;
    }
    Ok(next)
}

/// Gives the progress to store, once what was due has been sent.
async fn fire(runtime: &Arc<Runtime>, schedule: &Schedule, progress: Progress, now: u64) -> Result<Progress> {
    if schedule.next(&progress).is_none_or(|at| at > now) {
        return Ok(progress);
    }
    let session = schedule.session.clone();
    let (state, _) = runtime.read(move |runtime| runtime.store.load(&session)).await?;
    let firings = schedule.fire(&progress, now, &state);
    if let Some(command) = firings.first {
        let request = Request { actor: schedule.sender(), command };
        runtime.ask(&schedule.session, |reply| Mail::Control { request, reply }).await?;
    }
    runtime.health()?;
    let send = |message| {
        runtime.ask(&schedule.session, |admitted| Mail::Message {
            message,
            cwd: None,
            admitted,
            answer: None,
        })
    };
    for sent in join_all(Vec::from_iter(firings.messages.into_iter().map(send))).await {
        match sent {
            // It was sent before, when the config gave it another body.
            Ok(_) | Err(Error::Conflict(_)) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(firings.progress)
}
