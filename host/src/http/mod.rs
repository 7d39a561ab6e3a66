//! The HTTP API and the inspector, on the store's private socket and on TCP.

// This module translates, holds no rule, and uses only what the crate exports. A route is a handler with a
// `#[utoipa::path]` attribute, named in the `routes()` of its file. The router and the OpenAPI document are both
// made from those lists.

mod access;
mod adoptions;
mod ag_ui;
mod controls;
mod extract;
mod history;
mod hooks;
mod host;
mod inspector;
mod listing;
#[cfg(feature = "mcp")]
mod mcp;
mod messages;
mod openapi;
mod problem;
mod programs;
mod reads;
mod route;
mod scoped;
mod server;
mod streams;
mod tokens;
#[doc(hidden)]
pub mod wire;
mod workers;

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::http::{Method, StatusCode, header};
use axum::response::IntoResponse;
use tower_http::cors::{AllowHeaders, AllowOrigin, CorsLayer};

use self::access::Tokens;
use self::problem::Problem;
use self::route::{Opening, Route, routes};
pub use self::server::Server;
// What the `flatrun` command shares with the server. It is no part of the API.
#[doc(hidden)]
pub use self::{
    access::FRONT_HEADER, access::as_owner, extract::BODY_LIMIT, history::REPLAY_LIMIT, problem::classify,
    server::SocketPath, server::refuse_all,
};
use crate::Host;

/// How long a browser may remember that an origin is allowed.
const PREFLIGHT_AGE: Duration = Duration::from_secs(600);

/// The routes that need the token over TCP. The private socket has some more.
fn routes(is_private: bool) -> Vec<Route> {
    let mut files = vec![
        routes![describe: Opening::AnyToken],
        host::routes(),
        listing::routes(),
        reads::routes(),
        messages::routes(),
        controls::routes(),
        history::routes(),
        adoptions::routes(),
        programs::routes(),
        streams::routes(),
        ag_ui::routes(),
        tokens::routes(),
        workers::routes(),
    ];
    files.extend(is_private.then(private_routes));
    files.into_iter().flatten().collect()
}

/// The routes that need no token.
fn open_routes() -> impl Iterator<Item = Route> {
    host::open_routes().into_iter().chain(hooks::routes())
}

fn private_routes() -> Vec<Route> {
    cfg_select! {
        feature = "mcp" => mcp::routes(),
        _ => Vec::new(),
    }
}

/// With `tokens`, nothing but health, hooks and the inspector's files answers without one.
fn router(host: Host, tokens: Option<Arc<Tokens>>) -> Router {
    let is_private = tokens.is_none();
    let routes = routes(is_private).into_iter().map(|route| if is_private { route } else { route.guarded() });
    let router = route::router(routes)
        .fallback(async || Problem::no_route())
        .method_not_allowed_fallback(async || {
            Problem::new(StatusCode::METHOD_NOT_ALLOWED, "no-route", "the route does not take this method")
        })
        .layer(DefaultBodyLimit::max(BODY_LIMIT))
        .layer(axum::middleware::from_fn_with_state((host.clone(), tokens), access::authenticate))
        .merge(route::router(open_routes()))
        .merge(inspector::router())
        .with_state(host.clone());
    if is_private { router } else { router.layer(for_allowed_origins(host)) }
}

fn for_allowed_origins(host: Host) -> CorsLayer {
    CorsLayer::new()
        .allow_origin(AllowOrigin::predicate(move |origin, _| {
            origin.to_str().is_ok_and(|it| host.allows_origin(it))
        }))
        .allow_methods([Method::GET, Method::POST, Method::PUT, Method::DELETE])
        .allow_headers(AllowHeaders::mirror_request())
        .expose_headers([header::RETRY_AFTER])
        .max_age(PREFLIGHT_AGE)
}

/// This description
#[utoipa::path(
    get, path = "/v1/openapi.json",
    responses((status = 200, body = Object, description = "OpenAPI 3.1.")),
)]
async fn describe() -> impl IntoResponse {
    static DOCUMENT: LazyLock<String> =
        LazyLock::new(|| openapi::document(route::describe(routes(true).into_iter().chain(open_routes()))));
    reads::json_text(DOCUMENT.clone())
}
