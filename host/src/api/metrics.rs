//! `GET /metrics`.

use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;

use super::problem::Problem;
use crate::Host;

pub(super) async fn scrape(State(host): State<Host>) -> Result<impl IntoResponse, Problem> {
    let text = host.runtime().read(|runtime| runtime.telemetry.metrics().text(runtime)).await?;
    Ok(([(header::CONTENT_TYPE, prometheus_client::encoding::prometheus_text::CONTENT_TYPE)], text))
}
