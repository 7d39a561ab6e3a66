//! What is wrong with a config, and where. No message quotes a line, which may hold a secret.

use std::path::{Path, PathBuf};
use std::{fmt, io};

/// Why a config cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct ConfigError {
    pub file: PathBuf,
    /// Counts from 1.
    pub line: Option<usize>,
    pub cause: String,
}

impl ConfigError {
    pub(super) fn new(file: &Path, cause: impl Into<String>) -> Self {
        Self { file: file.to_owned(), line: None, cause: cause.into() }
    }

    pub(super) fn unreadable(file: &Path, error: &io::Error) -> Self {
        Self::new(file, format!("cannot be read: {error}"))
    }
}

impl fmt::Display for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "{}, line {line}: {}", self.file.display(), self.cause),
            None => write!(f, "{}: {}", self.file.display(), self.cause),
        }
    }
}

/// A [`ConfigError`] before its file and line are known. `at` is a byte offset.
#[derive(Debug)]
pub struct Mistake {
    pub at: Option<usize>,
    pub cause: String,
}

impl Mistake {
    pub fn locate(self, file: &Path, text: &str) -> ConfigError {
        let line = self.at.map(|at| line_at(text, at));
        ConfigError { line, ..ConfigError::new(file, self.cause) }
    }
}

pub(super) fn line_at(text: &str, at: usize) -> usize {
    1 + text.bytes().take(at).filter(|&byte| byte == b'\n').count()
}

impl From<toml::de::Error> for Mistake {
    fn from(error: toml::de::Error) -> Self {
        let cause = format!("not valid TOML: {}", error.message());
        Self { at: error.span().map(|span| span.start), cause }
    }
}
