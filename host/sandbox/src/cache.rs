//! Compiled code on disk. An error here only causes another compile.

use std::fs::{self, DirBuilder, File};
use std::hash::{Hash, Hasher};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use wasmtime::component::Component;
use wasmtime::{Engine, Module, Result};
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

/// Every rebuild of a program adds an entry, so the oldest are removed once the total passes this many bytes.
const CAPACITY: u64 = 1 << 30;

/// One engine's entries: `<root>/<engine>/<key>.cwasm`, each followed by its checksum.
#[derive(Clone)]
pub struct Cache {
    dir: PathBuf,
}

/// What wasmtime can write to a file and map again.
pub trait Compiled: Sized {
    fn to_bytes(&self) -> Result<Vec<u8>>;
    fn from_entry(engine: &Engine, entry: Intact) -> Result<Self>;
}

/// The path of an entry that is in this user's private folder, and whose checksum shows that it is what
/// `Cache::put` wrote. Entries are replaced by renaming, so a mapped one never changes.
pub struct Intact(PathBuf);

#[allow(unsafe_code)]
impl Compiled for Component {
    fn to_bytes(&self) -> Result<Vec<u8>> {
        self.serialize()
    }

    fn from_entry(engine: &Engine, entry: Intact) -> Result<Self> {
        // SAFETY: see `Intact`.
        unsafe { Self::deserialize_file(engine, entry.0) }
    }
}

#[allow(unsafe_code)]
impl Compiled for Module {
    fn to_bytes(&self) -> Result<Vec<u8>> {
        self.serialize()
    }

    fn from_entry(engine: &Engine, entry: Intact) -> Result<Self> {
        // SAFETY: see `Intact`.
        unsafe { Self::deserialize_file(engine, entry.0) }
    }
}

impl Cache {
    pub fn new(root: &Path, engine: &Engine) -> Self {
        let mut hasher = Xxh3::new();
        // A hit skips the checks on loading, and those can change with flatrun's version.
        (env!("CARGO_PKG_VERSION"), engine.precompile_compatibility_hash()).hash(&mut hasher);
        Self { dir: root.join(format!("{:016x}", hasher.finish())) }
    }

    /// A cache of bytes that suit any engine.
    pub(super) fn in_folder(dir: PathBuf) -> Self {
        Self { dir }
    }

    /// A cache in a folder of this one, with a capacity of its own.
    pub(super) fn within(&self, name: &str) -> Self {
        Self { dir: self.dir.join(name) }
    }

    pub fn has(&self, key: &str) -> bool {
        self.check_private().is_ok() && self.path(key).is_file()
    }

    pub fn get<T: Compiled>(&self, engine: &Engine, key: &str) -> Option<T> {
        self.get_bytes(key)?;
        let compiled = T::from_entry(engine, Intact(self.path(key)));
        compiled.inspect_err(|error| tracing::debug!("compiling {key} again: {error:#}")).ok()
    }

    pub fn put(&self, key: &str, compiled: &impl Compiled) {
        match compiled.to_bytes() {
            Ok(bytes) => self.put_bytes(key, &bytes),
            Err(error) => tracing::warn!("cannot keep compiled code: {error:#}"),
        }
    }

    pub fn get_bytes(&self, key: &str) -> Option<Vec<u8>> {
        let mut entry = self.check_private().and_then(|()| fs::read(self.path(key))).ok()?;
        let (bytes, sum) = entry.split_last_chunk()?;
        let length = (xxh3_64(bytes).to_le_bytes() == *sum).then_some(bytes.len())?;
        entry.truncate(length);
        Some(entry)
    }

    pub fn put_bytes(&self, key: &str, bytes: &[u8]) {
        if let Err(error) = self.write(key, bytes) {
            tracing::warn!("cannot write the compile cache in {}: {error}", self.dir.display());
        }
    }

    /// The entry, made by `make` if there is none. Processes that want the same one wait for the first.
    pub(super) fn get_or_make<T: Compiled>(
        &self,
        engine: &Engine,
        key: &str,
        make: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        if let Some(found) = self.get(engine, key) {
            return Ok(found);
        }
        let _one_at_a_time = self.lock(key);
        self.get(engine, key).map_or_else(|| make().inspect(|made| self.put(key, made)), Ok)
    }

    /// `module`, which is the entry `key`, for another engine that has the same settings.
    #[allow(unsafe_code)]
    pub(super) fn for_other_engine(&self, module: &Module, key: &str, engine: &Engine) -> Result<Module> {
        match self.get(engine, key) {
            Some(mapped) => Ok(mapped),
            // SAFETY: wasmtime has just written these bytes.
            None => unsafe { Module::deserialize(engine, module.serialize()?) },
        }
    }

    /// Waits until nobody else is making the entry. Without the lock, the work is only done twice.
    pub fn lock(&self, key: &str) -> Option<EntryLock> {
        self.create().ok()?;
        let path = self.dir.join(format!("{key}.lock"));
        let file = File::create(&path).ok()?;
        file.lock().ok().map(|()| EntryLock { path, _file: file })
    }

    fn create(&self) -> io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.dir)?;
        self.check_private()
    }

    fn write(&self, key: &str, bytes: &[u8]) -> io::Result<()> {
        self.create()?;
        let mut file = tempfile::NamedTempFile::new_in(&self.dir)?;
        file.write_all(bytes)?;
        let sum = xxh3_64(bytes);
        file.write_all(&sum.to_le_bytes())?;
        file.persist(self.path(key))?;
        // Listing the folder costs more than writing a small entry, so few of those do it.
        let trims = bytes.len() > 1 << 18 || sum.is_multiple_of(64);
        if trims { trim(&self.dir, CAPACITY) } else { Ok(()) }
    }

    /// Entries are machine code, so they are trusted only in a folder that no other user can write.
    fn check_private(&self) -> io::Result<()> {
        let dir = fs::metadata(&self.dir)?;
        if dir.uid() == rustix::process::geteuid().as_raw() && dir.mode() & 0o077 == 0 {
            return Ok(());
        }
        Err(io::Error::other("the directory must belong to this user and have mode 0700"))
    }

    fn path(&self, key: &str) -> PathBuf {
        self.dir.join(format!("{key}.cwasm"))
    }
}

pub struct EntryLock {
    path: PathBuf,
    _file: File,
}

impl Drop for EntryLock {
    fn drop(&mut self) {
        let _gone_already = fs::remove_file(&self.path);
    }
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
