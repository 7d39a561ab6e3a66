//! Compiled components on disk. An error here only causes another compile.

use std::fs::{self, DirBuilder};
use std::hash::{Hash, Hasher};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use wasmtime::Engine;
use wasmtime::component::Component;
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

/// Every rebuild of a program adds an entry, so the oldest are removed once the total passes this many bytes.
const CAPACITY: u64 = 1 << 30;

/// One engine's entries: `<root>/<engine>/<digest>.cwasm`, each followed by its checksum.
pub struct Cache {
    dir: PathBuf,
}

impl Cache {
    pub fn new(root: &Path, engine: &Engine) -> Self {
        let mut hasher = Xxh3::new();
        // A hit skips the checks on loading, and those can change with flatrun's version.
        (env!("CARGO_PKG_VERSION"), engine.precompile_compatibility_hash()).hash(&mut hasher);
        Self { dir: root.join(format!("{:016x}", hasher.finish())) }
    }

    pub fn has(&self, digest: &str) -> bool {
        self.check_private().is_ok() && self.path(digest).is_file()
    }

    pub fn get(&self, engine: &Engine, digest: &str) -> Option<Component> {
        let component = self.has(digest).then(|| read(engine, &self.path(digest)))?;
        component.inspect_err(|error| tracing::debug!("compiling {digest} again: {error:#}")).ok()
    }

    pub fn put(&self, digest: &str, component: &Component) {
        if let Err(error) = self.write(digest, component) {
            tracing::warn!("cannot write the compile cache in {}: {error:#}", self.dir.display());
        }
    }

    fn write(&self, digest: &str, component: &Component) -> wasmtime::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.dir)?;
        self.check_private()?;
        let code = component.serialize()?;
        let mut file = tempfile::NamedTempFile::new_in(&self.dir)?;
        file.write_all(&code)?;
        file.write_all(&xxh3_64(&code).to_le_bytes())?;
        file.persist(self.path(digest))?;
        Ok(trim(&self.dir, CAPACITY)?)
    }

    /// Entries are machine code, so they are trusted only in a folder that no other user can write.
    fn check_private(&self) -> io::Result<()> {
        let dir = fs::metadata(&self.dir)?;
        if dir.uid() == rustix::process::geteuid().as_raw() && dir.mode() & 0o077 == 0 {
            return Ok(());
        }
        Err(io::Error::other("the directory must belong to this user and have mode 0700"))
    }

    fn path(&self, digest: &str) -> PathBuf {
        self.dir.join(format!("{digest}.cwasm"))
    }
}

#[allow(unsafe_code)]
fn read(engine: &Engine, path: &Path) -> wasmtime::Result<Component> {
    let entry = fs::read(path)?;
    let intact = entry.split_last_chunk().is_some_and(|(code, sum)| xxh3_64(code).to_le_bytes() == *sum);
    wasmtime::ensure!(intact, "its cache entry is damaged");
    // SAFETY: the file is in this user's private directory, and its checksum shows that it is what
    // `write` serialized. Entries are replaced by renaming, so a mapped one never changes.
    unsafe { Component::deserialize_file(engine, path) }
}

/// Removes the oldest files until the rest fit. The newest always stays.
pub(super) fn trim(dir: &Path, capacity: u64) -> io::Result<()> {
    let describe = |entry: fs::DirEntry| {
        let file = entry.metadata().ok()?;
        Some((file.modified().ok()?, file.len(), entry.path()))
    };
    let mut files: Vec<_> = fs::read_dir(dir)?.flatten().filter_map(describe).collect();
    files.sort();
    let mut total: u64 = files.iter().map(|(_, size, _)| size).sum();
    files.pop();
    for (_, size, path) in files {
        if total > capacity && fs::remove_file(path).is_ok() {
            total -= size;
        }
    }
    Ok(())
}
