//! Spans, metrics and log lines.

#[cfg(feature = "otlp")]
mod collector;
mod embedded;
mod failures;
mod logs;
mod metrics;
#[cfg(feature = "otlp")]
mod traces;

use serde_json::{Value, json};

use crate::support::*;

/// Tests put this in bodies, inputs, results, reasons and secrets. It must reach no span, metric or log line.
const PRIVATE: &str = "for-your-eyes-only";

#[track_caller]
fn serve(project: &Project, env: &[(&str, &str)]) -> Running {
    project.serve_with(&[], env).0
}
