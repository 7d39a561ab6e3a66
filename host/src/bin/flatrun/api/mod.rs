//! The HTTP API, on the private socket and on TCP. It translates, and holds no rule.
//!
//! A route is a handler with a `#[utoipa::path]` attribute, named in the `routes()` of its file.
//! The router and the OpenAPI document are both made from those lists.

mod access;
mod controls;
mod extract;
mod history;
mod host;
mod inspector;
#[cfg(feature = "mcp")]
mod mcp;
mod messages;
mod openapi;
mod problem;
mod reads;
mod server;
pub(crate) mod wire;

use std::sync::LazyLock;

use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::http::StatusCode;
use axum::response::IntoResponse;
use flatrun::Host;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

pub(crate) use self::access::{FRONT_HEADER, Token, as_owner};
pub(crate) use self::extract::BODY_LIMIT;
pub(crate) use self::history::REPLAY_LIMIT;
use self::problem::Problem;
pub(crate) use self::problem::classify;
pub(crate) use self::server::{Server, SocketPath, refuse_all};

/// The routes that need the token over TCP. The private socket has some more.
fn routes(is_private: bool) -> OpenApiRouter<Host> {
    let routes = OpenApiRouter::default()
        .routes(routes!(describe))
        .merge(host::routes())
        .merge(reads::routes())
        .merge(messages::routes())
        .merge(controls::routes())
        .merge(history::routes());
    match is_private {
        #[cfg(feature = "mcp")]
        true => routes.merge(mcp::routes()),
        _ => routes,
    }
}

/// With a token, nothing but health and the inspector's files answers without it.
fn router(host: Host, token: Option<Token>) -> Router {
    Router::from(routes(token.is_none()))
        .fallback(async || Problem::no_route())
        .method_not_allowed_fallback(async || {
            Problem::new(StatusCode::METHOD_NOT_ALLOWED, "no-route", "the route does not take this method")
        })
        .layer(DefaultBodyLimit::max(BODY_LIMIT))
        .layer(axum::middleware::from_fn_with_state((host.clone(), token), access::authenticate))
        .merge(host::open_routes())
        .merge(inspector::router())
        .with_state(host)
}

/// This description
#[utoipa::path(
    get, path = "/v1/openapi.json",
    responses((status = 200, body = Object, description = "OpenAPI 3.1.")),
)]
async fn describe() -> impl IntoResponse {
    static DOCUMENT: LazyLock<String> =
        LazyLock::new(|| openapi::document(routes(true).merge(host::open_routes()).into_openapi()));
    reads::json_text(DOCUMENT.clone())
}
