//! Which code each session runs in place of a `replaceable` mapper's own.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::foreign::Foreign;
use crate::names::root_of;
pub use crate::record::Adoption;
use crate::setup::{Program, Setup, matches};

/// By mapper, and then by the text before the pattern's first `*`.
#[derive(Clone, Debug, Default)]
pub struct Adoptions(BTreeMap<String, BTreeMap<String, Vec<Adoption>>>);

/// One adoption that is made or, with no `adoption`, taken back.
#[derive(Clone, Debug)]
pub struct Change {
    pub program: String,
    pub sessions: String,
    pub adoption: Option<Adoption>,
}

fn fixed_start(pattern: &str) -> &str {
    pattern.split('*').next().unwrap_or_default()
}

impl Adoption {
    /// Its code and the code before it.
    pub fn digests(&self) -> impl Iterator<Item = &String> {
        self.previous.iter().chain([&self.digest])
    }

    /// Among those that match a session, the greatest holds: an id, or else the pattern with the most fixed text.
    fn rank(&self) -> (bool, usize, &str) {
        let stars = self.sessions.matches('*').count();
        (stars == 0, self.sessions.len() - stars, &self.sessions)
    }

    fn in_place_of(&self, mapper: &Program) -> Program {
        let foreign = Foreign { owner: self.owner.clone(), posts_to: self.posts_to.clone(), source: None };
        Program { digest: self.digest.clone(), foreign: Some(foreign), ..mapper.clone() }
    }
}

impl Change {
    pub fn to(adoption: Adoption) -> Self {
        Self {
            program: adoption.program.clone(),
            sessions: adoption.sessions.clone(),
            adoption: Some(adoption),
        }
    }

    /// What the id of every session that it concerns starts with.
    pub fn fixed_start(&self) -> &str {
        fixed_start(&self.sessions)
    }

    pub fn matches(&self, session: &str) -> bool {
        matches(&self.sessions, root_of(session))
    }
}

impl Adoptions {
    pub fn apply(&mut self, Change { program, sessions, adoption }: Change) {
        let (by_start, start) = (self.0.entry(program).or_default(), fixed_start(&sessions));
        let mut alike = by_start.remove(start).unwrap_or_default();
        alike.retain(|it| it.sessions != sessions);
        alike.extend(adoption);
        if !alike.is_empty() {
            by_start.insert(start.to_owned(), alike);
        }
    }

    pub fn get(&self, program: &str, sessions: &str) -> Option<&Adoption> {
        self.0.get(program)?.get(fixed_start(sessions))?.iter().find(|it| it.sessions == sessions)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Adoption> {
        self.0.values().flat_map(BTreeMap::values).flatten()
    }

    /// How many keep other code than `change` gives, for a part of its sessions.
    pub fn count_narrower(&self, change: &Change) -> usize {
        let (start, digest) = (change.fixed_start(), change.adoption.as_ref().map(|it| &it.digest));
        let from_start = self.0.get(&change.program).into_iter().flat_map(|it| it.range(start.to_owned()..));
        let within = from_start.take_while(|(it, _)| it.starts_with(start)).flat_map(|(_, alike)| alike);
        within
            .filter(|it| {
                it.sessions != change.sessions && change.matches(&it.sessions) && Some(&it.digest) != digest
            })
            .count()
    }

    /// For each mapper, the one that holds for the session, as an adoption for that session alone.
    pub fn of_session(&self, session: &str) -> impl Iterator<Item = Adoption> {
        let found = self.0.keys().filter_map(move |program| self.find(program, session, None));
        found.map(|it| Adoption { sessions: session.to_owned(), previous: None, ..it.clone() })
    }

    /// The one that holds for a session, or that would after `change`. A child has that of its root.
    pub fn find<'a>(
        &'a self,
        program: &str,
        session: &str,
        change: Option<&'a Change>,
    ) -> Option<&'a Adoption> {
        let (root, change) = (root_of(session), change.filter(|it| it.program == program));
        let by_start = self.0.get(program);
        let stored = (0..=root.len()).filter_map(|end| by_start?.get(root.get(..end)?)).flatten();
        let kept = stored.filter(|it| change.is_none_or(|change| change.sessions != it.sessions));
        let all = kept.chain(change.and_then(|change| change.adoption.as_ref()));
        all.filter(|it| matches(&it.sessions, root)).max_by_key(|it| it.rank())
    }

    /// `setup` with the session's own code in place of each replaceable mapper's.
    pub fn setup_for(&self, setup: &Arc<Setup>, session: &str, change: Option<&Change>) -> Arc<Setup> {
        let mut own = Arc::clone(setup);
        for (at, mapper) in setup.mappers.iter().enumerate().filter(|(_, it)| it.replaceable) {
            if let Some(adoption) = self.find(&mapper.name, session, change) {
                Arc::make_mut(&mut own).mappers[at] = Arc::new(adoption.in_place_of(mapper));
            }
        }
        own
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn change(sessions: &str, digest: Option<&str>) -> Change {
        let (program, sessions) = ("rules".to_owned(), sessions.to_owned());
        let adoption = digest.map(|digest| Adoption {
            program: program.clone(),
            sessions: sessions.clone(),
            digest: digest.to_owned(),
            ..Adoption::default()
        });
        Change { program, sessions, adoption }
    }

    #[test]
    fn an_id_beats_a_pattern_and_a_longer_pattern_a_shorter() {
        let mut all = Adoptions::default();
        for sessions in ["*", "é/*", "é/eu/*", "é/*/vip-orders", "é/eu/1", "é/eu/1*"] {
            all.apply(change(sessions, Some(sessions)));
        }
        let found = |session, change| all.find("rules", session, change).map(|it| it.digest.clone()).unwrap();
        let sessions = ["x", "é/us/1", "é/eu/2", "é/eu/vip-orders", "é/eu/1", "é/eu/1~7~9", "é/eu/10"];
        let expected = ["*", "é/*", "é/eu/*", "é/*/vip-orders", "é/eu/1", "é/eu/1", "é/eu/1*"];
        assert_eq!(sessions.map(|it| found(it, None)), expected);
        assert!(all.find("other", "x", None).is_none());

        let (back, newer) = (change("é/eu/*", None), change("é/*", Some("new")));
        assert_eq!([found("é/eu/2", Some(&back)), found("é/eu/2", Some(&newer))], ["é/*", "é/eu/*"]);
        assert_eq!(found("é/us/1", Some(&newer)), "new");
    }
}
