//! Reads source files, and notes each path that the result depends on.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use flatrun_kernel::limits;
use flatrun_system::{Stamp, stamp};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

/// The most bytes that a program's files may have in all. The rest of a component is left for its runtime.
const MOST_BYTES: u64 = limits::COMPONENT as u64 / 2;
/// The folders that package managers fill.
const INSTALLED: [&str; 2] = ["node_modules", "site-packages"];

#[derive(Default)]
pub(crate) struct Disk(Mutex<(Sources, u64)>);

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    File,
    Folder,
}

/// The paths that a script was made from, with those that would have been taken if they existed.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Sources {
    /// Each as it was just before it was read.
    stamps: BTreeMap<PathBuf, Option<Stamp>>,
    protected: BTreeSet<PathBuf>,
    /// The author's own files, with the digest of each.
    read: BTreeMap<PathBuf, String>,
    /// The missing paths that the program needs. Any other would only take the place of one that it has.
    awaited: BTreeSet<PathBuf>,
}

impl Sources {
    pub fn have_changed(&self) -> bool {
        self.stamps.iter().any(|(path, known)| stamp(path) != *known)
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

    /// The files and folders through which the program could be changed. They need not exist.
    pub fn protected(&self) -> impl Iterator<Item = &Path> {
        let is_covered =
            |path: &&PathBuf| path.ancestors().skip(1).any(|above| self.protected.contains(above));
        self.protected.iter().filter(move |path| !is_covered(path)).map(PathBuf::as_path)
    }

    /// The files that were read, but for those of installed packages.
    pub fn own_files(&self) -> impl Iterator<Item = &Path> {
        self.read.keys().map(PathBuf::as_path)
    }

    /// Covers the bytes of the author's own files alone, so it is the same in every build of flatrun.
    pub fn digest(&self) -> String {
        flatrun_kernel::digest(String::from_iter(BTreeSet::from_iter(self.read.values().cloned())).as_bytes())
    }
}

/// The folder or file of the installed package that `path` is in.
fn package_of(path: &Path) -> Option<PathBuf> {
    let at = path.iter().position(|name| INSTALLED.iter().any(|folder| name == *folder))?;
    let first = path.iter().nth(at + 1)?.as_encoded_bytes();
    let length = at + if first.starts_with(b"@") || first == b".pnpm" { 3 } else { 2 };
    Some(path.iter().take(length).collect())
}

impl Disk {
    pub fn sources(&self) -> Sources {
        self.0.lock().0.clone()
    }

    /// `None` if a file has only just changed. Clocks of file systems are coarse, so it could change again and
    /// keep its stamp.
    pub fn settled_sources(&self) -> Option<Sources> {
        let settled = (flatrun_system::now_ms() / 1000) as i64 - 2;
        Some(self.sources())
            .filter(|sources| sources.stamps.values().flatten().all(|stamp| stamp.2 < settled))
    }

    pub fn add(&self, more: Sources) {
        let (sources, _) = &mut *self.0.lock();
        sources.stamps.extend(more.stamps);
        sources.protected.extend(more.protected);
        sources.read.extend(more.read);
        sources.awaited.extend(more.awaited);
    }

    /// Has the program made again if one of the missing paths that `is_needed` comes to exist.
    pub fn await_missing(&self, is_needed: impl Fn(&Path) -> bool) {
        let (sources, _) = &mut *self.0.lock();
        let missing = sources.stamps.iter().filter(|(path, stamp)| stamp.is_none() && is_needed(path));
        sources.awaited.extend(missing.map(|(path, _)| path.clone()));
    }

    /// It follows links. A folder is not noted, since what matters is in it.
    pub fn kind(&self, path: &Path) -> Option<Kind> {
        if path.is_dir() {
            return Some(Kind::Folder);
        }
        self.note(path, true);
        path.is_file().then_some(Kind::File)
    }

    pub fn exists(&self, path: &Path) -> bool {
        self.kind(path).is_some()
    }

    /// Where `path` leads, if it is a link.
    pub fn link(&self, path: &Path) -> Option<PathBuf> {
        let target = fs::read_link(path).ok()?;
        // A name in a folder protects the way to that folder, and leaves the rest of it open.
        let through = if path.is_dir() && package_of(path).is_none() {
            path.join(".flatrun-source")
        } else {
            path.into()
        };
        self.0.lock().0.protected.insert(package_of(path).unwrap_or(through));
        Some(target)
    }

    pub fn read(&self, path: &Path) -> Result<Vec<u8>, String> {
        self.note(path, true);
        let failed = |error| format!("cannot read {}: {error}", path.display());
        let found = path.metadata().map_err(failed)?;
        // Opening a pipe would wait for a writer.
        if !found.is_file() {
            return Err(format!("{} is not a file", path.display()));
        }
        let (sources, bytes) = &mut *self.0.lock();
        *bytes += found.len();
        if *bytes > MOST_BYTES {
            return Err(format!(
                "with {} its files pass the limit of {} MiB",
                path.display(),
                MOST_BYTES >> 20
            ));
        }
        let read = fs::read(path).map_err(failed)?;
        sources.read.extend(package_of(path).is_none().then(|| (path.into(), flatrun_kernel::digest(&read))));
        Ok(read)
    }

    /// The names in a folder, in order. All of it then counts as the program's.
    pub fn list(&self, folder: &Path) -> Result<Vec<OsString>, String> {
        self.note(folder, true);
        self.list_without_protecting(folder)
    }

    pub fn list_without_protecting(&self, folder: &Path) -> Result<Vec<OsString>, String> {
        self.note(folder, false);
        let names = fs::read_dir(folder).and_then(|entries| entries.map(|it| Ok(it?.file_name())).collect());
        let names: BTreeSet<_> =
            names.map_err(|error| format!("cannot read {}: {error}", folder.display()))?;
        Ok(Vec::from_iter(names))
    }

    fn note(&self, path: &Path, protects: bool) {
        let (sources, _) = &mut *self.0.lock();
        sources.stamps.entry(path.to_owned()).or_insert_with(|| stamp(path));
        sources.protected.extend(protects.then(|| package_of(path).unwrap_or_else(|| path.to_owned())));
    }
}
