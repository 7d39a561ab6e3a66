//! The executors of a config: the host's own with their defaults, and the embedder's.

use std::collections::BTreeMap;
use std::sync::Arc;

use flatrun_config::Config;
use flatrun_executors::backend::{ExecutorBackend, ToolSpec};
use flatrun_executors::http::Http;
use flatrun_executors::model::{CustomProviders, Models};
use flatrun_executors::off_limits::OffLimits;
use flatrun_executors::shell::{Jobs, Sandbox, Shell};
use flatrun_kernel::setup::executor::{ECHO, HTTP, IN_KERNEL, MODEL, SHELL, SHELL_JOBS};
use flatrun_kernel::setup::{Approval, ExecutorRules, FileUse, by_name};

use super::Deployer;
use super::scripts::Scripts;

const MINUTE_MS: u64 = 60_000;

#[derive(Clone, Default)]
pub struct Entry {
    pub rules: ExecutorRules,
    /// Absent for `echo`, for those that live in the kernel, and for the tasks of workers.
    pub backend: Option<Arc<dyn ExecutorBackend>>,
    pub tool: Option<ToolSpec>,
    /// Whether it is a task that its worker has stopped declaring.
    pub is_former_task: bool,
}

pub type Registered = (String, Entry);

/// What an embedder has added.
#[derive(Clone, Default)]
pub struct Additions {
    pub executors: Vec<Registered>,
    pub providers: CustomProviders,
}

pub(super) struct Executors {
    pub entries: BTreeMap<String, Entry>,
    pub models: Arc<Models>,
    pub compiling_plugins: Vec<String>,
    pub plugin_problems: Vec<String>,
    /// Why commands cannot be sandboxed. This is about the machine and not the files, so it is not stored.
    pub sandbox_problem: Option<String>,
    pub unknown_names: Vec<String>,
}

/// Replaces the plugins and MCP servers in use with those of `config`.
pub(super) fn build(
    deployer: &Deployer,
    config: &Config,
    scripts: &Scripts,
    of_workers: Vec<Registered>,
) -> Executors {
    let Deployer { toolboxes, writers, additions, processes, .. } = deployer;
    let mut plugin_problems = Vec::new();
    let (tools, compiling_plugins) =
        toolboxes.entries(config, &|source| scripts.read(source, writers), &mut plugin_problems);
    let models = Arc::new(
        Models::new(config.models.clone(), config.secrets.clone()).with_custom(additions.providers.clone()),
    );
    let repeatable = ExecutorRules { repeatable: true, ..ExecutorRules::default() };
    let bounded = |minutes, limit| ExecutorRules {
        timeout_ms: Some(minutes * MINUTE_MS),
        limit: Some(limit),
        ..ExecutorRules::default()
    };
    let entry = |rules, backend: Arc<dyn ExecutorBackend>, tool| Entry {
        rules,
        backend: Some(backend),
        tool,
        ..Entry::default()
    };
    let (sandbox, sandbox_problem) = match sandbox(config, &toolboxes.off_limits) {
        Ok(sandbox) => (sandbox, None),
        Err(problem) => (None, Some(problem)),
    };
    let confined = sandbox.is_some();
    let secrets = config.secrets.clone();
    let shell = Shell::new(config.shell.clone(), secrets, &processes.store, processes.on_spawn(), sandbox);
    let approval = if confined { Approval::Allow } else { Approval::Ask };
    let shell_rules = ExecutorRules { approval, confined, files: Some(FileUse::Commands), ..bounded(10, 16) };
    let (shell_tool, jobs) = (shell.tool(), shell.jobs());
    let http = Http::new(config.http.clone(), config.secrets.clone());
    // With no host granted, a model could only be refused.
    let http_tool = (!config.http.hosts.is_empty()).then(Http::tool);
    let jobs_rules = ExecutorRules { repeatable: true, ..bounded(10, 64) };
    let model_rules = ExecutorRules { repeatable: true, transient_retries: 5, ..bounded(10, 64) };
    let own = [
        (SHELL, entry(shell_rules, Arc::new(shell), Some(shell_tool))),
        (SHELL_JOBS, entry(jobs_rules, Arc::new(jobs), Some(Jobs::tool()))),
        (HTTP, entry(bounded(1, 64), Arc::new(http), http_tool)),
        (MODEL, entry(model_rules, models.clone(), None)),
    ];
    let waiting = IN_KERNEL.into_iter().chain([ECHO]);
    let waiting = waiting.map(|name| (name, Entry { rules: repeatable, ..Entry::default() }));
    let own = own.into_iter().chain(waiting).map(|(name, entry)| (name.to_owned(), entry));
    let mut entries: BTreeMap<String, Entry> =
        own.chain(tools).chain(of_workers).chain(additions.executors.iter().cloned()).collect();
    let unknown_names = super::unknown_names::check(config, &mut entries);
    // A family's key sorts before its members', so a member with its own table starts from the family's rules.
    for (name, set) in &config.executors {
        let Some(mut entry) = by_name(&entries, name).cloned() else { continue };
        entry.rules.approval = set.approval.unwrap_or(entry.rules.approval);
        // An `approval` in the config covers all of an editor's tools, even those that change nothing.
        entry.rules.asks_itself &= set.approval.is_none() || entry.rules.files.is_some();
        entry.rules.timeout_ms = set.timeout_ms.or(entry.rules.timeout_ms);
        entry.rules.limit = set.limit.or(entry.rules.limit);
        entries.insert(name.clone(), entry);
    }
    let mut set = |name: &str, approval| entries.get_mut(name).map(|it| it.rules.approval = approval);
    match config.executors.get(SHELL).and_then(|set| set.approval) {
        Some(Approval::Deny) => set(SHELL_JOBS, Approval::Deny),
        // The config allowed commands on the understanding that they are confined.
        Some(Approval::Allow) if sandbox_problem.is_some() => set(SHELL, Approval::Ask),
        _ => None,
    };
    Executors { entries, models, compiling_plugins, plugin_problems, sandbox_problem, unknown_names }
}

fn sandbox(config: &Config, off_limits: &OffLimits) -> Result<Option<Sandbox>, String> {
    let Some(rules) = config.shell.sandbox.clone() else { return Ok(None) };
    let of_plugins =
        config.plugins.values().flat_map(|plugin| &plugin.folders).map(|grant| grant.host.clone());
    Sandbox::new(rules, off_limits.clone(), of_plugins.collect())
        .map(Some)
        .map_err(|why| format!("commands cannot be sandboxed here, so each one asks for approval: {why}"))
}
