//! Those who call a host from outside: people with scoped tokens, browsers and workers.

mod embedded;
mod endings;
mod tokens;
mod workers;

use serde_json::{Value, json};

use crate::support::*;

/// A host on TCP, and a client with its own token.
fn listening(project: &Project) -> (Running, Client) {
    let (host, ready) = project.serve(&["--listen", "127.0.0.1:0"]);
    (host, Client::authorized(&ready))
}

fn waiting_for(steps: Value) -> Value {
    json!({ "body": { "do": steps }, "wait": true })
}
