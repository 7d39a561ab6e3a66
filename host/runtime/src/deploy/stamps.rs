//! Notices that a file has changed. A `stat` before each run cannot come too late, as a notification can.

use std::path::{Path, PathBuf};

use flatrun_source::Sources;
use flatrun_system::{Stamp, stamp};

#[derive(Clone, Default)]
pub(super) struct Stamps {
    files: Vec<(PathBuf, Option<Stamp>)>,
    /// Each with its target.
    links: Vec<(PathBuf, PathBuf)>,
}

impl Stamps {
    pub fn add<'a>(&mut self, paths: impl IntoIterator<Item = &'a Path>) {
        self.files.extend(paths.into_iter().map(|path| (path.to_owned(), stamp(path))));
    }

    /// As they were when their script was made.
    pub fn add_sources(&mut self, sources: &Sources) {
        self.files.extend(sources.watched().map(|(path, stamp)| (path.to_owned(), stamp)));
        self.links.extend(sources.links());
    }

    pub fn changed(&self) -> bool {
        self.files.iter().any(|(path, known)| stamp(path) != *known)
            || self.links.iter().any(|(link, target)| link.read_link().ok().as_ref() != Some(target))
    }
}
