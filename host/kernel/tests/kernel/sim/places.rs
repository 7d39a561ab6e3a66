//! The host's limits, which all sessions share.

use flatrun_kernel::places::Places;

use super::host::World;
use crate::driver::*;

impl World {
    fn places_of(&mut self, executor: &str) -> &mut Places<String> {
        let limit = self.setup.executors[executor].limit.unwrap_or(u32::MAX);
        let places = self.places.entry(executor.into()).or_insert_with(|| Places::new(limit));
        places.set_limit(limit);
        places
    }

    /// Asks for all that the session wants, and says whether it got any at once.
    pub fn ask_for_places(&mut self, id: &str) -> bool {
        let wanted = BTreeMap::from_iter(self.member(id).session.as_ref().unwrap().wanted_places());
        let mut got_any = false;
        for executor in
            Vec::from_iter(self.places.keys().chain(wanted.keys()).cloned().collect::<BTreeSet<_>>())
        {
            let count = wanted.get(&executor).copied().unwrap_or(0);
            let got = self.places_of(&executor).ask(&id.to_owned(), count);
            (0..got).for_each(|_| self.give_place(id, &executor));
            got_any |= got > 0;
            if got < count {
                self.tally.count("wait for a place");
            }
        }
        got_any
    }

    fn give_place(&mut self, id: &str, executor: &str) {
        let member = self.member(id);
        member.session.as_mut().unwrap().handle_places(executor, 1);
        member.unused_places.push(executor.into());
    }

    /// Gives one free place to a session that waits, and says whether there was one.
    pub fn hand_out_place(&mut self) -> bool {
        for executor in Vec::from_iter(self.places.keys().cloned()) {
            if let Some(id) = self.places_of(&executor).hand_out() {
                self.wake(&id);
                self.give_place(&id, &executor);
                return true;
            }
        }
        false
    }

    /// Work under a limit, as the config had it then, takes one of the places that its session was given.
    pub fn take_place(&mut self, id: &str, Dispatch { work, attempt, executor, .. }: &Dispatch) {
        let member = self.members.get_mut(id).unwrap();
        let is_start = |record: &Record| matches!(record, Record::WorkStarted { work: it, .. } if it == work);
        let started = member.store.lines.iter().rfind(|line| is_start(&line.record)).unwrap().seq;
        if member.setup_at(started).executors[executor].limit.is_some() {
            let place = member.unused_places.iter().position(|it| it == executor);
            member.unused_places.remove(place.expect("work starts only once it holds its place"));
            member.used_places.push((*work, *attempt, executor.clone()));
        }
    }

    /// After a commit: those that no work took, and those of attempts that are over.
    pub fn release_places(&mut self, id: &str) {
        let member = self.members.get_mut(id).unwrap();
        let over =
            member.used_places.extract_if(.., |(work, attempt, _)| member.audit.is_over(*work, *attempt));
        for executor in over.map(|(.., executor)| executor).chain(member.unused_places.drain(..)) {
            self.places.get_mut(&executor).unwrap().release();
        }
    }
}
