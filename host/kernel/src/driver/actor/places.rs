//! The places that one session holds and waits for.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::driver::{Place, Places};
use crate::session::{Action, Session};
use crate::setup::entry_for;

#[derive(Default)]
pub(super) struct SessionPlaces {
    /// Those that the session has been given since its last commit.
    unused: Vec<Place>,
    /// By work and attempt.
    used: BTreeMap<(u64, u32), Place>,
    /// The limits and executors for which it waits.
    awaited: Vec<(String, String)>,
}

impl SessionPlaces {
    /// Asks for the places that the session wants now, and says whether it got any at once.
    pub fn ask(&mut self, places: &Arc<Places>, id: &Arc<str>, session: &mut Session) -> bool {
        let (wanted, had) = (session.wanted_places(), self.unused.len());
        for (limit, executor) in self.awaited.drain(..) {
            if wanted.iter().all(|(still, _)| *still != executor) {
                places.stop_waiting(&limit, &(Arc::clone(id), executor));
            }
        }
        for (executor, count) in wanted {
            let Some((limit, rules)) = entry_for(&session.setup().executors, &executor) else { continue };
            let (limit, asker) = (limit.clone(), (Arc::clone(id), executor));
            let given = places.ask((&limit, rules.limit.unwrap_or(u32::MAX)), &asker, count);
            self.awaited.extend((given.len() < count as usize).then_some((limit, asker.1)));
            given.into_iter().for_each(|place| self.give(session, place));
        }
        self.unused.len() > had
    }

    pub fn give(&mut self, session: &mut Session, place: Place) {
        session.handle_places(&place.executor, 1);
        self.unused.push(place);
    }

    /// Gives a place to each attempt that a commit starts, and frees the rest.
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

    pub fn is_held_by(&self, work: u64, attempt: u32) -> bool {
        self.used.contains_key(&(work, attempt))
    }

    pub fn take(&mut self, work: u64, attempt: u32) -> Option<Place> {
        self.used.remove(&(work, attempt))
    }
}
