//! The routes for what is stored.

use std::collections::BTreeMap;

use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, get, post};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use flatrun::ForkPoint;
use flatrun::limits::COMPONENT;
use flatrun::text::parse_age;
use flatrun::{Error, Host, Replayed, Retried, Status, Undone, Verified};
use futures_util::{Stream, StreamExt, TryStreamExt, stream};

use super::access::{Caller, Named};
use super::controls::{Outcome, answer};
use super::problem::{Body, Problem, Query, Reply, object};
use super::wire::Undo;
use super::wire::history::{Count, Fork, Prune, Replay, Retry, RetryAll, RetryHost, Since};

/// Room for a component at its limit, in base64.
pub(crate) const REPLAY_LIMIT: usize = COMPONENT / 2 * 3;

pub(super) fn routes() -> Vec<(&'static str, MethodRouter<Host>)> {
    vec![
        ("/v1/replay", post(replay_all)),
        ("/v1/verify", get(verify_all)),
        ("/v1/export", get(export_all)),
        ("/v1/import", post(import)),
        ("/v1/prune", post(prune)),
        ("/v1/retry-all", post(retry_host)),
        ("/v1/sessions/{id}/replay", post(replay)),
        ("/v1/sessions/{id}/verify", get(verify)),
        ("/v1/sessions/{id}/export", get(export)),
        ("/v1/sessions/{id}/fork", post(fork)),
        ("/v1/sessions/{id}/retry", post(retry)),
        ("/v1/sessions/{id}/retry-all", post(retry_all)),
        ("/v1/sessions/{id}/undo", get(plan_undo).post(undo)),
    ]
}

async fn plan_undo(Named(session): Named, Query(Undo { turn }): Query<Undo>) -> Reply<Undone> {
    Ok(axum::Json(session.plan_undo(turn).await?))
}

async fn undo(Named(session): Named, Body(Undo { turn }): Body<Undo>) -> Reply<Undone> {
    Ok(axum::Json(session.undo(turn).await?))
}

async fn replay_all(State(host): State<Host>, request: Request) -> Reply<Replayed> {
    Ok(axum::Json(host.replay(programs(request).await?).await?))
}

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

async fn verify_all(State(host): State<Host>) -> Reply<Verified> {
    Ok(axum::Json(host.verify().await?))
}

async fn verify(Named(session): Named) -> Reply<Verified> {
    Ok(axum::Json(session.verify().await?))
}

async fn export_all(State(host): State<Host>) -> Result<Response, Problem> {
    lines(host.export_stream()).await
}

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
    // The caller of a host that is closing goes to the next.
    if !matches!(error, Error::Closing) {
        tracing::warn!("an export failed: {error}");
    }
}

async fn import(Caller(host): Caller, body: axum::body::Body) -> Reply<Count> {
    let chunks =
        body.into_data_stream().map_err(|why| Problem::malformed(format!("the export broke off: {why}")));
    Ok(axum::Json(Count { sessions: host.import_stream(chunks).await? }))
}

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

async fn retry(Named(session): Named, Body(body): Body<Retry>) -> Outcome {
    answer(session.retry(body.turn).await?)
}

async fn retry_all(Named(session): Named, Body(body): Body<RetryAll>) -> Reply<Retried> {
    Ok(axum::Json(session.retry_from(Since::time(body.since)?, body.through).await?))
}

async fn retry_host(Caller(host): Caller, Body(body): Body<RetryHost>) -> Reply<Vec<Retried>> {
    Ok(axum::Json(host.retry_from(Since::time(body.since)?).await?))
}

pub(super) async fn delete(Named(session): Named) -> Reply<Count> {
    Ok(axum::Json(Count { sessions: session.delete().await? }))
}

async fn prune(Caller(host): Caller, Body(body): Body<Prune>) -> Reply<Count> {
    let sessions = match body.older_than {
        Some(age) => {
            host.prune(parse_age(&age).map_err(|why| Error::Invalid(format!("the age {why}")))?).await?
        }
        None => host.prune_expired().await?,
    };
    Ok(axum::Json(Count { sessions }))
}
