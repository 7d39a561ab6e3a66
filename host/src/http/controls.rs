//! Routes for controls. Each answers with the `control-outcome`, whatever its status.

use crate::{ControlOutcome, ControlStatus, Permission};
use axum::http::StatusCode;
use axum::response::Response;
use serde::Deserialize;
use utoipa::IntoParams;

use super::access::Named;
use super::extract::{Body, Query};
use super::openapi::{self, ControlResponses};
use super::problem::Problem;
use super::reads::json_text;
use super::route::{Route, routes};
use super::wire::{Approve, Compact, Deny, Dismiss, Resume, Retry, Revoke, Settle, Stop, Withdraw};

pub(super) fn routes() -> Vec<Route> {
    routes![
        stop: Permission::Stop,
        withdraw: Permission::Stop,
        settle: Permission::Answer,
        approve: Permission::Approve,
        deny: Permission::Approve,
        revoke: Permission::Approve,
        dismiss,
        resume,
        compact,
        retry,
        fold,
    ]
}

pub(super) type Outcome = Result<(StatusCode, axum::Json<ControlOutcome>), Problem>;

pub(super) fn answer(outcome: ControlOutcome) -> Outcome {
    let status = match (outcome.status, outcome.outcome.as_str()) {
        (ControlStatus::Accepted, _) => StatusCode::OK,
        (_, "unknown-session") => StatusCode::NOT_FOUND,
        (_, "unknown-restart" | "invalid") => StatusCode::BAD_REQUEST,
        (_, "lane-full") => StatusCode::TOO_MANY_REQUESTS,
        _ => StatusCode::CONFLICT,
    };
    Ok((status, axum::Json(outcome)))
}

/// End the turn and all that the session has started
#[utoipa::path(post, path = "/v1/sessions/{id}/stop", request_body = Stop, responses(ControlResponses))]
async fn stop(Named(session): Named, Body(Stop { turn, reason, hold }): Body<Stop>) -> Outcome {
    answer(session.stop_with(turn, reason.as_deref(), hold).await?)
}

/// Take a pending message back
#[utoipa::path(
    post, path = "/v1/sessions/{id}/withdraw", request_body = Withdraw,
    responses(ControlResponses),
)]
async fn withdraw(Named(session): Named, Body(body): Body<Withdraw>) -> Outcome {
    answer(session.withdraw(&body.id).await?)
}

/// Take the session's aborted turns and rejected messages off the list of failures
#[utoipa::path(post, path = "/v1/sessions/{id}/dismiss", request_body = Dismiss, responses(ControlResponses))]
async fn dismiss(Named(session): Named, Body(Dismiss {}): Body<Dismiss>) -> Outcome {
    answer(session.dismiss().await?)
}

/// Settle an obligation
#[utoipa::path(post, path = "/v1/sessions/{id}/settle", request_body = Settle, responses(ControlResponses))]
async fn settle(Named(session): Named, Body(body): Body<Settle>) -> Outcome {
    answer(session.settle(body.id.as_deref(), &body.restart, body.payload).await?)
}

/// Lift a pause
#[utoipa::path(post, path = "/v1/sessions/{id}/resume", request_body = Resume, responses(ControlResponses))]
async fn resume(Named(session): Named, Body(body): Body<Resume>) -> Outcome {
    answer(session.resume(body.id.as_deref(), body.fuel).await?)
}

/// Let work start
#[utoipa::path(post, path = "/v1/sessions/{id}/approve", request_body = Approve, responses(ControlResponses))]
async fn approve(Named(session): Named, Body(body): Body<Approve>) -> Outcome {
    answer(session.approve(body.id.as_deref(), body.always).await?)
}

/// Seal work as denied
#[utoipa::path(post, path = "/v1/sessions/{id}/deny", request_body = Deny, responses(ControlResponses))]
async fn deny(Named(session): Named, Body(body): Body<Deny>) -> Outcome {
    answer(session.deny(body.id.as_deref(), body.reason.as_deref()).await?)
}

/// Remove a grant from the session and from the child sessions that are at work below it
#[utoipa::path(post, path = "/v1/sessions/{id}/revoke", request_body = Revoke, responses(ControlResponses))]
async fn revoke(Named(session): Named, Body(body): Body<Revoke>) -> Outcome {
    answer(session.revoke(body.grant.as_deref()).await?)
}

/// Ask for a fold
#[utoipa::path(post, path = "/v1/sessions/{id}/compact", request_body = Compact, responses(ControlResponses))]
async fn compact(Named(session): Named, Body(body): Body<Compact>) -> Outcome {
    answer(session.compact(body.id.as_deref(), body.focus.as_deref()).await?)
}

/// Run a held event, rejected messages or an aborted turn again
#[utoipa::path(post, path = "/v1/sessions/{id}/retry", request_body = Retry, responses(ControlResponses))]
async fn retry(Named(session): Named, Body(body): Body<Retry>) -> Outcome {
    answer(session.retry(body.turn).await?)
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Asked {
    /// The `id` in the outcome of `compact`.
    command: String,
}

/// Wait for the terminal record of a fold
#[utoipa::path(
    get, path = "/v1/sessions/{id}/fold", params(Asked),
    responses((status = 200, body = Option<openapi::Record>,
        description = "`null` if the session can go no further by itself.")),
)]
async fn fold(Named(session): Named, Query(asked): Query<Asked>) -> Result<Response, Problem> {
    let record = session.folded(&asked.command).await?;
    Ok(json_text(record.map_or_else(|| "null".to_owned(), |record| record.json)))
}
