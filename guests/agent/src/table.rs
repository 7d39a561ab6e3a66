//! Reads a table of settings key by key, so that a fault names the key with its whole path.

use std::collections::BTreeMap;

use flatrun_guest::{Json, Result, fault};
use serde::de::DeserializeOwned;

pub struct Table {
    /// What comes before a key in its path, such as `agents.billing.`.
    prefix: String,
    untaken: BTreeMap<String, Json>,
    known: Vec<&'static str>,
}

impl Table {
    pub fn new(prefix: String, entries: BTreeMap<String, Json>) -> Self {
        Self { prefix, untaken: entries, known: Vec::new() }
    }

    /// The value under `key`, if it is set. `kind` says in words what a `T` is.
    pub fn take<T: DeserializeOwned>(&mut self, key: &'static str, kind: &str) -> Result<Option<T>> {
        self.known.push(key);
        let Some(value) = self.untaken.remove(key) else { return Ok(None) };
        value.parse().or_else(|_| fault!("the setting `{}{key}` must be {kind}", self.prefix))
    }

    /// TOML has no null, so a schema may also be written as a string of JSON.
    pub fn take_schema(&mut self, key: &'static str) -> Result<Option<Json>> {
        let Some(schema) = self.take::<Json>(key, "a JSON Schema")? else { return Ok(None) };
        let Ok(text) = schema.parse::<String>() else { return Ok(Some(schema)) };
        match text.parse() {
            Ok(schema) => Ok(Some(schema)),
            Err(why) => fault!("the setting `{}{key}` is a string, but not JSON: {why}", self.prefix),
        }
    }

    /// Faults on a key that was not taken.
    pub fn finish(self) -> Result {
        let Some(key) = self.untaken.keys().next() else { return Ok(()) };
        fault!("the setting `{}{key}` is unknown: its table takes {}", self.prefix, quoted(self.known))
    }
}

/// Names for a message, as in "`a`, `b`".
pub fn quoted<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    names.into_iter().map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ")
}
