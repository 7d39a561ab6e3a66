//! The places under each executor's limit, which all of this host's sessions share.

use std::collections::HashMap;
use std::sync::Arc;

use flatrun_kernel::places::Places;
use flatrun_kernel::session::Action;
use flatrun_kernel::setup::entry_for;
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::actor::Actor;
use super::{Mail, Runtime};

/// A session, and the executor as its work names it.
type Asker = (Arc<str>, String);

#[derive(Default)]
pub(super) struct HostPlaces {
    /// By the name of the executor, or of its family.
    limits: Mutex<HashMap<String, Places<Asker>>>,
    /// A place may be dropped under any lock, so a task of its own passes it on.
    freed: Notify,
}

/// Dropping it frees it.
pub struct Place {
    host: Arc<HostPlaces>,
    limit: String,
    executor: String,
}

/// One session's.
#[derive(Default)]
pub(super) struct HeldPlaces {
    /// Those that the kernel has been given since the last commit.
    unused: Vec<Place>,
    /// By work and attempt.
    used: HashMap<(u64, u32), Place>,
    /// The limits and executors for which it waits.
    awaited: Vec<(String, String)>,
}

impl HostPlaces {
    fn change<T>(&self, limit: &str, change: impl FnOnce(&mut Places<Asker>) -> T) -> T {
        let mut limits = self.limits.lock();
        let places = limits.entry(limit.to_owned()).or_insert_with(|| Places::new(0));
        let result = change(places);
        if places.can_hand_out() {
            self.freed.notify_one();
        }
        result
    }

    fn place(self: &Arc<Self>, limit: &str, executor: &str) -> Place {
        Place { host: Arc::clone(self), limit: limit.to_owned(), executor: executor.to_owned() }
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        self.host.change(&self.limit, Places::release);
    }
}

impl HeldPlaces {
    /// Gives a place to each attempt that the commit starts, and frees the rest.
    pub fn assign(&mut self, actions: &[Action]) {
        for action in actions {
            if let Action::Start(start) = action
                && let Some(at) = self.unused.iter().position(|place| place.executor == start.executor)
            {
                self.used.insert((start.work, start.attempt), self.unused.swap_remove(at));
            }
        }
        self.unused.clear();
    }

    pub fn take(&mut self, work: u64, attempt: u32) -> Option<Place> {
        self.used.remove(&(work, attempt))
    }
}

impl Actor {
    /// Asks for the places that the session wants now, and says whether it got any at once.
    pub(super) fn ask_for_places(&mut self, runtime: &Runtime) -> bool {
        let (wanted, mut got_any) = (self.session.wanted_places(), false);
        for (limit, executor) in std::mem::take(&mut self.places.awaited) {
            if wanted.iter().all(|(still, _)| *still != executor) {
                runtime.places.change(&limit, |places| places.ask(&(Arc::clone(&self.slot.id), executor), 0));
            }
        }
        for (executor, count) in wanted {
            let Some((limit, rules)) = entry_for(&self.session.setup().executors, &executor) else {
                continue;
            };
            let (limit, asker) = (limit.clone(), (Arc::clone(&self.slot.id), executor));
            let got = runtime.places.change(&limit, |places| {
                places.set_limit(rules.limit.unwrap_or(u32::MAX));
                places.ask(&asker, count)
            });
            (0..got).for_each(|_| self.take_place(runtime.places.place(&limit, &asker.1)));
            got_any |= got > 0;
            self.places.awaited.extend((got < count).then_some((limit, asker.1)));
        }
        got_any
    }

    pub(super) fn take_place(&mut self, place: Place) {
        self.session.handle_places(&place.executor, 1);
        self.places.unused.push(place);
    }
}

impl Runtime {
    pub(super) async fn hand_out_places(self: Arc<Self>) {
        loop {
            self.places.freed.notified().await;
            let mut given = Vec::new();
            for (limit, places) in self.places.limits.lock().iter_mut() {
                given.extend(std::iter::from_fn(|| places.hand_out()).map(|asker| (limit.clone(), asker)));
            }
            for (limit, (session, executor)) in given {
                self.slots.post_if_awake(
                    &self.queue,
                    &session,
                    Mail::Place(self.places.place(&limit, &executor)),
                );
            }
        }
    }
}
