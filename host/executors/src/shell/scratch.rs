//! A session's folder among the system's temporary files. It outlives the host, as the session's jobs do.

use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Once;
use std::time::{Duration, SystemTime};

use super::marker::Marker;
use crate::linked::entries;
use crate::locked::Locked;

/// A folder that has not been used for this long is removed.
const MAX_IDLE: Duration = Duration::from_secs(7 * 24 * 3600);

#[derive(Clone)]
pub(super) struct Scratch {
    path: PathBuf,
}

impl Scratch {
    /// The session's folder, which is created if it is missing.
    pub fn of(session: &Marker) -> io::Result<Self> {
        static PRUNING: Once = Once::new();
        let make = |path: &Path| DirBuilder::new().recursive(true).mode(0o700).create(path);
        make(&named_root())?;
        let root = root()?;
        let scratch = Self { path: root.join(name(session)) };
        make(&scratch.path)?;
        File::open(&scratch.path)?.set_modified(SystemTime::now())?;
        PRUNING.call_once(|| drop(std::thread::Builder::new().name("flatrun-prune".into()).spawn(prune)));
        Ok(scratch)
    }

    pub fn existing(session: &Marker) -> Option<Self> {
        Some(Self { path: root().ok()?.join(name(session)) }).filter(|it| it.path.exists())
    }

    pub fn all_of(store: &Marker) -> Vec<Self> {
        let is_stores =
            |it: &Self| it.path.file_name().is_some_and(|it| it.to_string_lossy().starts_with(&name(store)));
        all().filter(is_stores).collect()
    }

    pub fn join(&self, name: &str) -> PathBuf {
        self.path.join(name)
    }

    /// The folder that holds the scratch folders of all sessions.
    pub fn root(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    /// Hold this lock while setting up or checking the session's sandbox.
    pub fn lock(&self) -> io::Result<Locked> {
        let folder = File::open(&self.path)?;
        folder.lock().map(|()| Locked(folder))
    }

    pub fn remove(&self) {
        if let Err(error) = fs::remove_dir_all(&self.path) {
            tracing::debug!("cannot remove {}: {error}", self.path.display());
        }
    }
}

fn name(marker: &Marker) -> String {
    marker.as_str().replace('/', "-")
}

fn named_root() -> PathBuf {
    std::env::temp_dir().join(format!("flatrun-{}", rustix::process::geteuid().as_raw()))
}

/// Checks the owner and mode, since another user could have created the folder first.
fn root() -> io::Result<PathBuf> {
    let root = named_root();
    let found = root.symlink_metadata()?;
    if !found.is_dir() || found.uid() != rustix::process::geteuid().as_raw() || found.mode() & 0o077 != 0 {
        return Err(io::Error::other(format!("{} is not this user's private folder", root.display())));
    }
    root.canonicalize()
}

fn all() -> impl Iterator<Item = Scratch> {
    root().and_then(fs::read_dir).into_iter().flatten().flatten().map(|entry| Scratch { path: entry.path() })
}

/// Removes unused folders. A sandbox with a running job counts as used, since its holder keeps touching a
/// file.
fn prune() {
    let is_recent = |time: SystemTime| time.elapsed().unwrap_or_default() < MAX_IDLE;
    let is_fresh = |path: PathBuf| path.metadata().and_then(|it| it.modified()).is_ok_and(is_recent);
    let is_used = |it: &Scratch| entries(&it.path).map(|it| it.path()).chain([it.path.clone()]).any(is_fresh);
    all().filter(|scratch| !is_used(scratch)).for_each(|scratch| scratch.remove());
}
