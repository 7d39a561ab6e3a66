//! The bodies of the routes for what is stored.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Replay {
    /// Components in base64, by program name.
    pub with: BTreeMap<String, String>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Fork {
    pub session: String,
    pub turn: Option<u64>,
    pub at: Option<u64>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Retry {
    pub turn: Option<u64>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Prune {
    pub older_than: Option<String>,
}

/// How many sessions were stored or deleted.
#[derive(Serialize, Deserialize)]
pub(crate) struct Count {
    pub sessions: usize,
}
