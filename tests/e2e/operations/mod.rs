//! Spans, metrics and log lines.

#[cfg(feature = "otlp")]
mod collector;
mod embedded;
mod failures;
mod logs;
mod metrics;
#[cfg(feature = "otlp")]
mod traces;

use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::{Project, Running, until};

/// Tests put this in bodies, inputs, results, reasons and secrets. It must reach no span, metric or log line.
const PRIVATE: &str = "for-your-eyes-only";

/// With `--json`.
fn start(project: &Project, env: &[(&str, &str)], args: &[&str]) -> Running {
    let mut command = project.command(&[&["--json"], args].concat());
    command.envs(env.iter().copied());
    Running::start(command, Stdio::null())
}

#[track_caller]
fn serve(project: &Project, env: &[(&str, &str)]) -> Running {
    let host = start(project, env, &["serve"]);
    until("the host to be ready", || host.stdout().contains("store").then_some(()));
    host
}

/// A message's body for the puppet.
fn script(steps: Value) -> String {
    json!({ "do": steps }).to_string()
}
