//! The runtimes that a host knows, and the images of its scripts.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::json;
use wasmtime::{Engine, Module, Result, bail, format_err};

use super::runtime::booted_key;
use super::{Archive, CARRIED, Files, Linked, Manifest, Prepared, Runtime, image};
use crate::cache::Cache;

pub struct Interpreters {
    /// Has no pool, and settings that give the same code as the engine that runs programs.
    pub engine: Engine,
    /// The folder that all of this user's hosts share, and the one to use if that cannot be written.
    dirs: (Option<PathBuf>, PathBuf),
    /// Holds the images of scripts.
    images: Cache,
    /// By digest, and some by name too.
    runtimes: Mutex<HashMap<String, Arc<Runtime>>>,
    /// By runtime, what all of its scripts that have no image share.
    booted: Mutex<HashMap<String, Linked>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
enum TopLevel {
    Ok { program: bool, plugin: bool },
    Error(String),
}

impl Interpreters {
    pub(crate) fn new(engine: Engine, cache_dir: &Path, shared_dir: Option<PathBuf>) -> Self {
        let (images, dirs) = (Cache::new(cache_dir, &engine), (shared_dir, cache_dir.to_owned()));
        Self { engine, dirs, images, runtimes: Mutex::default(), booted: Mutex::default() }
    }

    /// Where it may keep compiled code.
    pub fn dirs(&self) -> impl Iterator<Item = &Path> {
        self.dirs.0.iter().chain([&self.dirs.1]).map(PathBuf::as_path)
    }

    /// A cache for what does not depend on any project.
    pub fn shared_cache(&self, name: &str) -> Cache {
        Cache::in_folder(self.shared_dir().join(name))
    }

    pub fn project_cache(&self, name: &str) -> Cache {
        Cache::in_folder(self.dirs.1.join(name))
    }

    fn shared_dir(&self) -> &Path {
        let is_writable = |dir: &&Path| {
            DirBuilder::new().recursive(true).mode(0o700).create(dir).is_ok()
                && rustix::fs::access(*dir, rustix::fs::Access::WRITE_OK).is_ok()
        };
        self.dirs.0.as_deref().filter(is_writable).unwrap_or(&self.dirs.1)
    }

    /// Lets the scripts that name this runtime load. It compiles nothing.
    pub fn add(&self, bytes: Arc<[u8]>) -> Result<Arc<Runtime>, String> {
        let digest = flatrun_kernel::digest(&bytes);
        let archive = Archive::read(bytes).map_err(|why| format!("its runtime is damaged: {why}"))?;
        let cache = self.runtime_cache();
        let new = || Arc::new(Runtime::new(digest.clone(), archive, self.engine.clone(), cache));
        Ok(Arc::clone(self.runtimes.lock().entry(digest.clone()).or_insert_with(new)))
    }

    /// The runtime that `make` gave when it was first asked for by this `name`.
    pub fn get_or_add(
        &self,
        name: &str,
        make: impl FnOnce() -> Result<Vec<u8>, String>,
    ) -> Result<Arc<Runtime>, String> {
        if let Some(known) = self.get(name) {
            return Ok(known);
        }
        let runtime = self.add(make()?.into())?;
        self.runtimes.lock().insert(name.to_owned(), Arc::clone(&runtime));
        Ok(runtime)
    }

    pub fn get(&self, digest: &str) -> Option<Arc<Runtime>> {
        self.runtimes.lock().get(digest).cloned()
    }

    /// Whether this machine has compiled the runtime with this digest, and started it.
    pub fn has_compiled(&self, runtime: &str) -> bool {
        self.runtime_cache().has(&booted_key(runtime))
    }

    fn runtime_cache(&self) -> Cache {
        Cache::new(&self.shared_dir().join("interpreters"), &self.engine)
    }

    /// Whether the script with this digest has its image in the cache.
    pub fn is_prepared(&self, digest: &str) -> bool {
        self.images.has(&image_key(digest))
    }

    /// Links a script whose runtime is known, for runs on `engine` that each begin with its top level.
    pub(crate) fn link_without_image(&self, script: &[u8], engine: &Engine) -> Result<Linked, String> {
        let manifest = Manifest::of(script).ok_or("it is not a script")?;
        let runtime = self.get(&manifest.runtime).ok_or("its runtime is missing")?;
        let files = |script| Arc::new(Files { runtime: Arc::clone(&runtime), script, gives_bytecode: false });
        let link = || {
            let image = runtime.cache.for_other_engine(
                &runtime.booted_image()?,
                &booted_key(&runtime.digest),
                engine,
            )?;
            Linked::of_image((runtime.code(engine)?, image), files(None))
        };
        let mut booted = self.booted.lock();
        let booted = match booted.entry(manifest.runtime) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => place.insert(link().map_err(|error| format!("{error:#}"))?),
        };
        Ok(booted.with_script(files(Some(Archive::read(script.into())?)), &manifest.entry))
    }

    /// Runs the script's top level, unless the cache has its image. It may block for seconds.
    pub fn prepare(&self, script: &[u8]) -> Result<Prepared, String> {
        let manifest = Manifest::of(script).ok_or("it is not a script")?;
        let archive = Archive::read(script.into())?;
        if let Some(runtime) = archive.file(CARRIED) {
            self.add(runtime.into())?;
        }
        let runtime = self.get(&manifest.runtime);
        let runtime = runtime.ok_or_else(|| format!("its runtime ({}) is missing", manifest.runtime))?;
        let files = Arc::new(Files { runtime, script: Some(archive), gives_bytecode: true });
        let key = image_key(&flatrun_kernel::digest(script));
        let image = self.images.get_or_make(&self.engine, &key, || run_top_level(&files, &manifest.entry));
        let image = image.map_err(|error| format!("{error:#}"))?;
        Ok(Prepared { files, image, images: self.images.clone(), key })
    }
}

fn image_key(digest: &str) -> String {
    format!("{digest}-image")
}

fn run_top_level(files: &Arc<Files>, entry: &str) -> Result<Module> {
    let mut instance = files.runtime.booted(files)?;
    let said = instance.call("load", &json!({ "entry": entry }).to_string());
    let said = said.map_err(|error| format_err!("the top level of {entry} failed: {error:#}"))?;
    match serde_json::from_str(&flatrun_kernel::json::mend_text(&said))? {
        TopLevel::Error(why) => bail!("{why}"),
        TopLevel::Ok { program, plugin } => {
            let roles = [program.then_some(image::PROGRAM), plugin.then_some(image::PLUGIN)];
            instance.into_image(&Vec::from_iter(roles.into_iter().flatten()))
        }
    }
}
