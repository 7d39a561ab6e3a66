//! Routes that read, and the streams of events.

use std::num::NonZeroUsize;

use axum::extract::State;
use axum::http::{HeaderMap, header};
use axum::response::sse::{self, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use flatrun::{
    Event, Events, Grant, Host, Json, KvEntry, Record, SessionList, SessionState, Status, Summary,
};
use serde::Deserialize;
use serde::de::IntoDeserializer;

use super::access::Named;
use super::problem::{Problem, Query, Reply};
use super::wire::Progress;
use super::wire::history::Since;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct After {
    after: Option<u64>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Listing {
    after: Option<String>,
    /// Names, with commas between them.
    state: Option<String>,
    #[serde(default)]
    contains: String,
    limit: Option<NonZeroUsize>,
    #[serde(default)]
    failed: bool,
    since: Option<String>,
    /// When the session `after` failed.
    after_at: Option<u64>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Work {
    work: u64,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Key {
    key: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Extent {
    #[serde(default)]
    full: bool,
}

pub(super) async fn sessions(
    State(host): State<Host>,
    Query(Listing { after, state, contains, limit, failed, since, after_at }): Query<Listing>,
) -> Reply<Vec<Summary>> {
    let states: Vec<SessionState> = state
        .iter()
        .flat_map(|names| names.split(','))
        .map(|name| SessionState::deserialize(name.into_deserializer()))
        .collect::<Result<_, serde::de::value::Error>>()
        .map_err(|why| Problem::malformed(format!("`state` is wrong: {why}")))?;
    let wanted =
        move |id: &str, state| (states.is_empty() || states.contains(&state)) && id.contains(&contains);
    let limit = limit.map_or(usize::MAX, NonZeroUsize::get);
    let list = match failed {
        true if after.is_some() != after_at.is_some() => {
            return Err(Problem::malformed("with `failed`, give `after` and `after_at` together"));
        }
        true => {
            SessionList::Failed { since: Since::time(since.map(Since::Text))?, after: after_at.zip(after) }
        }
        false if since.is_some() || after_at.is_some() => {
            return Err(Problem::malformed("`since` and `after_at` need `failed=true`"));
        }
        false => SessionList::All { after: after.unwrap_or_default() },
    };
    Ok(axum::Json(host.find_sessions(list, limit, wanted).await?))
}

pub(super) async fn children(Named(session): Named, Query(query): Query<Work>) -> Reply<Vec<String>> {
    Ok(axum::Json(session.children(query.work).await?))
}

pub(super) async fn status(Named(session): Named) -> Reply<Status> {
    Ok(axum::Json(session.status().await?))
}

pub(super) async fn grants(Named(session): Named) -> Reply<Vec<Grant>> {
    Ok(axum::Json(session.grants().await?))
}

pub(super) async fn kv(Named(session): Named, Query(query): Query<Key>) -> Reply<Vec<KvEntry>> {
    Ok(axum::Json(session.kv(query.key.as_deref()).await?))
}

pub(super) async fn transcript(Named(session): Named, Query(extent): Query<Extent>) -> Reply<Vec<Json>> {
    Ok(axum::Json(if extent.full { session.transcript().await? } else { session.context().await? }))
}

pub(super) async fn log(Named(session): Named, Query(page): Query<After>) -> Result<Response, Problem> {
    Ok(records(session.log(page.after.unwrap_or(0)).await?))
}

pub(super) async fn host_log(
    State(host): State<Host>,
    Query(page): Query<After>,
) -> Result<Response, Problem> {
    Ok(records(host.log(page.after.unwrap_or(0)).await?))
}

pub(super) async fn events(
    Named(session): Named,
    Query(from): Query<After>,
    headers: HeaderMap,
) -> Result<Response, Problem> {
    Ok(stream(session.events(resume_after(&from, &headers)?)?))
}

pub(super) async fn host_events(
    State(host): State<Host>,
    Query(from): Query<After>,
    headers: HeaderMap,
) -> Result<Response, Problem> {
    host.reachable()?;
    Ok(stream(host.events(resume_after(&from, &headers)?)))
}

/// A browser that reconnects repeats its URL, so the header wins.
fn resume_after(from: &After, headers: &HeaderMap) -> Result<u64, Problem> {
    let Some(last) = headers.get("last-event-id") else { return Ok(from.after.unwrap_or(0)) };
    last.to_str()
        .ok()
        .and_then(|last| last.parse().ok())
        .ok_or_else(|| Problem::malformed("`Last-Event-ID` must be a record's `seq`"))
}

fn stream(events: Events) -> Response {
    let stream = futures_util::stream::unfold(events.with_shared_budget(), async |mut events| {
        let event = loop {
            let (name, progress) = match events.next().await.ok()? {
                Event::Record(record) => {
                    break Ok(sse::Event::default()
                        .event("record")
                        .id(record.seq.to_string())
                        .data(record.json));
                }
                Event::Progress { work, text, .. } => ("progress", Progress { work, text }),
                Event::Reasoning { work, text, .. } => ("reasoning", Progress { work, text }),
                _ => continue,
            };
            break sse::Event::default().event(name).json_data(progress);
        };
        Some((event, events))
    });
    Sse::new(stream).keep_alive(KeepAlive::default()).into_response()
}

fn records(page: Vec<Record>) -> Response {
    let lines: Vec<String> = page.into_iter().map(|record| record.json).collect();
    json_text(format!("[{}]", lines.join(","))).into_response()
}

pub(super) fn json_text(json: String) -> impl IntoResponse {
    ([(header::CONTENT_TYPE, "application/json")], json)
}
