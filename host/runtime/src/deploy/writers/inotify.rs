//! Finds the files that are being written, from inotify's events for each write and each close.

use std::collections::{BTreeSet, HashMap};
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rustix::fs::inotify::{self, CreateFlags, ReadFlags, Reader, WatchFlags};

/// A file counts as closed this long after its last write. Setting a file's time, or truncating it by
/// its path, looks like a write that no close follows.
const LONGEST_STALL: Duration = Duration::from_secs(60);

/// A watch descriptor, and a name if that watch is on a folder.
type Key = (i32, Vec<u8>);

pub(super) struct Watch {
    events: OwnedFd,
    /// The files that have been written to and not closed since, each with the time of its last write.
    open: HashMap<Key, Instant>,
}

impl Watch {
    pub fn of(paths: &BTreeSet<PathBuf>) -> Option<Self> {
        let events = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).inspect_err(|error| {
            tracing::warn!("cannot use inotify, so replace the config by renaming, not in place: {error}");
        });
        let watch = Self { events: events.ok()?, open: HashMap::new() };
        paths.iter().for_each(|path| drop(watch.follow(path)));
        Some(watch)
    }

    pub fn catch_up(&mut self) {
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let mut reader = Reader::new(&self.events, &mut buffer);
        while let Ok(event) = reader.next() {
            let key = (event.wd(), event.file_name().map_or_else(Vec::new, |name| name.to_bytes().to_vec()));
            if event.events().contains(ReadFlags::QUEUE_OVERFLOW) {
                // A close may be among what was lost.
                self.open.clear();
            } else if event.events().contains(ReadFlags::MODIFY) {
                self.open.insert(key, Instant::now());
            } else {
                self.open.remove(&key);
            }
        }
    }

    /// It also watches the file from now on.
    pub fn is_open(&mut self, path: &Path) -> bool {
        let keys = self.follow(path);
        keys.iter().any(|key| self.open.get(key).is_some_and(|last| last.elapsed() < LONGEST_STALL))
    }

    /// Watches the folder, which reports a file that is created again, and the file itself, which reports
    /// writes through another link or mount.
    fn follow(&self, path: &Path) -> Vec<Key> {
        let real = path.canonicalize().or_else(|_| std::path::absolute(path)).unwrap_or_default();
        let writes = WatchFlags::MODIFY | WatchFlags::CLOSE_WRITE;
        let replacements = WatchFlags::MOVE | WatchFlags::DELETE | WatchFlags::EXCL_UNLINK;
        let folder = real.parent().zip(real.file_name()).and_then(|(folder, name)| {
            let watch = inotify::add_watch(&self.events, folder, writes | replacements).ok()?;
            Some((watch, name.as_bytes().to_vec()))
        });
        let file = inotify::add_watch(&self.events, &real, writes).ok().map(|watch| (watch, Vec::new()));
        folder.into_iter().chain(file).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_that_no_close_follows_holds_a_file_only_for_a_while() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let mut watch = Watch::of(&[file.path().to_owned()].into()).unwrap();
        file.as_file().set_len(1).unwrap();
        watch.catch_up();
        assert!(watch.is_open(file.path()));
        watch.open.values_mut().for_each(|last| *last -= LONGEST_STALL);
        assert!(!watch.is_open(file.path()));
    }
}
