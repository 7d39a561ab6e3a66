//! Looks for the secrets and models that sessions wait for. Each has one task, however many sessions wait.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use flatrun_kernel::driver::{Mail, Resource};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

use super::{Mailbox, Runtime};
use crate::deploy::Deployer;

const LOOK_EVERY: Duration = Duration::from_millis(500);
/// Sessions that are loaded within this time share their first look.
const SHORTEST_PAUSE: Duration = Duration::from_millis(100);

#[derive(Default)]
pub(super) struct Watchers {
    /// An entry lasts as long as its task.
    watched: Mutex<HashMap<Resource, Waiting>>,
}

#[derive(Default)]
struct Waiting {
    /// By a number that is never used twice.
    sessions: HashMap<u64, Arc<Mailbox>>,
    count: u64,
    /// Those that are told of the next look, whatever it finds.
    urgent: Vec<Arc<Mailbox>>,
    look_now: Arc<Notify>,
}

/// Dropping it takes the session off the list.
pub(super) struct Watch {
    watchers: Arc<Watchers>,
    resource: Resource,
    number: u64,
}

impl Drop for Watch {
    fn drop(&mut self) {
        if let Some(waiting) = self.watchers.watched.lock().get_mut(&self.resource) {
            waiting.sessions.remove(&self.number);
        }
    }
}

impl Watchers {
    pub fn watch(
        self: &Arc<Self>,
        runtime: &Arc<Runtime>,
        mailbox: &Arc<Mailbox>,
        resource: &Resource,
        is_urgent: bool,
    ) -> Watch {
        let mut watched = self.watched.lock();
        let is_new = !watched.contains_key(resource);
        let waiting = watched.entry(resource.clone()).or_default();
        waiting.count += 1;
        waiting.sessions.insert(waiting.count, Arc::clone(mailbox));
        if is_urgent {
            waiting.urgent.push(Arc::clone(mailbox));
            waiting.look_now.notify_one();
        }
        if is_new {
            let look_now = Arc::clone(&waiting.look_now);
            runtime.tasks.spawn(Arc::clone(self).look_for(Arc::clone(runtime), resource.clone(), look_now));
        }
        Watch { watchers: Arc::clone(self), resource: resource.clone(), number: waiting.count }
    }

    /// Ends when no session waits for it any more.
    async fn look_for(self: Arc<Self>, runtime: Arc<Runtime>, resource: Resource, look_now: Arc<Notify>) {
        loop {
            let _either_way_look = timeout(LOOK_EVERY - SHORTEST_PAUSE, look_now.notified()).await;
            // A session that comes during a look waits for the next, since this one may be out of date.
            let Some((newest, urgent)) = self.begin_look(&resource) else { return };
            let is_there = is_there(&runtime.deployer, &resource).await;
            for mailbox in if is_there { self.sessions_up_to(&resource, newest) } else { urgent } {
                mailbox.post(Mail::Ready { resource: resource.clone(), is_there });
            }
            sleep(SHORTEST_PAUSE).await;
        }
    }

    /// Gives the newest session's number, and the urgent sessions. If no session waits, it removes the entry.
    fn begin_look(&self, resource: &Resource) -> Option<(u64, Vec<Arc<Mailbox>>)> {
        let mut watched = self.watched.lock();
        let waiting = watched.get_mut(resource)?;
        if waiting.sessions.is_empty() {
            watched.remove(resource);
            return None;
        }
        Some((waiting.count, std::mem::take(&mut waiting.urgent)))
    }

    fn sessions_up_to(&self, resource: &Resource, newest: u64) -> Vec<Arc<Mailbox>> {
        let watched = self.watched.lock();
        let sessions = watched.get(resource).into_iter().flat_map(|waiting| &waiting.sessions);
        sessions.filter(|(number, _)| **number <= newest).map(|(_, mailbox)| Arc::clone(mailbox)).collect()
    }
}

async fn is_there(deployer: &Deployer, resource: &Resource) -> bool {
    let Ok(deployment) = deployer.current() else { return false };
    match resource {
        Resource::Secret(name) => name.as_ref().is_some_and(|it| deployment.config.secrets.get(it).is_some()),
        Resource::Model(name) => deployment.models.is_ready(Some(name)).await,
    }
}
