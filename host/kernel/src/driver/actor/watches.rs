//! The secrets and models that one session waits for. The host settles `need-credential` and
//! `need-attach` by itself once they are there.

use std::collections::BTreeMap;

use crate::condition::Condition;
use crate::session::Session;

/// Something that a session waits for, by its name in the config. The default model's name is empty.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Resource {
    Secret(Option<String>),
    Model(String),
}

#[derive(Default)]
pub(super) struct Watches {
    has_begun: bool,
    watches: BTreeMap<Resource, Watch>,
}

struct Watch {
    /// Dropping it ends the looking.
    _looking: Option<Box<dyn Send>>,
    questions: Vec<u64>,
    awaits_first_look: bool,
}

impl Watches {
    /// A secret or a model may have come while the session was not in memory. So a session that has
    /// just been loaded is not said to be blocked until there has been a look for each.
    pub fn await_first_look(&self) -> bool {
        self.watches.values().any(|watch| watch.awaits_first_look)
    }

    /// Watches what the session waits for now. `watch` is [`crate::driver::Environment::watch`].
    pub fn update(
        &mut self,
        session: &Session,
        mut watch: impl FnMut(&Resource, bool) -> Option<Box<dyn Send>>,
    ) {
        let mut wanted = BTreeMap::<Resource, Vec<u64>>::new();
        for (question, condition, meta) in session.awaited() {
            let resource = match condition {
                Condition::NeedCredential => Resource::Secret(meta.secret),
                Condition::NeedAttach => Resource::Model(meta.model.unwrap_or_default()),
                other => unreachable!("the host does not settle {other:?} by itself"),
            };
            wanted.entry(resource).or_default().push(question);
        }
        let is_first = !std::mem::replace(&mut self.has_begun, true);
        self.watches.retain(|resource, _| wanted.contains_key(resource));
        for (resource, questions) in wanted {
            let begin = |resource: &Resource| {
                let looking = watch(resource, is_first);
                Watch {
                    awaits_first_look: is_first && looking.is_some(),
                    _looking: looking,
                    questions: Vec::new(),
                }
            };
            self.watches.entry(resource).or_insert_with_key(begin).questions = questions;
        }
    }

    pub fn take_look(&mut self, session: &mut Session, resource: &Resource, is_there: bool) {
        let Some(watch) = self.watches.get_mut(resource) else { return };
        watch.awaits_first_look = false;
        if is_there {
            watch.questions.drain(..).for_each(|question| session.handle_ready(question));
        }
    }
}
