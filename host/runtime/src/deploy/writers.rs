//! Knows which files a writer still has open. Half a config can be valid, and must not be adopted.

#[cfg(target_os = "linux")]
mod inotify;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

#[cfg(target_os = "linux")]
use self::inotify::Watch;

/// Closing a watch takes the system milliseconds, which a brief command should not pay.
const BRIEF: Duration = Duration::from_secs(1);

pub(super) const UNFINISHED: &str = "a writer still has it open";

pub(super) struct Writers(Mutex<Known>);

struct Known {
    /// When to begin watching, until that has been tried.
    begins: Option<Instant>,
    watch: Option<Watch>,
    /// The files that the last load asked about.
    asked: BTreeSet<PathBuf>,
    /// Those of them that it could not use.
    held: BTreeSet<PathBuf>,
}

impl Writers {
    pub fn new() -> Self {
        let (watch, asked, held) = Default::default();
        Self(Mutex::new(Known { begins: Some(Instant::now() + BRIEF), watch, asked, held }))
    }

    /// For a host that is meant to stay.
    pub fn begin_now(&self) {
        self.0.lock().begins.iter_mut().for_each(|begins| *begins = Instant::now());
    }

    /// Called as a load begins.
    pub fn forget(&self) {
        let mut known = self.0.lock();
        known.asked.clear();
        known.held.clear();
    }

    /// What `read` gives, or `None` if that may be only part of the file.
    pub fn whole<T>(&self, path: &Path, read: impl FnOnce() -> T) -> Option<T> {
        let before = super::watch::stamp(path);
        let read = read();
        let mut known = self.0.lock();
        known.asked.insert(path.to_owned());
        // A writer that finished during the read has closed the file by now, but has changed it too.
        if known.watch().is_some_and(|watch| watch.is_open(path)) || super::watch::stamp(path) != before {
            known.held.insert(path.to_owned());
            return None;
        }
        Some(read)
    }

    /// Whether a file that the last load could not use has been closed. Closing changes no stamp.
    pub fn have_finished(&self) -> bool {
        let mut known = self.0.lock();
        let held = Vec::from_iter(known.held.iter().cloned());
        known.watch().is_some_and(|watch| held.iter().any(|path| !watch.is_open(path)))
    }
}

impl Known {
    /// With all that has happened so far taken in.
    fn watch(&mut self) -> Option<&mut Watch> {
        if self.begins.take_if(|begins| *begins <= Instant::now()).is_some() {
            self.watch = Watch::of(&self.asked);
        }
        self.watch.iter_mut().for_each(Watch::catch_up);
        self.watch.as_mut()
    }
}

/// Other systems do not tell when a writer closes a file.
#[cfg(not(target_os = "linux"))]
enum Watch {}

#[cfg(not(target_os = "linux"))]
impl Watch {
    fn of(_: &BTreeSet<PathBuf>) -> Option<Self> {
        None
    }

    fn catch_up(&mut self) {}

    fn is_open(&mut self, _: &Path) -> bool {
        false
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::fs::{self, File};
    use std::io::Write;

    use super::*;

    #[test]
    fn a_file_is_whole_once_its_writer_has_closed_it_however_it_was_opened() {
        let dir = tempfile::tempdir().unwrap();
        let [file, link, other] = ["real/file", "link", "other"].map(|name| dir.path().join(name));
        fs::create_dir(dir.path().join("real")).unwrap();
        fs::write(&file, "old").unwrap();
        fs::hard_link(&file, &other).unwrap();
        std::os::unix::fs::symlink(&file, &link).unwrap();
        let writers = Writers::new();
        writers.begin_now();
        let is_whole = || {
            writers.forget();
            writers.whole(&link, || ()).is_some()
        };
        assert!(is_whole());
        for (path, anew) in [(&file, false), (&other, false), (&file, true)] {
            if anew {
                fs::remove_file(path).unwrap();
            }
            let mut writer = File::create(path).unwrap();
            writer.write_all(b"half").unwrap();
            fs::read(path).unwrap();
            assert!(!is_whole() && !writers.have_finished());
            drop(writer);
            // A process that another test is starting may hold the descriptor for a moment.
            while !writers.have_finished() {
                std::thread::yield_now();
            }
            assert!(is_whole() && !writers.have_finished());
        }

        let mut stalled = File::create(&file).unwrap();
        fs::rename(&other, &file).unwrap();
        stalled.write_all(b"to a file that has been replaced").unwrap();
        assert!(is_whole());
        assert_eq!(writers.whole(&link, || fs::write(&file, "changed during the read").unwrap()), None);
    }
}
