//! Routes about the host itself.

use crate::{Error, Host, Permission, ScheduleSummary};
use axum::Extension;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use prometheus_client::encoding::prometheus_text;
use serde::Serialize;
use utoipa::ToSchema;

use super::problem::{Problem, Reply};
use super::route::{Route, routes};
use super::wire::Fault;

pub(super) fn routes() -> Vec<Route> {
    routes![metrics: Permission::Metrics, adopt: Permission::Deploy, schedules]
}

/// The routes that need no token.
pub(super) fn open_routes() -> Vec<Route> {
    routes![health]
}

#[derive(Serialize, ToSchema)]
struct Done {
    status: &'static str,
}

/// The host's metrics
#[utoipa::path(
    get, path = "/metrics",
    responses((status = 200, body = String, description = "Prometheus's text format, 0.0.4.")),
)]
async fn metrics(State(host): State<Host>) -> Result<impl IntoResponse, Problem> {
    Ok(([(header::CONTENT_TYPE, prometheus_text::CONTENT_TYPE)], host.metrics().await?))
}

/// Put the programs of this host's config in force on every host that shares the store
#[utoipa::path(
    post, path = "/v1/adopt",
    responses((status = 200, body = Done, description = "They are in force. The `status` is `adopted`.")),
)]
async fn adopt(Extension(host): Extension<Host>) -> Reply<Done> {
    host.adopt().await?;
    Ok(axum::Json(Done { status: "adopted" }))
}

/// The config's schedules, with their next firings
#[utoipa::path(
    get, path = "/v1/schedules",
    responses((status = 200, body = Vec<ScheduleSummary>, description = "In the config's order.")),
)]
async fn schedules(State(host): State<Host>) -> Reply<Vec<ScheduleSummary>> {
    Ok(axum::Json(host.schedules().await?))
}

/// Whether the host takes work
#[utoipa::path(
    get, path = "/healthz", security(()),
    responses(
        (status = 200, body = Done, description = "It does. The `status` is `ok`."),
        (status = 503, body = Fault, description = "It does not."),
    ),
)]
async fn health(State(host): State<Host>) -> Reply<Done> {
    // Anyone may call this route, so it does not pass on the cause, which may name files or servers.
    match host.health() {
        Ok(()) => Ok(axum::Json(Done { status: "ok" })),
        Err(Error::Unavailable(_)) => {
            Err(Error::Unavailable("the host has lost touch with its database".to_owned()).into())
        }
        Err(_) => {
            Err(Problem::new(StatusCode::SERVICE_UNAVAILABLE, "closing", "the host takes no more work"))
        }
    }
}
