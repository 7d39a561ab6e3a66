//! The HTTP API, on the private socket and on TCP. It translates, and holds no rule.

mod access;
mod controls;
mod history;
mod inspector;
#[cfg(feature = "mcp")]
mod mcp;
mod messages;
mod metrics;
mod problem;
mod reads;
mod server;
pub(crate) mod wire;

use axum::Router;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::{StatusCode, header};
use axum::routing::{MethodRouter, get, post};
use flatrun::limits::VALUE;
use flatrun::{Error, Host};

pub(crate) use self::access::{FRONT_HEADER, Token, as_owner};
pub(crate) use self::history::REPLAY_LIMIT;
pub(crate) use self::problem::classify;
use self::problem::{Problem, Reply};
pub(crate) use self::server::{Server, SocketPath, refuse_all};

/// Room for a message at its limit, and for attachments at theirs in base64.
pub(crate) const BODY_LIMIT: usize = VALUE * 5 / 2;
const OPENAPI: &str = include_str!("openapi.json");

fn routes() -> Vec<(&'static str, MethodRouter<Host>)> {
    let mut routes = vec![
        ("/v1/openapi.json", get(async || ([(header::CONTENT_TYPE, "application/json")], OPENAPI))),
        ("/metrics", get(metrics::scrape)),
        ("/v1/log", get(reads::host_log)),
        ("/v1/events", get(reads::host_events)),
        ("/v1/adopt", post(adopt)),
        ("/v1/sessions", get(reads::sessions)),
        ("/v1/sessions/{id}", get(reads::status).delete(history::delete)),
        ("/v1/sessions/{id}/log", get(reads::log)),
        ("/v1/sessions/{id}/events", get(reads::events)),
        ("/v1/sessions/{id}/kv", get(reads::kv)),
        ("/v1/sessions/{id}/transcript", get(reads::transcript)),
        ("/v1/sessions/{id}/children", get(reads::children)),
        ("/v1/sessions/{id}/messages", post(messages::send)),
        ("/v1/sessions/{id}/answer", get(messages::answer)),
        ("/v1/sessions/{id}/stop", post(controls::stop)),
        ("/v1/sessions/{id}/withdraw", post(controls::withdraw)),
        ("/v1/sessions/{id}/dismiss", post(controls::dismiss)),
        ("/v1/sessions/{id}/settle", post(controls::settle)),
        ("/v1/sessions/{id}/resume", post(controls::resume)),
        ("/v1/sessions/{id}/approve", post(controls::approve)),
        ("/v1/sessions/{id}/deny", post(controls::deny)),
        ("/v1/sessions/{id}/grants", get(reads::grants)),
        ("/v1/sessions/{id}/revoke", post(controls::revoke)),
        ("/v1/sessions/{id}/compact", post(controls::compact)),
        ("/v1/sessions/{id}/fold", get(controls::fold)),
    ];
    routes.extend(history::routes());
    routes
}

/// With a token, nothing but health and the inspector's files answers without it.
fn router(host: Host, token: Option<Token>) -> Router {
    let routes =
        routes().into_iter().fold(Router::new(), |router, (path, handler)| router.route(path, handler));
    #[cfg(feature = "mcp")]
    let routes = match token {
        None => routes.route("/v1/sessions/{id}/mcp", get(mcp::hold).put(mcp::give)),
        Some(_) => routes,
    };
    routes
        .fallback(async || no_route())
        .method_not_allowed_fallback(async || {
            Problem::new(StatusCode::METHOD_NOT_ALLOWED, "no-route", "the route does not take this method")
        })
        .layer(DefaultBodyLimit::max(BODY_LIMIT))
        .layer(axum::middleware::from_fn_with_state((host.clone(), token), access::authenticate))
        .route("/healthz", get(health))
        .merge(inspector::router())
        .with_state(host)
}

fn no_route() -> Problem {
    Problem::new(StatusCode::NOT_FOUND, "no-route", "there is no such route")
}

async fn adopt(State(host): State<Host>) -> Reply<serde_json::Value> {
    host.adopt().await?;
    Ok(axum::Json(serde_json::json!({ "status": "adopted" })))
}

/// It is open to all, so it does not say why the host is down.
async fn health(State(host): State<Host>) -> Reply<serde_json::Value> {
    let down = |why| match why {
        Error::Unavailable(_) => {
            Error::Unavailable("the host has lost touch with its database".to_owned()).into()
        }
        _ => Problem::new(StatusCode::SERVICE_UNAVAILABLE, "closing", "the host takes no more work"),
    };
    host.health().map_err(down).map(|()| axum::Json(serde_json::json!({ "status": "ok" })))
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_description_has_every_route_and_no_other() {
        let description: serde_json::Value = serde_json::from_str(super::OPENAPI).unwrap();
        let mut described: Vec<&str> =
            description["paths"].as_object().unwrap().keys().map(String::as_str).collect();
        let mut served: Vec<&str> = super::routes()
            .into_iter()
            .map(|(path, _)| path)
            .chain(["/healthz", "/v1/sessions/{id}/mcp"])
            .collect();
        described.sort_unstable();
        served.sort_unstable();
        assert_eq!(described, served);
    }
}
