//! Resolves and checks a tool's path one name at a time, and opens the folder that holds its last name.
//!
//! The caller then works relative to that open folder and follows no link. So it reaches the file that was
//! checked, even if something is renamed in between.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::fs::{AtFlags, FileType, Mode, OFlags, openat, readlinkat, statat};
use rustix::io::Errno;

use super::guard::PathGuard;
use super::off_limits::{DenyList, Entry, FileId, MAX_LINKS, file_id};

const MAX_PATH_BYTES: usize = 4096;
/// Bounds the open descriptors, since each level holds one while the path is resolved.
pub(super) const MAX_DEPTH: usize = 64;

/// What is to be done to the file that a path names.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    /// Read its size and kind, as a listing does for every entry.
    Stat,
    Read,
    Write,
    /// Like `Write`, but the folders above it may be missing.
    Create,
    /// Like `Create`, to undo the creation of a file. A tool wrote the file, so it holds no secret whatever
    /// its name.
    UndoCreate,
    /// Create, move, link or remove the name itself.
    Rename,
}

/// An open folder.
#[derive(Clone)]
pub(super) struct Folder {
    pub file: Arc<File>,
    /// Absolute, with no links in it.
    pub path: PathBuf,
}

pub(super) struct Resolved {
    pub folder: Folder,
    /// For `Create`: the folders between `folder` and `name` that do not exist yet.
    pub missing: Vec<String>,
    /// A single name, or `.` for `folder` itself.
    pub name: String,
    pub kind: Option<FileType>,
}

/// Why a path cannot be used.
#[derive(Debug)]
pub(super) enum PathError {
    System(io::Error),
    /// A pipe or a device. Opening one could block beyond the reach of a stop, and it leads outside the
    /// folder.
    NotRegular,
    OutsideGrant,
    OffLimits,
    RunsByItself,
    HoldsSecrets,
}

/// What a path is checked against.
#[derive(Clone, Copy)]
pub(super) struct PathRules<'a> {
    pub deny_list: &'a DenyList,
    pub guard: &'a PathGuard,
}

impl Folder {
    pub fn open(path: &Path) -> io::Result<Self> {
        let path = path.canonicalize()?;
        let file =
            rustix::fs::open(&path, OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?;
        Ok(Self { file: Arc::new(file.into()), path })
    }

    /// A link is not followed.
    pub fn enter(&self, name: &str) -> io::Result<Self> {
        let file = self.open_file(name, OFlags::RDONLY | OFlags::DIRECTORY)?;
        Ok(Self { file: Arc::new(file), path: self.path.join(name) })
    }

    /// A link is not followed, and a pipe is not waited for.
    pub fn open_file(&self, name: &str, how: OFlags) -> io::Result<File> {
        let how = how | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        Ok(openat(&*self.file, name, how, Mode::from_raw_mode(0o666))?.into())
    }
}

impl Resolved {
    pub fn path(&self) -> PathBuf {
        let names = self.missing.iter().chain([&self.name]);
        names.fold(self.folder.path.clone(), |path, name| path.join(name)).components().collect()
    }
}

impl PathRules<'_> {
    /// `follow` says whether to follow a link that is the last name. Earlier links are always followed, but
    /// never out of `root`.
    pub fn resolve(
        self,
        root: &Folder,
        path: &str,
        follow: bool,
        purpose: Purpose,
    ) -> Result<Resolved, PathError> {
        let (mut remaining, mut links) = (parts_reversed(path)?, 0);
        let (mut folder, mut above) = (root.clone(), Vec::new());
        let wants_folder = path.ends_with('/');
        let follow = follow || (wants_folder && purpose != Purpose::Rename);
        loop {
            let name = remaining.pop().unwrap_or_else(|| ".".to_owned());
            if name == ".." {
                folder = above.pop().ok_or(PathError::OutsideGrant)?;
                continue;
            }
            let (file, kind) = stat(&folder.file, &name)?.unzip();
            let entry = Entry { folder: file_id(&folder.file.metadata()?), name: name.as_ref(), file };
            let as_named =
                || remaining.iter().rev().fold(folder.path.join(&name), |path, name| path.join(name));
            if kind == Some(FileType::Symlink) && (follow || !remaining.is_empty()) {
                self.check_name(&as_named(), kind, purpose)?;
                links += 1;
                if links > MAX_LINKS {
                    return Err(Errno::LOOP.into());
                }
                let target = readlinkat(&*folder.file, &name, Vec::new())?;
                remaining.extend(parts_reversed(target.to_str().map_err(|_| Errno::ILSEQ)?)?);
            } else if remaining.is_empty()
                || (kind.is_none() && matches!(purpose, Purpose::Create | Purpose::UndoCreate))
            {
                if wants_folder && kind.is_some_and(|kind| kind != FileType::Directory) {
                    return Err(Errno::NOTDIR.into());
                }
                if remaining.iter().any(|name| name == "..") {
                    return Err(Errno::NOENT.into());
                }
                self.check_entry(&entry, kind, purpose)?;
                self.check_name(&as_named(), kind, purpose)?;
                let mut missing = Vec::from_iter([name].into_iter().chain(remaining.into_iter().rev()));
                missing.retain(|name| name != ".");
                let name = missing.pop().unwrap_or_else(|| ".".to_owned());
                return Ok(Resolved { folder, missing, name, kind });
            } else if self.deny_list.denies(&entry) {
                return Err(PathError::OffLimits);
            } else if above.len() == MAX_DEPTH {
                return Err(Errno::NAMETOOLONG.into());
            } else if name != "." {
                let inner = folder.enter(&name)?;
                above.push(std::mem::replace(&mut folder, inner));
            }
        }
    }

