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
mod route;
mod server;
pub(crate) mod wire;

use std::sync::LazyLock;

use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::http::StatusCode;
use axum::response::IntoResponse;
use flatrun::Host;

pub(crate) use self::access::{FRONT_HEADER, Token, as_owner};
pub(crate) use self::extract::BODY_LIMIT;
pub(crate) use self::history::REPLAY_LIMIT;
use self::problem::Problem;
pub(crate) use self::problem::classify;
use self::route::{Route, routes};
pub(crate) use self::server::{Server, SocketPath, refuse_all};

/// The routes that need the token over TCP. The private socket has some more.
fn routes(is_private: bool) -> Vec<Route> {
    let mut files = vec![
        routes![describe],
        host::routes(),
        reads::routes(),
        messages::routes(),
        controls::routes(),
        history::routes(),
    ];
    files.extend(is_private.then(private_routes));
    files.into_iter().flatten().collect()
}

fn private_routes() -> Vec<Route> {
    cfg_select! {
        feature = "mcp" => mcp::routes(),
        _ => Vec::new(),
    }
}

/// With a token, nothing but health and the inspector's files answers without it.
fn router(host: Host, token: Option<Token>) -> Router {
    route::router(routes(token.is_none()))
        .fallback(async || Problem::no_route())
        .method_not_allowed_fallback(async || {
            Problem::new(StatusCode::METHOD_NOT_ALLOWED, "no-route", "the route does not take this method")
        })
        .layer(DefaultBodyLimit::max(BODY_LIMIT))
        .layer(axum::middleware::from_fn_with_state((host.clone(), token), access::authenticate))
        .merge(route::router(host::open_routes()))
        .merge(inspector::router())
        .with_state(host)
}

/// This description
#[utoipa::path(
    get, path = "/v1/openapi.json",
    responses((status = 200, body = Object, description = "OpenAPI 3.1.")),
)]
async fn describe() -> impl IntoResponse {
    static DOCUMENT: LazyLock<String> = LazyLock::new(|| {
        openapi::document(route::describe(routes(true).into_iter().chain(host::open_routes())))
    });
    reads::json_text(DOCUMENT.clone())
}
