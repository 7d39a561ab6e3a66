//! Notices that a file has changed. A `stat` before each run cannot come too late, as a notification can.

use std::path::{Path, PathBuf};

use flatrun_system::{Stamp, stamp};

#[derive(Clone, Default)]
pub(super) struct Stamps(Vec<(PathBuf, Option<Stamp>)>);

impl Stamps {
    pub fn add<'a>(&mut self, paths: impl IntoIterator<Item = &'a Path>) {
        self.0.extend(paths.into_iter().map(|path| (path.to_owned(), stamp(path))));
    }

    /// Adds stamps that were taken earlier.
    pub fn extend<'a>(&mut self, stamps: impl IntoIterator<Item = (&'a Path, Option<Stamp>)>) {
        self.0.extend(stamps.into_iter().map(|(path, stamp)| (path.to_owned(), stamp)));
    }

    pub fn changed(&self) -> bool {
        self.0.iter().any(|(path, known)| stamp(path) != *known)
    }
}
