//! Reads the config and its programs from disk.

use std::borrow::Cow;
use std::collections::HashMap;
use std::path::Path;

use flatrun_config::{Config, ProgramConfig, Source};
use flatrun_kernel::setup::Program;
use flatrun_sandbox::script::Interpreters;

use super::program_set::{ProgramSet, ProgramSource};
use super::scripts::Scripts;
use super::stamps::Stamps;
use super::writers::{STILL_OPEN, Writers};

/// What one load found on disk.
pub(super) struct Files {
    /// The last config that parsed.
    pub config: Config,
    /// Why `config` is not exactly what the config file says.
    pub problems: Vec<String>,
    pub programs: ProgramSet<ProgramSource>,
    /// The programs' code, by digest. A built-in's is borrowed.
    pub code: HashMap<String, Cow<'static, [u8]>>,
    pub scripts: Scripts,
    /// Whether the config names the component that `flatrun build` makes, and that is missing.
    pub is_unbuilt: bool,
    pub stamps: Stamps,
}

impl Files {
    /// Replaces `config` with what `file` now says, if that parses, and reads its programs.
    pub fn read(
        file: Option<&Path>,
        config: &mut Config,
        writers: &Writers,
        interpreters: &Interpreters,
    ) -> Self {
        // Each file is stamped before it is read, so that a write during the load causes another load.
        let mut stamps = Stamps::default();
        stamps.add(file);
        writers.begin_load();
        let problems = Vec::from_iter(file.and_then(|file| reread_config(file, config, writers)));
        stamps.add(config.component_files());
        let scripts = Scripts::make(config, interpreters, writers);
        scripts.sources().for_each(|sources| stamps.add_sources(sources));

        let named = ProgramSet {
            mappers: config.mappers.iter().collect(),
            reducer: config.reducer.as_ref(),
            reducer_sha256: config.reducer_sha256.clone(),
            reducer_screens: config.reducer_screens,
            strategy: &config.compact.program,
        };
        let mut code = HashMap::new();
        let programs = named.map(|&named| {
            let ProgramConfig {
                name,
                component,
                topics,
                signals,
                allow,
                index,
                settings,
                fuel,
                memory_mb,
                replaceable,
            } = named.clone();
            let bytes = scripts.read(&component, writers);
            let digest = bytes.as_deref().map(flatrun_kernel::digest).unwrap_or_default();
            let lasting_name = match &component {
                Source::Builtin(_) => Some(component.to_string()),
                Source::File(path) => scripts.sources_digest(path),
            };
            let read_error = bytes.map(|bytes| code.entry(digest.clone()).or_insert(bytes)).err();
            let program = Program {
                name,
                digest,
                topics,
                signals,
                allow,
                index,
                settings,
                fuel,
                memory_mb,
                replaceable,
                foreign: None,
            };
            ProgramSource { program, location: component.to_string(), lasting_name, read_error }
        });
        let is_unbuilt = config.build.as_ref().is_some_and(|build| {
            !build.component.exists() && config.component_files().any(|file| file == build.component)
        });
        Self { config: config.clone(), problems, programs, code, scripts, is_unbuilt, stamps }
    }
}

/// Returns a problem if some or all of the file cannot take effect.
fn reread_config(file: &Path, config: &mut Config, writers: &Writers) -> Option<String> {
    let read = match writers.read_if_complete(file, || Config::read(file)) {
        Some(read) => read.map_err(|mistake| mistake.to_string()),
        None => Err(format!("{}: {STILL_OPEN}", file.display())),
    };
    let newer = match read {
        Ok(newer) => newer,
        Err(mistake) => return Some(format!("{mistake}; the config before it stays in force")),
    };
    let (store, database, durability) = (config.store.clone(), config.database.clone(), config.durability);
    let needs_restart = (&newer.store, &newer.database, newer.durability) != (&store, &database, durability);
    newer.secrets.inherit(&config.secrets);
    *config = Config { store, database, durability, ..newer };
    needs_restart.then(|| {
        "a change of `store`, `[postgres]` or `durability` takes effect when the host next starts".to_owned()
    })
}
