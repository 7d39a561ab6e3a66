//! The inspector's files. They hold no data of the host's, so they need no token.

use crate::Host;
use axum::Router;
use axum::extract::Path;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use include_dir::{Dir, include_dir};

use super::problem::Problem;

static FILES: Dir<'static> = include_dir!("$CARGO_MANIFEST_DIR/inspector");

/// The page loads and calls nothing but its own host, cannot turn text into markup, and cannot be framed.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

pub(super) fn router() -> Router<Host> {
    Router::new()
        .route("/", get(async || file("index.html")))
        .route("/inspector/{*path}", get(async |Path(path): Path<String>| file(&path)))
}

fn file(path: &str) -> Response {
    let Some(file) = FILES.get_file(path) else { return Problem::no_route().into_response() };
    let media_type = mime_guess::from_path(path).first_or_octet_stream();
    let headers = [
        ("content-type", media_type.as_ref()),
        ("content-security-policy", POLICY),
        ("cross-origin-opener-policy", "same-origin"),
        ("cross-origin-resource-policy", "same-origin"),
        ("referrer-policy", "no-referrer"),
        ("x-content-type-options", "nosniff"),
        ("cache-control", "no-cache"),
    ];
    (headers, file.contents()).into_response()
}
