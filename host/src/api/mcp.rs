//! The routes for a session's own MCP servers. They run commands, so only the socket has them.

use std::convert::Infallible;

use axum::extract::State;
use axum::response::sse::{self, Sse};
use axum::response::{IntoResponse, Response};
use flatrun::{Host, McpServer};
use futures_util::{StreamExt, stream};
use serde::Deserialize;
use serde_json::{Value, json};

use super::access::Named;
use super::problem::{Body, Reply};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Given {
    servers: Vec<McpServer>,
}

pub(super) async fn give(Named(session): Named, Body(given): Body<Given>) -> Reply<Value> {
    let servers = session.set_mcp_servers(given.servers).await?;
    Ok(axum::Json(json!({ "session": session.id(), "servers": servers })))
}

pub(super) async fn hold(State(host): State<Host>, Named(session): Named) -> Response {
    let hold = session.hold_mcp_servers();
    // The response owns the hold and is dropped with its connection, so the servers end even if the client is killed.
    let until_over = async move {
        host.ended().await;
        drop(hold);
    };
    Sse::new(stream::pending::<Result<sse::Event, Infallible>>().take_until(until_over)).into_response()
}
