//! Knows which files a writer still has open. Half a config can be valid, and must not be adopted.

#[cfg(target_os = "linux")]
mod inotify;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

#[cfg(target_os = "linux")]
use self::inotify::Watch;

/// Closing an inotify watch takes milliseconds, so a command that ends sooner than this never opens one.
const WATCH_DELAY: Duration = Duration::from_secs(1);

pub(super) const STILL_OPEN: &str = "a writer still has it open";

pub(super) struct Writers(Mutex<WatchState>);

struct WatchState {
    /// When to begin watching. `None` once that has been tried.
    begins: Option<Instant>,
    watch: Option<Watch>,
    /// The files that the last load asked about.
    asked: BTreeSet<PathBuf>,
    /// Those of them that it skipped because they were being written.
    skipped: BTreeSet<PathBuf>,
}

impl Writers {
    pub fn new() -> Self {
        let (watch, asked, skipped) = Default::default();
        Self(Mutex::new(WatchState { begins: Some(Instant::now() + WATCH_DELAY), watch, asked, skipped }))
    }

    /// Skips `WATCH_DELAY`, for a host that is meant to keep running.
    pub fn begin_now(&self) {
        self.0.lock().begins.iter_mut().for_each(|begins| *begins = Instant::now());
    }

    /// Forgets the files of the last load.
    pub fn begin_load(&self) {
        let mut state = self.0.lock();
        state.asked.clear();
        state.skipped.clear();
    }

    /// What `read` gives, or `None` if that may be only part of the file.
    pub fn read_if_complete<T>(&self, path: &Path, read: impl FnOnce() -> T) -> Option<T> {
        let before = flatrun_system::stamp(path);
        let read = read();
        let mut state = self.0.lock();
        state.asked.insert(path.to_owned());
        // A writer that finished during the read has closed the file by now, but has changed it too.
        if state.watch().is_some_and(|watch| watch.is_open(path)) || flatrun_system::stamp(path) != before {
            state.skipped.insert(path.to_owned());
            return None;
        }
        Some(read)
    }

    /// Whether a file that the last load skipped has been closed since. A close does not change its stamp.
    pub fn have_finished(&self) -> bool {
        let mut state = self.0.lock();
        let skipped = Vec::from_iter(state.skipped.iter().cloned());
        state.watch().is_some_and(|watch| skipped.iter().any(|path| !watch.is_open(path)))
    }
}

impl WatchState {
    /// The watch, if it has begun, with all of its events read.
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
            writers.begin_load();
            writers.read_if_complete(&link, || ()).is_some()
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
        assert_eq!(
            writers.read_if_complete(&link, || fs::write(&file, "changed during the read").unwrap()),
            None
        );
    }
}
