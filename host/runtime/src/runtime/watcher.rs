//! The host's own seat: it settles `need-credential` and `need-attach` once what they wait for is there.
//!
//! Each secret or model that is waited for has one task that looks for it, however many sessions wait.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use flatrun_kernel::condition::Condition;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

use super::actor::Actor;
use super::slots::Slot;
use super::{Mail, Runtime};

const LOOK_EVERY: Duration = Duration::from_millis(500);
/// Sessions that are loaded within this time share their first look.
const SHORTEST_REST: Duration = Duration::from_millis(100);

/// By its name in the config. The default model's is empty.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Thing {
    Secret(Option<String>),
    Model(String),
}

/// What one look found.
pub struct Looked {
    thing: Thing,
    is_there: bool,
}

/// All that the host's sessions wait for. A thing is listed for as long as its task lives.
#[derive(Default)]
pub(super) struct Watched(Mutex<HashMap<Thing, Waiting>>);

#[derive(Default)]
struct Waiting {
    /// By a number that is never used twice.
    sessions: HashMap<u64, Arc<Slot>>,
    count: u64,
    first_looks: Vec<Arc<Slot>>,
    hurry: Arc<Notify>,
}

/// What one session waits for.
#[derive(Default)]
pub(super) struct Watcher {
    has_begun: bool,
    watches: HashMap<Thing, Watch>,
}

/// Dropping it takes the session off the thing's list.
struct Watch {
    watched: Arc<Watched>,
    thing: Thing,
    number: u64,
    questions: Vec<u64>,
    awaits_first_look: bool,
}

impl Watcher {
    /// Much may have changed while nothing drove a session. So one that has just been loaded is not
    /// said to be blocked until there has been a new look for each thing that it waits for.
    pub fn awaits_first_look(&self) -> bool {
        self.watches.values().any(|watch| watch.awaits_first_look)
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        if let Some(waiting) = self.watched.0.lock().get_mut(&self.thing) {
            waiting.sessions.remove(&self.number);
        }
    }
}

impl Actor {
    pub(super) fn watch(&mut self, runtime: &Arc<Runtime>) {
        let mut wanted = HashMap::<Thing, Vec<u64>>::new();
        for (id, condition, awaited) in self.session.awaited() {
            let thing = match condition {
                Condition::NeedCredential => Thing::Secret(awaited.secret),
                _ => Thing::Model(awaited.model.unwrap_or_default()),
            };
            wanted.entry(thing).or_default().push(id);
        }
        let is_first = !std::mem::replace(&mut self.watcher.has_begun, true);
        self.watcher.watches.retain(|thing, _| wanted.contains_key(thing));
        for (thing, questions) in wanted {
            let watch = self.watcher.watches.entry(thing);
            watch.or_insert_with_key(|thing| runtime.watch(thing, &self.slot, is_first)).questions =
                questions;
        }
    }

    pub(super) fn take_ready(&mut self, Looked { thing, is_there }: Looked) {
        let Some(watch) = self.watcher.watches.get_mut(&thing) else { return };
        watch.awaits_first_look = false;
        if is_there {
            watch.questions.drain(..).for_each(|id| self.session.handle_ready(id));
        }
    }
}

impl Runtime {
    fn watch(self: &Arc<Self>, thing: &Thing, slot: &Arc<Slot>, awaits_first_look: bool) -> Watch {
        let mut watched = self.watched.0.lock();
        let is_new = !watched.contains_key(thing);
        let waiting = watched.entry(thing.clone()).or_default();
        waiting.count += 1;
        waiting.sessions.insert(waiting.count, Arc::clone(slot));
        if awaits_first_look {
            waiting.first_looks.push(Arc::clone(slot));
            waiting.hurry.notify_one();
        }
        if is_new {
            self.spawn(Arc::clone(self).look_for(thing.clone(), Arc::clone(&waiting.hurry)));
        }
        let (watched, thing, number) = (Arc::clone(&self.watched), thing.clone(), waiting.count);
        Watch { watched, thing, number, questions: Vec::new(), awaits_first_look }
    }

    /// Ends when no session waits for it any more.
    async fn look_for(self: Arc<Self>, thing: Thing, hurry: Arc<Notify>) {
        loop {
            let _either_way_look = timeout(LOOK_EVERY - SHORTEST_REST, hurry.notified()).await;
            // A session that comes during a look waits for the next, since this one may be out of date.
            let Some((newest, mut told)) = self.watched.begin_look(&thing) else { return };
            let is_there = self.is_there(&thing).await;
            if is_there {
                told = self.watched.sessions_up_to(&thing, newest);
            }
            for slot in told {
                slot.post(&self.queue, Mail::Ready(Looked { thing: thing.clone(), is_there }));
            }
            sleep(SHORTEST_REST).await;
        }
    }

    async fn is_there(&self, thing: &Thing) -> bool {
        let Ok(deployment) = self.deployer.current() else { return false };
        match thing {
            Thing::Secret(name) => {
                name.as_ref().is_some_and(|name| deployment.config.secrets.get(name).is_some())
            }
            Thing::Model(name) => deployment.models.is_ready(Some(name)).await,
        }
    }
}

impl Watched {
    /// Gives the newest session's number, and those that await their first look. With no session,
    /// it takes the thing off the list.
    fn begin_look(&self, thing: &Thing) -> Option<(u64, Vec<Arc<Slot>>)> {
        let mut watched = self.0.lock();
        let waiting = watched.get_mut(thing)?;
        if waiting.sessions.is_empty() {
            watched.remove(thing);
            return None;
        }
        Some((waiting.count, std::mem::take(&mut waiting.first_looks)))
    }

    fn sessions_up_to(&self, thing: &Thing, newest: u64) -> Vec<Arc<Slot>> {
        let watched = self.0.lock();
        let sessions = watched.get(thing).into_iter().flat_map(|waiting| &waiting.sessions);
        sessions.filter(|(number, _)| **number <= newest).map(|(_, slot)| Arc::clone(slot)).collect()
    }
}
