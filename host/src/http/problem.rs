//! Errors as HTTP responses.

use crate::Error;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};

use super::wire::Fault;

pub(super) type Reply<T> = Result<axum::Json<T>, Problem>;

#[derive(Clone)]
pub(super) struct Problem(StatusCode, Fault);

impl Problem {
    pub fn new(status: StatusCode, error: &str, message: impl Into<String>) -> Self {
        Self(status, Fault { error: error.to_owned(), message: message.into() })
    }

    pub fn no_route() -> Self {
        Self::new(StatusCode::NOT_FOUND, "no-route", "there is no such route")
    }

    pub fn unauthorized(message: &str) -> Self {
        Self::new(StatusCode::UNAUTHORIZED, "unauthorized", message)
    }

    /// For a scoped token, or for no token. The cause of a fault of the host's may name its files, servers or sessions.
    pub fn without_cause(response: Response) -> Response {
        match response.extensions().get::<Self>() {
            Some(Self(status, Fault { error, .. })) => {
                Self::new(*status, error, "the host cannot do this now").into_response()
            }
            None => response,
        }
    }

    pub fn malformed(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "malformed", message)
    }
}

/// An error's status, and the name that callers match on.
pub fn classify(error: &Error) -> (StatusCode, &'static str) {
    match error {
        Error::Invalid(_) => (StatusCode::BAD_REQUEST, "invalid"),
        Error::UnknownDelivery(_) => (StatusCode::BAD_REQUEST, "unknown-delivery"),
        Error::UnknownSession(_) => (StatusCode::NOT_FOUND, "unknown-session"),
        Error::NotFound(_) => (StatusCode::NOT_FOUND, "not-found"),
        Error::Conflict(_) => (StatusCode::CONFLICT, "conflict"),
        Error::TooLarge(_) => (StatusCode::PAYLOAD_TOO_LARGE, "too-large"),
        Error::InboxFull(_) => (StatusCode::TOO_MANY_REQUESTS, "inbox-full"),
        Error::Forbidden(_) => (StatusCode::FORBIDDEN, "forbidden"),
        Error::BadSignature(_) => (StatusCode::FORBIDDEN, "bad-signature"),
        Error::Unroutable(_) => (StatusCode::UNPROCESSABLE_ENTITY, "unroutable"),
        Error::UnknownWorker(_) => (StatusCode::NOT_FOUND, "unknown-worker"),
        Error::Undeclared(_) => (StatusCode::CONFLICT, "undeclared"),
        Error::TaskOver => (StatusCode::CONFLICT, "task-over"),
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
        let mut response = (self.0, axum::Json(&self.1)).into_response();
        if self.0 == StatusCode::UNAUTHORIZED {
            response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        } else if self.0.is_server_error() {
            response.extensions_mut().insert(self);
        }
        response
    }
}
