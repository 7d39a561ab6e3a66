//! The deny-list of the host's own files, which no grant reaches, and of the names that lead to them.
//!
//! Files are identified by device and inode, so that a hard link or a second mount cannot bypass the list.
//! Names are identified by the folder that holds them, so that a name which does not exist yet is covered
//! too.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use flatrun_kernel::attempt::{Attempt, kind};
use parking_lot::RwLock;

use crate::backend::Fallible;

/// The number of symbolic links that Linux follows in one path.
pub const MAX_LINKS: u32 = 40;

/// A device and an inode.
pub type FileId = (u64, u64);

/// The paths of the host's own files. Clones share them.
#[derive(Clone, Default)]
pub struct OffLimits(Arc<RwLock<Arc<[PathBuf]>>>);

/// The files that the [`OffLimits`] paths lead to at one moment.
#[derive(Default)]
pub struct DenyList {
    /// These may not be opened, entered or changed.
    denied: EntrySet,
    /// These are on the path to something denied. They may be used, but not created, moved or removed.
    pinned: EntrySet,
}

#[derive(Default)]
struct EntrySet {
    files: HashSet<FileId>,
    /// Each name with its folder. Names are in lower case, since some file systems ignore case.
    names: HashSet<(FileId, String)>,
}

/// One name in one folder.
pub struct Entry<'a> {
    pub folder: FileId,
    pub name: &'a OsStr,
    /// The file that has this name now, if any. A link is not followed.
    pub file: Option<FileId>,
}

impl OffLimits {
    pub fn set(&self, paths: Vec<PathBuf>) {
        *self.0.write() = paths.into();
    }

    /// The paths are absolute, but may contain links and need not exist.
    pub fn paths(&self) -> Arc<[PathBuf]> {
        Arc::clone(&self.0.read())
    }

    /// Call this for each operation, since an editor or a build may replace any of the files.
    pub fn deny_list(&self) -> DenyList {
        let (paths, mut deny_list) = (self.paths(), DenyList::default());
        // `/proc` exposes the host's environment and memory.
        let system = Path::new("/proc");
        paths.iter().map(PathBuf::as_path).chain([system]).for_each(|path| _ = deny_list.add_path(path));
        deny_list
    }
}

impl DenyList {
    pub fn denies(&self, entry: &Entry) -> bool {
        self.denied.has(entry)
    }

    pub fn pins(&self, entry: &Entry) -> bool {
        self.pinned.has(entry) || self.denies(entry)
    }

    /// Whether `path` is denied, or is inside a denied folder.
    pub fn denies_path(&self, path: &Path) -> bool {
        let is_denied =
            |path| fs::metadata(path).is_ok_and(|found| self.denied.files.contains(&file_id(&found)));
        path.canonicalize().is_ok_and(|real| real.ancestors().map(Path::to_owned).any(is_denied))
    }

    /// Fails the attempt if the granted `folder` is denied.
    pub fn check_grant(&self, folder: &Path) -> Fallible<()> {
        if self.denies_path(folder) {
            let why =
                format!("{} is one of the host's own folders, which no grant reaches", folder.display());
            return Err(Attempt::failed(kind::NOT_ALLOWED, why));
        }
        Ok(())
    }

    /// Follows `path` as the system would, as far as it exists. Pins each name on the way, and denies the
    /// last.
    fn add_path(&mut self, path: &Path) -> Option<()> {
        let parts_reversed = |path: &Path| path.iter().rev().map(OsStr::to_owned).collect::<Vec<OsString>>();
        let (mut remaining, mut at, mut links) = (parts_reversed(path), PathBuf::from("/"), 0);
        while let Some(name) = remaining.pop() {
            if name == ".." {
                at.pop();
                continue;
            }
            if name == "/" || name == "." {
                at.push(name);
                continue;
            }
            let (folder, next) = (file_id(&fs::metadata(&at).ok()?), at.join(&name));
            let found = fs::symlink_metadata(&next).ok();
            let entry = Entry { folder, name: &name, file: found.as_ref().map(file_id) };
            self.pinned.add(&entry);
            if found.is_some_and(|found| found.is_symlink()) && links < MAX_LINKS {
                links += 1;
                remaining.extend(parts_reversed(&fs::read_link(&next).ok()?));
                continue;
            }
            if remaining.is_empty() {
                self.denied.add(&entry);
            }
            at = next;
        }
        // A path may end in `..`.
        self.denied.files.insert(file_id(&fs::metadata(&at).ok()?));
        Some(())
    }
}

impl EntrySet {
    fn add(&mut self, entry: &Entry) {
        self.files.extend(entry.file);
        self.names.insert(entry.key());
    }

    fn has(&self, entry: &Entry) -> bool {
        entry.file.is_some_and(|file| self.files.contains(&file)) || self.names.contains(&entry.key())
    }
}

impl Entry<'_> {
    fn key(&self) -> (FileId, String) {
        (self.folder, self.name.to_string_lossy().to_lowercase())
    }
}

pub fn file_id(file: &Metadata) -> FileId {
    (file.dev(), file.ino())
}
