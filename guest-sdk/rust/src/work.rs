//! Requests that the host carries out while no program runs.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::steps::Next;
use crate::{Continuation, Json, Queue, Retry, time};

/// A durable request to one executor. Each input in [`executor`](crate::executor) converts into one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
#[must_use = "work does nothing until its batch is spawned"]
pub struct Work {
    /// The executor's name.
    pub executor: String,
    /// What it is given.
    pub input: Json,
    /// See [`Work::answers`].
    pub call_id: Option<String>,
    /// See [`Work::timeout_ms`].
    pub timeout_ms: Option<u64>,
    /// See [`Work::retries`].
    pub retries: u32,
    /// An object of further options, such as that of [`Work::retry`]. A host refuses a key that it does not know.
    pub extra: Option<Json>,
}

impl Work {
    /// Work for any executor: a plugin, an MCP tool or an embedder's own.
    #[track_caller]
    pub fn new(executor: impl Into<String>, input: impl Serialize) -> Self {
        let (executor, input) = (executor.into(), Json::new(input));
        Self { executor, input, call_id: None, timeout_ms: None, retries: 0, extra: None }
    }

    /// Has the host append the seal as the result of this tool call.
    pub fn answers(self, call_id: impl Into<String>) -> Self {
        Self { call_id: Some(call_id.into()), ..self }
    }

    /// Fails it with the kind `timeout` after this long.
    pub fn timeout_ms(self, ms: u64) -> Self {
        Self { timeout_ms: Some(ms), ..self }
    }

    /// As [`Work::timeout_ms`].
    pub fn timeout(self, timeout: Duration) -> Self {
        self.timeout_ms(time::ms(timeout))
    }

    /// Lets the host try again this many times, after a failure or a crash.
    pub fn retries(self, retries: u32) -> Self {
        Self { retries, ..self }
    }

    /// Has the host try again by this policy.
    ///
    /// # Panics
    /// If the policy's factor is not finite, or `extra` is not an object.
    #[track_caller]
    pub fn retry(self, policy: Retry) -> Self {
        // JSON would have it as null.
        if let Some(factor) = policy.factor.filter(|factor| !factor.is_finite()) {
            panic!("`factor` must be a finite number, not {factor}");
        }
        self.with_options([("retry", Some(Json::new(policy)))])
    }

    /// Has it wait for its turn in a queue of the config, given by its name or as a [`Queue`].
    ///
    /// # Panics
    /// If `extra` is not an object.
    #[track_caller]
    pub fn queue(self, queue: impl Into<Queue>) -> Self {
        let Queue { name, key, priority } = queue.into();
        let (key, priority) = (key.map(Json::new), priority.map(Json::new));
        self.with_options([("queue", Some(Json::new(name))), ("key", key), ("priority", priority)])
    }

    /// An option with no value is removed.
    #[track_caller]
    fn with_options<const N: usize>(self, options: [(&str, Option<Json>); N]) -> Self {
        let Ok(mut extra) = self.extra.as_ref().map_or(Ok(BTreeMap::new()), Json::parse) else {
            panic!("`extra` must be an object");
        };
        for (name, value) in options {
            match value {
                Some(value) => extra.insert(name.to_owned(), value),
                None => extra.remove(name),
            };
        }
        Self { extra: Some(Json::new(extra)), ..self }
    }
}

/// Work that runs at the same time, and what follows it. Its own constructors give no result type;
/// for one, use [`all`](crate::all) and the functions beside it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
#[must_use = "a batch does nothing until it is spawned"]
pub struct Batch {
    /// The items.
    pub work: Vec<Work>,
    /// When the program runs again.
    pub join: Join,
    /// See [`Batch::then`].
    pub after: Option<Continuation>,
    /// See [`Batch::limit`].
    pub limit: Option<u32>,
    /// See [`Batch::background`].
    pub background: bool,
}

/// When a batch's results come back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Join {
    /// Once, when every item is sealed.
    All,
    /// Once for each seal.
    Each,
    /// Once, when this many are ok or no longer can be. The rest are cancelled.
    First(u32),
}

impl Batch {
    /// One piece of work.
    pub fn one(work: impl Into<Work>) -> Self {
        Self::all([work])
    }

    /// Joins once, when every item is sealed.
    pub fn all(work: impl IntoIterator<Item = impl Into<Work>>) -> Self {
        let work = work.into_iter().map(Into::into).collect();
        Self { work, join: Join::All, after: None, limit: None, background: false }
    }

    /// Joins once for each seal.
    pub fn each(work: impl IntoIterator<Item = impl Into<Work>>) -> Self {
        Self { join: Join::Each, ..Self::all(work) }
    }

    /// Joins once, when `n` items are ok or no longer can be, and cancels the rest.
    pub fn first(n: u32, work: impl IntoIterator<Item = impl Into<Work>>) -> Self {
        Self { join: Join::First(n), ..Self::all(work) }
    }

    /// Runs the program again at the join, with a step that takes [`Seals`](crate::Seals) or a value of
    /// the program's enum. Without it no join follows.
    #[track_caller]
    pub fn then<How>(self, next: impl Next<Self, How>) -> Self {
        Self { after: Some(next.stored()), ..self }
    }

    /// Runs at most this many items at once.
    pub fn limit(self, limit: u32) -> Self {
        Self { limit: Some(limit), ..self }
    }

    /// Lets the turn end meanwhile. The join opens a new one.
    pub fn background(self) -> Self {
        Self { background: true, ..self }
    }
}
