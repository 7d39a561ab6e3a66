//! A path that is granted to a plugin or a confined command. It may start with `{cwd}`.

use std::fmt;
use std::path::{Path, PathBuf};

use super::error::Mistake;
use super::field::Field;

const CWD: &str = "{cwd}";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum GrantPath {
    Fixed(PathBuf),
    /// Relative to the session's folder.
    InSession(PathBuf),
}

impl GrantPath {
    pub fn for_session(&self, cwd: &Path) -> PathBuf {
        match self {
            Self::Fixed(path) => path.clone(),
            Self::InSession(rest) => cwd.join(rest).components().collect(),
        }
    }

    pub(super) fn read(field: &Field, text: &str, base: &Path) -> Result<Self, Mistake> {
        match text.strip_prefix(CWD).filter(|rest| rest.is_empty() || rest.starts_with('/')) {
            Some(rest) => Ok(Self::InSession(rest.trim_start_matches('/').into())),
            None if text.contains(CWD) => Err(field.mistake("can have `{cwd}` only as a path's first part")),
            None if text.is_empty() => Err(field.mistake("must not have an empty path")),
            None => Ok(Self::Fixed(base.join(text).components().collect())),
        }
    }
}

impl fmt::Display for GrantPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.for_session(Path::new(CWD)).display().fmt(f)
    }
}
