//! Follows a plugin's path one name at a time, to the folder that holds its last name.
//!
//! The operation is then made on that open folder and follows no link, so it reaches what was checked
//! whatever is renamed in between.

use std::fs::File;
use std::io;
use std::sync::Arc;

use rustix::fs::{AtFlags, FileType, Mode, OFlags, openat, readlinkat, statat};
use rustix::io::Errno;

use crate::config::FILE_NAME;
use crate::executors::off_limits::{Entry, Fence, Identity, MOST_LINKS, identity};

const LONGEST_PATH: usize = 4096;
/// Each level holds a descriptor while the path is followed.
const DEEPEST: usize = 64;

/// What is to be done to the file that a path names.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    /// To learn its size and kind. A listing needs that of every entry.
    Look,
    Read,
    Write,
    /// To make, move, link or remove the name.
    Rename,
}

pub(super) struct Resolved {
    pub folder: Arc<File>,
    /// One part, and `.` for the folder itself.
    pub name: String,
    pub kind: Option<FileType>,
}

/// `follow` is for a link that is the last part. All others are followed, but never out of `root`.
pub(super) fn resolve(
    fence: &Fence,
    root: &Arc<File>,
    path: &str,
    follow: bool,
    purpose: Purpose,
) -> io::Result<Resolved> {
    let (mut ahead, mut links) = (steps(path)?, 0);
    let (mut folder, mut above) = (Arc::clone(root), Vec::new());
    let wants_folder = path.ends_with('/');
    let follow = follow || (wants_folder && purpose != Purpose::Rename);
    loop {
        let name = ahead.pop().unwrap_or_else(|| ".".to_owned());
        if name == ".." {
            folder = above.pop().ok_or(Errno::PERM)?;
            continue;
        }
        let (file, kind) = look(&folder, &name)?.unzip();
        let entry = Entry { folder: identity(&folder.metadata()?), name: name.as_ref(), file };
        if kind == Some(FileType::Symlink) && (follow || !ahead.is_empty()) {
            links += 1;
            if links > MOST_LINKS {
                return Err(Errno::LOOP.into());
            }
            ahead
                .extend(steps(readlinkat(&*folder, &name, Vec::new())?.to_str().map_err(|_| Errno::ILSEQ)?)?);
        } else if ahead.is_empty() {
            if wants_folder && kind.is_some_and(|kind| kind != FileType::Directory) {
                return Err(Errno::NOTDIR.into());
            }
            check(fence, &entry, kind, purpose)?;
            return Ok(Resolved { folder, name, kind });
        } else if fence.seals(&entry) {
            return Err(Errno::ACCESS.into());
        } else if above.len() == DEEPEST {
            return Err(Errno::NAMETOOLONG.into());
        } else if name != "." {
            let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
            let inner = Arc::new(File::from(openat(&*folder, &name, flags, Mode::empty())?));
            above.push(std::mem::replace(&mut folder, inner));
        }
    }
}

fn check(fence: &Fence, entry: &Entry, kind: Option<FileType>, purpose: Purpose) -> Result<(), Errno> {
    // Any such file is the config of the next command that is run in its folder.
    let is_config = entry.name.to_string_lossy().to_lowercase() == FILE_NAME;
    let is_guarded = match purpose {
        Purpose::Look => return Ok(()),
        Purpose::Read => fence.seals(entry),
        Purpose::Write => is_config || fence.seals(entry) || (kind.is_none() && fence.pins(entry)),
        Purpose::Rename => is_config || fence.pins(entry),
    };
    // A pipe or a device could block where no stop reaches, and leads beyond the folder.
    let is_plain =
        matches!(kind, None | Some(FileType::RegularFile | FileType::Directory | FileType::Symlink));
    match is_guarded {
        true => Err(Errno::ACCESS),
        false if is_plain || purpose == Purpose::Rename => Ok(()),
        false => Err(Errno::PERM),
    }
}

/// The parts of a path, last first.
fn steps(path: &str) -> Result<Vec<String>, Errno> {
    match path {
        "" => Err(Errno::NOENT),
        _ if path.starts_with('/') => Err(Errno::PERM),
        _ if path.len() > LONGEST_PATH => Err(Errno::NAMETOOLONG),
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
