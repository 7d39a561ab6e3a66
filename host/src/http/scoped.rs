//! Serves a request that comes with a scoped token, for as long as that token stands.

use std::collections::HashMap;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::Request;
use axum::http::{StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use futures_util::StreamExt;
use parking_lot::Mutex;

use super::problem::Problem;
use crate::{Host, Permission, Token};

/// So that one person cannot take all of the host's connections.
const MOST_OPEN: usize = 256;

/// How many requests and streams each identity has open.
#[derive(Default)]
pub(super) struct OpenRequests(Mutex<HashMap<String, usize>>);

struct OpenRequest(Arc<OpenRequests>, String);

impl OpenRequests {
    pub async fn serve(
        self: &Arc<Self>,
        host: &Host,
        secret: &str,
        request: Request,
        next: Next,
    ) -> Response {
        let response = self.answer(host, secret, request, next).await.into_response();
        Problem::without_cause(response)
    }

    async fn answer(
        self: &Arc<Self>,
        host: &Host,
        secret: &str,
        mut request: Request,
        next: Next,
    ) -> Result<Response, Problem> {
        let refused = || Problem::unauthorized("the token is wrong, has expired or is revoked");
        let token = host.find_token(secret).await?.ok_or_else(refused)?;
        let open = self.count(&token)?;
        request.extensions_mut().insert(host.acting_for(token.clone()));
        let host = host.clone();
        let mut ended = Box::pin(async move {
            let _open = open;
            host.token_ended(&token).await;
        });
        let response = tokio::select! {
            biased;
            response = next.run(request) => response,
            () = &mut ended => return Err(refused()),
        };
        Ok(
            match response.headers().get(header::CONTENT_TYPE).is_some_and(|kind| kind == "text/event-stream")
            {
                true => response.map(|body| Body::from_stream(body.into_data_stream().take_until(ended))),
                false => response,
            },
        )
    }

    /// A worker has a request open for each of its tasks, and is not counted.
    fn count(self: &Arc<Self>, Token { identity, can, .. }: &Token) -> Result<Option<OpenRequest>, Problem> {
        if can.iter().any(|permission| matches!(permission, Permission::Work(_))) {
            return Ok(None);
        }
        match self.0.lock().entry(identity.clone()).or_default() {
            MOST_OPEN.. => {
                let why = format!("this identity has its limit of {MOST_OPEN} open requests and streams");
                return Err(Problem::new(StatusCode::TOO_MANY_REQUESTS, "too-many-requests", why));
            }
            open => *open += 1,
        }
        Ok(Some(OpenRequest(Arc::clone(self), identity.clone())))
    }
}

impl Drop for OpenRequest {
    fn drop(&mut self) {
        let mut counts = self.0.0.lock();
        if let Some((identity, open @ 2..)) = counts.remove_entry(&self.1) {
            counts.insert(identity, open - 1);
        }
    }
}
