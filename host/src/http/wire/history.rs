//! The bodies of the routes for what is stored.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::embed::EARLIEST_MS;
use crate::text::parse_age;
use crate::{Error, Filter, time_before};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields, default)]
#[schema(as = Trial)]
pub struct Replay {
    /// Components to try, in base64, by program name. With none, each run has its stored one.
    pub with: BTreeMap<String, String>,
}

/// It takes one of `source`, `component`, `previous` and `remove`.
#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct AdoptCode {
    /// A replaceable mapper's name.
    pub program: String,
    /// A session's id, or a pattern in which `*` stands for any text.
    pub sessions: String,
    /// TypeScript or JavaScript.
    pub source: Option<String>,
    /// WebAssembly, in base64.
    pub component: Option<String>,
    /// Go back to the code that this adoption had before.
    #[serde(default)]
    pub previous: bool,
    /// Go back to the code of a wider pattern, or else to the config's.
    #[serde(default)]
    pub remove: bool,
    /// Adopt it with no trial.
    #[serde(default)]
    pub force: bool,
    /// Only try it.
    #[serde(default)]
    pub dry_run: bool,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Fork {
    /// The new session's id.
    pub session: String,
    /// The last turn that it has. By default, the last that has ended.
    pub turn: Option<u64>,
    /// In place of `turn`, the `seq` of its `turn-ended`.
    pub at: Option<u64>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct RetryHost {
    pub since: Option<Since>,
    pub filter: Option<Filter>,
    /// Only say which sessions would be retried.
    #[serde(default)]
    pub dry_run: bool,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Filtered {
    pub filter: Filter,
    /// Only say which sessions the filter means.
    #[serde(default)]
    pub dry_run: bool,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct RetryAll {
    pub since: Option<Since>,
    /// Only what failed up to this record, which makes the request safe to repeat. By default, the newest.
    pub through: Option<u64>,
}

/// Only failures from then on: an age, such as `1h`, or a time in Unix milliseconds.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(untagged, expecting = "`since` must be an age, such as \"1h\", or a time in Unix milliseconds")]
pub enum Since {
    Time(u64),
    /// An age, or in a query also a time.
    Text(String),
}

impl Since {
    /// In Unix milliseconds.
    pub fn time(since: Option<Self>) -> Result<u64, Error> {
        match since {
            None => Ok(0),
            Some(Self::Time(at @ (0 | EARLIEST_MS..))) => Ok(at),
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
        Some(time_before(age)).filter(|&at| at >= EARLIEST_MS).unwrap_or(0)
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Prune {
    /// Such as `30d`, `12h` or `90m`. By default, the config's `retention`.
    pub older_than: Option<String>,
}

/// How many sessions were stored or deleted.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Count {
    pub sessions: usize,
}
