//! The bodies of the routes for what is stored.

use std::collections::BTreeMap;
use std::time::Duration;

use flatrun::Error;
use flatrun::text::parse_age;
use flatrun::time_before;
use serde::{Deserialize, Serialize};

/// A time before this one, in 1973, is an age that lacks its unit, or is in seconds.
const EARLIEST: u64 = 100_000_000_000;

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
pub(crate) struct RetryHost {
    pub since: Option<Since>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct RetryAll {
    pub since: Option<Since>,
    pub through: Option<u64>,
}

#[derive(Serialize, Deserialize)]
#[serde(untagged, expecting = "`since` must be an age, such as \"1h\", or a time in Unix milliseconds")]
pub(crate) enum Since {
    Time(u64),
    /// An age, or in a query also a time.
    Text(String),
}

impl Since {
    /// In Unix milliseconds.
    pub fn time(since: Option<Self>) -> Result<u64, Error> {
        match since {
            None => Ok(0),
            Some(Self::Time(at @ (0 | EARLIEST..))) => Ok(at),
            Some(Self::Time(_)) => Err(Error::Invalid(
                "`since` must be an age with its unit, such as \"1h\", or a time in Unix milliseconds"
                    .to_owned(),
            )),
            Some(Self::Text(text)) => match text.parse() {
                Ok(at) => Self::time(Some(Self::Time(at))),
                Err(_) => {
                    let age = parse_age(&text).map_err(|why| Error::Invalid(format!("`since` {why}")))?;
                    Ok(time_before(Some(age)))
                }
            },
        }
    }

    /// The time that lies `age` back, which stays the same however long the requests take.
    pub fn fixed(age: Option<Duration>) -> u64 {
        Some(time_before(age)).filter(|&at| at >= EARLIEST).unwrap_or(0)
    }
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
