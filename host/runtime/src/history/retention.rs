//! Deleting sessions by age.

use std::sync::Arc;
use std::time::{Duration, Instant};

use flatrun_kernel::error::{Error, Result};
use flatrun_kernel::report::SessionState;
use flatrun_kernel::state::State;
use flatrun_store::{Head, Reclaim};

use super::{History, Task};
use crate::runtime::now_ms;

const ACTOR: &str = "retention";
const CONFIG_POLL: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(3600);

/// Starts deleting old sessions by the config's `retention`. Meant for a host that drives every session.
pub fn follow_retention(history: &Arc<History>) {
    let (runtime, history) = (&history.runtime, Arc::clone(history));
    runtime.tasks.spawn(async move {
        let mut pruned: Option<Instant> = None;
        loop {
            let age =
                history.runtime.deployer.current().ok().and_then(|deployment| deployment.config.retention);
            if let Some(age) = age
                && pruned.is_none_or(|at| at.elapsed() >= (age / 10).min(LONGEST_PAUSE))
            {
                match super::run(&history, move |task| prune(task, age, ACTOR)).await {
                    Ok(_) | Err(Error::Closing | Error::Unavailable(_)) => {}
                    Err(error) => tracing::warn!("cannot delete old sessions: {error}"),
                }
                pruned = Some(Instant::now());
            }
            tokio::time::sleep(CONFIG_POLL).await;
        }
    });
}

/// Deletes each session that is at rest and has had no record for `age`, if the same is true of all its
/// descendants.
pub fn prune(task: &Task, age: Duration, actor: &str) -> Result<usize> {
    let before = now_ms().saturating_sub(u64::try_from(age.as_millis()).unwrap_or(u64::MAX));
    let seems_old = |head: &Head| head.at <= before && head.state == SessionState::Idle;
    let is_old = |state: &Result<State>| state.as_ref().is_ok_and(|it| it.at() <= before && it.is_at_rest());
    let mut deleted = 0;
    task.each_page(|page| {
        let (_changing, mut locked) = (task.lock_changes()?, Vec::new());
        for (session, _) in page.iter().filter(|(_, head)| seems_old(head)) {
            // Skip a session that is unreadable or was deleted with its parent, so that the rest are still
            // pruned.
            if let Ok(None) = task.waiting_parent(session)
                && let Ok(Some(family)) = task.lock_family(session, is_old)
            {
                locked.extend(family);
            }
        }
        if !locked.is_empty() {
            deleted += task.erase(locked, None, actor.to_owned())?;
        }
        Ok(())
    })?;
    let _changing = task.lock_changes()?;
    task.reclaim(Reclaim::Eagerly).map(|()| deleted)
}
