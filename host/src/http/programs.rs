//! Routes for the programs that a session has started in child sessions.

use axum::Extension;
use axum::extract::Path;

use super::access::Named;
use super::controls::{Outcome, answer};
use super::extract::Body;
use super::openapi::ControlResponses;
use super::problem::Reply;
use super::route::{Route, routes};
use super::wire::EndProgram;
use crate::{Host, OpenProgram, Permission};

pub(super) fn routes() -> Vec<Route> {
    routes![programs: Permission::Read, program: Permission::Read, end_program: Permission::Stop]
}

/// The programs that the session has started, and that have not ended
#[utoipa::path(
    get, path = "/v1/sessions/{id}/programs",
    responses((status = 200, body = Vec<OpenProgram>, description = "Oldest first, without their sources.")),
)]
async fn programs(Named(session): Named) -> Reply<Vec<OpenProgram>> {
    Ok(axum::Json(session.programs().await?))
}

/// One of the session's programs, with its source
#[utoipa::path(
    get, path = "/v1/sessions/{id}/programs/{name}",
    params(("name" = String, Path, description = "The program's `name`.")),
    responses((status = 200, body = OpenProgram, description = "A token needs `approve` or `inspect` for the `source`.")),
)]
async fn program(
    Extension(host): Extension<Host>,
    Path((id, name)): Path<(String, String)>,
) -> Reply<OpenProgram> {
    host.check_session(&id, true)?;
    Ok(axum::Json(host.session(id).program(&name).await?))
}

/// End one of the session's programs
#[utoipa::path(
    post, path = "/v1/sessions/{id}/end-program", operation_id = "endProgram", request_body = EndProgram,
    responses(ControlResponses),
)]
async fn end_program(Named(session): Named, Body(EndProgram { name }): Body<EndProgram>) -> Outcome {
    answer(session.end_program(&name).await?)
}
