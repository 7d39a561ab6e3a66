//! Finds `flatrun.toml`, and reads it into checked values with defaults applied and paths resolved.

#![allow(missing_docs, reason = "not a public API; what `flatrun` re-exports is documented")]

mod age;
mod arguments;
#[cfg(test)]
mod backend_tests;
mod build;
mod error;
mod executors;
mod field;
#[cfg(test)]
mod fuzz;
mod grant_path;
mod hooks;
mod hosts;
mod mcp;
mod model_headers;
#[cfg(test)]
mod model_tests;
mod models;
#[cfg(test)]
#[path = "../../../tests/support/mutate.rs"]
mod mutate;
mod plugins;
mod price;
mod programs;
mod queues;
mod schedules;
mod secret_tables;
pub mod secrets;
mod serve;
mod spelling;
mod store;
mod template;
#[cfg(test)]
mod tests;
mod toolboxes;
mod vendors;
mod workers;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{env, fs, path};

use flatrun_kernel::condition::{Condition, Restart};
use flatrun_kernel::program::Delivery;
use flatrun_kernel::queues::{QueueRules, Rate};
use flatrun_kernel::schedule::Schedule;
use toml::de::{DeTable, DeValue};

pub use self::age::parse_age;
pub use self::arguments::{Argument, ValueArgument};
pub use self::build::{BuildConfig, Kind, Language};
pub use self::error::{ConfigError, Mistake};
pub use self::executors::{ExecutorConfig, HttpConfig, SandboxConfig, ShellConfig};
pub use self::field::{Field, Table};
pub use self::grant_path::GrantPath;
pub use self::hooks::{HookConfig, Signer};
pub use self::hosts::{HostPattern, host_and_port, is_local, is_under};
use self::mcp::McpConfig;
pub use self::mcp::{Endpoint, ServerConfig};
pub use self::models::{CHAT_ONLY_OPTIONS, ModelConfig, Provider};
pub use self::plugins::PluginConfig;
use self::programs::Limits;
pub use self::programs::{CompactConfig, ProgramConfig, Source};
use self::serve::ServeConfig;
pub use self::store::DatabaseConfig;
use self::store::DatabaseUrl;
pub use self::template::text_at;
pub use self::toolboxes::toolbox_name_problem;
pub use self::vendors::Vendor;
pub use self::workers::WorkerConfig;
use crate::secrets::Secrets;

/// The name that the upward search looks for.
pub const FILE_NAME: &str = "flatrun.toml";

#[rustfmt::skip]
const KEYS: &[&str] = &[
    "store", "durability", "delivery", "mapper", "reducer", "compact", "limits", "restarts",
    "model", "models", "secrets", "http", "shell", "executor", "plugin", "mcp", "build", "retention",
    "postgres", "serve", "worker", "queue", "schedule", "hook",
];

/// One config file. Every path in it is absolute.
#[derive(Clone, Debug)]
pub struct Config {
    /// The folder that holds the file.
    pub dir: PathBuf,
    /// The store's folder. With a `database`, it holds only this machine's own files, such as the cache.
    pub store: PathBuf,
    pub database: Option<DatabaseConfig>,
    pub durability: Durability,
    /// How long a session at rest is kept after its last record.
    pub retention: Option<std::time::Duration>,
    pub delivery: Delivery,
    /// At least one, in the file's order.
    pub mappers: Vec<ProgramConfig>,
    pub reducer: Option<ProgramConfig>,
    /// 64 hex digits, in lower case.
    pub reducer_sha256: Option<String>,
    /// Whether the reducer is run on tools' results and on streamed text.
    pub reducer_screens: bool,
    pub compact: CompactConfig,
    pub lane_depth: u32,
    /// The memory that all runs of programs may hold together. It is at least each program's own limit.
    pub total_memory_mb: u64,
    /// What holds each owner of foreign code.
    pub owner_bounds: flatrun_kernel::foreign::OwnerBounds,
    pub restarts: BTreeMap<Condition, Restart>,
    /// `[model]` is under the empty name.
    pub models: BTreeMap<String, ModelConfig>,
    /// `[secrets]`, and each model's key as `model` or `models.NAME`.
    pub secrets: Secrets,
    /// Only what the file sets: each executor has defaults of its own.
    pub executors: BTreeMap<String, ExecutorConfig>,
    pub shell: ShellConfig,
    pub http: HttpConfig,
    pub plugins: BTreeMap<String, PluginConfig>,
    pub mcp: BTreeMap<String, McpConfig>,
    pub workers: BTreeMap<String, WorkerConfig>,
    /// By executor, or by family for the table of a plugin, an MCP server or a worker.
    pub rates: BTreeMap<String, Rate>,
    pub queues: BTreeMap<String, QueueRules>,
    /// In the file's order.
    pub schedules: Vec<Schedule>,
    pub hooks: BTreeMap<String, HookConfig>,
    pub build: Option<BuildConfig>,
    pub serve: ServeConfig,
}

