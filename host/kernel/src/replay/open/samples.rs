//! Samples of recorded seals. A replay borrows one as the result of open work of the same kind.

use std::collections::{BTreeSet, HashMap};

use serde::Deserialize;

use super::settles_for;
use crate::condition::{Condition, Restart};
use crate::json::Json;
use crate::program::Seal;
use crate::record::{Holder, Minted};
use crate::setup::executor::{ASK, ECHO, INBOX, SESSION, TIMER};
use crate::shapes::AskSeal;

/// Items from this position on count as alike: a batch so wide is one kind of work, many times.
const LAST_POSITION: u32 = 15;
/// The most bytes that `Samples` holds. Samples that are known to be wanted may use as much again.
const ROOM: usize = 64 << 20;
/// Topics may have an id in them, so they get a share of their own and cannot crowd the rest out.
const TOPICS: usize = 4096;
/// About what an entry takes beside its seal.
const ENTRY_BYTES: usize = 400;

/// What makes two pieces of work, or two questions, alike.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct WorkKind {
    program: String,
    label: String,
    pub(super) executor: String,
    pub(super) topic: Option<String>,
    position: u32,
}

/// A `WorkKind`, or a part of one for a looser match.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Key {
    continuation: Option<(String, String)>,
    executor: String,
    topic: Option<String>,
    position: Option<u32>,
    path: Path,
}

/// A program handles these two differently, so one sample is kept of each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Path {
    /// Any result.
    Usual,
    /// A failure, or for a question an `answer`.
    Other,
}

#[derive(Clone, Debug)]
pub(super) struct Sample {
    pub session: String,
    pub seal: Seal,
    /// Whether its program took it with no fault or Abort.
    is_handled: bool,
}

#[derive(Debug, Default)]
pub struct Samples {
    kept: HashMap<Key, Sample>,
    bytes: usize,
    topics: usize,
}

/// The samples that one session's replay may borrow.
pub struct SampleSources<'a> {
    pub own: &'a Samples,
    pub others: &'a Samples,
}

impl WorkKind {
    /// None for work whose seal is known.
    pub(super) fn of_work(program: &str, label: &str, minted: &Minted, index: u32) -> Option<Self> {
        #[derive(Deserialize)]
        struct Addressed {
            topic: String,
        }
        let topic = match minted.executor.as_str() {
            ECHO | TIMER => return None,
            INBOX | SESSION => minted.input.read::<Addressed>().ok().map(|input| input.topic),
            _ => None,
        };
        let (program, label, executor) = (program.to_owned(), label.to_owned(), minted.executor.clone());
        Some(Self { program, label, executor, topic, position: index.min(LAST_POSITION) })
    }

    /// A `need-elicit` borrows the seals of `ask` work. No other condition has a payload.
    pub(super) fn of_question(condition: Condition, holder: &Holder) -> Option<Self> {
        let (program, label) =
            settles_for(condition, holder).filter(|_| condition == Condition::NeedElicit)?;
        Some(Self { program, label, executor: ASK.to_owned(), topic: None, position: 0 })
    }

    /// The closest match, and then the looser ones.
    fn keys(&self, path: Path) -> Vec<Key> {
        let key = |continuation: bool, topic: bool, position: bool| Key {
            continuation: continuation.then(|| (self.program.clone(), self.label.clone())),
            executor: self.executor.clone(),
            topic: self.topic.clone().filter(|_| topic),
            position: position.then_some(self.position),
            path,
        };
        match self.topic {
            Some(_) => vec![key(true, true, false), key(false, true, false), key(true, false, true)],
            None => vec![key(true, false, true), key(true, false, false)],
        }
    }

    fn paths(&self, seal: &Seal) -> &'static [Path] {
        let is_answer =
            |value: &Json| restart_in(value).is_some_and(|(restart, _)| restart == Restart::Answer);
        match (seal, self.executor == ASK) {
            (Seal::Ok(value), true) if is_answer(value) => &[Path::Usual, Path::Other],
            (Seal::Ok(_), _) => &[Path::Usual],
            (Seal::Failed(_), false) => &[Path::Other],
            _ => &[],
        }
    }
}

/// The restart and payload in the seal of `ask` work.
pub(super) fn restart_in(seal: &Json) -> Option<(Restart, Json)> {
    seal.read().ok().map(|AskSeal { restart, payload }| (restart, payload))
}

pub(super) fn bytes_of(seal: &Seal) -> usize {
    match seal {
        Seal::Ok(value) => value.as_str().len(),
        Seal::Failed(failure) => failure.message.len(),
        Seal::Cancelled(_) | Seal::Abandoned => 0,
    }
}

impl Samples {
    /// Whether no further search could find a better sample.
    pub fn has_best(&self, work_kind: &WorkKind) -> bool {
        self.kept.get(&work_kind.keys(Path::Usual)[0]).is_some_and(|sample| sample.is_handled)
    }

    pub(super) fn add(&mut self, work_kind: &WorkKind, session: &str, seal: &Seal, is_handled: bool) {
        for key in work_kind.paths(seal).iter().flat_map(|path| work_kind.keys(*path)) {
            self.keep(key, Sample { session: session.to_owned(), seal: seal.clone(), is_handled }, false);
        }
    }

    /// Adds the samples of one more session.
    pub fn absorb(&mut self, more: Self, wanted: &BTreeSet<WorkKind>) {
        let mut wanted_keys = None;
        for (key, sample) in more.kept {
            let is_wanted = self.is_full(&key)
                && wanted_keys
                    .get_or_insert_with(|| Vec::from_iter(wanted.iter().flat_map(|it| it.keys(Path::Usual))))
                    .contains(&key);
            self.keep(key, sample, is_wanted);
        }
    }

    #[cfg(test)]
    pub(super) fn len(&self) -> usize {
        self.kept.len()
    }

    fn is_full(&self, key: &Key) -> bool {
        self.bytes > ROOM || (key.topic.is_some() && self.topics >= TOPICS)
    }

    /// A newer sample replaces an older one, unless only the older was handled.
    fn keep(&mut self, key: Key, sample: Sample, is_wanted: bool) {
        let old = self.kept.get(&key);
        let has_no_room = match (is_wanted, old) {
            (true, _) => self.bytes > 2 * ROOM,
            (false, Some(_)) => self.bytes > ROOM,
            (false, None) => self.is_full(&key),
        };
        if has_no_room || old.is_some_and(|old| old.is_handled && !sample.is_handled) {
            return;
        }
        self.topics += usize::from(old.is_none() && key.topic.is_some());
        self.bytes += ENTRY_BYTES + bytes_of(&sample.seal);
        if let Some(old) = self.kept.insert(key, sample) {
            self.bytes -= ENTRY_BYTES + bytes_of(&old.seal);
        }
    }
}

impl SampleSources<'_> {
    /// The closest match comes first, then one that was handled, then the session's own.
    pub(super) fn best_match(&self, work_kind: &WorkKind, path: Path) -> Option<&Sample> {
        work_kind.keys(path).iter().find_map(|key| {
            let found = [self.own, self.others].into_iter().filter_map(|samples| samples.kept.get(key));
            found.min_by_key(|sample| !sample.is_handled)
        })
    }
}
