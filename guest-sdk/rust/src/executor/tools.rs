//! The `shell` and `http` executors.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::Json;

/// Runs a shell command, and seals with a [`ShellOutput`] whatever its exit code.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Shell {
    command: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    cwd: Option<String>,
}

/// How a [`Shell`] command ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ShellOutput {
    /// The exit code, or 128 + n after signal n.
    pub exit: i32,
    /// What it printed.
    pub stdout: String,
    /// What it printed as errors.
    pub stderr: String,
}

/// Sends a request to a granted host, and seals with an [`HttpResponse`] whatever its status.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Http {
    method: String,
    url: String,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    headers: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    body: Option<Json>,
}

/// The answer to an [`Http`] request.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct HttpResponse {
    /// Such as 200.
    pub status: u16,
    /// By name.
    pub headers: BTreeMap<String, String>,
    /// As text.
    pub body: String,
    /// Whether the body was cut at the host's limit.
    #[serde(default)]
    pub truncated: bool,
}

impl Shell {
    /// Runs `command` in the session's folder.
    pub fn new(command: impl Into<String>) -> Self {
        Self { command: command.into(), cwd: None }
    }

    /// Runs it in another folder.
    pub fn cwd(self, cwd: impl Into<String>) -> Self {
        Self { cwd: Some(cwd.into()), ..self }
    }
}

impl Http {
    /// A request with a method such as `GET`.
    pub fn new(method: impl Into<String>, url: impl Into<String>) -> Self {
        Self { method: method.into(), url: url.into(), headers: BTreeMap::new(), body: None }
    }

    /// Sets a header.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.insert(name.into(), value.into());
        self
    }

    /// Sets the body: a string is sent as it is, and anything else as JSON.
    #[track_caller]
    pub fn body(self, body: impl Serialize) -> Self {
        Self { body: Some(Json::new(body)), ..self }
    }
}
