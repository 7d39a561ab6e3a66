//! The routes for a session's own MCP servers. They run commands, so only the socket has them.

use std::convert::Infallible;

use crate::{Host, McpServer};
use axum::extract::State;
use axum::response::sse::{self, Sse};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::access::Named;
use super::extract::Body;
use super::problem::Reply;
use super::route::{Route, routes};

pub(super) fn routes() -> Vec<Route> {
    routes![hold, give]
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct McpServers {
    #[schema(max_items = 64)]
    servers: Vec<McpServer>,
}

#[derive(Serialize, ToSchema)]
struct McpNames {
    servers: Vec<String>,
    session: String,
}

/// Replace a session's own MCP servers
///
/// On the private socket only. The list is not stored, and the session need not exist yet.
#[utoipa::path(
    put, path = "/v1/sessions/{id}/mcp", operation_id = "giveServers", security(()),
    request_body = McpServers,
    responses((status = 200, body = McpNames,
        description = "The names of the servers that it now has. None has been started.")),
)]
async fn give(Named(session): Named, Body(given): Body<McpServers>) -> Reply<McpNames> {
    let servers = session.set_mcp_servers(given.servers).await?;
    Ok(axum::Json(McpNames { servers, session: session.id().to_owned() }))
}

/// Tie a session's own MCP servers to this connection
///
/// On the private socket only. The servers end when the last such connection for the session closes.
#[utoipa::path(
    get, path = "/v1/sessions/{id}/mcp", operation_id = "holdServers", security(()),
    responses((status = 200, body = String, content_type = "text/event-stream",
        description = "A stream with no events, which stays open until the host ends.")),
)]
async fn hold(State(host): State<Host>, Named(session): Named) -> Response {
    let hold = session.hold_mcp_servers();
    // The response owns the hold and is dropped with its connection, so the servers end even if the client is killed.
    let until_over = async move {
        host.ended().await;
        drop(hold);
    };
    Sse::new(stream::pending::<Result<sse::Event, Infallible>>().take_until(until_over)).into_response()
}
