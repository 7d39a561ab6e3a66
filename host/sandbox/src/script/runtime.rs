//! One runtime: its files, its compiled interpreter, and the instances that prepare scripts for it.

use std::sync::Arc;

use flatrun_kernel::json::Json;
use flatrun_kernel::program::Outcome;
use parking_lot::Mutex;
use wasmtime::component::{Component, Instance};
use wasmtime::{Engine, Module, Result, Store, Trap, ensure, format_err};

use super::archive::{self, Archive};
use super::{component, image};
use crate::cache::Cache;
use crate::guest::{Context, Guest};
use crate::{Ran, ending, link};

const INTERPRETER: &str = "interpreter.wasm.zst";

/// What a script's top level may use. The top level is part of a load and not of a run, so no config sets these.
const OF_A_LOAD: ToolLimits = ToolLimits { fuel: 20_000_000_000, memory_mb: 1024 };

/// What the clock reads outside a run: the start of 2027. Packages use it to guess a century and the like.
/// Images depend on it, so it never changes.
pub(super) const NO_TIME_MS: u64 = 1_798_761_600_000;

/// What an instance outside any session may use.
#[derive(Clone, Copy)]
pub struct ToolLimits {
    pub fuel: u64,
    pub memory_mb: u64,
}

impl Default for ToolLimits {
    fn default() -> Self {
        OF_A_LOAD
    }
}

pub struct Runtime {
    pub digest: String,
    pub(super) archive: Archive,
    /// Makes images. Its code and its images also suit the engines that run them.
    pub(super) engine: Engine,
    /// Shared by all of this user's hosts.
    pub(super) cache: Cache,
    code: Mutex<Vec<Component>>,
    booted: Mutex<Option<Module>>,
}

/// What an interpreter can read.
pub struct Files {
    pub runtime: Arc<Runtime>,
    pub(super) script: Option<Archive>,
    /// False for the instances that bytecode comes from, which would otherwise wait for themselves.
    pub(super) gives_bytecode: bool,
}

/// An instance that runs outside any session, with no secret randomness and a clock that stands still.
pub(super) struct Preparing {
    store: Store<Guest>,
    instance: Instance,
    fuel: u64,
}

/// The key in the cache of the image that `boot` leaves.
pub(super) fn booted_key(runtime: &str) -> String {
    format!("{runtime}-booted")
}

impl Runtime {
    pub(super) fn new(digest: String, archive: Archive, engine: Engine, cache: Cache) -> Self {
        Self { digest, archive, engine, cache, code: Mutex::default(), booted: Mutex::default() }
    }

    pub fn bytes(&self) -> &Arc<[u8]> {
        self.archive.bytes()
    }

    pub fn archive(&self) -> &Archive {
        &self.archive
    }

    /// Calls a tool that has an interpreter's interface and no `boot`, in a fresh instance.
    pub fn call_tool(
        self: &Arc<Self>,
        (name, argument): (&str, &str),
        limits: ToolLimits,
        answer: impl Fn(&str, &str) -> Option<Vec<u8>> + Send + Sync + 'static,
    ) -> Result<String, String> {
        let called = || {
            let first =
                self.cache.get_or_make(&self.engine, &booted_key(&self.digest), || self.first_image())?;
            let mut tool = self.start(&first, limits, move |_, name, argument| Ok(answer(name, argument)))?;
            tool.memory()?;
            tool.call(name, argument)
        };
        called().map_err(|error| format!("{error:#}"))
    }

    /// The interpreter, compiled for `engine`.
    pub(super) fn code(&self, engine: &Engine) -> Result<Component> {
        let mut known = self.code.lock();
        if let Some(code) = known.iter().find(|code| Engine::same(code.engine(), engine)) {
            return Ok(code.clone());
        }
        let compile = || Component::from_binary(engine, &component::encode(&self.module()?)?);
        // By the interpreter's own digest, so that a runtime with only a newer SDK is not compiled again.
        let key = flatrun_kernel::digest(self.archive.file(INTERPRETER).unwrap_or_default());
        let code = self.cache.get_or_make(engine, &key, compile)?;
        known.push(code.clone());
        Ok(code)
    }

    /// An instance that has loaded the SDK, and can read `files`.
    pub(super) fn booted(self: &Arc<Self>, files: &Arc<Files>) -> Result<Preparing> {
        self.start_with(&self.booted_image()?, files)
    }

    pub(super) fn booted_image(self: &Arc<Self>) -> Result<Module> {
        let boot = || {
            let files = Arc::new(Files { runtime: Arc::clone(self), script: None, gives_bytecode: false });
            let mut booting = self.start_with(&self.first_image()?, &files)?;
            booting.memory()?;
            let error = booting.call("boot", "")?;
            ensure!(error.is_empty(), "its runtime does not start: {error}");
            booting.into_image(&[])
        };
        Ok(match &mut *self.booted.lock() {
            Some(image) => image.clone(),
            none => {
                none.insert(self.cache.get_or_make(&self.engine, &booted_key(&self.digest), boot)?).clone()
            }
        })
    }

