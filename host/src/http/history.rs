//! The routes for what is stored.

use std::collections::BTreeMap;

use crate::limits::COMPONENT;
use crate::text::parse_age;
use crate::{Error, ForkPoint, Host, Replayed, Retried, Status, Undone, Verified};
use axum::extract::{Extension, Request, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::{Stream, StreamExt, TryStreamExt, stream};

use super::access::Named;
use super::extract::{Body, Query, object};
use super::openapi::ExportResponse;
use super::problem::{Problem, Reply};
use super::route::{Route, routes};
use super::wire::Undo;
use super::wire::history::{Count, Fork, Prune, Replay, RetryAll, RetryHost, Since};

/// Enough for a component at its limit, in base64.
pub const REPLAY_LIMIT: usize = COMPONENT / 2 * 3;

pub(super) fn routes() -> Vec<Route> {
    routes![
        plan_undo, undo, replay_all, replay, verify_all, verify: crate::Permission::Inspect, export_all, export, import, fork, retry_all,
        retry_host, delete, prune
    ]
}

/// What an undo would do now
#[utoipa::path(
    get, path = "/v1/sessions/{id}/undo", operation_id = "planUndo", params(Undo),
    responses((status = 200, body = Undone, description = "The plan.")),
)]
async fn plan_undo(Named(session): Named, Query(Undo { turn }): Query<Undo>) -> Reply<Undone> {
    Ok(axum::Json(session.plan_undo(turn).await?))
}

/// Take back what the file tools changed in one turn
#[utoipa::path(
    post, path = "/v1/sessions/{id}/undo", request_body = Undo,
    responses((status = 200, body = Undone, description = "What was done.")),
)]
async fn undo(Named(session): Named, Body(Undo { turn }): Body<Undo>) -> Reply<Undone> {
    Ok(axum::Json(session.undo(turn).await?))
}

/// Run the recorded runs of every session again, with no effect
#[utoipa::path(
    post, path = "/v1/replay", operation_id = "replayAll", request_body = Replay,
    responses((status = 200, body = Replayed, description = "What differs.")),
)]
async fn replay_all(State(host): State<Host>, request: Request) -> Reply<Replayed> {
    Ok(axum::Json(host.replay(programs(request).await?).await?))
}

/// Run the recorded runs of a session again, with no effect
#[utoipa::path(
    post, path = "/v1/sessions/{id}/replay", request_body = Replay,
    responses((status = 200, body = Replayed, description = "What differs.")),
)]
async fn replay(Named(session): Named, request: Request) -> Reply<Replayed> {
    Ok(axum::Json(session.replay(programs(request).await?).await?))
}

async fn programs(request: Request) -> Result<BTreeMap<String, Vec<u8>>, Problem> {
    let Replay { with } = object(request, REPLAY_LIMIT).await?;
    let decode = |(name, data): (String, String)| match BASE64_STANDARD.decode(data) {
        Ok(bytes) => Ok((name, bytes)),
        Err(why) => Err(Problem::malformed(format!("the component for `{name}` is not base64: {why}"))),
    };
    with.into_iter().map(decode).collect()
}

/// Rebuild the tables of every session from the journal, and compare
#[utoipa::path(
    get, path = "/v1/verify", operation_id = "verifyAll",
    responses((status = 200, body = Verified, description = "What is damaged.")),
)]
async fn verify_all(State(host): State<Host>) -> Reply<Verified> {
    Ok(axum::Json(host.verify().await?))
}

/// Rebuild the tables of a session from the journal, and compare
#[utoipa::path(
    get, path = "/v1/sessions/{id}/verify",
    responses((status = 200, body = Verified, description = "What is damaged.")),
)]
async fn verify(Named(session): Named) -> Reply<Verified> {
    Ok(axum::Json(session.verify().await?))
}

/// Export every session, with child sessions, components and attachments
#[utoipa::path(get, path = "/v1/export", operation_id = "exportAll", responses(ExportResponse))]
async fn export_all(State(host): State<Host>) -> Result<Response, Problem> {
    lines(host.export_stream()).await
}

/// Export a session, with child sessions, components and attachments
#[utoipa::path(get, path = "/v1/sessions/{id}/export", responses(ExportResponse))]
async fn export(Named(session): Named) -> Result<Response, Problem> {
    lines(session.export_stream()?).await
}

