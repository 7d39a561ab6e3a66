//! Programs that are source files, which an interpreter runs.
//!
//! A *runtime* is an archive with an interpreter and an SDK. A *script* is an archive with an author's files and
//! the digest of its runtime. The interpreter is compiled once, as a component that imports its memory. An
//! *image* is a module with no code that holds such a memory, as the script's top level left it. So loading a
//! script compiles nothing, and each run maps its image copy-on-write, as for any other program.

mod archive;
mod bytecode;
mod component;
mod image;
mod interpreters;
mod runtime;
mod wire;

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use wasmtime::component::{Component, InstancePre, Linker};
use wasmtime::{Engine, Module, Result, StoreContextMut};

pub use self::archive::Archive;
pub use self::interpreters::Interpreters;
pub use self::runtime::{Files, Runtime, ToolLimits};
pub(super) use self::wire::{Entry, Linked, run};
use crate::cache::Cache;
use crate::world::IMAGE;

/// The one interface that every interpreter imports.
pub const INTERFACE: &str = "flatrun:script/host@0.1.0";

const MANIFEST: &str = "flatrun:script";
/// The member of a script that holds its runtime, if it carries one.
const CARRIED: &str = "flatrun:runtime";

/// The first member of a script.
#[derive(Serialize, Deserialize)]
pub struct Manifest {
    /// The digest of the runtime.
    pub runtime: String,
    /// The member to run first.
    pub entry: String,
}

/// A script whose top level has run.
pub struct Prepared {
    pub files: Arc<Files>,
    image: Module,
    /// The cache that has `image`, and its key there.
    images: Cache,
    key: String,
}

impl Manifest {
    /// `None` if `bytes` are not a script.
    pub fn of(bytes: &[u8]) -> Option<Self> {
        let (name, manifest) = archive::members(bytes)?.next()?.ok()?;
        let manifest: Self =
            serde_json::from_slice(bytes.get(manifest).filter(|_| name == MANIFEST)?).ok()?;
        let is_digest =
            manifest.runtime.len() == 64 && manifest.runtime.bytes().all(|it| it.is_ascii_hexdigit());
        is_digest.then_some(manifest)
    }

    /// The script with this manifest and these files.
    pub fn pack<'a>(&self, files: impl IntoIterator<Item = (&'a str, &'a [u8])>) -> Vec<u8> {
        let manifest = serde_json::to_vec(self).expect("a manifest is JSON");
        let mut script = archive::pack([(MANIFEST, &*manifest)]);
        files.into_iter().for_each(|(name, bytes)| archive::append(&mut script, name, bytes));
        script
    }
}

/// A copy of `script` that carries its runtime, and so loads on any host.
pub fn with_runtime(script: &[u8], runtime: &Runtime) -> Vec<u8> {
    let mut whole = script.to_vec();
    archive::append(&mut whole, CARRIED, runtime.bytes());
    whole
}

/// The digest of the runtime that has to be stored beside these bytes, if they are a script that carries none.
pub fn runtime_needed(bytes: &[u8]) -> Option<String> {
    let carries = || archive::members(bytes).into_iter().flatten().flatten().any(|(name, _)| name == CARRIED);
    Manifest::of(bytes).filter(|_| !carries()).map(|manifest| manifest.runtime)
}

impl Prepared {
    /// The interpreter's code for `engine`, and this script's image.
    pub fn for_engine(&self, engine: &Engine) -> Result<(Component, Module)> {
        let image = self.images.for_other_engine(&self.image, &self.key, engine)?;
        Ok((self.files.runtime.code(engine)?, image))
    }

    pub fn is_program(&self) -> bool {
        self.image.get_export(image::PROGRAM).is_some()
    }

    pub fn is_plugin(&self) -> bool {
        self.image.get_export(image::PLUGIN).is_some()
    }
}

/// Binds an interpreter to an image and to the function that answers it. `linker` must have WASI already.
pub fn link<T: 'static>(
    mut linker: Linker<T>,
    (code, image): (&Component, &Module),
    answer: impl Fn(StoreContextMut<'_, T>, &str, &str) -> Result<Option<Vec<u8>>> + Send + Sync + 'static,
) -> Result<InstancePre<T>> {
    linker.root().module(IMAGE, image)?;
    linker.instance(INTERFACE)?.func_wrap("ask", move |context, (name, argument): (String, String)| {
        Ok((answer(context, &name, &argument)?,))
    })?;
    linker.instantiate_pre(code)
}
