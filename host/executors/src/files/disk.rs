//! Reads whole files, and replaces them atomically where it can.

use std::fs::{File, TryLockError};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{FileExt, MetadataExt, fchown};
use std::path::PathBuf;
use std::time::Duration;

use rustix::fs::{AtFlags, Mode, OFlags, mkdirat, renameat, unlinkat};
use rustix::io::Errno;

use crate::locked::Locked;
use crate::resolve::{Folder, Resolved};

pub(super) const MAX_FILE_BYTES: u64 = 64 << 20;
const LOCK_POLL: Duration = Duration::from_millis(2);

pub(super) fn read(folder: &Folder, name: &str) -> io::Result<Vec<u8>> {
    let file = folder.open_file(name, OFlags::RDONLY)?;
    let (found, mut bytes) = (file.metadata()?, Vec::new());
    if found.is_dir() {
        return Err(Errno::ISDIR.into());
    }
    if found.len() <= MAX_FILE_BYTES {
        file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
    }
    if found.len().max(bytes.len() as u64) > MAX_FILE_BYTES {
        let why = format!("it is over the limit of {} MiB", MAX_FILE_BYTES >> 20);
        return Err(io::Error::new(ErrorKind::FileTooLarge, why));
    }
    Ok(bytes)
}

/// `None` if there is no such file.
pub(super) fn read_any(found: &Resolved) -> io::Result<Option<Vec<u8>>> {
    if !found.missing.is_empty() {
        return Ok(None);
    }
    match read(&found.folder, &found.name) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        bytes => bytes.map(Some),
    }
}

/// Creates the missing folders, and returns their paths.
pub(super) fn make_folders(found: &mut Resolved) -> io::Result<Vec<PathBuf>> {
    let mut made = Vec::new();
    for name in std::mem::take(&mut found.missing) {
        match mkdirat(&*found.folder.file, &name, Mode::from_raw_mode(0o777)) {
            Ok(()) => made.push(found.folder.path.join(&name)),
            Err(Errno::EXIST) => {}
            Err(error) => return Err(error.into()),
        }
        found.folder = found.folder.enter(&name)?;
    }
    Ok(made)
}

/// Keeps other calls from changing the file, including those of other hosts on this machine.
pub(super) struct Lock(Vec<Locked>);

impl Lock {
    /// Locks the folder, since replacing a file gives it a new inode. A file with several hard links is
    /// written in place, so it is locked too.
    pub fn take(found: &Resolved, gives_up: impl Fn() -> bool) -> io::Result<Self> {
        let mut lock = Self(Vec::new());
        lock.add(found.folder.open_file(".", OFlags::RDONLY)?, &gives_up)?;
        if let Ok(file) = found.folder.open_file(&found.name, OFlags::RDONLY)
            && file.metadata().is_ok_and(|it| it.is_file() && it.nlink() > 1)
        {
            lock.add(file, &gives_up)?;
        }
        Ok(lock)
    }

    fn add(&mut self, file: File, gives_up: impl Fn() -> bool) -> io::Result<()> {
        // Other errors are ignored. On a file system without locks, `replace` still checks the content before
        // it writes.
        while let Err(TryLockError::WouldBlock) = file.try_lock() {
            if gives_up() {
                return Err(io::Error::other("another program has locked its folder"));
            }
            std::thread::sleep(LOCK_POLL);
        }
        self.0.push(Locked(file));
        Ok(())
    }
}

/// Fails if the file's content is no longer `before`. With no `after`, the file is removed.
pub(super) fn replace(found: &Resolved, before: Option<&[u8]>, after: Option<&[u8]>) -> io::Result<()> {
    let (folder, name) = (&found.folder, &found.name);
    let check = || match read_any(found)?.as_deref() == before {
        true => Ok(()),
        false => Err(io::Error::other("another program changed it meanwhile, so it is left as it is")),
    };
    let Some(after) = after else {
        return check().and_then(|()| Ok(unlinkat(&*folder.file, name, AtFlags::empty())?));
    };
    // Opened for writing, so that a read-only file is refused.
    let old = before.map(|_| folder.open_file(name, OFlags::RDWR)).transpose()?;
    let has_links = old.as_ref().map(File::metadata).transpose()?.is_some_and(|it| it.nlink() > 1);
    let denied = Err(ErrorKind::PermissionDenied.into());
    let replacement = if has_links { denied } else { Replacement::new(folder, old.as_ref()) };
    match (replacement, old.zip(before)) {
        (Ok(mut replacement), _) => {
            replacement.file.write_all(after)?;
            replacement.file.sync_all()?;
            check()?;
            Ok(renameat(&*folder.file, &replacement.name, &*folder.file, name)?)
        }
        (Err(error), Some((old, before))) if error.kind() == ErrorKind::PermissionDenied => {
            check()?;
            write_over(&old, after).inspect_err(|_| drop(write_over(&old, before)))
        }
        (Err(error), _) => Err(error),
    }
}

/// Writes in place, for a file whose hard links or owner a replacement could not keep.
fn write_over(file: &File, bytes: &[u8]) -> io::Result<()> {
    file.write_all_at(bytes, 0)?;
    file.set_len(bytes.len() as u64)?;
    file.sync_all()
}

/// A temporary file that will be renamed over another. It is removed on drop if that has not happened.
struct Replacement<'a> {
    folder: &'a Folder,
    name: String,
    file: File,
}

impl<'a> Replacement<'a> {
    fn new(folder: &'a Folder, old: Option<&File>) -> io::Result<Self> {
        let name = format!(".flatrun-{}.tmp", flatrun_system::random::id());
        let file = folder.open_file(&name, OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL)?;
        let replacement = Self { folder, name, file };
        if let Some(old) = old {
            let (was, is) = (old.metadata()?, replacement.file.metadata()?);
            if (was.uid(), was.gid()) != (is.uid(), is.gid()) {
                fchown(&replacement.file, Some(was.uid()), Some(was.gid()))
                    .map_err(|_| ErrorKind::PermissionDenied)?;
            }
            replacement.file.set_permissions(was.permissions())?;
            copy_attributes(old, &replacement.file);
        }
        Ok(replacement)
    }
}

impl Drop for Replacement<'_> {
    fn drop(&mut self) {
        let _gone_once_renamed = unlinkat(&*self.folder.file, &self.name, AtFlags::empty());
    }
}

/// Copies extended attributes, which include access lists and security labels. Those that cannot be set are
/// skipped.
fn copy_attributes(from: &File, to: &File) {
    use rustix::fs::{XattrFlags, fgetxattr, flistxattr, fsetxattr};
    let (mut names, mut value) = (vec![0_u8; 1 << 16], vec![0_u8; 1 << 16]);
    let listed = flistxattr(from, &mut names[..]).unwrap_or(0);
    for name in names[..listed].split(|&byte| byte == 0).filter(|name| !name.is_empty()) {
        if let Ok(length) = fgetxattr(from, name, &mut value[..]) {
            let _may_be_refused = fsetxattr(to, name, &value[..length], XattrFlags::empty());
        }
    }
}
