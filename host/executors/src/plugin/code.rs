//! Compiles a plugin's file and links it against WASI.

use std::path::Path;

use flatrun_sandbox::script::Interpreters;
use flatrun_sandbox::{Cache, is_core_module, on_demand};
use wasmparser::{Parser, Payload};
use wasmtime::Engine;
use wasmtime::component::{Component, HasSelf, Linker};
use wasmtime_wasi::p2::bindings::CommandPre;
use wit_component::ComponentEncoder;

use super::bindings::{self, PluginPre};
use super::guest::Guest;
use super::script::Script;
use super::{files, preview1};

pub(super) const PLUGIN_WORLD: &str = "flatrun:plugin@0.1.0";
const START: &str = "_start";
const COMMAND: &str = "wasi:cli/run@";

pub(super) struct Compiler {
    linker: Linker<Guest>,
    cache: Cache,
}

pub(super) struct Code {
    /// The digest of the file, before any conversion to a component.
    pub digest: String,
    /// The memory limit that a preview 1 module was compiled for. Other code works with any limit.
    memory_mb: Option<u64>,
    pub engine: Engine,
    pub world: World,
}

pub(super) enum World {
    /// A stock WASI command.
    Command(CommandPre<Guest>),
    /// A component of flatrun's plugin world, which describes its own tools.
    Tools(PluginPre<Guest>),
    /// A source file, which describes its own tools too.
    Script(Script),
}

impl Compiler {
    pub fn new(cache_dir: &Path) -> Result<Self, String> {
        let failed = |error| format!("cannot start wasmtime: {error:#}");
        let engine = on_demand().map_err(failed)?;
        // Use a separate cache from the programs', since a hit in theirs means that the file passed the
        // checks for programs.
        let cache = Cache::new(&cache_dir.join("plugins"), &engine);
        Ok(Self { linker: linker(&engine).map_err(failed)?, cache })
    }

    pub fn is_cached(&self, digest: &str, memory_mb: u64) -> bool {
        [None, Some(memory_mb)].into_iter().any(|memory_mb| self.cache.has(&cache_key(digest, memory_mb)))
    }

    pub fn compile(&self, bytes: &[u8], digest: String, memory_mb: u64) -> Result<Code, String> {
        let engine = self.linker.engine().clone();
        let memory_mb = exports(bytes).contains(&START).then_some(memory_mb);
        let key = cache_key(&digest, memory_mb);
        if let Some(component) = self.cache.get(&engine, &key) {
            return Ok(Code { digest, memory_mb, engine, world: self.link(&component)? });
        }
        let is_module = is_core_module(bytes).map_err(|why| why.to_string())?;
        if !is_plugin(bytes) {
            return Err(format!("it is neither a WASI command nor built for {PLUGIN_WORLD}"));
        }
        let wrapped = is_module.then(|| into_component(bytes, memory_mb)).transpose()?;
        let component =
            Component::from_binary(&engine, wrapped.as_deref().unwrap_or(bytes)).map_err(|error| {
                format!("not valid WebAssembly, or it uses a feature that plugins may not: {error:#}")
            })?;
        let world = self.link(&component)?;
        self.cache.put(&key, &component);
        Ok(Code { digest, memory_mb, engine, world })
    }

    fn link(&self, component: &Component) -> Result<World, String> {
        let linked = self.linker.instantiate_pre(component);
        let linked =
            linked.map_err(|error| format!("a plugin gets only WASI 0.2 and {PLUGIN_WORLD}: {error:#}"))?;
        let world = match component.get_export_index(None, "tools") {
            Some(_) => PluginPre::new(linked).map(World::Tools),
            None => CommandPre::new(linked).map(World::Command),
        };
        world.map_err(|error| {
            format!("it is neither a WASI 0.2 command nor built for {PLUGIN_WORLD}: {error:#}")
        })
    }
}

impl Code {
    pub fn of_script(interpreters: &Interpreters, bytes: &[u8], digest: String) -> Result<Self, String> {
        let engine = interpreters.engine.clone();
        let linker = linker(&engine).map_err(|error| format!("{error:#}"))?;
        Ok(Self {
            digest,
            memory_mb: None,
            engine,
            world: World::Script(Script::load(interpreters, linker, bytes)?),
        })
    }

    pub fn fits(&self, digest: &str, memory_mb: u64) -> bool {
        self.digest == digest && self.memory_mb.is_none_or(|own| own == memory_mb)
    }
}

fn cache_key(digest: &str, memory_mb: Option<u64>) -> String {
    memory_mb.map_or_else(|| digest.to_owned(), |memory_mb| format!("{digest}-{memory_mb}"))
}

fn linker(engine: &Engine) -> wasmtime::Result<Linker<Guest>> {
    let mut linker = Linker::new(engine);
    wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
    wasmtime_wasi_http::p2::add_only_http_to_linker_async(&mut linker)?;
    bindings::Plugin::add_to_linker::<_, HasSelf<_>>(&mut linker, |guest| guest)?;
    files::guard(&mut linker)?;
    Ok(linker)
}

fn into_component(module: &[u8], memory_mb: Option<u64>) -> Result<Vec<u8>, String> {
    let component = match memory_mb {
        Some(memory_mb) => preview1::into_component(module, memory_mb),
        None => {
            let encoded = ComponentEncoder::default().module(module).and_then(|mut encoder| encoder.encode());
            encoded.map_err(|error| format!("{error:#}"))
        }
    };
    component.map_err(|why| format!("the core module cannot be made into a component: {why}"))
}

/// Whether the file is meant as a plugin, by what it exports. It may still not load.
pub fn is_plugin(bytes: &[u8]) -> bool {
    exports(bytes).iter().any(|name| [START, "tools"].contains(name) || name.starts_with(COMMAND))
}

fn exports(bytes: &[u8]) -> Vec<&str> {
    let names = |payload| match payload {
        Payload::ExportSection(section) => {
            section.into_iter().map_while(Result::ok).map(|it| it.name).collect()
        }
        Payload::ComponentExportSection(section) => {
            section.into_iter().map_while(Result::ok).map(|it| it.name.name).collect()
        }
        _ => Vec::new(),
    };
    own_sections(bytes).flat_map(names).collect()
}

/// The sections of a module or component, without those of the modules and components nested in it.
pub(super) fn own_sections(bytes: &[u8]) -> impl Iterator<Item = Payload<'_>> {
    let mut depth = 0;
    Parser::new(0).parse_all(bytes).map_while(Result::ok).filter(move |payload| {
        match payload {
            Payload::Version { .. } => depth += 1,
            Payload::End(_) => depth -= 1,
            _ => {}
        }
        depth == 1
    })
}
