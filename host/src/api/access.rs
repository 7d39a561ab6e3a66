//! Who may call, and the name under which the journal knows them.

use std::sync::{Arc, LazyLock};

use axum::extract::{FromRequestParts, Path, Request, State};
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use subtle::ConstantTimeEq;

use super::problem::Problem;
use crate::{Host, Session};

/// On the socket, a client says with this which front it is.
pub(crate) const FRONT_HEADER: &str = "flatrun-front";

/// Only the store's owner can reach the socket, and that is who runs the host.
static OWNER: LazyLock<String> =
    LazyLock::new(|| whoami::username().unwrap_or_else(|_| rustix::process::getuid().as_raw().to_string()));

pub(crate) fn local_actor(front: &str) -> String {
    format!("{front}:{}", *OWNER)
}

/// Kept as a digest, so that a comparison gives away nothing, not even the length.
#[derive(Clone)]
pub(crate) struct Token(Arc<str>);

#[derive(Clone)]
pub(super) struct Actor(pub String);

impl Token {
    pub fn new(token: &str) -> Self {
        Self(flatrun_kernel::digest(token.as_bytes()).into())
    }

    fn accepts(&self, authorization: &str) -> bool {
        let given = authorization.split_once(' ').filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
        given.is_some_and(|(_, given)| Self::new(given.trim()).0.as_bytes().ct_eq(self.0.as_bytes()).into())
    }
}

pub(super) async fn admit(State(token): State<Option<Token>>, mut request: Request, next: Next) -> Response {
    let headers = request.headers();
    let text = |name| headers.get(name).and_then(|value| value.to_str().ok());
    let actor = match token {
        None => local_actor(text(FRONT_HEADER).filter(|front| front.len() <= 128).unwrap_or("socket")),
        Some(token) if text(header::AUTHORIZATION.as_str()).is_some_and(|given| token.accepts(given)) => {
            "http:token".to_owned()
        }
        Some(_) => {
            let problem = Problem::new(
                StatusCode::UNAUTHORIZED,
                "unauthorized",
                "send the host's token as `Authorization: Bearer`",
            );
            return ([(header::WWW_AUTHENTICATE, "Bearer")], problem).into_response();
        }
    };
    request.extensions_mut().insert(Actor(actor));
    next.run(request).await
}

/// The session that the path names, with the caller as its actor.
pub(super) struct Named(pub Session);

impl FromRequestParts<Host> for Named {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, host: &Host) -> Result<Self, Problem> {
        let id = Path::<String>::from_request_parts(parts, host)
            .await
            .map_err(|rejection| Problem::malformed(rejection.body_text()))?;
        let actor = parts.extensions.remove::<Actor>().map(|actor| actor.0).unwrap_or_default();
        Ok(Self(host.session(id.0).with_actor(actor)))
    }
}