    fn module(&self) -> Result<Vec<u8>> {
        let packed = self.archive.file(INTERPRETER).ok_or_else(|| format_err!("it has no interpreter"))?;
        Ok(archive::decompress(packed)?)
    }

    fn first_image(&self) -> Result<Module> {
        image::compile(&self.engine, &component::first_memory(&self.module()?)?, &[])
    }

    fn start_with(&self, image: &Module, files: &Arc<Files>) -> Result<Preparing> {
        let files = Arc::clone(files);
        self.start(image, OF_A_LOAD, move |_, name, argument| match name {
            "now" => Ok(Some(NO_TIME_MS.to_string().into_bytes())),
            _ => files.answer(name, argument),
        })
    }

    fn start(
        &self,
        image: &Module,
        ToolLimits { fuel, memory_mb }: ToolLimits,
        answer: impl Fn(Context<'_>, &str, &str) -> Result<Option<Vec<u8>>> + Send + Sync + 'static,
    ) -> Result<Preparing> {
        let code = self.code(&self.engine)?;
        let linked = super::link(link::linker_for(&code)?, (&code, image), answer)?;
        let mut store = Store::new(&self.engine, Guest::outside_a_session(NO_TIME_MS, memory_mb));
        store.limiter(|guest| &mut guest.memory);
        store.set_fuel(fuel)?;
        store.set_hostcall_fuel(usize::MAX);
        // Plugins advance this engine's epoch, but fuel alone bounds this instance.
        store.set_epoch_deadline(u64::MAX / 2);
        let instance = linked.instantiate(&mut store)?;
        Ok(Preparing { store, instance, fuel })
    }
}

impl Preparing {
    pub fn call(&mut self, name: &str, argument: &str) -> Result<String> {
        let call = self.instance.get_typed_func::<(&str, &str), (String,)>(&mut self.store, "call")?;
        let error = match call.call(&mut self.store, (name, argument)) {
            Ok((result,)) => return Ok(result),
            Err(error) => error,
        };
        ensure!(
            error.downcast_ref() != Some(&Trap::OutOfFuel),
            "it spent all of the {} fuel that a load has",
            self.fuel
        );
        Err(match ending::from_error(&error, self.store.data_mut().end_run(), 0, usize::MAX) {
            Ran::Finished { outcome: Outcome::Fault(why), .. } => format_err!("{why}"),
            _ => error,
        })
    }

    /// Only what is in memory is kept. An interpreter has no other state between two calls.
    pub fn into_image(mut self, roles: &[&str]) -> Result<Module> {
        ensure!(self.store.data().wasi.handles == 0, "its top level left a stream or a socket open");
        let memory = self.memory()?;
        image::compile(self.store.engine(), &memory, roles)
    }

    fn memory(&mut self) -> Result<Vec<u8>> {
        let read =
            self.instance.get_typed_func::<(), (Vec<u8>,)>(&mut self.store, component::MEMORY_BYTES)?;
        Ok(read.call(&mut self.store, ())?.0)
    }
}

impl Files {
    /// Answers the questions about files, and no other.
    pub fn answer(&self, name: &str, path: &str) -> Result<Option<Vec<u8>>> {
        Ok(match name {
            "read" => self.file(path).map(<[u8]>::to_vec),
            "list" => self.list(path).map(|names| Json::of(&names).as_str().into()),
            "names" => self.list(path).map(|names| (names.join("\0") + "\0").into_bytes()),
            "size" => match self.file(path) {
                Some(bytes) => Some(bytes.len().to_string().into_bytes()),
                None => self.list(path).map(|_| Vec::new()),
            },
            "bytecode" if self.gives_bytecode => self.bytecode(path)?,
            _ => None,
        })
    }

    pub(super) fn file(&self, path: &str) -> Option<&[u8]> {
        self.find(path).and_then(|(archive, rest)| archive.file(&rest))
    }

    fn list(&self, path: &str) -> Option<Vec<&str>> {
        self.find(path).and_then(|(archive, rest)| archive.list(&rest))
    }

    /// The archive that has `path`, and the name in it.
    fn find(&self, path: &str) -> Option<(&Archive, String)> {
        let mut names = Vec::new();
        for name in path.split('/') {
            match name {
                "" | "." => {}
                ".." => drop(names.pop()),
                name => names.push(name),
            }
        }
        match names.split_first()? {
            (&"runtime", rest) => Some((&self.runtime.archive, rest.join("/"))),
            (&"program", rest) => Some((self.script.as_ref()?, rest.join("/"))),
            _ => None,
        }
    }
}
