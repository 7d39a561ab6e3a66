//! Finding sessions by their indexed KV keys, their state and their last outcome.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use flatrun_kernel::error::{Error, Result};
use flatrun_kernel::json::Json;
use flatrun_kernel::report::{AnswerStatus, SessionState};
use flatrun_store::Head;
use flatrun_store::search::{Condition, Found, Index, Query};
use serde::{Deserialize, Serialize};

use super::lists::{PAGE, summaries};
use super::{Host, Permission, Summary};

/// A time in 1973. A smaller number is likely an age with no unit, or a time in seconds.
pub(crate) const EARLIEST_MS: u64 = 100_000_000_000;
const MOST_CONDITIONS: usize = 32;
/// Longer than any that a search gives.
const LONGEST_CURSOR: usize = 2048;

/// Which sessions are meant. A session must meet every part that is given.
///
/// ```
/// use flatrun::{Filter, SessionState};
///
/// let late = Filter::new().when("status=overdue").when("due<1800000000000").state(SessionState::Waiting);
/// ```
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields, default)]
#[non_exhaustive]
#[must_use]
pub struct Filter {
    /// Conditions on indexed keys, such as `status=overdue`. All must hold.
    #[serde(rename = "where")]
    pub conditions: Vec<String>,
    /// The session is in one of these.
    pub state: Vec<SessionState>,
    /// Its last turn ended in one of these ways: `done`, `aborted` or `stopped`.
    pub last_turn: Vec<AnswerStatus>,
    /// It has a failure from this time on, in Unix milliseconds. With 0, any failure will do.
    pub failed_since: Option<u64>,
    /// Its id has this text.
    pub contains: String,
}

/// A page of the sessions that a [`Filter`] means.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
#[must_use]
pub struct Search {
    /// Which sessions.
    pub filter: Filter,
    /// The indexed key to sort by. By default it is the first that a condition compares with anything but `=`, and
    /// with none the order is that of the ids.
    pub sort: Option<String>,
    /// Whether the largest value comes first. It needs `sort`.
    pub descending: bool,
    /// The most in a page, which never holds over 1,000.
    pub limit: Option<usize>,
    /// The `cursor` of the last session of the page before.
    pub cursor: Option<String>,
}

impl Filter {
    /// Every session.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a condition: a key, one of `=`, `!=`, `<`, `<=`, `>` and `>=`, and a value.
    pub fn when(mut self, condition: impl Into<String>) -> Self {
        self.conditions.push(condition.into());
        self
    }

    /// Adds a state that the session may be in.
    pub fn state(mut self, state: SessionState) -> Self {
        self.state.push(state);
        self
    }

    /// Adds a way in which its last turn may have ended.
    pub fn last_turn(mut self, status: AnswerStatus) -> Self {
        self.last_turn.push(status);
        self
    }

    fn takes(&self, session: &str, head: &Head) -> bool {
        let ended_so = || head.last_turn.as_ref().is_some_and(|turn| self.last_turn.contains(&turn.status));
        (self.state.is_empty() || self.state.contains(&head.state))
            && (self.last_turn.is_empty() || ended_so())
            && self.failed_since.is_none_or(|since| head.failed_at() >= Some(since))
            && session.contains(&self.contains)
    }
}

impl Search {
    /// The first page.
    pub fn new(filter: Filter) -> Self {
        Self { filter, ..Self::default() }
    }

    /// Sorts by an indexed key, smallest first. Sessions that lack it come last.
    pub fn sort(self, key: impl Into<String>) -> Self {
        Self { sort: Some(key.into()), ..self }
    }

    /// Puts the largest value of the sort key first.
    pub fn descending(self) -> Self {
        Self { descending: true, ..self }
    }

    /// The most in a page.
    pub fn limit(self, most: usize) -> Self {
        Self { limit: Some(most), ..self }
    }

    /// The page that follows this session.
    pub fn after(self, last: &Summary) -> Self {
        Self { cursor: last.cursor.clone(), ..self }
    }
}

impl Host {
    /// A page of sessions, each with the values of its indexed keys. An empty page is the end.
    ///
    /// If an index has just been added to the config, it waits until that is built.
    pub async fn search(&self, search: Search) -> Result<Vec<Summary>> {
        let run = self.prepare_search(search).await?;
        self.runtime().read(move |_| run(None)).await
    }

