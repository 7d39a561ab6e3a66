//! Plugins and MCP servers, as entries in the table of executors.

#![cfg_attr(not(all(feature = "mcp", feature = "plugins")), allow(unused, clippy::ptr_arg))]

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::path::{self, Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use flatrun_config::{Config, ExecutorConfig, PluginConfig, Source};
use flatrun_executors::backend::{AttemptContext, ExecutorBackend};
use flatrun_executors::files::{Files, TOOLS};
#[cfg(feature = "mcp")]
use flatrun_executors::mcp::Servers;
use flatrun_executors::off_limits::OffLimits;
#[cfg(feature = "plugins")]
use flatrun_executors::plugin::{Plugin, Plugins};
use flatrun_kernel::attempt::{Attempt, kind};
use flatrun_kernel::setup::{Approval, ExecutorRules, FileUse};
use flatrun_sandbox::Sandbox;
use flatrun_sandbox::script::Interpreters;
use futures_util::future::BoxFuture;
use parking_lot::Mutex;

use super::compiles::{Compiles, announce, is_slow};
use super::scripts::Scripts;
use super::{Entry, Processes, Registered};

const PLUGIN_TIMEOUT_MS: u64 = 60_000;
const MCP_TIMEOUT_MS: u64 = 600_000;
const LIMIT: u32 = 16;

/// The plugins and MCP servers. Compiled plugins and running servers are kept from one config to the next.
pub struct Toolboxes {
    #[cfg(feature = "plugins")]
    plugins: Arc<Plugins>,
    #[cfg(feature = "plugins")]
    compiles: Compiles<()>,
    interpreters: Arc<Interpreters>,
    #[cfg(feature = "mcp")]
    pub servers: Arc<Servers>,
    /// The host's own files that no config names.
    host_files: Vec<PathBuf>,
    /// The sources of the scripts that may be in force, and those that the last load found.
    sources: Mutex<[BTreeSet<PathBuf>; 2]>,
    pub off_limits: OffLimits,
}

/// Gives the bytes of a plugin.
type Read<'a> = &'a dyn Fn(&Source) -> Result<Cow<'static, [u8]>, String>;

/// Fails every call to a plugin that has never loaded, with this reason.
struct UnloadedPlugin(String);

impl Toolboxes {
    pub(super) fn new(
        file: Option<&Path>,
        sandbox: &Sandbox,
        processes: &Processes,
        needs_load: &Arc<AtomicBool>,
    ) -> Self {
        let binary = std::env::current_exe().ok();
        let host_files = [file, binary.as_deref()].into_iter().flatten().chain(sandbox.interpreters.dirs());
        let off_limits = OffLimits::default();
        Self {
            #[cfg(feature = "plugins")]
            plugins: Arc::new(Plugins::beside(sandbox).keeping_out_of(off_limits.clone())),
            #[cfg(feature = "plugins")]
            compiles: Compiles::new(needs_load),
            #[cfg(feature = "mcp")]
            servers: Arc::new(Servers::new(&processes.store, processes.on_spawn())),
            host_files: host_files.filter_map(|path| path::absolute(path).ok()).collect(),
            interpreters: Arc::clone(&sandbox.interpreters),
            sources: Mutex::default(),
            off_limits,
        }
    }

    /// Puts the store, components and secret files of these configs off limits to plugins and confined commands.
    ///
    /// The sources of earlier scripts stay off limits until a load has put all of their successors in force.
    pub(super) fn protect_files<'a>(
        &self,
        configs: impl Iterator<Item = &'a Config>,
        scripts: &Scripts,
        last_load_is_in_force: bool,
    ) {
        let [earlier, last] = &mut *self.sources.lock();
        if last_load_is_in_force {
            earlier.clear();
        }
        earlier.append(last);
        last.extend(scripts.sources().flat_map(|sources| sources.protected()).map(Path::to_owned));
        let mut paths = Vec::from_iter(self.host_files.iter().chain(&*earlier).chain(&*last).cloned());
        for config in configs {
            paths.extend(flatrun_store::files(config));
            paths.extend(config.component_files().map(Path::to_owned));
            paths.extend(config.secrets.files().map(Path::to_owned));
        }
        paths.sort();
        paths.dedup();
        self.off_limits.set(paths);
    }

    /// Returns the entries, and the names of the large plugins that are still being compiled. It starts no server.
    pub(super) fn entries(
        &self,
        config: &Config,
        read: Read,
        problems: &mut Vec<String>,
    ) -> (Vec<Registered>, Vec<String>) {
        let (mut entries, mut compiling) = (Vec::new(), Vec::new());
        for (name, table) in config.plugins.iter().filter(|(_, table)| table.component == Source::FILES) {
            entries.extend(self.file_tools(name, table, config));
        }
        #[cfg(feature = "plugins")]
        {
            self.plugins.retain(|name| config.plugins.contains_key(name));
            for (name, table) in config.plugins.iter().filter(|(_, table)| table.component != Source::FILES) {
                let plugin = self.plugin(name, config, read, problems).or_else(|| {
                    compiling.push(name.clone());
                    self.plugins.earlier(name, table, &config.secrets).map(Ok)
                });
                entries.extend(plugin_entries(name, table, plugin));
            }
            self.compiles.forget_unwanted();
        }
        #[cfg(feature = "mcp")]
        {
            for (name, server) in self.servers.configure(config) {
                entries
                    .push((format!("{name}_*"), entry(config.mcp[&name].executor, MCP_TIMEOUT_MS, server)));
            }
            // Nobody has vouched for an editor's servers, and only they can say which tools change nothing.
            let mut of_sessions = entry(ExecutorConfig::default(), MCP_TIMEOUT_MS, self.servers.clone());
            (of_sessions.rules.approval, of_sessions.rules.asks_itself) = (Approval::Ask, true);
            entries.push(("mcp_*".to_owned(), of_sessions));
        }
        (entries, compiling)
    }

    fn file_tools(&self, name: &str, table: &PluginConfig, config: &Config) -> [Registered; TOOLS.len()] {
        let files = Arc::new(Files::new(table.clone(), config.secrets.clone(), self.off_limits.clone()));
        TOOLS.map(|tool| {
            let (mut entry, spec) =
                (entry(table.executor, PLUGIN_TIMEOUT_MS, files.clone()), tool.spec(name));
            let changes = tool.file_use() == FileUse::Changes;
            let regeneratable = table.regeneratable.unwrap_or(!changes);
            (entry.rules.repeatable, entry.rules.regeneratable) = (regeneratable, regeneratable);
            (entry.rules.files, entry.rules.asks_itself) = (Some(tool.file_use()), changes);
            (spec.name.clone(), Entry { tool: Some(spec), ..entry })
        })
    }

    /// What has gone wrong with the MCP servers since the config was loaded.
    pub fn problems(&self, session: &str) -> Vec<String> {
        cfg_select! {
            feature = "mcp" => self.servers.problems(session),
            _ => Vec::new(),
        }
    }

    pub async fn close(&self) {
        #[cfg(feature = "mcp")]
        self.servers.close().await;
    }

    /// `None` while it is being compiled.
    #[cfg(feature = "plugins")]
    fn plugin(
        &self,
        name: &str,
        config: &Config,
        read: Read,
        problems: &mut Vec<String>,
    ) -> Option<Result<Plugin, String>> {
        let (table, secrets) = (&config.plugins[name], &config.secrets);
        let loaded = match read(&table.component) {
            Ok(bytes) => {
                let compiled =
                    if is_slow(&bytes) { self.compile_in_background(name, &bytes, config)? } else { Ok(()) };
                compiled.and_then(|()| self.plugins.load(name, &bytes, table, secrets))
            }
            Err(why) => Err(why),
        };
        Some(loaded.or_else(|why| {
            let problem = format!("cannot load the plugin `{name}` from {}: {why}", table.component);
            let earlier = self.plugins.earlier(name, table, secrets);
            let then = if earlier.is_some() { "; the one before it goes on" } else { "" };
            problems.push(format!("{problem}{then}"));
            earlier.ok_or(problem)
        }))
    }

    #[cfg(feature = "plugins")]
    fn compile_in_background(&self, name: &str, bytes: &[u8], config: &Config) -> Option<Result<(), String>> {
        let (table, digest) = (config.plugins[name].clone(), flatrun_kernel::digest(bytes));
        if self.plugins.is_compiled(&digest, &table) {
            return Some(Ok(()));
        }
        // The plugin's table is part of the key, since a mistake in it also keeps the plugin from loading.
        let key = format!("{name} {digest} {table:?}");
        if self.compiles.has(&key) {
            return self.compiles.result(&key);
        }
        let patience = announce(name, bytes, &self.interpreters, false);
        let (plugins, secrets) = (Arc::clone(&self.plugins), config.secrets.clone());
        let (name, bytes) = (name.to_owned(), bytes.to_vec());
        self.compiles.start(&key, move || plugins.load(&name, &bytes, &table, &secrets).map(drop));
        self.compiles.wait(&key, patience)
    }
}

