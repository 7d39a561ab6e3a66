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

use parking_lot::RwLock;

/// As many as Linux follows in one path.
pub const MOST_LINKS: u32 = 40;

/// A device and an inode.
pub type Identity = (u64, u64);

#[derive(Clone, Default)]
pub struct OffLimits(Arc<RwLock<Arc<[PathBuf]>>>);

/// Where the paths lead at one moment.
#[derive(Default)]
pub struct Fence {
    /// Neither to be opened, entered nor changed.
    sealed: Marks,
    /// On the way to something sealed: to be used, but not to be made, moved or removed.
    pinned: Marks,
}

#[derive(Default)]
struct Marks {
    files: HashSet<Identity>,
    /// In lower case, for the file systems that ignore case.
    names: HashSet<(Identity, String)>,
}

/// One name in one folder.
pub struct Entry<'a> {
    pub folder: Identity,
    pub name: &'a OsStr,
    /// What has the name now. A link is not followed.
    pub file: Option<Identity>,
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
    pub fn survey(&self) -> Fence {
        let (paths, mut fence) = (self.paths(), Fence::default());
        // It shows the host's environment and memory.
        let system = Path::new("/proc");
        paths.iter().map(PathBuf::as_path).chain([system]).for_each(|path| _ = fence.trace(path));
        fence
    }
}

impl Fence {
    pub fn seals(&self, entry: &Entry) -> bool {
        self.sealed.has(entry)
    }

    pub fn pins(&self, entry: &Entry) -> bool {
        self.pinned.has(entry) || self.seals(entry)
    }

    /// Whether `folder` is sealed, or lies in one that is.
    pub fn encloses(&self, folder: &Path) -> bool {
        let is_sealed =
            |path| fs::metadata(path).is_ok_and(|found| self.sealed.files.contains(&identity(&found)));
        folder.canonicalize().is_ok_and(|real| real.ancestors().map(Path::to_owned).any(is_sealed))
    }

    /// Takes the steps that the system would to open `path`, as far as they exist.
    fn trace(&mut self, path: &Path) -> Option<()> {
        let steps = |path: &Path| path.iter().rev().map(OsStr::to_owned).collect::<Vec<OsString>>();
        let (mut ahead, mut at, mut links) = (steps(path), PathBuf::from("/"), 0);
        while let Some(name) = ahead.pop() {
            if name == ".." {
                at.pop();
                continue;
            }
            if name == "/" || name == "." {
                at.push(name);
                continue;
            }
            let (folder, next) = (identity(&fs::metadata(&at).ok()?), at.join(&name));
            let found = fs::symlink_metadata(&next).ok();
            let entry = Entry { folder, name: &name, file: found.as_ref().map(identity) };
            self.pinned.add(&entry);
            if found.is_some_and(|found| found.is_symlink()) && links < MOST_LINKS {
                links += 1;
                ahead.extend(steps(&fs::read_link(&next).ok()?));
                continue;
            }
            if ahead.is_empty() {
                self.sealed.add(&entry);
            }
            at = next;
        }
        // A path may end in `..`.
        self.sealed.files.insert(identity(&fs::metadata(&at).ok()?));
        Some(())
    }
}

impl Marks {
    fn add(&mut self, entry: &Entry) {
        self.files.extend(entry.file);
        self.names.insert(entry.key());
    }

    fn has(&self, entry: &Entry) -> bool {
        entry.file.is_some_and(|file| self.files.contains(&file)) || self.names.contains(&entry.key())
    }
}

impl Entry<'_> {
    fn key(&self) -> (Identity, String) {
        (self.folder, self.name.to_string_lossy().to_lowercase())
    }
}

pub fn identity(file: &Metadata) -> Identity {
    (file.dev(), file.ino())
}
