//! Who may call, and the name under which the journal knows them.

use std::sync::{Arc, LazyLock};

use axum::extract::{FromRequestParts, Path, Request, State};
use axum::http::request::Parts;
use axum::http::{Method, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use subtle::ConstantTimeEq;

use super::problem::Problem;
use super::scoped::OpenRequests;
use crate::{Host, Session};

/// The header in which a client of the socket names its front, such as `cli`.
pub const FRONT_HEADER: &str = "flatrun-front";

/// The user who runs the host. Nobody else can reach the socket.
static OWNER: LazyLock<String> =
    LazyLock::new(|| whoami::username().unwrap_or_else(|_| rustix::process::getuid().as_raw().to_string()));

/// A handle that acts for the store's owner, through `front`.
pub fn as_owner(host: &Host, front: &str) -> Host {
    host.acting_through(front, &OWNER)
}

/// What a listener on TCP needs to tell its callers apart.
pub(super) struct Tokens {
    /// A digest, so that a comparison gives away nothing, not even the length.
    of_host: String,
    open: Arc<OpenRequests>,
}

impl Tokens {
    pub fn new(of_host: &str) -> Arc<Self> {
        Arc::new(Self { of_host: crate::text::sha256(of_host.as_bytes()), open: Arc::default() })
    }

    fn is_hosts(&self, given: &str) -> bool {
        crate::text::sha256(given.as_bytes()).as_bytes().ct_eq(self.of_host.as_bytes()).into()
    }
}

/// Checks the token, if the listener needs one. Then it gives the request an extension, which is a
/// [`Host`] that acts as the caller.
pub(super) async fn authenticate(
    State((host, tokens)): State<(Host, Option<Arc<Tokens>>)>,
    mut request: Request,
    next: Next,
) -> Response {
    let caller = match &tokens {
        None => as_owner(
            &host,
            text(&request, FRONT_HEADER).filter(|front| front.len() <= 128).unwrap_or("socket"),
        ),
        Some(tokens) => {
            let given = text(&request, header::AUTHORIZATION.as_str()).and_then(|text| text.split_once(' '));
            let given = given.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
            match given.map(|(_, token)| token.trim().to_owned()) {
                Some(given) if tokens.is_hosts(&given) => host.acting_through("http", "token"),
                Some(given) => return tokens.open.serve(&host, &given, request, next).await,
                None => {
                    return Problem::unauthorized("send a token as `Authorization: Bearer`").into_response();
                }
            }
        }
    };
    request.extensions_mut().insert(caller);
    next.run(request).await
}

fn text<'a>(request: &'a Request, header: &str) -> Option<&'a str> {
    request.headers().get(header).and_then(|value| value.to_str().ok())
}

/// The caller, and the one parameter of the path.
pub(super) async fn caller_and_name(parts: &mut Parts) -> Result<(Host, String), Problem> {
    let name = Path::<String>::from_request_parts(parts, &()).await;
    let Path(name) = name.map_err(|rejection| Problem::malformed(rejection.body_text()))?;
    Ok((parts.extensions.get::<Host>().expect("`authenticate` runs before the handler").clone(), name))
}

/// The session that the path names, acting as the caller.
pub(super) struct Named(pub Session);

impl<S: Send + Sync> FromRequestParts<S> for Named {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        let (caller, id) = caller_and_name(parts).await?;
        caller.check_session(&id, parts.method == Method::GET)?;
        Ok(Self(caller.session(id)))
    }
}
