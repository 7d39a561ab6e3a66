//! The seals that one piece of open work may get.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::samples::{Path, Sample, SampleSources, WorkKind, restart_in};
use crate::attempt::kind::{DENIED, TIMEOUT};
use crate::cell::Attachment;
use crate::condition::Restart;
use crate::json::Json;
use crate::program::Seal;
use crate::record::Alarm;
use crate::replay::Rewind;
use crate::setup::executor::{ASK, ECHO, INBOX, TIMER};
use crate::shapes::{AskSeal, TimerInput};
use crate::state::Item;

#[derive(Clone, Debug)]
pub(super) struct WorkEnding {
    pub seal: Seal,
    /// When, where the clock decides it.
    pub at: Option<u64>,
    /// Whether the work is bound to get this seal, unless its batch joins first.
    pub is_known: bool,
    /// A description for people, which goes after the work's name.
    pub words: String,
    /// Digests that a borrowed seal brings.
    pub attached: Vec<String>,
}

#[derive(Debug, Default)]
pub(super) struct WorkEndings {
    /// The likeliest first.
    pub all: Vec<WorkEnding>,
    /// Whether it has no result to borrow.
    pub lacks_result: bool,
}

impl WorkEnding {
    fn supposed(seal: Seal, at: Option<u64>, words: &str) -> Self {
        Self { seal, at, is_known: false, words: words.to_owned(), attached: Vec::new() }
    }

    fn borrowed(Sample { session, seal, .. }: &Sample, work_kind: &WorkKind) -> Self {
        let verb = match seal {
            Seal::Ok(_) if work_kind.executor == ASK => "is answered",
            Seal::Ok(_) => "seals",
            _ => "fails",
        };
        let words = format!("{verb} as it did in `{session}`");
        let Seal::Ok(value) = seal else { return Self::supposed(seal.clone(), None, &words) };
        let topic = work_kind.topic.as_deref().filter(|_| work_kind.executor == INBOX);
        let value = topic.and_then(|topic| on_topic(value, topic)).unwrap_or_else(|| value.clone());
        Self { attached: digests_in(&value), ..Self::supposed(Seal::Ok(value), None, &words) }
    }
}

impl WorkEndings {
    fn known(seal: Seal, at: Option<u64>, words: &str) -> Self {
        let ending = WorkEnding { is_known: true, ..WorkEnding::supposed(seal, at, words) };
        Self { all: vec![ending], lacks_result: false }
    }

    /// What is borrowed, and for a question a plain yes and no.
    pub fn borrowed(work_kind: &WorkKind, sources: &SampleSources) -> Self {
        let [usual, other] = [Path::Usual, Path::Other].map(|path| sources.best_match(work_kind, path));
        let other = other.filter(|other| usual.is_none_or(|usual| usual.seal != other.seal));
        let mut all: Vec<_> =
            usual.into_iter().chain(other).map(|it| WorkEnding::borrowed(it, work_kind)).collect();
        if work_kind.executor == ASK {
            for (restart, words) in [(Restart::Confirm, "is confirmed"), (Restart::Reject, "is rejected")] {
                let is_it = |value| restart_in(value).is_some_and(|(picked, _)| picked == restart);
                if !all.iter().any(|ending| matches!(&ending.seal, Seal::Ok(value) if is_it(value))) {
                    let seal = Seal::Ok(Json::of(&AskSeal { restart, payload: Json::null() }));
                    all.push(WorkEnding::supposed(seal, None, words));
                }
            }
        }
        Self { all, lacks_result: usual.is_none() }
    }
}

impl Rewind {
    pub(super) fn items(&self, batch: u64) -> impl Iterator<Item = &Item> {
        self.state.work.open_in(batch).into_iter().filter_map(|work| self.state.work.item(work))
    }

    /// The item's index in its batch.
    pub(super) fn index(&self, item: &Item) -> u32 {
        let (batch, work) = (item.minted.batch, item.minted.work);
        self.state.work.batch(batch).map_or(0, |open| open.index_of(batch, work))
    }

    pub(super) fn work_kind(&self, item: &Item) -> Option<WorkKind> {
        let terms = self.state.work.terms_of(item);
        WorkKind::of_work(&terms.program, &terms.after.as_ref()?.label, &item.minted, self.index(item))
    }

    pub(super) fn endings(&self, item: &Item, sources: &SampleSources, now: u64) -> WorkEndings {
        let time_out = match item.alarm {
            Some(Alarm::Timeout(at)) => Some((at.max(now), at.saturating_sub(item.started_at))),
            Some(Alarm::Fire(_)) => None,
            _ => item.minted.timeout_ms.map(|ms| (now.saturating_add(ms), ms)),
        };
        let time_out =
            time_out.map(|(at, ms)| (Seal::failed(TIMEOUT, format!("no result within {ms} ms")), at));
        let mut endings = match (item.minted.executor.as_str(), self.work_kind(item)) {
            (ECHO, _) => return WorkEndings::known(Seal::Ok(item.minted.input.clone()), None, "seals"),
            (TIMER, _) => match (due(item, now), time_out) {
                (due, Some((seal, at))) if due.is_none_or(|due| at < due) => {
                    return WorkEndings::known(seal, Some(at), "times out");
                }
                (Some(due), _) => return WorkEndings::known(Seal::Ok(Json::of(&due)), Some(due), "fires"),
                (None, _) => return WorkEndings { all: Vec::new(), lacks_result: true },
            },
            (_, work_kind) => {
                let mut endings = work_kind.map(|it| WorkEndings::borrowed(&it, sources)).unwrap_or_default();
                let time_out = time_out.map(|(seal, at)| WorkEnding::supposed(seal, Some(at), "times out"));
                endings.all.extend(time_out);
                endings
            }
        };
        let asked = item.question.and_then(|id| self.state.questions.get(id));
        if asked.is_some_and(|asked| asked.condition.is_none()) {
            let denied = Seal::failed(DENIED, "a person denied it");
            endings.all.push(WorkEnding::supposed(denied, None, "is denied"));
        }
        endings
    }
}

/// When a timer fires. One that waits for room in its batch is taken to start now.
fn due(item: &Item, now: u64) -> Option<u64> {
    let due = match item.alarm {
        Some(Alarm::Fire(at)) => at,
        Some(Alarm::Timeout(_)) => return None,
        _ => item.minted.input.read::<TimerInput>().ok()?.fires_at(now).ok()?,
    };
    Some(due.max(now))
}

/// A message from another topic, as if it had come on this one. None if it did.
fn on_topic(message: &Json, topic: &str) -> Option<Json> {
    let mut fields: BTreeMap<String, Json> = message.read().ok()?;
    let topic = Json::from(topic);
    (fields.insert("topic".to_owned(), topic.clone()) != Some(topic)).then(|| Json::of(&fields))
}

/// The attachments of a message, or of a response.
fn digests_in(value: &Json) -> Vec<String> {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Carried {
        attachment: Option<Attachment>,
        attachments: Vec<Attachment>,
    }
    let Carried { attachment, attachments } = value.read().unwrap_or_default();
    attachment.into_iter().chain(attachments).map(|attachment| attachment.digest).collect()
}
