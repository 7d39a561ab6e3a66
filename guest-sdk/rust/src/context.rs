//! What a run can read, and the effects that it asks for.

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::snapshot::{self, Snapshot, Writes};
use crate::{Attachment, Batch, Cell, ContextNeed, Control, Effect, Error, Fold, Json, Result, fault};

/// One run's view of its session. Effects are collected in order, and applied only if it returns `Ok`.
pub struct Context {
    env: Env,
    snapshot: Snapshot,
    writes: Writes,
    effects: Vec<Effect>,
    /// Whether the last effect was another program's.
    on_behalf: bool,
    /// Set for a strategy's step.
    pub(crate) fold: Option<Arc<Fold>>,
}

pub(crate) struct Env {
    pub session: String,
    pub now_ms: u64,
    pub seed: u64,
    pub settings: Json,
    pub views: Views,
    pub extra: Json,
}

/// Running totals that the host keeps for the session.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Views {
    /// The number of this turn.
    pub turn: u64,
    /// How the turn before ended: `done`, `aborted` or `stopped`.
    pub last_terminal: Option<String>,
    /// This program's unsealed work.
    pub open_work: u32,
    /// How many cells are stored, folded ones included.
    pub cells: u64,
    /// The estimated size of what the model would be sent now.
    pub context_tokens: u64,
    /// The default model's window.
    pub context_window: Option<u64>,
    /// Read by models for this session, its folds and its child sessions.
    pub input_tokens: u64,
    /// Written by models for the same.
    pub output_tokens: u64,
}

/// What a session's model calls have cost, with its folds and child sessions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Cost {
    /// In US dollars.
    pub usd: f64,
    /// The tokens of calls that had no price, which `usd` leaves out.
    pub unpriced_tokens: u64,
}

/// Reads.
impl Context {
    pub(crate) fn new(env: Env, snapshot: Snapshot) -> Self {
        Self { env, snapshot, writes: Writes::new(), effects: Vec::new(), on_behalf: false, fold: None }
    }

    /// The session's id.
    pub fn session(&self) -> &str {
        &self.env.session
    }

    /// This program's name in the config.
    pub fn name(&self) -> String {
        #[derive(Deserialize)]
        struct Extra {
            program: String,
        }
        self.env.extra.parse().map(|extra: Extra| extra.program).unwrap_or_default()
    }

    /// The session's cost so far, once some model call has had a price.
    pub fn cost(&self) -> Option<Cost> {
        #[derive(Deserialize)]
        struct Extra {
            cost: Option<Cost>,
        }
        self.env.extra.parse().ok().and_then(|extra: Extra| extra.cost)
    }

    /// Whether this is a reducer that is given no tool results or drafts, since its table lacks `screen = true`.
    pub fn is_unscreened(&self) -> bool {
        #[derive(Deserialize)]
        struct Extra {
            unscreened: bool,
        }
        self.env.extra.parse().is_ok_and(|extra: Extra| extra.unscreened)
    }

    /// How much of this program's open work is child sessions that run programs of their own.
    pub fn open_programs(&self) -> u32 {
        #[derive(Deserialize)]
        struct Extra {
            open_programs: u32,
        }
        self.env.extra.parse().map_or(0, |extra: Extra| extra.open_programs)
    }

    /// Whether a child program's report comes right after this turn, so that one answer could serve both.
    pub fn has_more_reports(&self) -> bool {
        #[derive(Deserialize)]
        struct Extra {
            more_reports: bool,
        }
        self.env.extra.parse().is_ok_and(|extra: Extra| extra.more_reports)
    }

    /// When the event was admitted, in Unix milliseconds. The run's only clock.
    pub fn now_ms(&self) -> u64 {
        self.env.now_ms
    }

    /// [`Context::now_ms`] as a time, in place of `SystemTime::now()`.
    pub fn now(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_millis(self.env.now_ms)
    }

    /// A number that differs from run to run, to seed a generator. It is not fit for tokens or keys: use
    /// [`Context::random_bytes`] for those.
    pub fn seed(&self) -> u64 {
        self.env.seed
    }

    /// Random bytes that are fit for tokens and keys. Each call gives new ones, and a replay repeats them.
    pub fn random_bytes<const N: usize>(&self) -> [u8; N] {
        let mut bytes = [0; N];
        self.fill_random(&mut bytes);
        bytes
    }

    /// As [`Context::random_bytes`], for a buffer of any length.
    pub fn fill_random(&self, buffer: &mut [u8]) {
        self.snapshot.fill_random(buffer);
    }

    /// The host's totals for the session.
    pub fn views(&self) -> &Views {
        &self.env.views
    }

    /// A strategy's steps only: the fold that the strategy was given.
    pub fn fold(&self) -> Result<Arc<Fold>> {
        self.fold.clone().ok_or_else(|| Error::fault("only a step of a compact strategy can read the fold"))
    }

    /// This program's `settings` table from the config.
    pub fn settings<T: DeserializeOwned>(&self) -> Result<T> {
        self.env.settings.parse().or_else(|why| fault!("cannot read the program's settings: {why}"))
    }