/// What a commit survives.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Durability {
    /// A power cut.
    #[default]
    Sync,
    /// A killed process.
    Process,
}

impl Config {
    /// The file that `explicit` names, else `FLATRUN_CONFIG`, else the nearest one upward.
    pub fn find(explicit: Option<&Path>) -> Result<PathBuf, ConfigError> {
        let variable = env::var_os("FLATRUN_CONFIG").filter(|name| !name.is_empty());
        let here = env::current_dir().map_err(|error| ConfigError::unreadable(Path::new("."), &error))?;
        locate(explicit.or(variable.as_deref().map(Path::new)), &here)
    }

    pub fn read(path: &Path) -> Result<Self, ConfigError> {
        let text = fs::read_to_string(path).map_err(|error| ConfigError::unreadable(path, &error))?;
        Self::parse_file(&text, path)
    }

    /// Reads only the store's settings from a file that has a mistake elsewhere. A host may still be
    /// running on the earlier config, and a command must be able to reach it, if only to stop it.
    pub fn store_despite_mistakes(file: &Path) -> Option<Self> {
        let text = fs::read_to_string(file).ok()?;
        let (mut table, mut kept) = ("", String::new());
        for line in text.trim_start_matches('\u{feff}').lines().map(str::trim) {
            if line.starts_with('[') {
                table = line;
            }
            let in_postgres = table.starts_with("[postgres]");
            let keys: &[&str] = if in_postgres { &["folder"] } else { &["store", "postgres"] };
            let is_wanted = |pair: toml::Table| keys.iter().any(|key| pair.contains_key(*key));
            if (table.is_empty() || in_postgres) && line.parse().is_ok_and(is_wanted) {
                kept += &format!("{}{line}\n", if in_postgres { "postgres." } else { "" });
            }
        }
        Self::parse_file(&format!("{kept}mapper = [{{ name = 'any', component = 'any' }}]"), file).ok()
    }

    /// Reads `text` as if it were the `flatrun.toml` in `dir`.
    pub fn parse(text: &str, dir: &Path) -> Result<Self, ConfigError> {
        Self::parse_file(text, &dir.join(FILE_NAME))
    }

    /// The file of each program and plugin that is not built in.
    pub fn component_files(&self) -> impl Iterator<Item = &Path> {
        let plugins = self.plugins.values().map(|plugin| &plugin.component);
        self.programs().map(|program| &program.component).chain(plugins).filter_map(|source| match source {
            Source::File(path) => Some(path.as_path()),
            Source::Builtin(_) => None,
        })
    }

    /// The mappers, the reducer and the strategy.
    pub fn programs(&self) -> impl Iterator<Item = &ProgramConfig> {
        self.mappers.iter().chain(&self.reducer).chain([&self.compact.program])
    }

    fn parse_file(text: &str, file: &Path) -> Result<Self, ConfigError> {
        let mut dir = path::absolute(file).map_err(|error| ConfigError::unreadable(file, &error))?;
        dir.pop();
        parse_document(text, file, |root, _| Self::resolve(root, dir))
    }

