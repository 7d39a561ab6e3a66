//! Spares a busy host from reading an unchanged secret file before and after each attempt.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use flatrun_system::{Stamp, stamp};
use parking_lot::Mutex;

/// A file is read at least this often, since a network file system may give an old stamp.
const TRUSTED_FOR: Duration = Duration::from_millis(10);
/// A file that changed more recently could change again and keep its time.
const SETTLED_AFTER: Duration = Duration::from_secs(2);

/// The files that were read a moment ago, and had then been unchanged for a while.
#[derive(Default)]
pub(super) struct Settled(Mutex<HashMap<PathBuf, (Option<Stamp>, Instant)>>);

impl Settled {
    /// Calls `read` unless the file is known to be as it was at the last call.
    pub fn read_if_changed(&self, path: &Path, read: impl FnOnce()) {
        let now = (stamp(path), Instant::now());
        if self.0.lock().get(path).is_some_and(|(known, at)| *known == now.0 && at.elapsed() < TRUSTED_FOR) {
            return;
        }
        let modified = path.metadata().and_then(|file| file.modified());
        let age = modified.ok().and_then(|at| SystemTime::now().duration_since(at).ok());
        read();
        if age > Some(SETTLED_AFTER) {
            self.0.lock().insert(path.to_owned(), now);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::fs::{self, File};

    use crate::secrets::{SecretRef, Secrets};

    #[test]
    fn a_value_is_hidden_straight_after_its_file_is_written_or_replaced() {
        let dir = tempfile::tempdir().unwrap();
        let (path, new) = (dir.path().join("key"), dir.path().join("new"));
        let secrets = Secrets::new([("key".to_owned(), SecretRef::File(path.clone()))].into());
        for round in 100..400 {
            let value = format!("secret-{round}");
            if round % 3 == 0 {
                fs::write(&new, &value).unwrap();
                File::open(&new).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
                fs::rename(&new, &path).unwrap();
            } else {
                fs::write(&path, &value).unwrap();
            }
            assert_eq!(secrets.redactor().text(&value), "[redacted]");
        }
    }
}
