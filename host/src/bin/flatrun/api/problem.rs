//! Errors as HTTP responses.

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use flatrun::Error;

use super::wire::Fault;

pub(super) type Reply<T> = Result<axum::Json<T>, Problem>;

pub(super) struct Problem(StatusCode, Fault);

impl Problem {
    pub fn new(status: StatusCode, error: &str, message: impl Into<String>) -> Self {
        Self(status, Fault { error: error.to_owned(), message: message.into() })
    }

    pub fn no_route() -> Self {
        Self::new(StatusCode::NOT_FOUND, "no-route", "there is no such route")
    }

    pub fn malformed(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "malformed", message)
    }
}

/// An error's status, and the name that callers match on.
pub(crate) fn classify(error: &Error) -> (StatusCode, &'static str) {
    match error {
        Error::Invalid(_) => (StatusCode::BAD_REQUEST, "invalid"),
        Error::UnknownDelivery(_) => (StatusCode::BAD_REQUEST, "unknown-delivery"),
        Error::UnknownSession(_) => (StatusCode::NOT_FOUND, "unknown-session"),
        Error::NotFound(_) => (StatusCode::NOT_FOUND, "not-found"),
        Error::Conflict(_) => (StatusCode::CONFLICT, "conflict"),
        Error::TooLarge(_) => (StatusCode::PAYLOAD_TOO_LARGE, "too-large"),
        Error::InboxFull(_) => (StatusCode::TOO_MANY_REQUESTS, "inbox-full"),
        Error::Config(_) => (StatusCode::INTERNAL_SERVER_ERROR, "config"),
        Error::Unavailable(_) => (StatusCode::SERVICE_UNAVAILABLE, "unavailable"),
        Error::Closing => (StatusCode::SERVICE_UNAVAILABLE, "closing"),
        _ => (StatusCode::INTERNAL_SERVER_ERROR, "store"),
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let (status, name) = classify(&error);
        Self::new(status, name, error.to_string())
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        (self.0, axum::Json(self.1)).into_response()
    }
}
