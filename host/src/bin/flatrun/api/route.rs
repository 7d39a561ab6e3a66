//! One declaration of a route, from which both the router and the OpenAPI document are made.

use axum::Router;
use axum::handler::Handler;
use axum::routing::MethodRouter;
use flatrun::Host;
use utoipa::openapi::OpenApi;
use utoipa_axum::PathItemExt;
use utoipa_axum::router::{OpenApiRouter, UtoipaMethodRouter};

pub(super) struct Route {
    path: String,
    handler: MethodRouter<Host>,
    /// It is called only for the document, since describing every route would add a millisecond to each command.
    describe: fn() -> UtoipaMethodRouter<Host>,
}

/// The routes of handlers that have a `#[utoipa::path]` attribute, which makes the type `__path_HANDLER`.
macro_rules! routes {
    ($($handler:ident),+) => {
        pastey::paste! {
            vec![$(Route::new::<[<__path_ $handler>], _>($handler, || utoipa_axum::routes!($handler))),+]
        }
    };
}
pub(super) use routes;

impl Route {
    pub fn new<P: utoipa::Path, T: 'static>(
        handler: impl Handler<T, Host>,
        describe: fn() -> UtoipaMethodRouter<Host>,
    ) -> Self {
        let methods = P::methods().into_iter().map(|method| method.to_method_filter());
        let handler = methods.fold(MethodRouter::new(), |router, method| router.on(method, handler.clone()));
        Self { path: P::path(), handler, describe }
    }
}

pub(super) fn router(routes: Vec<Route>) -> Router<Host> {
    routes.into_iter().fold(Router::new(), |router, route| router.route(&route.path, route.handler))
}

pub(super) fn describe(routes: impl Iterator<Item = Route>) -> OpenApi {
    routes.fold(OpenApiRouter::default(), |router, route| router.routes((route.describe)())).into_openapi()
}
