//! Reads source files, and notes each path that the result depends on.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use flatrun_kernel::limits;
use parking_lot::Mutex;

use crate::sources::{Sources, package_of};

/// The most bytes that a program's files may have in all. The rest of a component is left for its runtime.
const MOST_BYTES: u64 = limits::COMPONENT as u64 / 2;

#[derive(Default)]
pub(crate) struct Disk {
    pub sources: Mutex<Sources>,
    bytes_read: AtomicU64,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    File,
    Folder,
}

impl Disk {
    /// It follows links. A folder is not noted, since what matters is in it.
    pub fn kind(&self, path: &Path) -> Option<Kind> {
        if path.is_dir() {
            return Some(Kind::Folder);
        }
        self.note(path);
        path.is_file().then_some(Kind::File)
    }

    pub fn exists(&self, path: &Path) -> bool {
        self.kind(path).is_some()
    }

    /// Where `path` leads, if it is a link.
    pub fn link(&self, path: &Path) -> Option<PathBuf> {
        let target = fs::read_link(path).ok()?;
        // A name in a folder protects the way to that folder, and leaves the rest of it open.
        let through = if path.is_dir() { path.join(".flatrun-source") } else { path.into() };
        let mut sources = self.sources.lock();
        sources.protected.insert(package_of(path).unwrap_or(through));
        Some(sources.links.entry(path.into()).or_insert(target).clone())
    }

    pub fn read(&self, path: &Path) -> Result<Vec<u8>, String> {
        self.note(path);
        let failed = |error| format!("cannot read {}: {error}", path.display());
        let found = path.metadata().map_err(failed)?;
        // Opening a pipe would wait for a writer.
        if !found.is_file() {
            return Err(format!("{} is not a file", path.display()));
        }
        if self.bytes_read.fetch_add(found.len(), Ordering::Relaxed) + found.len() > MOST_BYTES {
            return Err(format!(
                "with {} its files pass the limit of {} MiB",
                path.display(),
                MOST_BYTES >> 20
            ));
        }
        let (bytes, mut sources) = (fs::read(path).map_err(failed)?, self.sources.lock());
        sources.own.extend(package_of(path).is_none().then(|| path.into()));
        sources.contents.insert(flatrun_kernel::digest(&bytes));
        Ok(bytes)
    }

    /// The names in a folder, in order. All of it then counts as the program's.
    pub fn list(&self, folder: &Path) -> Result<Vec<OsString>, String> {
        self.note(folder);
        let names = fs::read_dir(folder).and_then(|entries| entries.map(|it| Ok(it?.file_name())).collect());
        let names: BTreeSet<_> =
            names.map_err(|error| format!("cannot read {}: {error}", folder.display()))?;
        Ok(Vec::from_iter(names))
    }

    fn note(&self, path: &Path) {
        let mut sources = self.sources.lock();
        sources.stamps.entry(path.to_owned()).or_insert_with(|| flatrun_system::stamp(path));
        sources.protected.insert(package_of(path).unwrap_or_else(|| path.to_owned()));
    }
}
