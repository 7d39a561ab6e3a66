//! The executors of a config: the host's own with their defaults, and the embedder's.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use flatrun_config::Config;
use flatrun_executors::backend::{ExecutorBackend, ToolSpec};
use flatrun_executors::http::Http;
use flatrun_executors::model::Models;
use flatrun_executors::off_limits::OffLimits;
use flatrun_executors::shell::{Jobs, Sandbox, Shell};
use flatrun_kernel::setup::executor::{ECHO, HTTP, IN_KERNEL, MODEL, SHELL, SHELL_JOBS};
use flatrun_kernel::setup::{Approval, ExecutorRules, FileUse, by_name};
use flatrun_store::Folder;

const FLAG: &str = "processes";
const MINUTE_MS: u64 = 60_000;

#[derive(Clone, Default)]
pub struct Entry {
    pub rules: ExecutorRules,
    /// Absent for `echo`, and for those that live in the kernel.
    pub backend: Option<Arc<dyn ExecutorBackend>>,
    pub tool: Option<ToolSpec>,
}

pub type Registered = (String, Entry);

/// Whether the host has a use of its own for this name in an `allow` list.
pub fn is_reserved(name: &str) -> bool {
    IN_KERNEL.contains(&name) || [ECHO, MODEL, SHELL, SHELL_JOBS, HTTP, "post", "transcript"].contains(&name)
}

pub(super) fn build(
    config: &Config,
    models: &Arc<Models>,
    registered: &[Registered],
    (processes, off_limits): (&Processes, &OffLimits),
    problems: &mut Vec<String>,
) -> BTreeMap<String, Entry> {
    let repeatable = ExecutorRules { repeatable: true, ..ExecutorRules::default() };
    let bounded = |minutes, limit| ExecutorRules {
        timeout_ms: Some(minutes * MINUTE_MS),
        limit: Some(limit),
        ..ExecutorRules::default()
    };
    let entry =
        |rules, backend: Arc<dyn ExecutorBackend>, tool| Entry { rules, backend: Some(backend), tool };
    let sandbox = sandbox(config, off_limits, problems);
    let (confined, lacks_sandbox) = (sandbox.is_some(), sandbox.is_none() && config.shell.sandbox.is_some());
    let shell = Shell::new(
        config.shell.clone(),
        config.secrets.clone(),
        &processes.store,
        processes.on_spawn(),
        sandbox,
    );
    let approval = if confined { Approval::Allow } else { Approval::Ask };
    let shell_rules = ExecutorRules { approval, confined, files: Some(FileUse::Commands), ..bounded(10, 16) };
    let (shell_tool, jobs) = (shell.tool(), shell.jobs());
    let http = Http::new(config.http.clone(), config.secrets.clone());
    // With no host granted, a model could only be refused.
    let http_tool = (!config.http.hosts.is_empty()).then(Http::tool);
    let own = [
        (SHELL, entry(shell_rules, Arc::new(shell), Some(shell_tool))),
        (
            SHELL_JOBS,
            entry(ExecutorRules { repeatable: true, ..bounded(10, 64) }, Arc::new(jobs), Some(Jobs::tool())),
        ),
        (HTTP, entry(bounded(1, 64), Arc::new(http), http_tool)),
        (
            MODEL,
            entry(
                ExecutorRules { repeatable: true, transient_retries: 5, ..bounded(10, 64) },
                models.clone(),
                None,
            ),
        ),
    ];
    let waiting = IN_KERNEL
        .into_iter()
        .chain([ECHO])
        .map(|name| (name, Entry { rules: repeatable, ..Entry::default() }));
    let own = own.into_iter().chain(waiting).map(|(name, entry)| (name.to_owned(), entry));
    let mut entries: BTreeMap<String, Entry> = own.chain(registered.iter().cloned()).collect();
    // A family's key sorts before its members', so one that is singled out starts from the family's rules.
    for (name, set) in &config.executors {
        let Some(mut entry) = by_name(&entries, name).cloned() else { continue };
        entry.rules.approval = set.approval.unwrap_or(entry.rules.approval);
        // A person who has said how an editor's tools are approved means all of them.
        entry.rules.asks_itself &= set.approval.is_none() || entry.rules.files.is_some();
        entry.rules.timeout_ms = set.timeout_ms.or(entry.rules.timeout_ms);
        entry.rules.limit = set.limit.or(entry.rules.limit);
        entries.insert(name.clone(), entry);
    }
    let mut set = |name: &str, approval| entries.get_mut(name).map(|it| it.rules.approval = approval);
    match config.executors.get(SHELL).and_then(|set| set.approval) {
        Some(Approval::Deny) => set(SHELL_JOBS, Approval::Deny),
        // That "allow" was given for confined commands.
        Some(Approval::Allow) if lacks_sandbox => set(SHELL, Approval::Ask),
        _ => None,
    };
    entries
}

fn sandbox(config: &Config, off_limits: &OffLimits, problems: &mut Vec<String>) -> Option<Sandbox> {
    let of_plugins =
        config.plugins.values().flat_map(|plugin| &plugin.folders).map(|grant| grant.host.clone());
    let sandbox = Sandbox::new(config.shell.sandbox.clone()?, off_limits.clone(), of_plugins.collect());
    let tell = |why| {
        problems.push(format!("commands cannot be sandboxed here, so each one asks for approval: {why}"))
    };
    sandbox.map_err(tell).ok()
}

/// Remembers, in a file, that this host has started processes. A host that finds the file knows
/// that the last one was killed, and ends what it left. Others are spared a search of the system.
#[derive(Clone)]
pub struct Processes {
    pub(super) store: String,
    flag: PathBuf,
}

impl Processes {
    pub fn new(store: &str, folder: &Path) -> Self {
        Self { store: store.to_owned(), flag: folder.join(FLAG) }
    }

    /// For the folder of another host on this machine, which may have been killed.
    pub async fn end_if_orphaned(folder: &Path) {
        if let Some(Ok(held)) = folder.join(FLAG).exists().then(|| Folder::lock(folder)) {
            Self::new(held.id(), folder).end_all().await;
            held.unlock();
        }
    }

    pub(super) fn on_spawn(&self) -> Arc<dyn Fn() + Send + Sync> {
        let processes = self.clone();
        Arc::new(move || processes.note_spawn())
    }

    fn note_spawn(&self) {
        if let Err(error) = fs::write(&self.flag, "") {
            tracing::warn!("cannot write {}, so processes may outlive a crash: {error}", self.flag.display());
        }
    }

    pub fn were_started(&self) -> bool {
        self.flag.exists()
    }

    pub async fn end_all(&self) {
        Shell::end_all(&self.store).await;
        self.forget();
    }

    /// For a session that has been deleted.
    pub fn remove_files(&self, session: &str) {
        Shell::forget(&self.store, session);
    }

    /// What runs on now was left by work that sealed. Only a stop of its session ends it.
    pub fn forget(&self) {
        let _missing_is_fine = fs::remove_file(&self.flag);
    }
}
