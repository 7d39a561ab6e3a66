//! Ties a session's own MCP servers to connections, so that they end even if their client is killed.

use std::collections::{BTreeMap, HashMap};
use std::convert::Infallible;
use std::sync::Arc;

use axum::Extension;
use axum::extract::State;
use axum::response::sse::{self, Sse};
use axum::response::{IntoResponse, Response};
use flatrun_config::secrets::Secrets;
use futures_util::{StreamExt, stream};
use parking_lot::Mutex;

use super::access::Named;
use crate::Host;

/// How many connections hold each session's servers.
#[derive(Clone, Default)]
pub(super) struct Holds(Arc<Mutex<HashMap<String, usize>>>);

struct Hold {
    holds: Holds,
    host: Host,
    session: String,
}

pub(super) async fn hold(
    State(host): State<Host>,
    Extension(holds): Extension<Holds>,
    Named(session): Named,
) -> Response {
    let session = session.id().to_owned();
    *holds.0.lock().entry(session.clone()).or_default() += 1;
    let over = host.runtime().over.clone();
    let hold = Hold { holds, host, session };
    // The response owns the hold, and is dropped when its connection closes.
    let until_over = async move {
        over.cancelled().await;
        drop(hold);
    };
    Sse::new(stream::pending::<Result<sse::Event, Infallible>>().take_until(until_over)).into_response()
}

impl Drop for Hold {
    fn drop(&mut self) {
        let mut counts = self.holds.0.lock();
        let Some(count) = counts.get_mut(&self.session) else { return };
        *count -= 1;
        if *count == 0 {
            counts.remove(&self.session);
            // Under the lock, so that it cannot end the servers that a new holder gives.
            let servers = &self.host.runtime().deployer.toolboxes.servers;
            servers.give(&self.session, &BTreeMap::new(), &Secrets::default());
        }
    }
}
