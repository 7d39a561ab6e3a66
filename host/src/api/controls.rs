//! Routes for controls. Each answers with the `control-outcome`, whatever its status.

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use flatrun::{ControlOutcome, ControlStatus};
use serde::Deserialize;

use super::access::Named;
use super::problem::{Body, Problem, Query};
use super::reads::json_text;
use super::wire;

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

pub(super) async fn stop(
    Named(session): Named,
    Body(wire::Stop { turn, reason, hold }): Body<wire::Stop>,
) -> Outcome {
    answer(session.stop_with(turn, reason.as_deref(), hold).await?)
}

pub(super) async fn withdraw(Named(session): Named, Body(body): Body<wire::Withdraw>) -> Outcome {
    answer(session.withdraw(&body.id).await?)
}

pub(super) async fn dismiss(Named(session): Named, Body(wire::Dismiss {}): Body<wire::Dismiss>) -> Outcome {
    answer(session.dismiss().await?)
}

pub(super) async fn settle(Named(session): Named, Body(body): Body<wire::Settle>) -> Outcome {
    answer(session.settle(body.id.as_deref(), &body.restart, body.payload).await?)
}

pub(super) async fn resume(Named(session): Named, Body(body): Body<wire::Resume>) -> Outcome {
    answer(session.resume(body.id.as_deref(), body.fuel).await?)
}

pub(super) async fn approve(Named(session): Named, Body(body): Body<wire::Approve>) -> Outcome {
    answer(session.approve(body.id.as_deref(), body.always).await?)
}

pub(super) async fn deny(Named(session): Named, Body(body): Body<wire::Deny>) -> Outcome {
    answer(session.deny(body.id.as_deref(), body.reason.as_deref()).await?)
}

pub(super) async fn revoke(Named(session): Named, Body(body): Body<wire::Revoke>) -> Outcome {
    answer(session.revoke(body.grant.as_deref()).await?)
}

pub(super) async fn compact(Named(session): Named, Body(body): Body<wire::Compact>) -> Outcome {
    answer(session.compact(body.id.as_deref(), body.focus.as_deref()).await?)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Asked {
    command: String,
}

pub(super) async fn fold(Named(session): Named, Query(asked): Query<Asked>) -> Result<Response, Problem> {
    Ok(json_text(
        session.folded(&asked.command).await?.map_or_else(|| "null".to_owned(), |record| record.json),
    )
    .into_response())
}
