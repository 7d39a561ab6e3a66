//! Routes that read, and the streams of events.

use crate::{Event, Events, Grant, Host, Json, KvEntry, Record, Status};
use axum::extract::State;
use axum::http::{HeaderMap, header};
use axum::response::sse;
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use utoipa::IntoParams;

use super::access::Named;
use super::extract::Query;
use super::openapi::{self, EventsResponse, LastEventId};
use super::problem::{Problem, Reply};
use super::route::{Route, routes};
use super::streams::respond;
use super::wire::Progress;
use crate::Permission::{Approve, Inspect, Read};

pub(super) fn routes() -> Vec<Route> {
    routes![
        status: Read,
        grants: Approve,
        children: Inspect,
        kv: Inspect,
        transcript: Inspect,
        log: Inspect,
        events: Inspect,
        host_log,
        host_events,
    ]
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct After {
    /// Start after the record with this `seq`.
    after: Option<u64>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Work {
    work: u64,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Key {
    /// Only this key of each program.
    key: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Extent {
    /// Every cell, also those that are folded away.
    #[serde(default)]
    full: bool,
}

/// The child sessions that one piece of work opened
#[utoipa::path(
    get, path = "/v1/sessions/{id}/children", params(Work),
    responses((status = 200, body = Vec<String>, description = "An id for each attempt, oldest first.")),
)]
async fn children(Named(session): Named, Query(query): Query<Work>) -> Reply<Vec<String>> {
    Ok(axum::Json(session.children(query.work).await?))
}

/// A session's state, open work, questions and pending messages
#[utoipa::path(
    get, path = "/v1/sessions/{id}",
    responses((status = 200, body = Status, description = "The status.")),
)]
async fn status(Named(session): Named) -> Reply<Status> {
    Ok(axum::Json(session.status().await?))
}

/// What is approved for good in the session, and in the child sessions that are at work below it
#[utoipa::path(
    get, path = "/v1/sessions/{id}/grants",
    responses((status = 200, body = Vec<Grant>, description = "The grants.")),
)]
async fn grants(Named(session): Named) -> Reply<Vec<Grant>> {
    Ok(axum::Json(session.grants().await?))
}

/// A session's KV
#[utoipa::path(
    get, path = "/v1/sessions/{id}/kv", params(Key),
    responses((status = 200, body = Vec<KvEntry>, description = "The entries.")),
)]
async fn kv(Named(session): Named, Query(query): Query<Key>) -> Reply<Vec<KvEntry>> {
    Ok(axum::Json(session.kv(query.key.as_deref()).await?))
}

/// What a model sees of a session
#[utoipa::path(
    get, path = "/v1/sessions/{id}/transcript", params(Extent),
    responses((status = 200, body = Vec<openapi::Cell>, description = "The cells.")),
)]
async fn transcript(Named(session): Named, Query(extent): Query<Extent>) -> Reply<Vec<Json>> {
    Ok(axum::Json(if extent.full { session.transcript().await? } else { session.context().await? }))
}

/// A page of a session's journal
#[utoipa::path(
    get, path = "/v1/sessions/{id}/log", params(After),
    responses((status = 200, body = Vec<openapi::Record>, description = "An empty page is the end.")),
)]
async fn log(Named(session): Named, Query(page): Query<After>) -> Result<Response, Problem> {
    Ok(records(session.log(page.after.unwrap_or(0)).await?))
}

/// A page of the host's own journal
#[utoipa::path(
    get, path = "/v1/log", operation_id = "hostLog", params(After),
    responses((status = 200, body = Vec<openapi::Record>, description = "An empty page is the end.")),
)]
async fn host_log(State(host): State<Host>, Query(page): Query<After>) -> Result<Response, Problem> {
    Ok(records(host.log(page.after.unwrap_or(0)).await?))
}

/// A session's journal as it grows, with the progress of its work
#[utoipa::path(get, path = "/v1/sessions/{id}/events", params(After, LastEventId), responses(EventsResponse))]
async fn events(
    Named(session): Named,
    Query(from): Query<After>,
    headers: HeaderMap,
) -> Result<Response, Problem> {
    Ok(stream(session.events(resume_after(&from, &headers)?)?))
}

/// The host's own journal as it grows
#[utoipa::path(
    get,
    path = "/v1/events",
    operation_id = "hostEvents",
    params(After, LastEventId),
    responses(EventsResponse)
)]
async fn host_events(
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
        let named = |name| sse::Event::default().event(name);
        let event = match events.next().await.ok()? {
            Event::Record(Record { seq, json, .. }) => Ok(named("record").id(seq.to_string()).data(json)),
            Event::Progress { work, text, .. } => named("progress").json_data(Progress { work, text }),
            Event::Reasoning { work, text, .. } => named("reasoning").json_data(Progress { work, text }),
        };
        Some((event, events))
    });
    respond(stream)
}

fn records(page: Vec<Record>) -> Response {
    let lines: Vec<String> = page.into_iter().map(|record| record.json).collect();
    json_text(format!("[{}]", lines.join(",")))
}

pub(super) fn json_text(json: String) -> Response {
    ([(header::CONTENT_TYPE, "application/json")], json).into_response()
}
