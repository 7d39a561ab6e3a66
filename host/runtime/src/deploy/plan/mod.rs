//! Decides what a load puts in force and what it stores. Nothing here does I/O or takes a lock.
//!
//! Some inputs are costly, and a load should pay only for those that it uses. So [`plan`] stops at the
//! first one that it lacks and names it. The caller adds it to [`Prepared`] and calls `plan` again.

mod programs;
mod publishing;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::sync::Arc;

use flatrun_kernel::error::Error;
use flatrun_kernel::record::Record;
use flatrun_kernel::setup::{Program, Setup, grants, grants_any};
use flatrun_kernel::state::Tables;

use super::adopted::Adopted;
use super::agreement::Published;
use super::deployment::{PendingCode, Snapshot};
use super::executors::Executors;
use super::files::Files;
use super::program_set::ProgramSource;
use super::{Component, Deployment};

/// What a load read from the files and the store.
pub(super) struct Inputs {
    pub files: Files,
    pub adopted: Adopted,
    /// Present if the store is shared.
    pub published: Option<Published>,
    pub edition: u64,
    pub prepared: Prepared,
}

/// The costly inputs that [`plan`] has asked for so far.
#[derive(Default)]
pub(super) struct Prepared {
    /// By digest.
    pub code: HashMap<String, Code>,
    /// The bytes of the code that came from the store and not from a file, by digest.
    pub blobs: HashMap<String, Vec<u8>>,
    pub has_peers: Option<bool>,
    pub executors: Option<Executors>,
}

pub(super) enum Code {
    Loaded(Arc<Component>),
    /// It is being compiled in the background, and another load follows when that ends.
    Compiling,
    Refused(String),
    /// Neither the files nor the store have it.
    Missing,
}

/// Why there is no plan yet.
#[derive(Debug)]
pub(super) enum NoPlan {
    NeedsCode { name: String, digest: String },
    NeedsPeers,
    NeedsExecutors,
    StoreDamaged(Error),
}

/// What to store, in the order of the fields, and then what to put in force.
pub(super) struct Plan {
    /// Publishes this host's programs on a shared store.
    pub publication: Option<Commit>,
    /// The digest of the files, if the host should remember that they loaded.
    pub seen: Option<String>,
    /// To be stored only if no other host has changed `Inputs::adopted` meanwhile.
    pub adoption: Commit,
    /// The problems that the store knows of once `adoption` is stored.
    pub stored_problems: Vec<String>,
    /// The problems to log.
    pub warnings: Vec<String>,
    pub snapshot: Snapshot,
}

pub(super) struct Commit {
    pub records: Vec<Record>,
    pub tables: Tables,
}

pub(super) fn plan(old: &Snapshot, inputs: &Inputs) -> Result<Plan, NoPlan> {
    let Inputs { files, published, prepared, .. } = inputs;
    let mut problems = files.problems.clone();
    let choice = publishing::choose(inputs, &mut problems)?;
    let selected = programs::select(inputs, &choice.wanted, &mut problems)?;
    // Making executors replaces the plugins and MCP servers in use, so it waits until the programs can run.
    let executors = selected.as_ref().map(|_| prepared.executors.as_ref().ok_or(NoPlan::NeedsExecutors));
    let executors = executors.transpose()?;
    problems.extend(executors.iter().flat_map(|executors| executors.plugin_problems.clone()));
    if !problems.is_empty() && files.is_unbuilt {
        problems.push("run `flatrun build` first".to_owned());
    }
    let adoption = programs::adoption(inputs, selected.as_ref(), &problems);
    let stored_problems = problems.clone();
    problems.extend(choice.warning);
    problems.extend(executors.and_then(|executors| executors.sandbox_problem.clone()));

    let fallback = old.last_complete().cloned();
    let deployment = match selected.zip(executors) {
        Some((selected, executors)) => Some(Arc::new(deployment(inputs, selected, executors, fallback))),
        None => fallback.or_else(|| old.deployment.as_deref().map(|old| failed(old, &problems))),
    };
    // With no deployment, callers get the problems as an error. On a shared store, another host's
    // change causes a load too, which is no reason to warn again.
    let is_repeat = |problem: &String| published.is_some() && old.problems.contains(problem);
    let warnings = problems.iter().filter(|problem| deployment.is_some() && !is_repeat(problem));
    let unknown_names = executors.map_or(&old.unknown_names, |executors| &executors.unknown_names).clone();
    let warnings = warnings.chain(unknown_names.iter().filter(|it| !old.unknown_names.contains(it)));
    let (warnings, stamps) = (warnings.cloned().collect(), Some(files.stamps.clone()));
    Ok(Plan {
        publication: choice.publishes.map(|published| publishing::publication(inputs, published)),
        seen: choice.seen,
        adoption,
        stored_problems,
        warnings,
        snapshot: Snapshot { deployment, problems, unknown_names, stamps, edition: inputs.edition },
    })
}

