//! Plugins and MCP servers, through the whole host. Run `make test-tools` first.

mod compiling;
mod file_positions;
mod mcp;
mod plugins;

use std::fs;

use serde_json::{Value, json};

use crate::provider::{Answer, Provider};
use crate::support::*;

/// Has the puppet spawn one piece of work, and gives its seal.
#[track_caller]
fn seal(project: &Project, session: &str, executor: &str, input: Value) -> Value {
    project.tell(session, json!([spawn(executor, input, json!([]))])).exits(0);
    project.records(session, "work-sealed").pop().unwrap()["seal"].take()
}

#[track_caller]
fn assert_fails(seal: Value, words: &str) {
    assert!(seal["failed"].to_string().contains(words), "{seal}");
}

/// A model that makes these calls, one to a request, and then says that it is done.
fn calling(calls: Vec<(&'static str, Value)>) -> (Provider, String) {
    let provider = Provider::start(move |request| match calls.get(request.number) {
        Some((name, arguments)) => Answer::call(name, arguments),
        None => Answer::text("done"),
    });
    let table = format!("[model]\nprovider = 'openai'\nname = 'm'\nbase_url = '{}'\n", provider.base_url());
    (provider, table)
}
