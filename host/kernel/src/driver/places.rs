//! The places under each executor's limit, which all of a host's sessions share.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::{Clock, Duty, Limit};

/// A session, and the executor as its work names it.
type Asker = (Arc<str>, String);

pub struct Places {
    clock: Arc<dyn Clock>,
    /// By the name of the executor, or of its family.
    limits: Mutex<BTreeMap<String, Limit<Asker>>>,
}

/// The right to run one attempt. Dropping it frees it.
pub struct Place {
    places: Arc<Places>,
    limit: String,
    pub(super) executor: String,
}

impl Places {
    pub(super) fn new(clock: Arc<dyn Clock>) -> Arc<Self> {
        Arc::new(Self { clock, limits: Mutex::default() })
    }

    /// Says that `asker` wants `count` more places under the limit with this name and size. It gives those
    /// that are free now. The rest come from [`super::Driver::hand_out_places`].
    pub fn ask(self: &Arc<Self>, (limit, size): (&str, u32), asker: &Asker, count: u32) -> Vec<Place> {
        let given = self.change(limit, |limit| {
            limit.resize(size);
            limit.ask(asker, count)
        });
        (0..given).map(|_| self.place(limit, &asker.1)).collect()
    }

    /// A place for an attempt that outlasted the host that started it.
    pub(super) fn occupy(self: &Arc<Self>, limit: &str, executor: &str) -> Place {
        self.change(limit, Limit::occupy);
        self.place(limit, executor)
    }

    pub(super) fn stop_waiting(&self, limit: &str, asker: &Asker) {
        self.change(limit, |limit| limit.ask(asker, 0));
    }

    /// Each free place that a session waits for, with that session.
    pub(super) fn hand_out(self: &Arc<Self>) -> Vec<(Arc<str>, Place)> {
        let mut given = Vec::new();
        for (name, limit) in self.limits.lock().iter_mut() {
            while let Some((session, executor)) = limit.hand_out() {
                given.push((session, self.place(name, &executor)));
            }
        }
        given
    }

    /// How many are taken, under all limits.
    pub fn taken(&self) -> u32 {
        self.limits.lock().values().map(Limit::taken).sum()
    }

    fn change<T>(&self, limit: &str, change: impl FnOnce(&mut Limit<Asker>) -> T) -> T {
        let mut limits = self.limits.lock();
        let limit = limits.entry(limit.to_owned()).or_insert_with(|| Limit::new(0));
        let result = change(limit);
        // A place may be dropped under any lock, so it cannot be posted from here.
        if limit.can_hand_out() {
            self.clock.wake(Duty::HandOutPlaces);
        }
        result
    }

    fn place(self: &Arc<Self>, limit: &str, executor: &str) -> Place {
        Place { places: Arc::clone(self), limit: limit.to_owned(), executor: executor.to_owned() }
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        self.places.change(&self.limit, Limit::release);
    }
}
