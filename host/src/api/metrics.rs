//! `GET /metrics`.

use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use flatrun::Host;

use super::problem::Problem;

pub(super) async fn scrape(State(host): State<Host>) -> Result<impl IntoResponse, Problem> {
    let text = host.metrics().await?;
    Ok(([(header::CONTENT_TYPE, prometheus_client::encoding::prometheus_text::CONTENT_TYPE)], text))
}
