//! The paths that a script was made from, with those that would have been taken if they existed.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use flatrun_system::{Stamp, stamp};
use serde::{Deserialize, Serialize};

/// The folders that package managers fill.
const INSTALLED: [&str; 2] = ["node_modules", "site-packages"];

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Sources {
    /// Each as it was just before it was read.
    pub(crate) stamps: BTreeMap<PathBuf, Option<Stamp>>,
    /// Each link on the way to a file, with its target.
    pub(crate) links: BTreeMap<PathBuf, PathBuf>,
    pub(crate) protected: BTreeSet<PathBuf>,
    /// The files that were read, but for those of installed packages.
    pub(crate) own: BTreeSet<PathBuf>,
    /// The digest of every file that was read.
    pub(crate) contents: BTreeSet<String>,
    /// The missing paths that the program needs. Any other would only take the place of one that it has.
    pub(crate) awaited: BTreeSet<PathBuf>,
}

impl Sources {
    pub fn have_changed(&self) -> bool {
        self.stamps.iter().any(|(path, known)| stamp(path) != *known)
            || self.links.iter().any(|(link, target)| link.read_link().ok().as_ref() != Some(target))
    }

    /// Few enough to check before each run: of a package, only what changes whenever it is installed.
    ///
    /// A file that would take another's place is left out. A sandboxed command can make one, which is removed
    /// only when the command ends, and it must not become the program in the meantime.
    pub fn watched(&self) -> impl Iterator<Item = (&Path, Option<Stamp>)> {
        let is_watched = |path: &Path, exists: bool| match package_of(path) {
            _ if !exists => self.awaited.contains(path),
            Some(package) => package == path || path.ends_with("package.json"),
            None => true,
        };
        let stamps = self.stamps.iter().map(|(path, stamp)| (path.as_path(), *stamp));
        stamps.filter(move |(path, stamp)| is_watched(path, stamp.is_some()))
    }

    pub fn links(&self) -> impl Iterator<Item = (PathBuf, PathBuf)> {
        self.links.clone().into_iter()
    }

    /// The files and folders through which the program could be changed. They need not exist.
    pub fn protected(&self) -> impl Iterator<Item = &Path> {
        let is_covered =
            |path: &&PathBuf| path.ancestors().skip(1).any(|above| self.protected.contains(above));
        self.protected.iter().filter(move |path| !is_covered(path)).map(PathBuf::as_path)
    }

    /// The files that were read, but for those of installed packages.
    pub fn own_files(&self) -> impl Iterator<Item = &Path> {
        self.own.iter().map(PathBuf::as_path)
    }

    /// Covers the bytes that were read and not the runtime, so it is the same in every build of flatrun.
    pub fn digest(&self) -> String {
        flatrun_kernel::digest(String::from_iter(self.contents.iter().map(String::as_str)).as_bytes())
    }

    /// Has the program made again if one of the missing paths that `is_needed` comes to exist.
    pub(crate) fn await_missing(&mut self, is_needed: impl Fn(&Path) -> bool) {
        let missing = self.stamps.iter().filter(|(path, stamp)| stamp.is_none() && is_needed(path));
        self.awaited.extend(missing.map(|(path, _)| path.clone()));
    }

    /// Whether no file has only just changed. Clocks of file systems are coarse, so one that has could change
    /// again and keep its stamp.
    pub(crate) fn are_settled(&self) -> bool {
        let settled = (flatrun_system::now_ms() / 1000) as i64 - 2;
        self.stamps.values().flatten().all(|(_, _, changed, _)| *changed < settled)
    }
}

/// The folder or file of the installed package that `path` is in.
pub(crate) fn package_of(path: &Path) -> Option<PathBuf> {
    let at = path.iter().position(|name| INSTALLED.iter().any(|folder| name == *folder))?;
    let first = path.iter().nth(at + 1)?.as_encoded_bytes();
    let length = at + if first.starts_with(b"@") || first == b".pnpm" { 3 } else { 2 };
    Some(path.iter().take(length).collect())
}
