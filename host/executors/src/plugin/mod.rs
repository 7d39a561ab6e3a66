//! Runs WASI components as executors. Each can reach only what its `[plugin.NAME]` table grants.

mod arguments;
mod call;
mod code;
mod files;
mod guest;
mod output;
mod preview1;
mod report;
mod script;
#[cfg(test)]
mod tests;
mod web;

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use flatrun_config::PluginConfig;
use flatrun_config::secrets::Secrets;
use flatrun_kernel::attempt::Attempt;
use flatrun_kernel::json::Json;
use flatrun_sandbox::Sandbox;
use flatrun_sandbox::script::{Interpreters, Manifest};
use futures_util::future::BoxFuture;
use parking_lot::Mutex;

use self::call::RunningCalls;
pub use self::code::is_plugin;
use self::code::{Code, Compiler, World};
pub use self::report::Report;
use super::backend::{AttemptContext, ExecutorBackend, MAX_TOOL_NAME_BYTES, ToolSpec, is_tool_name};
use super::web::LazyClient;
use crate::input::is_object;
use crate::off_limits::OffLimits;

const MAX_TOOLS: usize = 128;

mod bindings {
    wasmtime::component::bindgen!({ path: "wit/plugin", world: "plugin", exports: { default: async } });
}

/// The state that all of a host's plugins share. It is kept when the config changes.
pub struct Plugins {
    cache_dir: PathBuf,
    interpreters: Arc<Interpreters>,
    /// Created at first use, so that a host with no plugins does not pay for a second wasmtime engine.
    compiler: OnceLock<Result<Compiler, String>>,
    /// The code that each plugin was last loaded with, by name.
    loaded: Mutex<HashMap<String, Arc<Code>>>,
    off_limits: OffLimits,
    calls: Arc<RunningCalls>,
    client: Arc<LazyClient>,
}

/// One loaded `[plugin.NAME]`. It runs the work of all its tools.
pub struct Plugin {
    setup: Arc<PluginSetup>,
    calls: Arc<RunningCalls>,
    pub tools: Vec<PluginTool>,
}

pub struct PluginTool {
    pub spec: ToolSpec,
    pub regeneratable: bool,
}

/// The code, config and shared resources that every call of a plugin needs.
struct PluginSetup {
    name: String,
    code: Arc<Code>,
    config: PluginConfig,
    secrets: Secrets,
    off_limits: OffLimits,
    client: Arc<LazyClient>,
}

impl Plugins {
    /// They share the cache and the interpreters of `sandbox`.
    pub fn beside(sandbox: &Sandbox) -> Self {
        let (cache_dir, interpreters) = (sandbox.cache_dir.clone(), Arc::clone(&sandbox.interpreters));
        let (compiler, loaded, off_limits, calls, client) = Default::default();
        Self { cache_dir, interpreters, compiler, loaded, off_limits, calls, client }
    }

    /// Denies these paths to every plugin. A later change to them applies to running calls too.
    pub fn keeping_out_of(self, off_limits: OffLimits) -> Self {
        Self { off_limits, ..self }
    }

    /// This may block for seconds while it compiles.
    pub fn load(
        &self,
        name: &str,
        bytes: &[u8],
        config: &PluginConfig,
        secrets: &Secrets,
    ) -> Result<Plugin, String> {
        let digest = flatrun_kernel::digest(bytes);
        let known = self.loaded.lock().values().find(|code| code.fits(&digest, config.memory_mb)).cloned();
        let code = match known {
            Some(code) => code,
            None if Manifest::of(bytes).is_some() => {
                Arc::new(Code::of_script(&self.interpreters, bytes, digest)?)
            }
            None => Arc::new(self.compiler()?.compile(bytes, digest, config.memory_mb)?),
        };
        self.plugin(name, code, config, secrets)
    }

    /// Whether `load` would have nothing to compile.
    pub fn is_compiled(&self, digest: &str, config: &PluginConfig) -> bool {
        let is_loaded = self.loaded.lock().values().any(|code| code.fits(digest, config.memory_mb));
        is_loaded
            || self.interpreters.is_prepared(digest)
            || self.compiler().is_ok_and(|compiler| compiler.is_cached(digest, config.memory_mb))
    }

