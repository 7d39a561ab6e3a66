//! A tally by name.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Counts(BTreeMap<String, u32>);

impl Counts {
    pub fn get(&self, name: &str) -> u32 {
        self.0.get(name).copied().unwrap_or(0)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    pub fn adjust(&mut self, name: &str, up: bool) {
        match self.0.get_mut(name) {
            Some(count) if up => *count += 1,
            Some(1) => drop(self.0.remove(name)),
            Some(count) => *count -= 1,
            None => drop(self.0.insert(name.to_owned(), 1)),
        }
    }
}
