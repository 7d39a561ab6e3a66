//! The route of the config's hooks. It takes no token, since a signature stands for one.

use std::time::{Duration, Instant};

use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use futures_util::StreamExt;
use parking_lot::Mutex;
use tokio::sync::Semaphore;

use super::messages::NotOverloaded;
use super::problem::Problem;
use super::reads::json_text;
use super::route::{Route, routes};
use crate::limits::VALUE;
use crate::{Error, Host, Receipt};

/// Bytes that large bodies may hold together. Anyone can send one, and it is checked only once it is whole.
static ROOM: Semaphore = Semaphore::const_new(32 * VALUE);
/// A body up to this size needs no room, so large ones cannot keep the usual ones out.
const SMALL: usize = 64 * 1024;
/// For a whole body, so that one which trickles in cannot keep its room.
const READ_TIME: Duration = Duration::from_secs(30);
/// Anyone can cause a refusal, so at most one is logged in this time.
const BETWEEN_WARNINGS: Duration = Duration::from_secs(1);

pub(super) fn routes() -> Vec<Route> {
    routes![hook]
}

/// Take a webhook's own request as a message
#[utoipa::path(
    post, path = "/hooks/{name}", security(()), params(("name" = String, Path)),
    request_body(content((Object = "application/json"), (Object = "application/x-www-form-urlencoded"))),
    responses((status = 200, body = Receipt,
        description = "It is stored. Slack gets no body, or its challenge, and so does a request that only tests the address.")),
)]
async fn hook(
    State(host): State<Host>,
    Path(name): Path<String>,
    _: NotOverloaded,
    headers: HeaderMap,
    body: Body,
) -> Response {
    let error = match deliver(&host, &name, &headers, body).await {
        Ok(response) => return response,
        Err(error) => error,
    };
    static WARNED: Mutex<Option<Instant>> = Mutex::new(None);
    let mut warned = WARNED.lock();
    if !matches!(error, Error::NotFound(_)) && warned.is_none_or(|at| at.elapsed() >= BETWEEN_WARNINGS) {
        *warned = Some(Instant::now());
        tracing::warn!("the hook {name:.64?} has refused a request: {:?}", error.to_string());
    }
    Problem::without_cause(Problem::from(error).into_response())
}

async fn deliver(host: &Host, name: &str, headers: &HeaderMap, body: Body) -> Result<Response, Error> {
    let texts = Vec::from_iter(
        headers.iter().filter_map(|(name, value)| Some((name, str::from_utf8(value.as_bytes()).ok()?))),
    );
    let request = host.hook(name, texts).await?;
    let length =
        headers.get(header::CONTENT_LENGTH).and_then(|length| length.to_str().ok()?.parse::<usize>().ok());
    request.check_size(length.unwrap_or(0))?;
    let (mut chunks, mut bytes, mut room) = (body.into_data_stream(), Vec::new(), Vec::new());
    let deadline = tokio::time::Instant::now() + READ_TIME;
    let too_slow = |_| Error::Invalid(format!("the body took over {READ_TIME:?} to arrive"));
    while let Some(chunk) = tokio::time::timeout_at(deadline, chunks.next()).await.map_err(too_slow)? {
        let chunk = chunk.map_err(|why| Error::Invalid(format!("the body broke off: {why}")))?;
        request.check_size(bytes.len() + chunk.len())?;
        if bytes.len() + chunk.len() > SMALL {
            let no_room = |_| Error::Unavailable("too many large requests are being read".to_owned());
            room.push(ROOM.try_acquire_many(chunk.len() as u32).map_err(no_room)?);
        }
        bytes.extend_from_slice(&chunk);
    }
    let reply = request.deliver(&bytes).await?;
    Ok(reply.body.map_or_else(|| StatusCode::OK.into_response(), |body| json_text(body.to_string())))
}
