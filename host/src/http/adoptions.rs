//! Routes for the code that sessions run in place of a replaceable mapper's own.

use axum::Extension;
use axum::extract::Request;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use utoipa::IntoParams;

use super::extract::{Query, object};
use super::problem::{Problem, Reply};
use super::route::{Route, routes};
use super::wire::history::AdoptCode;
use crate::limits::FOREIGN_COMPONENT;
use crate::{Adopt, Adopted, AdoptedStatus, Adoption, Code, Host, Permission};

/// Enough for a component at its limit, in base64.
const BODY_LIMIT: usize = FOREIGN_COMPONENT / 2 * 3;

pub(super) fn routes() -> Vec<Route> {
    routes![adopt_code: Permission::Deploy, adoptions: Permission::Deploy, adopted_code: Permission::Deploy]
}

/// Try other code for a replaceable mapper on some sessions, and put it in force for them
#[utoipa::path(
    post, path = "/v1/adoptions", operation_id = "adoptCode", request_body = AdoptCode,
    responses(
        (status = 200, body = Adopted, description = "It is in force, or after a dry run would be."),
        (status = 422, body = Adopted, description = "It would fault, so nothing has changed."),
    ),
)]
async fn adopt_code(
    Extension(host): Extension<Host>,
    request: Request,
) -> Result<(StatusCode, axum::Json<Adopted>), Problem> {
    let AdoptCode { program, sessions, source, component, previous, remove, force, dry_run } =
        object(request, BODY_LIMIT).await?;
    let not_base64 = |why| Problem::malformed(format!("`component` is not base64: {why}"));
    let code = match (source, component, previous, remove) {
        (Some(source), None, false, false) => Code::New(source.into_bytes().into()),
        (None, Some(component), false, false) => {
            Code::New(BASE64_STANDARD.decode(component).map_err(not_base64)?.into())
        }
        (None, None, true, false) => Code::Previous,
        (None, None, false, true) => Code::Removed,
        _ => return Err(Problem::malformed("give one of `source`, `component`, `previous` and `remove`")),
    };
    let adopted =
        host.adopt_code(Adopt::new(&program, &sessions, code).force(force).dry_run(dry_run)).await?;
    let is_refused = adopted.status == AdoptedStatus::Refused;
    Ok((if is_refused { StatusCode::UNPROCESSABLE_ENTITY } else { StatusCode::OK }, axum::Json(adopted)))
}

/// The code that sessions run in place of replaceable mappers
#[utoipa::path(
    get, path = "/v1/adoptions",
    responses((status = 200, body = Vec<Adoption>, description = "In order of mapper and sessions.")),
)]
async fn adoptions(Extension(host): Extension<Host>) -> Reply<Vec<Adoption>> {
    Ok(axum::Json(host.adoptions().await?))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Which {
    /// The mapper's name.
    program: String,
    /// The id or the pattern, as it was given.
    sessions: String,
}

/// The source or the component of one adoption
#[utoipa::path(
    get, path = "/v1/adoptions/code", operation_id = "adoptedCode", params(Which),
    responses((status = 200, body = String, content_type = "application/octet-stream", description = "As it was given.")),
)]
async fn adopted_code(
    Extension(host): Extension<Host>,
    Query(which): Query<Which>,
) -> Result<impl IntoResponse, Problem> {
    let headers =
        [(header::CONTENT_TYPE, "application/octet-stream"), (header::X_CONTENT_TYPE_OPTIONS, "nosniff")];
    Ok((headers, host.adopted_code(&which.program, &which.sessions).await?))
}
