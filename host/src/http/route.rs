//! One declaration of a route, from which both the router and the OpenAPI document are made.

use axum::extract::Request;
use axum::handler::Handler;
use axum::middleware::map_request;
use axum::routing::MethodRouter;
use axum::{Extension, Router};
use utoipa::openapi::OpenApi;
use utoipa::openapi::extensions::Extensions;
use utoipa_axum::PathItemExt;
use utoipa_axum::router::{OpenApiRouter, UtoipaMethodRouter};

use super::problem::Problem;
use crate::{Error, Host, Permission};

pub(super) struct Route {
    path: String,
    handler: MethodRouter<Host>,
    opening: Opening,
    /// It is called only for the document, since describing every route would add a millisecond to each command.
    describe: fn() -> UtoipaMethodRouter<Host>,
}

/// Which scoped tokens may call a route.
#[derive(Clone)]
pub(super) enum Opening {
    Closed,
    AnyToken,
    With(Permission),
    /// Those that may act as some worker. The handler checks which.
    Workers,
}

/// The routes of handlers that have a `#[utoipa::path]` attribute, which makes the type `__path_HANDLER`.
/// One is closed to scoped tokens unless a permission or an [`Opening`] follows its name.
macro_rules! routes {
    ($($handler:ident $(: $opening:expr)?),+ $(,)?) => {
        pastey::paste! {
            vec![$(
                Route::new::<[<__path_ $handler>], _>($handler, || utoipa_axum::routes!($handler))
                    $(.opened($opening.into()))?
            ),+]
        }
    };
}
pub(super) use routes;

impl From<Permission> for Opening {
    fn from(permission: Permission) -> Self {
        Self::With(permission)
    }
}

impl Opening {
    fn check(&self, caller: &Host) -> Result<(), Error> {
        let Some(token) = caller.token() else { return Ok(()) };
        match self {
            Self::AnyToken => Ok(()),
            Self::With(permission) => caller.check(permission),
            Self::Workers if token.can.iter().any(|it| matches!(it, Permission::Work(_))) => Ok(()),
            Self::Workers => Err(Error::Forbidden("the token lacks the permission `work`".to_owned())),
            Self::Closed => Err(Error::Forbidden("this route takes only the host's own token".to_owned())),
        }
    }

    fn name(&self) -> Option<String> {
        match self {
            Self::Closed => None,
            Self::AnyToken => Some("any".to_owned()),
            Self::With(permission) => Some(permission.to_string()),
            Self::Workers => Some("work".to_owned()),
        }
    }
}

impl Route {
    pub fn new<P: utoipa::Path, T: 'static>(
        handler: impl Handler<T, Host>,
        describe: fn() -> UtoipaMethodRouter<Host>,
    ) -> Self {
        let methods = P::methods().into_iter().map(|method| method.to_method_filter());
        let handler = methods.fold(MethodRouter::new(), |router, method| router.on(method, handler.clone()));
        Self { path: P::path(), handler, opening: Opening::Closed, describe }
    }

    pub fn opened(self, opening: Opening) -> Self {
        Self { opening, ..self }
    }

    /// Has it refuse the scoped tokens that it is not open to, before its body is read.
    pub fn guarded(self) -> Self {
        let opening = self.opening.clone();
        let check = move |Extension(caller): Extension<Host>, request: Request| {
            std::future::ready(opening.check(&caller).map(|()| request).map_err(Problem::from))
        };
        Self { handler: self.handler.route_layer(map_request(check)), ..self }
    }

    fn described(&self) -> UtoipaMethodRouter<Host> {
        let (schemas, mut paths, handler) = (self.describe)();
        let operations =
            paths.paths.values_mut().flat_map(|it| [&mut it.get, &mut it.post, &mut it.put, &mut it.delete]);
        for operation in operations.flatten() {
            operation.extensions =
                self.opening.name().map(|name| Extensions::from_iter([("x-permission", name)]));
        }
        (schemas, paths, handler)
    }
}

pub(super) fn router(routes: impl IntoIterator<Item = Route>) -> Router<Host> {
    routes.into_iter().fold(Router::new(), |router, route| router.route(&route.path, route.handler))
}

pub(super) fn describe(routes: impl Iterator<Item = Route>) -> OpenApi {
    routes.fold(OpenApiRouter::default(), |router, route| router.routes(route.described())).into_openapi()
}
