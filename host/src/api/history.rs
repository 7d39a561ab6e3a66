//! The routes for what is stored.

use axum::routing::MethodRouter;

use crate::Host;

pub(super) fn routes() -> Vec<(&'static str, MethodRouter<Host>)> {
    Vec::new()
}