/// `plugin` is `None` while its first code is being compiled.
#[cfg(feature = "plugins")]
fn plugin_entries(
    name: &str,
    table: &PluginConfig,
    plugin: Option<Result<Plugin, String>>,
) -> Vec<Registered> {
    let placeholders = |why, loading| {
        let mut entry = entry(table.executor, PLUGIN_TIMEOUT_MS, Arc::new(UnloadedPlugin(why)));
        entry.rules.loading = loading;
        vec![(name.to_owned(), entry.clone()), (format!("{name}_*"), entry)]
    };
    let plugin = match plugin {
        Some(Ok(plugin)) => Arc::new(plugin),
        Some(Err(why)) => return placeholders(why, false),
        None => return placeholders(format!("the plugin `{name}` is still being compiled"), true),
    };
    let entries = plugin.tools.iter().map(|tool| {
        let mut entry = entry(table.executor, PLUGIN_TIMEOUT_MS, plugin.clone());
        (entry.rules.repeatable, entry.rules.regeneratable) = (tool.regeneratable, tool.regeneratable);
        (tool.spec.name.clone(), Entry { tool: Some(tool.spec.clone()), ..entry })
    });
    entries.collect()
}

fn entry(set: ExecutorConfig, timeout_ms: u64, backend: Arc<dyn ExecutorBackend>) -> Entry {
    let rules = ExecutorRules {
        approval: set.approval.unwrap_or_default(),
        timeout_ms: set.timeout_ms.or(Some(timeout_ms)),
        limit: set.limit.or(Some(LIMIT)),
        ..ExecutorRules::default()
    };
    Entry { rules, backend: Some(backend), ..Entry::default() }
}

impl ExecutorBackend for UnloadedPlugin {
    fn run(&self, _: AttemptContext) -> BoxFuture<'_, Attempt> {
        Box::pin(async { Attempt::failed(kind::ERROR, &self.0) })
    }
}
