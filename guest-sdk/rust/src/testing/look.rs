//! What a test can read of its session.

use serde::de::DeserializeOwned;

use super::Session;
use crate::{Cell, Effect, Event, Json, Outcome, Work};

/// Looking. Each method panics, with the last outcome, if what it reads is not there or not a `T`.
impl Session {
    /// The unsealed work, oldest first.
    pub fn work(&self) -> Vec<&Work> {
        self.state.open().map(|(.., work)| work).collect()
    }

    /// How the last run ended.
    pub fn outcome(&self) -> &Outcome {
        &self.outcome
    }

    /// The last run's effects: none, unless it was Done.
    pub fn effects(&self) -> &[Effect] {
        match &self.outcome {
            Outcome::Done(effects) => effects,
            _ => &[],
        }
    }

    /// The reason why the last run aborted. A fault on a message or in a fold counts, since it too ends
    /// what it was for. [`Session::outcome`] tells the two apart.
    #[track_caller]
    pub fn abort_reason(&self) -> &str {
        match &self.outcome {
            Outcome::Abort(reason) => reason,
            Outcome::Fault(reason) if !self.needs_fix => reason,
            Outcome::Fault(reason) => panic!("no abort, but a fault, which `fault_reason` gives: {reason}"),
            other => panic!("no abort; the last run ended with {other:?}"),
        }
    }

    /// The reason why the last run faulted.
    #[track_caller]
    pub fn fault_reason(&self) -> &str {
        match &self.outcome {
            Outcome::Fault(reason) => reason,
            other => panic!("no fault; the last run ended with {other:?}"),
        }
    }

    /// The join, settlement or signal that the program faulted on, while it is kept for a fix.
    pub fn held(&self) -> Option<&Event> {
        self.state.lane.front().filter(|_| self.needs_fix).map(|queued| &queued.event)
    }

    /// The turn's reply. A turn that has aborted has none.
    #[track_caller]
    pub fn reply<T: DeserializeOwned>(&self) -> T {
        self.read("reply", self.state.reply.as_ref())
    }

    /// The value under `key` in the program's KV.
    #[track_caller]
    pub fn get<T: DeserializeOwned>(&self, key: &str) -> T {
        self.read(&format!("value under `{key}`"), self.state.store.kv.get(key))
    }

    /// The keys in the program's KV, in order.
    pub fn keys(&self) -> Vec<&str> {
        self.state.store.kv.keys().map(String::as_str).collect()
    }

    /// The transcript.
    pub fn cells(&self) -> &[Cell] {
        &self.state.store.cells
    }

    /// The strategy's answer.
    #[track_caller]
    pub fn card(&self) -> &str {
        match &self.state.card {
            Some(card) => card,
            None => panic!("no card; the last run ended with {:?}", self.outcome),
        }
    }

    #[track_caller]
    fn read<T: DeserializeOwned>(&self, what: &str, value: Option<&Json>) -> T {
        let Some(value) = value else { panic!("no {what}; the last run ended with {:?}", self.outcome) };
        match value.parse() {
            Ok(value) => value,
            Err(why) => panic!("the {what} is {value}: {why}"),
        }
    }
}
