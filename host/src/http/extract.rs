//! Reads a request's body and query. Each refusal is a [`Problem`].

use crate::Error;
use crate::limits::VALUE;
use crate::text::mend_json;
use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, FromRequest, FromRequestParts, Request};
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use serde::de::DeserializeOwned;

use super::problem::Problem;

/// Enough for a message at its limit, and for attachments at theirs in base64.
pub const BODY_LIMIT: usize = VALUE * 5 / 2;

/// A JSON object, whatever its `Content-Type`. No body at all is `{}`.
pub(super) struct Body<T>(pub T);

impl<S: Send + Sync, T: DeserializeOwned> FromRequest<S> for Body<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &S) -> Result<Self, Problem> {
        object(request, BODY_LIMIT).await.map(Self)
    }
}

/// As [`Body`], for a route with a limit of its own.
pub(super) async fn object<T: DeserializeOwned>(mut request: Request, limit: usize) -> Result<T, Problem> {
    let too_large =
        || Error::TooLarge(format!("the request's body is over the limit of {limit} bytes")).into();
    let length = request
        .headers()
        .get(header::CONTENT_LENGTH)
        .and_then(|length| length.to_str().ok()?.parse::<usize>().ok());
    if length.is_some_and(|length| length > limit) {
        return Err(too_large());
    }
    DefaultBodyLimit::max(limit).apply(&mut request);
    let bytes = Bytes::from_request(request, &()).await.map_err(|rejection| match rejection.status() {
        StatusCode::PAYLOAD_TOO_LARGE => too_large(),
        _ => Problem::malformed(rejection.body_text()),
    })?;
    let json = match bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).trim_ascii_start() {
        [] => b"{}",
        json @ [b'{', ..] => json,
        _ => return Err(Problem::malformed("the request's body must be a JSON object")),
    };
    let json =
        str::from_utf8(json).map_err(|_| Problem::malformed("the request's body is not UTF-8 text"))?;
    serde_json::from_str(&mend_json(json))
        .map_err(|why| Problem::malformed(format!("the request's body is wrong: {why}")))
}

pub(super) struct Query<T>(pub T);

impl<S: Send + Sync, T: DeserializeOwned> FromRequestParts<S> for Query<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        let query = axum::extract::Query::try_from_uri(&parts.uri);
        query.map(|query| Self(query.0)).map_err(|rejection| Problem::malformed(rejection.body_text()))
    }
}
