//! The host's own files, and the names that lead to them.
//!
//! Files are known by device and inode, so that a hard link or another mount is no way round. Names are
//! known by the folder that holds them, so that one which does not exist yet is guarded too.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use flatrun_kernel::attempt::{Attempt, kind};
use parking_lot::RwLock;

use crate::backend::Fallible;

/// As many as Linux follows in one path.
pub const MAX_LINKS: u32 = 40;

/// A device and an inode.
pub type FileId = (u64, u64);

#[derive(Clone, Default)]
pub struct OffLimits(Arc<RwLock<Arc<[PathBuf]>>>);

/// Where the paths lead at one moment.
#[derive(Default)]
pub struct DenyList {
    /// Neither to be opened, entered nor changed.
    denied: EntrySet,
    /// On the way to something sealed: to be used, but not to be made, moved or removed.
    pinned: EntrySet,
}

#[derive(Default)]
struct EntrySet {
    files: HashSet<FileId>,
    /// In lower case, for the file systems that ignore case.
    names: HashSet<(FileId, String)>,
}

/// One name in one folder.
pub struct Entry<'a> {
    pub folder: FileId,
    pub name: &'a OsStr,
    /// What has the name now. A link is not followed.
    pub file: Option<FileId>,
}

impl OffLimits {
    pub fn set(&self, paths: Vec<PathBuf>) {
        *self.0.write() = paths.into();
    }

    /// Absolute, and as the config gives them: they may hold links, and need not exist.
    pub fn paths(&self) -> Arc<[PathBuf]> {
        Arc::clone(&self.0.read())
    }

    /// Taken anew for each operation, since an editor or a build may replace any of the files.
    pub fn deny_list(&self) -> DenyList {
        let (paths, mut deny_list) = (self.paths(), DenyList::default());
        // It shows the host's environment and memory.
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

    /// Whether `folder` is sealed, or lies in one that is.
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

    /// Takes the steps that the system would to open `path`, as far as they exist.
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