impl Inputs {
    fn code(&self, Program { name, digest, .. }: &Program) -> Result<&Code, NoPlan> {
        let needed = || NoPlan::NeedsCode { name: name.clone(), digest: digest.clone() };
        self.prepared.code.get(digest).ok_or_else(needed)
    }

    fn is_loaded(&self, program: &Program) -> bool {
        matches!(self.prepared.code.get(&program.digest), Some(Code::Loaded(_)))
    }

    /// Why the program cannot be used. One that is still being compiled has no problem yet.
    fn problem(&self, source: &ProgramSource) -> Result<Option<String>, NoPlan> {
        let why = match &source.read_error {
            Some(why) => why,
            None => match self.code(&source.program)? {
                Code::Loaded(_) | Code::Compiling => return Ok(None),
                Code::Refused(why) => why,
                Code::Missing => "it is missing",
            },
        };
        Ok(Some(format!("cannot load `{}` from {}: {why}", source.program.name, source.location)))
    }

    /// Adds the program's code to `tables`.
    fn store_code(&self, Program { digest, .. }: &Program, tables: &mut Tables) {
        let of_files = self.files.code.get(digest).map(|bytes| bytes.to_vec());
        if let Some(code) = of_files.or_else(|| self.prepared.blobs.get(digest).cloned()) {
            self.files.scripts.store_runtime(&code, tables);
            tables.blobs.insert(digest.clone(), code);
        }
    }
}

fn deployment(
    inputs: &Inputs,
    mut setup: Setup,
    executors: &Executors,
    fallback: Option<Arc<Deployment>>,
) -> Deployment {
    let pending = pending_code(inputs, &setup, &executors.compiling_plugins, fallback);
    setup.executors = executors.entries.iter().map(|(name, entry)| (name.clone(), entry.rules)).collect();
    let components = inputs.prepared.code.iter().filter_map(|(digest, code)| match code {
        Code::Loaded(component) => Some((digest.clone(), Arc::clone(component))),
        _ => None,
    });
    Deployment {
        config: inputs.files.config.clone(),
        setup: Arc::new(setup),
        components: components.collect(),
        executors: executors.entries.clone(),
        models: Arc::clone(&executors.models),
        pending,
    }
}

/// `plugins` are those that are being compiled.
fn pending_code(
    inputs: &Inputs,
    setup: &Setup,
    plugins: &[String],
    fallback: Option<Arc<Deployment>>,
) -> Option<PendingCode> {
    let is_compiling = |program: &&Program| !inputs.is_loaded(program);
    let awaits_plugin = |Program { allow, .. }: &Program| {
        plugins.iter().any(|plugin| grants(allow, plugin) || grants_any(allow, &format!("{plugin}_")))
    };
    let name = |program: &Program| program.name.clone();
    let waiting =
        setup.programs().filter(|program| is_compiling(program) || awaits_plugin(program)).map(name);
    let compiling = Vec::from_iter(setup.programs().filter(is_compiling).map(name).chain(plugins.to_vec()));
    let waiting = waiting.collect();
    (!compiling.is_empty()).then_some(PendingCode { compiling, waiting, fallback, failure: None })
}

/// `old`, which still waits for code, with the reason why that code will not come.
fn failed(old: &Deployment, problems: &[String]) -> Arc<Deployment> {
    let pending =
        old.pending.clone().map(|pending| PendingCode { failure: Some(problems.join("; ")), ..pending });
    Arc::new(Deployment { pending, ..old.clone() })
}
