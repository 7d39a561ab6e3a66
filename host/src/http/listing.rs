//! The route that lists and searches sessions, and those that act on all that a filter means.

use std::num::NonZeroUsize;

use axum::Extension;
use axum::extract::RawQuery;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IntoDeserializer};
use utoipa::IntoParams;

use super::extract::Body;
use super::problem::{Problem, Reply};
use super::route::{Route, routes};
use super::wire::history::{Filtered, Since};
use crate::{Affected, Filter, Host, Permission, Search, SessionList, Summary};

pub(super) fn routes() -> Vec<Route> {
    routes![sessions: Permission::Read, stop_all, delete_all]
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Listing {
    /// Start after this id.
    after: Option<String>,
    /// Only those in one of these states, as in `blocked,paused`.
    state: Option<String>,
    /// Only those whose id has this text.
    #[serde(default)]
    contains: String,
    /// The most in a page, which never holds over 1,000.
    #[param(value_type = Option<usize>, minimum = 1)]
    limit: Option<NonZeroUsize>,
    /// Only those that have `failed`. Outside a search, the newest is first.
    #[serde(default)]
    failed: bool,
    /// With `failed`: an age, such as `1h`, or a time in Unix milliseconds.
    since: Option<String>,
    /// With `failed`: the `failed.at` of the session `after`.
    after_at: Option<u64>,
    /// A condition on an indexed key, such as `status=overdue`. It may be repeated. This and the parameters
    /// below make the list a search, which needs `inspect`.
    #[serde(default, rename = "where")]
    conditions: Vec<String>,
    /// Only those whose last turn ended in one of these ways, as in `aborted,stopped`.
    last_turn: Option<String>,
    /// The indexed key to sort by.
    sort: Option<String>,
    /// With `sort`: the largest value first.
    #[serde(default)]
    descending: bool,
    /// The `cursor` of the last session of the page before. A search takes this in place of `after`.
    cursor: Option<String>,
}

impl Listing {
    /// serde takes no parameter twice, so the conditions are read apart.
    fn read(query: &str) -> Result<Self, Problem> {
        let (conditions, rest): (Vec<_>, Vec<_>) =
            form_urlencoded::parse(query.as_bytes()).partition(|it| it.0 == "where");
        let rest = form_urlencoded::Serializer::new(String::new()).extend_pairs(rest).finish();
        let listing = serde_urlencoded::from_str(&rest)
            .map_err(|why| Problem::malformed(format!("the query is wrong: {why}")))?;
        Ok(Self {
            conditions: conditions.into_iter().map(|(_, text)| text.into_owned()).collect(),
            ..listing
        })
    }
}

fn names<T: DeserializeOwned>(parameter: &str, list: Option<&str>) -> Result<Vec<T>, Problem> {
    let read =
        list.iter().flat_map(|names| names.split(',')).map(|name| T::deserialize(name.into_deserializer()));
    read.collect::<Result<_, serde::de::value::Error>>()
        .map_err(|why| Problem::malformed(format!("`{parameter}` is wrong: {why}")))
}

/// A page of the sessions in order of id, of the failed ones, or of a search
#[utoipa::path(
    get, path = "/v1/sessions", params(Listing),
    responses((status = 200, body = Vec<Summary>, description = "An empty page is the end.")),
)]
async fn sessions(Extension(host): Extension<Host>, RawQuery(query): RawQuery) -> Reply<Vec<Summary>> {
    let Listing {
        after,
        state,
        contains,
        limit,
        failed,
        since,
        after_at,
        conditions,
        last_turn,
        sort,
        descending,
        cursor,
    } = Listing::read(&query.unwrap_or_default())?;
    if !failed && (since.is_some() || after_at.is_some()) {
        return Err(Problem::malformed("`since` and `after_at` need `failed=true`"));
    }
    let (state, limit) = (names("state", state.as_deref())?, limit.map(NonZeroUsize::get));
    let failed_since = failed.then(|| Since::time(since.map(Since::Text))).transpose()?;
    if !conditions.is_empty() || descending || [&last_turn, &sort, &cursor].iter().any(|it| it.is_some()) {
        if after.is_some() || after_at.is_some() {
            return Err(Problem::malformed("a search takes `cursor` in place of `after`"));
        }
        let filter = Filter {
            conditions,
            state,
            last_turn: names("last_turn", last_turn.as_deref())?,
            failed_since,
            contains,
        };
        return Ok(axum::Json(host.search(Search { filter, sort, descending, limit, cursor }).await?));
    }
    let list = match failed_since {
        Some(_) if after.is_some() != after_at.is_some() => {
            return Err(Problem::malformed("with `failed`, give `after` and `after_at` together"));
        }
        Some(since) => SessionList::Failed { since, after: after_at.zip(after) },
        None => SessionList::All { after: after.unwrap_or_default() },
    };
    let wanted = move |id: &str, now| (state.is_empty() || state.contains(&now)) && id.contains(&contains);
    Ok(axum::Json(host.find_sessions(list, limit.unwrap_or(usize::MAX), wanted).await?))
}

/// Stop every session that a filter means
#[utoipa::path(
    post, path = "/v1/stop-all", operation_id = "stopAll", request_body = Filtered,
    responses((status = 200, body = Vec<Affected>, description = "What came of each session. Some may have failed.")),
)]
async fn stop_all(Extension(host): Extension<Host>, Body(body): Body<Filtered>) -> Reply<Vec<Affected>> {
    Ok(axum::Json(host.stop_where(body.filter, body.dry_run).await?))
}

/// Delete every session that a filter means, with its child sessions
#[utoipa::path(
    post, path = "/v1/delete-all", operation_id = "deleteAll", request_body = Filtered,
    responses((status = 200, body = Vec<Affected>, description = "What came of each session. Some may have failed.")),
)]
async fn delete_all(Extension(host): Extension<Host>, Body(body): Body<Filtered>) -> Reply<Vec<Affected>> {
    Ok(axum::Json(host.delete_where(body.filter, body.dry_run).await?))
}
