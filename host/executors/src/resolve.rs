//! Follows a tool's path one name at a time, to the folder that holds its last name.
//!
//! The operation is then made on that open folder and follows no link, so it reaches what was checked
//! whatever is renamed in between.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::fs::{AtFlags, FileType, Mode, OFlags, openat, readlinkat, statat};
use rustix::io::Errno;

use super::guard::Guard;
use super::off_limits::{Entry, Fence, Identity, MOST_LINKS, identity};

const LONGEST_PATH: usize = 4096;
/// Each level holds a descriptor while the path is followed.
pub(super) const DEEPEST: usize = 64;

/// What is to be done to the file that a path names.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    /// To learn its size and kind. A listing needs that of every entry.
    Look,
    Read,
    Write,
    /// As `Write`, where the folders above it may be missing.
    Create,
    /// As `Create`, for a file that a tool made. It is known to hold no secret, whatever its name.
    Unmake,
    /// To make, move, link or remove the name.
    Rename,
}

/// An open folder.
#[derive(Clone)]
pub(super) struct Folder {
    pub file: Arc<File>,
    /// Absolute, and with no link in it.
    pub path: PathBuf,
}

pub(super) struct Resolved {
    pub folder: Folder,
    /// For `Create`: the folders that are missing between that one and the name.
    pub missing: Vec<String>,
    /// One part, and `.` for the folder itself.
    pub name: String,
    pub kind: Option<FileType>,
}

/// Why a path leads nowhere.
#[derive(Debug)]
pub(super) enum Refusal {
    System(io::Error),
    /// A pipe or a device could block where no stop reaches, and leads beyond the folder.
    NotPlain,
    OutsideGrant,
    HostsOwn,
    RunsByItself,
    HoldsSecrets,
}

/// What a path is checked against.
#[derive(Clone, Copy)]
pub(super) struct Rules<'a> {
    pub fence: &'a Fence,
    pub guard: &'a Guard,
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

impl Rules<'_> {
    /// `follow` is for a link that is the last part. All others are followed, but never out of `root`.
    pub fn resolve(
        self,
        root: &Folder,
        path: &str,
        follow: bool,
        purpose: Purpose,
    ) -> Result<Resolved, Refusal> {
        let (mut ahead, mut links) = (steps(path)?, 0);
        let (mut folder, mut above) = (root.clone(), Vec::new());
        let wants_folder = path.ends_with('/');
        let follow = follow || (wants_folder && purpose != Purpose::Rename);
        loop {
            let name = ahead.pop().unwrap_or_else(|| ".".to_owned());
            if name == ".." {
                folder = above.pop().ok_or(Refusal::OutsideGrant)?;
                continue;
            }
            let (file, kind) = look(&folder.file, &name)?.unzip();
            let entry = Entry { folder: identity(&folder.file.metadata()?), name: name.as_ref(), file };
            let as_named = || ahead.iter().rev().fold(folder.path.join(&name), |path, name| path.join(name));
            if kind == Some(FileType::Symlink) && (follow || !ahead.is_empty()) {
                self.check_name(&as_named(), kind, purpose)?;
                links += 1;
                if links > MOST_LINKS {
                    return Err(Errno::LOOP.into());
                }
                let target = readlinkat(&*folder.file, &name, Vec::new())?;
                ahead.extend(steps(target.to_str().map_err(|_| Errno::ILSEQ)?)?);
            } else if ahead.is_empty()
                || (kind.is_none() && matches!(purpose, Purpose::Create | Purpose::Unmake))
            {
                if wants_folder && kind.is_some_and(|kind| kind != FileType::Directory) {
                    return Err(Errno::NOTDIR.into());
                }
                if ahead.iter().any(|name| name == "..") {
                    return Err(Errno::NOENT.into());
                }
                self.check_entry(&entry, kind, purpose)?;
                self.check_name(&as_named(), kind, purpose)?;
                let mut missing = Vec::from_iter([name].into_iter().chain(ahead.into_iter().rev()));
                missing.retain(|name| name != ".");
                let name = missing.pop().unwrap_or_else(|| ".".to_owned());
                return Ok(Resolved { folder, missing, name, kind });
            } else if self.fence.seals(&entry) {
                return Err(Refusal::HostsOwn);
            } else if above.len() == DEEPEST {
                return Err(Errno::NAMETOOLONG.into());
            } else if name != "." {
                let inner = folder.enter(&name)?;
                above.push(std::mem::replace(&mut folder, inner));
            }
        }
    }

    fn check_entry(self, entry: &Entry, kind: Option<FileType>, purpose: Purpose) -> Result<(), Refusal> {
        let is_hosts = match purpose {
            Purpose::Look => return Ok(()),
            Purpose::Read => self.fence.seals(entry),
            Purpose::Write | Purpose::Create | Purpose::Unmake => {
                self.fence.seals(entry) || (kind.is_none() && self.fence.pins(entry))
            }
            Purpose::Rename => self.fence.pins(entry),
        };
        let is_plain =
            matches!(kind, None | Some(FileType::RegularFile | FileType::Directory | FileType::Symlink));
        match is_hosts {
            true => Err(Refusal::HostsOwn),
            false if is_plain || purpose == Purpose::Rename => Ok(()),
            false => Err(Refusal::NotPlain),
        }
    }

    fn check_name(self, path: &Path, kind: Option<FileType>, purpose: Purpose) -> Result<(), Refusal> {
        let is_folder = kind == Some(FileType::Directory);
        match purpose {
            Purpose::Look => Ok(()),
            Purpose::Read => self.guard.may_read(path, is_folder).then_some(()).ok_or(Refusal::HoldsSecrets),
            _ => match self.guard.against_change(path, is_folder) {
                found if found.runs_by_itself => Err(Refusal::RunsByItself),
                found if found.holds_secrets && kind.is_some() && purpose != Purpose::Unmake => {
                    Err(Refusal::HoldsSecrets)
                }
                _ => Ok(()),
            },
        }
    }
}

impl From<io::Error> for Refusal {
    fn from(error: io::Error) -> Self {
        Self::System(error)
    }
}

impl From<Errno> for Refusal {
    fn from(error: Errno) -> Self {
        Self::System(error.into())
    }
}

/// As a plugin is told.
impl From<Refusal> for io::Error {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::System(error) => error,
            Refusal::NotPlain | Refusal::OutsideGrant => Errno::PERM.into(),
            Refusal::HostsOwn | Refusal::RunsByItself | Refusal::HoldsSecrets => Errno::ACCESS.into(),
        }
    }
}

/// The parts of a path, last first.
fn steps(path: &str) -> Result<Vec<String>, Refusal> {
    match path {
        "" => Err(Errno::NOENT.into()),
        _ if path.starts_with('/') => Err(Refusal::OutsideGrant),
        _ if path.len() > LONGEST_PATH => Err(Errno::NAMETOOLONG.into()),
        _ => Ok(path.rsplit('/').filter(|part| !part.is_empty()).map(str::to_owned).collect()),
    }
}

#[allow(clippy::unnecessary_cast, reason = "the types differ from one system to the next")]
fn look(folder: &File, name: &str) -> Result<Option<(Identity, FileType)>, Errno> {
    match statat(folder, name, AtFlags::SYMLINK_NOFOLLOW) {
        Ok(found) => {
            Ok(Some(((found.st_dev as u64, found.st_ino as u64), FileType::from_raw_mode(found.st_mode))))
        }
        Err(Errno::NOENT) => Ok(None),
        Err(error) => Err(error),
    }
}
