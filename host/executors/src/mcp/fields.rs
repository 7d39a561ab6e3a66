//! A JSON object whose fields are parsed one at a time, so that a malformed field does not spoil the others.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::value::RawValue;

#[derive(Default)]
pub(super) struct RawObject<'a>(BTreeMap<String, &'a RawValue>);

impl<'a> RawObject<'a> {
    /// `None` if `json` is not an object. It may nest to any depth.
    pub fn of(json: &'a str) -> Option<Self> {
        serde_json::from_str(json).ok().map(Self)
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    pub fn has_only(&self, names: &[&str]) -> bool {
        self.0.keys().all(|name| names.contains(&name.as_str()))
    }

    /// The field's JSON, unless it is absent or null.
    pub fn raw(&self, name: &str) -> Option<&'a str> {
        self.0.get(name).map(|&raw| raw.get()).filter(|raw| *raw != "null")
    }

    /// Returns `None` also if the field is not a `T`.
    pub fn get<T: Deserialize<'a>>(&self, name: &str) -> Option<T> {
        serde_json::from_str(self.raw(name)?).ok()
    }

    /// The JSON of each item, if the field is an array.
    pub fn items(&self, name: &str) -> Option<Vec<&'a str>> {
        Some(self.get::<Vec<&RawValue>>(name)?.into_iter().map(RawValue::get).collect())
    }

    /// The field as an object. It is empty if the field is anything else.
    pub fn inner(&self, name: &str) -> Self {
        self.raw(name).and_then(Self::of).unwrap_or_default()
    }
}