    /// Loads the code that `name` last had, with the grants that it has now.
    pub fn earlier(&self, name: &str, config: &PluginConfig, secrets: &Secrets) -> Option<Plugin> {
        let code = self.loaded.lock().get(name).cloned()?;
        self.plugin(name, code, config, secrets).ok()
    }

    /// Drops the code of the plugins that are not `wanted`.
    pub fn retain(&self, wanted: impl Fn(&str) -> bool) {
        self.loaded.lock().retain(|name, _| wanted(name));
    }

    fn compiler(&self) -> Result<&Compiler, String> {
        self.compiler.get_or_init(|| Compiler::new(&self.cache_dir)).as_ref().map_err(Clone::clone)
    }

    fn plugin(
        &self,
        name: &str,
        code: Arc<Code>,
        config: &PluginConfig,
        secrets: &Secrets,
    ) -> Result<Plugin, String> {
        let setup = Arc::new(PluginSetup {
            name: name.to_owned(),
            code: Arc::clone(&code),
            config: config.clone(),
            secrets: secrets.clone(),
            off_limits: self.off_limits.clone(),
            client: Arc::clone(&self.client),
        });
        let tools = setup.tools()?;
        self.loaded.lock().insert(name.to_owned(), code);
        Ok(Plugin { setup, calls: Arc::clone(&self.calls), tools })
    }
}

impl PluginSetup {
    fn tools(self: &Arc<Self>) -> Result<Vec<PluginTool>, String> {
        let PluginConfig { description, schema, regeneratable, .. } = self.config.clone();
        if let World::Command(_) = self.code.world {
            let parameters = arguments::schema(&self.config)?;
            let (name, description) = (self.name.clone(), description.unwrap_or_default());
            let spec = ToolSpec { name, description, parameters };
            return Ok(vec![PluginTool { spec, regeneratable: regeneratable.unwrap_or_default() }]);
        }
        if description.is_some() || schema.is_some() {
            return Err("it describes its own tools, so `description` and `schema` must be left out".into());
        }
        if arguments::takes_input(&self.config) {
            return Err("it is given each call's input whole, so `args` can hold only strings".into());
        }
        let described = call::describe(self)?;
        if !(1..=MAX_TOOLS).contains(&described.len()) {
            return Err(format!("it has {} tools, and may have 1 to {MAX_TOOLS}", described.len()));
        }
        let mut names = BTreeSet::new();
        let tool = |tool: bindings::Tool| {
            let name = format!("{}_{}", self.name, tool.name);
            if tool.name.is_empty() || !is_tool_name(&name) || !names.insert(name.clone()) {
                let shown = name.escape_debug().to_string();
                return Err(format!(
                    "its tool `{shown:.80}` needs a name of its own: up to {MAX_TOOL_NAME_BYTES} letters, digits, `_` or `-`"
                ));
            }
            let parameters = Json::parse(&tool.parameters).ok().filter(is_object);
            let parameters =
                parameters.ok_or_else(|| format!("the parameters of `{name}` are not a JSON object"))?;
            let spec = ToolSpec { name, description: tool.description, parameters };
            Ok(PluginTool { spec, regeneratable: regeneratable.unwrap_or(tool.regeneratable) })
        };
        described.into_iter().map(tool).collect()
    }
}

impl ExecutorBackend for Plugin {
    fn run(&self, cx: AttemptContext) -> BoxFuture<'_, Attempt> {
        Box::pin(self.calls.run(Arc::clone(&self.setup), cx))
    }

    fn end_attempt<'a>(&'a self, session: &'a str, work: u64, attempt: u32) -> BoxFuture<'a, ()> {
        Box::pin(self.calls.until_gone(session, Some((work, attempt))))
    }

    fn end_session<'a>(&'a self, session: &'a str) -> BoxFuture<'a, ()> {
        Box::pin(self.calls.until_gone(session, None))
    }
}