    /// Gives a blocking function that searches among some sessions, or among all.
    pub(super) async fn prepare_search(
        &self,
        search: Search,
    ) -> Result<impl Fn(Option<&[String]>) -> Result<Vec<Summary>> + Send + Sync + use<>> {
        let Search { filter, sort, descending, limit, cursor } = search;
        self.check(&Permission::Inspect)?;
        if filter.conditions.len() > MOST_CONDITIONS {
            return Err(Error::TooLarge(format!("a search takes up to {MOST_CONDITIONS} conditions")));
        }
        if descending && sort.is_none() {
            return Err(Error::Invalid("a descending search needs a key to sort by".to_owned()));
        }
        use AnswerStatus::{Aborted, Done, Stopped};
        if filter.last_turn.iter().any(|status| ![Done, Aborted, Stopped].contains(status)) {
            return Err(Error::Invalid("a turn ends as `done`, `aborted` or `stopped`".to_owned()));
        }
        if filter.failed_since.is_some_and(|at| (1..EARLIEST_MS).contains(&at)) {
            return Err(Error::Invalid(
                "`failed_since` must be 0, or a time in Unix milliseconds".to_owned(),
            ));
        }
        let conditions =
            filter.conditions.iter().map(|text| Condition::parse(text)).collect::<Result<Vec<_>>>()?;
        self.deployed(true).await?;
        let (indexes, host) = (self.runtime().built_indexes().await?, self.clone());
        let conditions: Vec<_> =
            conditions.into_iter().map(|it| Ok((position(&indexes, &it.key)?, it))).collect::<Result<_>>()?;
        let sort = sort.map(|key| position(&indexes, &key)).transpose()?;
        let order =
            order_mark(sort.or(Condition::first_compared(&conditions)).map(|at| &indexes[at]), descending);
        let after = cursor.map(|cursor| place_in(&cursor, &order)).transpose()?;
        Ok(move |among: Option<&[String]>| {
            let (runtime, conditions, after) = (host.runtime(), conditions.clone(), after.clone());
            let wanted =
                &|session: &str, head: &Head| host.reaches(session, true) && filter.takes(session, head);
            let limit = limit.unwrap_or(PAGE).min(PAGE);
            let found = runtime.store.search(Query {
                indexes: &indexes,
                conditions,
                sort,
                descending,
                after,
                limit,
                among,
                wanted,
            })?;
            let stored = runtime.store.indexes()?;
            if indexes.iter().any(|index| stored.of(&index.program, &index.key) != Some(index)) {
                return Err(Error::Unavailable(
                    "an index was dropped during the search; try again".to_owned(),
                ));
            }
            let heads = found.iter().map(|found| (found.session.clone(), found.head.clone())).collect();
            let listed = summaries(runtime, heads)?.into_iter().zip(found).map(
                |(summary, Found { values, place, .. })| {
                    let keys = indexes
                        .iter()
                        .zip(values)
                        .filter_map(|(index, value)| Some((name(&indexes, index), value?)));
                    Summary {
                        keys: keys.collect(),
                        cursor: Some(format!("{order}{}", BASE64_URL_SAFE_NO_PAD.encode(place))),
                        ..summary
                    }
                },
            );
            Ok(listed.collect())
        })
    }
}

/// What starts each cursor, since a place means nothing in another order.
fn order_mark(sort: Option<&Index>, descending: bool) -> String {
    let order = Json::of(&(sort.map(|index| (&index.program, &index.key)), descending));
    flatrun_kernel::digest(order.as_str().as_bytes())[..6].to_owned()
}

fn place_in(cursor: &str, order: &str) -> Result<Vec<u8>> {
    let place = cursor.strip_prefix(order).and_then(|rest| BASE64_URL_SAFE_NO_PAD.decode(rest).ok());
    place.filter(|it| it.len() <= LONGEST_CURSOR).ok_or_else(|| {
        Error::Invalid("the cursor is not one that a search in this order has given".to_owned())
    })
}

/// The key, with its mapper's name before it if another mapper indexes the same.
fn name(indexes: &[Index], Index { program, key, .. }: &Index) -> String {
    if indexes.iter().filter(|other| other.key == *key).count() == 1 {
        key.clone()
    } else {
        format!("{program}.{key}")
    }
}

fn position(indexes: &[Index], wanted: &str) -> Result<usize> {
    let plain = indexes.iter().position(|index| name(indexes, index) == wanted);
    let found =
        plain.or_else(|| indexes.iter().position(|it| format!("{}.{}", it.program, it.key) == wanted));
    found.ok_or_else(|| {
        let names =
            Vec::from_iter(indexes.iter().map(|index| format!("`{}`", name(indexes, index)))).join(", ");
        Error::Invalid(match indexes {
            [] => format!("`{wanted:.200}` is not indexed; add it to `index` in its [[mapper]]"),
            _ if indexes.iter().any(|it| it.key == wanted) => {
                format!("several mappers index `{wanted}`; use one of {names}")
            }
            _ => format!(
                "`{wanted:.200}` is not indexed; use one of {names}, or add it to `index` in its [[mapper]]"
            ),
        })
    })
}
