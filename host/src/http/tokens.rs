//! Routes that make, list and revoke scoped tokens.

use axum::Extension;
use axum::extract::Path;
use axum::http::StatusCode;
use serde::Deserialize;
use utoipa::IntoParams;

use super::extract::{Body, Query};
use super::problem::{Problem, Reply};
use super::route::{Route, routes};
use super::wire::TokenTerms;
use crate::text::parse_age;
use crate::{Error, Host, NewToken, Permission, Token};

const USUAL_LIFETIME: &str = "1d";

pub(super) fn routes() -> Vec<Route> {
    routes![create_token, tokens, revoke_token]
}

/// Make a scoped token
#[utoipa::path(
    post, path = "/v1/tokens", operation_id = "createToken", request_body = TokenTerms,
    responses((status = 201, body = NewToken, description = "The token, which cannot be shown again.")),
)]
async fn create_token(
    Extension(host): Extension<Host>,
    Body(terms): Body<TokenTerms>,
) -> Result<(StatusCode, axum::Json<NewToken>), Problem> {
    let lifetime = match terms.expires.as_deref().unwrap_or(USUAL_LIFETIME) {
        "never" => None,
        age => Some(
            parse_age(age).map_err(|why| Error::Invalid(format!("`expires` is not `never`, so it {why}")))?,
        ),
    };
    let can: Vec<Permission> = terms.can.iter().map(|name| name.parse()).collect::<Result<_, _>>()?;
    let made = host.create_token(&terms.identity, &terms.sessions, &can, lifetime).await?;
    Ok((StatusCode::CREATED, axum::Json(made)))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct After {
    /// Start after the token with this id.
    after: Option<String>,
}

/// A page of the scoped tokens that stand
#[utoipa::path(
    get, path = "/v1/tokens", params(After),
    responses((status = 200, body = Vec<Token>, description = "An empty page is the end.")),
)]
async fn tokens(Extension(host): Extension<Host>, Query(page): Query<After>) -> Reply<Vec<Token>> {
    Ok(axum::Json(host.tokens(page.after.as_deref()).await?))
}

/// End a scoped token on every host
#[utoipa::path(
    delete, path = "/v1/tokens/{token}", operation_id = "revokeToken",
    params(("token" = String, Path, description = "Its `id`.")),
    responses((status = 200, body = Token, description = "What it allowed.")),
)]
async fn revoke_token(Extension(host): Extension<Host>, Path(id): Path<String>) -> Reply<Token> {
    Ok(axum::Json(host.revoke_token(&id).await?))
}
