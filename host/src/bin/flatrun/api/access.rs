//! Who may call, and the name under which the journal knows them.

use std::sync::{Arc, LazyLock};

use axum::extract::{FromRequestParts, Path, Request, State};
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use flatrun::{Host, Session};
use subtle::ConstantTimeEq;

use super::problem::Problem;

/// The header in which a client of the socket names its front, such as `cli`.
pub(crate) const FRONT_HEADER: &str = "flatrun-front";

/// The user who runs the host. Nobody else can reach the socket.
static OWNER: LazyLock<String> =
    LazyLock::new(|| whoami::username().unwrap_or_else(|_| rustix::process::getuid().as_raw().to_string()));

/// A handle that acts for the store's owner, through `front`.
pub(crate) fn as_owner(host: &Host, front: &str) -> Host {
    host.acting_through(front, &OWNER)
}

/// Kept as a digest, so that a comparison gives away nothing, not even the length.
#[derive(Clone)]
pub(crate) struct Token(Arc<str>);

impl Token {
    pub fn new(token: &str) -> Self {
        Self(flatrun::text::sha256(token.as_bytes()).into())
    }

    fn accepts(&self, authorization: &str) -> bool {
        let given = authorization.split_once(' ').filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
        given.is_some_and(|(_, given)| Self::new(given.trim()).0.as_bytes().ct_eq(self.0.as_bytes()).into())
    }
}

/// Checks the token, if the listener has one. Then it gives the request an extension, which is a
/// [`Host`] that acts as the caller.
pub(super) async fn authenticate(
    State((host, token)): State<(Host, Option<Token>)>,
    mut request: Request,
    next: Next,
) -> Response {
    let headers = request.headers();
    let text = |name| headers.get(name).and_then(|value| value.to_str().ok());
    let host = match token {
        None => as_owner(&host, text(FRONT_HEADER).filter(|front| front.len() <= 128).unwrap_or("socket")),
        Some(token) if text(header::AUTHORIZATION.as_str()).is_some_and(|given| token.accepts(given)) => {
            host.acting_through("http", "token")
        }
        Some(_) => {
            let why = "send the host's token as `Authorization: Bearer`";
            let problem = Problem::new(StatusCode::UNAUTHORIZED, "unauthorized", why);
            return ([(header::WWW_AUTHENTICATE, "Bearer")], problem).into_response();
        }
    };
    request.extensions_mut().insert(host);
    next.run(request).await
}

/// The session that the path names, acting as the caller.
pub(super) struct Named(pub Session);

impl<S: Send + Sync> FromRequestParts<S> for Named {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
        let Path(id) = Path::<String>::from_request_parts(parts, state)
            .await
            .map_err(|rejection| Problem::malformed(rejection.body_text()))?;
        let caller: &Host = parts.extensions.get().expect("`authenticate` runs before the handler");
        Ok(Self(caller.session(id)))
    }
}