    /// The value under `key` in this program's KV, with this run's own writes.
    pub fn get<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        let value = self.writes.get(key).cloned().unwrap_or_else(|| self.snapshot.get(key));
        value.map(|value| parse_entry(key, &value)).transpose()
    }

    /// The entries whose keys start with `prefix` and sort after `after`, in key order, with this run's
    /// own writes. They are fetched as the iterator advances.
    pub fn scan<'a, T: DeserializeOwned>(
        &'a self,
        prefix: &'a str,
        after: Option<&'a str>,
    ) -> impl Iterator<Item = Result<(String, T)>> + 'a {
        let entries = snapshot::entries(&self.snapshot, &self.writes, prefix, after);
        entries.map(|(key, value)| parse_entry(&key, &value).map(|value| (key, value)))
    }

    /// Part of the transcript as it was stored when the run began, folded cells included.
    /// `0..cx.views().cells` is all of it.
    pub fn cells(&self, range: Range<u64>) -> impl Iterator<Item = Cell> {
        snapshot::cells(&self.snapshot, range.start, range.end)
    }

    /// Up to `length` bytes of one of the session's attachments, or `None` if it has none with that digest.
    pub fn blob(&self, digest: &str, offset: u64, length: u32) -> Option<Vec<u8>> {
        self.snapshot.blob(digest, offset, length)
    }

    /// All the bytes of one of the session's attachments.
    pub fn bytes(&self, attachment: &Attachment) -> Result<Vec<u8>> {
        match self.blob(&attachment.digest, 0, u32::MAX) {
            Some(bytes) => Ok(bytes),
            None => fault!("this session has no attachment with the digest `{}`", attachment.digest),
        }
    }
}

/// Effects.
impl Context {
    /// Sets the turn's result. The last reply of the mapper that leads the turn is the one shown.
    #[track_caller]
    pub fn reply(&mut self, value: impl Serialize) {
        self.push(Effect::Reply(Json::new(value)));
    }

    /// Writes to this program's KV.
    #[track_caller]
    pub fn set(&mut self, key: impl Into<String>, value: impl Serialize) {
        let (key, value) = (key.into(), Json::new(value));
        self.writes.insert(key.clone(), Some(value.clone()));
        self.push(Effect::Set { key, value });
    }

    /// Removes a key from this program's KV.
    pub fn delete(&mut self, key: impl Into<String>) {
        let key = key.into();
        self.writes.insert(key.clone(), None);
        self.push(Effect::Delete(key));
    }

    /// Starts work.
    pub fn spawn(&mut self, batch: Batch) {
        self.push(Effect::Spawn(batch));
    }

    /// Cancels this program's open batches that have this label, which is `name::LABEL` for a step and the
    /// variant's name for an enum. No join follows.
    pub fn cancel(&mut self, label: impl Into<String>) {
        self.push(Effect::Cancel(label.into()));
    }

    /// Sends a message to another session, exactly once. Needs `post` in `allow`.
    #[track_caller]
    pub fn post(&mut self, session: impl Into<String>, topic: impl Into<String>, body: impl Serialize) {
        self.push(Effect::Post { session: session.into(), topic: topic.into(), body: Json::new(body) });
    }

    /// Sends a signal to this program, and to those that list `name` in their `signals`.
    #[track_caller]
    pub fn emit(&mut self, name: impl Into<String>, payload: impl Serialize) {
        self.push(Effect::Emit { name: name.into(), payload: Json::new(payload) });
    }

    /// Adds a cell to the transcript. Needs `model` or `transcript` in `allow`.
    pub fn append(&mut self, cell: Cell) {
        self.push(Effect::Append(cell));
    }

    /// Asks for a fold at the next safe boundary.
    pub fn need_context(&mut self, need: ContextNeed) {
        self.push(Effect::NeedContext(need));
    }

    /// Ends the run with a condition in place of its effects: `return cx.raise(control)`.
    pub fn raise<T>(&self, control: Control) -> Result<T> {
        Err(Error::raise(control))
    }

    /// Strategies only: the text that replaces the fold's cells.
    pub fn card(&mut self, text: impl Into<String>) {
        self.push(Effect::Card(text.into()));
    }

    /// Reducers only: disposes this run's proposal at `index` as it stands.
    pub fn accept(&mut self, index: usize) {
        self.effects.push(Effect::Accept(u32::try_from(index).unwrap_or(u32::MAX)));
    }

    /// Reducers only: applies `effects` as that program's, under its grants. This rewrites a proposal,
    /// or applies one that was kept in a continuation.
    pub fn on_behalf_of(&mut self, program: impl Into<String>, effects: impl IntoIterator<Item = Effect>) {
        self.effects.push(Effect::OnBehalfOf(program.into()));
        self.effects.extend(effects);
        self.on_behalf = true;
    }

    fn push(&mut self, effect: Effect) {
        if std::mem::take(&mut self.on_behalf) {
            self.effects.push(Effect::OnBehalfOf(REDUCER.to_owned()));
        }
        self.effects.push(effect);
    }

    pub(crate) fn into_effects(self) -> Vec<Effect> {
        self.effects
    }
}

/// The name that the host gives every reducer.
pub(crate) const REDUCER: &str = "reducer";

fn parse_entry<T: DeserializeOwned>(key: &str, value: &Json) -> Result<T> {
    value.parse().or_else(|why| fault!("cannot read the value under the key `{key}`: {why}"))
}
