//! The `shell` executor.

use serde::{Deserialize, Serialize};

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