/// A failure after the first chunk can only break the connection, so its cause goes to the log.
async fn lines(
    export: impl Stream<Item = Result<Vec<u8>, Error>> + Send + 'static,
) -> Result<Response, Problem> {
    let mut export = export.fuse().boxed();
    let first = export.try_next().await?;
    let body =
        axum::body::Body::from_stream(stream::iter(first.map(Ok)).chain(export.inspect_err(log_break)));
    Ok(([(header::CONTENT_TYPE, "application/jsonl")], body).into_response())
}

fn log_break(error: &Error) {
    // A host that is closing has not failed. Its client starts over with the next host.
    if !matches!(error, Error::Closing) {
        tracing::warn!("an export failed: {error}");
    }
}

/// Store all the sessions of an export, or none
#[utoipa::path(
    post, path = "/v1/import", request_body(content = String, content_type = "application/jsonl"),
    responses((status = 200, body = Count, description = "How many were stored.")),
)]
async fn import(Extension(host): Extension<Host>, body: axum::body::Body) -> Reply<Count> {
    let chunks =
        body.into_data_stream().map_err(|why| Problem::malformed(format!("the export broke off: {why}")));
    Ok(axum::Json(Count { sessions: host.import_stream(chunks).await? }))
}

/// Make a new session from this one, as it was at the end of a turn
#[utoipa::path(
    post, path = "/v1/sessions/{id}/fork", request_body = Fork,
    responses((status = 201, body = Status, description = "The new session.")),
)]
async fn fork(
    Named(session): Named,
    Body(body): Body<Fork>,
) -> Result<(StatusCode, axum::Json<Status>), Problem> {
    let point = match (body.turn, body.at) {
        (None, None) => ForkPoint::Latest,
        (Some(turn), None) => ForkPoint::Turn(turn),
        (None, Some(seq)) => ForkPoint::Record(seq),
        (Some(_), Some(_)) => return Err(Problem::malformed("give `turn` or `at`, and not both")),
    };
    Ok((StatusCode::CREATED, axum::Json(session.fork_at(&body.session, point).await?)))
}

/// Retry every failure of a session, oldest first, and wait
#[utoipa::path(
    post, path = "/v1/sessions/{id}/retry-all", operation_id = "retryAll", request_body = RetryAll,
    responses((status = 200, body = Retried, description = "What came of it. It may not be mended.")),
)]
async fn retry_all(Named(session): Named, Body(body): Body<RetryAll>) -> Reply<Retried> {
    Ok(axum::Json(session.retry_from(Since::time(body.since)?, body.through).await?))
}

/// Retry every failure of every failed session, or of those that a filter means, and wait
#[utoipa::path(
    post, path = "/v1/retry-all", operation_id = "retryAllSessions", request_body = RetryHost,
    responses((status = 200, body = Vec<Retried>,
        description = "What came of each session. Some may not be mended.")),
)]
async fn retry_host(Extension(host): Extension<Host>, Body(body): Body<RetryHost>) -> Reply<Vec<Retried>> {
    let since = Since::time(body.since)?;
    if body.filter.is_none() && !body.dry_run {
        return Ok(axum::Json(host.retry_from(since).await?));
    }
    let mut filter = body.filter.unwrap_or_default();
    filter.failed_since = filter.failed_since.max(Some(since));
    Ok(axum::Json(host.retry_where(filter, body.dry_run).await?))
}

/// Stop a session, and delete it with its child sessions
#[utoipa::path(
    delete, path = "/v1/sessions/{id}",
    responses((status = 200, body = Count, description = "How many were deleted.")),
)]
async fn delete(Named(session): Named) -> Reply<Count> {
    Ok(axum::Json(Count { sessions: session.delete().await? }))
}

/// Delete the sessions that are old and have nothing open
#[utoipa::path(
    post, path = "/v1/prune", request_body = Prune,
    responses((status = 200, body = Count, description = "How many were deleted.")),
)]
async fn prune(Extension(host): Extension<Host>, Body(body): Body<Prune>) -> Reply<Count> {
    let bad_age = |why| Error::Invalid(format!("the age {why}"));
    let sessions = match body.older_than {
        Some(age) => host.prune(parse_age(&age).map_err(bad_age)?).await?,
        None => host.prune_expired().await?,
    };
    Ok(axum::Json(Count { sessions }))
}