    fn resolve(root: &Table, dir: PathBuf) -> Result<Self, Mistake> {
        root.only(KEYS)?;
        toolboxes::check(root)?;
        let limits = Limits::read(&root.table("limits")?)?;
        let (reducer, reducer_sha256) =
            root.optional("reducer", |field| programs::reducer(field, &limits, &dir))?.unzip();
        let mut references = secret_tables::references(&root.table("secrets")?, &dir)?;
        let models = models::read(root, &dir, &mut references)?;
        let (store, database) = store::read(root, &dir, &mut references)?;
        let secrets = Secrets::new(references);
        if let Some(DatabaseConfig { url: DatabaseUrl::Written(url), .. }) = &database {
            secrets.hide(url);
        }
        let durabilities = [("sync", Durability::Sync), ("process", Durability::Process)];
        let deliveries = [Delivery::Queue, Delivery::Steer, Delivery::InterruptImmediate];
        let deliveries = deliveries.map(|delivery| (delivery.name(), delivery));
        let mut config = Self {
            store,
            database,
            durability: root.optional("durability", |field| field.choice(&durabilities))?.unwrap_or_default(),
            delivery: root.optional("delivery", |field| field.choice(&deliveries))?.unwrap_or_default(),
            retention: root
                .optional("retention", |field| parse_age(field.text()?).map_err(|why| field.mistake(why)))?,
            reducer,
            reducer_sha256: reducer_sha256.flatten(),
            reducer_screens: root.table("reducer")?.optional("screen", Field::boolean)?.unwrap_or(false),
            compact: programs::compact(&root.table("compact")?, &limits, &dir)?,
            lane_depth: limits.lane_depth,
            total_memory_mb: limits.total_memory_mb,
            owner_bounds: limits.of_tokens,
            serve: ServeConfig::read(&root.table("serve")?)?,
            restarts: restarts(&root.table("restarts")?)?,
            shell: ShellConfig::read(&root.table("shell")?, &secrets, &dir)?,
            http: HttpConfig::read(root, &secrets)?,
            plugins: plugins::read(root, &limits, &secrets, &dir)?,
            mcp: mcp::read(root, &secrets)?,
            workers: workers::read(root)?,
            executors: executors::read(root)?,
            rates: queues::executor_rates(root)?,
            queues: queues::read(root)?,
            schedules: Vec::new(),
            hooks: hooks::read(root)?,
            build: root.optional("build", |field| BuildConfig::read(field, &dir))?,
            mappers: programs::mappers(root, &limits, &dir)?,
            models,
            secrets,
            dir,
        };
        config.schedules = schedules::read(root, &config.mappers)?;
        config.total_memory_mb =
            config.programs().map(|program| program.memory_mb).fold(config.total_memory_mb, u64::max);
        Ok(config)
    }
}

/// Reads another TOML file with the config's rules and messages. `read` is also given its text.
pub fn read_document<T>(
    file: &Path,
    read: impl FnOnce(&Table, &str) -> Result<T, Mistake>,
) -> Result<T, ConfigError> {
    let text = fs::read_to_string(file).map_err(|error| ConfigError::unreadable(file, &error))?;
    parse_document(&text, file, read)
}

fn parse_document<T>(
    text: &str,
    file: &Path,
    read: impl FnOnce(&Table, &str) -> Result<T, Mistake>,
) -> Result<T, ConfigError> {
    // TOML would keep the CR inside a string of several lines, such as a prompt.
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    let resolved = DeTable::parse(&text).map_err(Mistake::from).and_then(|document| {
        let document = DeValue::Table(document.into_inner());
        read(&Field::root(&document).table()?, &text)
    });
    resolved.map_err(|mistake| mistake.locate(file, &text))
}

fn locate(named: Option<&Path>, here: &Path) -> Result<PathBuf, ConfigError> {
    let Some(named) = named else {
        let found = here.ancestors().map(|dir| dir.join(FILE_NAME)).find(|file| file.is_file());
        let cause = format!("no {FILE_NAME} here or in a folder above; `flatrun init` writes one");
        return found.ok_or_else(|| ConfigError::new(here, cause));
    };
    let file = here.join(named);
    match fs::metadata(&file) {
        Ok(found) if found.is_dir() => Err(ConfigError::new(named, "this is a folder, not a config file")),
        Ok(_) => Ok(file),
        Err(error) => Err(ConfigError::unreadable(named, &error)),
    }
}

fn restarts(table: &Table) -> Result<BTreeMap<Condition, Restart>, Mistake> {
    use Condition::*;
    let conditions =
        [NeedCompact, NeedFix, NeedCredential, NeedAttach, NeedElicit, NeedInterruptSettle, NeedFuelPause];
    table.only(&conditions.map(Condition::name))?;
    let mut policy = BTreeMap::new();
    for condition in conditions {
        let Some(field) = table.get(condition.name()) else { continue };
        let choices: Vec<_> =
            condition.unattended().iter().map(|&restart| (restart.name(), restart)).collect();
        if choices.is_empty() {
            return Err(field.mistake("cannot be settled by a policy"));
        }
        policy.insert(condition, field.choice(&choices)?);
    }
    Ok(policy)
}
