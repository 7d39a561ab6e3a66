//! The places that one session holds and waits for.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::driver::{Place, Places};
use crate::session::{Action, Dispatch, Session};
use crate::setup::entry_for;

#[derive(Default)]
pub(super) struct SessionPlaces {
    /// Those that the session has been given, and no attempt has yet.
    unused: Vec<Place>,
    /// By work and attempt.
    used: BTreeMap<(u64, u32), Place>,
    /// The limits and executors for which it waits.
    awaited: Vec<(String, String)>,
}

impl SessionPlaces {
    /// For a session that has just been loaded. The tasks that workers have for it count against their limits.
    pub fn of(places: &Arc<Places>, session: &Session) -> Self {
        let used = session.leased().filter_map(|(work, attempt, executor)| {
            let (limit, _) =
                entry_for(&session.setup().executors, executor).filter(|it| it.1.limit.is_some())?;
            Some(((work, attempt), places.occupy(limit, executor)))
        });
        Self { used: used.collect(), ..Self::default() }
    }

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

    /// Gives a place to each attempt that a commit starts, and frees those that the session does not keep.
    pub fn assign(&mut self, actions: &[Action], session: &Session) {
        for action in actions {
            if let Action::Start(Dispatch { work, attempt, executor, .. })
            | Action::Leased { work, attempt, executor } = action
                && let Some(at) = self.unused.iter().position(|place| place.executor == *executor)
            {
                self.used.insert((*work, *attempt), self.unused.swap_remove(at));
            }
        }
        let mut kept = BTreeMap::<String, u32>::new();
        self.unused.retain(|place| {
            let count = kept.entry(place.executor.clone()).or_default();
            *count += 1;
            *count <= session.unused_places(&place.executor)
        });
    }

    pub fn is_held_by(&self, work: u64, attempt: u32) -> bool {
        self.used.contains_key(&(work, attempt))
    }

    pub fn take(&mut self, work: u64, attempt: u32) -> Option<Place> {
        self.used.remove(&(work, attempt))
    }
}