    fn check_entry(self, entry: &Entry, kind: Option<FileType>, purpose: Purpose) -> Result<(), PathError> {
        let is_off_limits = match purpose {
            Purpose::Stat => return Ok(()),
            Purpose::Read => self.deny_list.denies(entry),
            Purpose::Write | Purpose::Create | Purpose::UndoCreate => {
                self.deny_list.denies(entry) || (kind.is_none() && self.deny_list.pins(entry))
            }
            Purpose::Rename => self.deny_list.pins(entry),
        };
        let is_regular =
            matches!(kind, None | Some(FileType::RegularFile | FileType::Directory | FileType::Symlink));
        match is_off_limits {
            true => Err(PathError::OffLimits),
            false if is_regular || purpose == Purpose::Rename => Ok(()),
            false => Err(PathError::NotRegular),
        }
    }

    fn check_name(self, path: &Path, kind: Option<FileType>, purpose: Purpose) -> Result<(), PathError> {
        let is_folder = kind == Some(FileType::Directory);
        match purpose {
            Purpose::Stat => Ok(()),
            Purpose::Read if self.guard.may_read(path, is_folder) => Ok(()),
            Purpose::Read => Err(PathError::HoldsSecrets),
            _ => match self.guard.against_change(path, is_folder) {
                found if found.runs_by_itself => Err(PathError::RunsByItself),
                found if found.holds_secrets && kind.is_some() && purpose != Purpose::UndoCreate => {
                    Err(PathError::HoldsSecrets)
                }
                _ => Ok(()),
            },
        }
    }
}

impl From<io::Error> for PathError {
    fn from(error: io::Error) -> Self {
        Self::System(error)
    }
}

impl From<Errno> for PathError {
    fn from(error: Errno) -> Self {
        Self::System(error.into())
    }
}

/// The error that a plugin sees.
impl From<PathError> for io::Error {
    fn from(error: PathError) -> Self {
        match error {
            PathError::System(error) => error,
            PathError::NotRegular | PathError::OutsideGrant => Errno::PERM.into(),
            PathError::OffLimits | PathError::RunsByItself | PathError::HoldsSecrets => Errno::ACCESS.into(),
        }
    }
}

/// The parts of a path, last first.
fn parts_reversed(path: &str) -> Result<Vec<String>, PathError> {
    match path {
        "" => Err(Errno::NOENT.into()),
        _ if path.starts_with('/') => Err(PathError::OutsideGrant),
        _ if path.len() > MAX_PATH_BYTES => Err(Errno::NAMETOOLONG.into()),
        _ => Ok(path.rsplit('/').filter(|part| !part.is_empty()).map(str::to_owned).collect()),
    }
}

#[allow(clippy::unnecessary_cast, reason = "the types differ from one system to the next")]
fn stat(folder: &File, name: &str) -> Result<Option<(FileId, FileType)>, Errno> {
    match statat(folder, name, AtFlags::SYMLINK_NOFOLLOW) {
        Ok(found) => {
            Ok(Some(((found.st_dev as u64, found.st_ino as u64), FileType::from_raw_mode(found.st_mode))))
        }
        Err(Errno::NOENT) => Ok(None),
        Err(error) => Err(error),
    }
}
