//! The tasks that each worker has said it has. The store keeps them, so they outlast the worker and reach every host.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::Ordering;

use flatrun_config::Config;
use flatrun_executors::backend::{MAX_TOOL_NAME_BYTES, ToolSpec, is_tool_name};
use flatrun_kernel::error::{Error, Result};
use flatrun_kernel::json::Json;
use flatrun_kernel::record::Record;
use flatrun_kernel::setup::{ExecutorRules, WorkerRules};
use flatrun_kernel::state::Tables;
use flatrun_store::{DEPLOYED, HOST, Store};
use serde::{Deserialize, Serialize};

use super::{Deployer, Entry, Registered};

/// Tasks of one worker.
pub const MOST_TASKS: usize = 1000;
const MOST_BYTES: usize = 1 << 20;

/// One function that a worker offers.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Task {
    /// The executor's name is the worker's, `_` and this.
    pub name: String,
    /// What models are told of it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// The JSON Schema of its input, which must be an object. With one, it is a tool for models.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parameters: Option<Json>,
    /// Whether it is safe to run again when its worker has vanished.
    #[serde(default)]
    pub repeatable: bool,
}

fn key(worker: &str) -> String {
    format!("worker {worker}")
}

/// The tasks that the worker has had and has no more, newest first. During an upgrade or after a roll-back, some
/// process may yet take their work, so it waits and does not fail as `unknown-task`.
fn former_key(worker: &str) -> String {
    format!("former tasks of {worker}")
}

fn check(worker: &str, tasks: &[Task]) -> Result<()> {
    if tasks.len() > MOST_TASKS || Json::of(&tasks).as_str().len() > MOST_BYTES {
        return Err(Error::TooLarge(format!(
            "a worker's tasks are over the limit of {MOST_TASKS}, or of {MOST_BYTES} bytes"
        )));
    }
    let mut names = BTreeSet::new();
    let problem = |Task { name, parameters, .. }: &Task| {
        if name.is_empty() || !is_tool_name(&format!("{worker}_{name}")) {
            Some(format!(
                "with `{worker}_` before it, a name has up to {MAX_TOOL_NAME_BYTES} letters, digits, `_` or `-`"
            ))
        } else if !names.insert(name.clone()) {
            Some("it is declared twice".to_owned())
        } else {
            let is_object = |schema: &Json| schema.as_str().starts_with('{');
            parameters
                .as_ref()
                .filter(|it| !is_object(it))
                .map(|_| "`parameters` must be a JSON Schema".to_owned())
        }
    };
    match tasks.iter().zip(tasks.iter().map(problem)).find_map(|(task, why)| Some((task, why?))) {
        Some((task, why)) => {
            Err(Error::Invalid(format!("cannot declare the task `{:.80}`: {why}", task.name)))
        }
        None if tasks.is_empty() => Err(Error::Invalid("a worker needs at least one task".to_owned())),
        None => Ok(()),
    }
}

/// It is empty if the worker has never declared any.
pub fn declared_tasks(store: &dyn Store, worker: &str) -> Result<Vec<Task>> {
    stored_tasks(store, &key(worker))
}

fn stored_tasks(store: &dyn Store, key: &str) -> Result<Vec<Task>> {
    store.get(HOST, DEPLOYED, key)?.map_or(Ok(Vec::new()), |row| row.read().map_err(Error::damaged))
}

/// For each worker: an executor for each of its tasks, and a family for the names that it has not declared.
pub(super) fn entries(store: &dyn Store, config: &Config) -> Result<Vec<Registered>> {
    let mut entries = Vec::new();
    for (worker, set) in &config.workers {
        let rules = |is_declared, repeatable| ExecutorRules {
            approval: set.executor.approval.unwrap_or_default(),
            timeout_ms: set.executor.timeout_ms,
            limit: set.executor.limit,
            repeatable,
            worker: Some(WorkerRules { lease_ms: set.lease_ms, is_declared }),
            ..ExecutorRules::default()
        };
        entries.push((format!("{worker}_*"), Entry { rules: rules(false, false), ..Entry::default() }));
        let former = stored_tasks(store, &former_key(worker))?.into_iter().map(|task| (task, true));
        let tasks = former.chain(declared_tasks(store, worker)?.into_iter().map(|task| (task, false)));
        for (Task { name, description, parameters, repeatable }, is_former_task) in tasks {
            let (name, description) = (format!("{worker}_{name}"), description.unwrap_or_default());
            let tool = parameters.map(|parameters| ToolSpec { name: name.clone(), description, parameters });
            entries
                .push((name, Entry { rules: rules(true, repeatable), backend: None, tool, is_former_task }));
        }
    }
    Ok(entries)
}

impl Deployer {
    /// Stores the worker's tasks in place of those that it had. The next refresh puts them in force.
    pub fn declare(&self, worker: &str, mut tasks: Vec<Task>, actor: String) -> Result<()> {
        check(worker, &tasks)?;
        tasks.sort_by(|one, other| one.name.cmp(&other.name));
        let names: Vec<String> = tasks.iter().map(|task| task.name.clone()).collect();
        let known = [declared_tasks(&*self.store, worker)?, stored_tasks(&*self.store, &former_key(worker))?];
        let former = known.into_iter().flatten().filter(|task| names.binary_search(&task.name).is_err());
        let former = former.take(MOST_TASKS).map(|task| Task { description: None, parameters: None, ..task });
        let former = Json::of(&Vec::from_iter(former));
        let record = Record::WorkerDeclared { worker: worker.to_owned(), tasks: names, actor };
        let row = BTreeMap::from([(key(worker), Some(Json::of(&tasks))), (former_key(worker), Some(former))]);
        let tables = Tables { kv: [(DEPLOYED.to_owned(), row)].into(), ..Tables::default() };
        let is_new = |store: &dyn Store| Ok(declared_tasks(store, worker)? != tasks);
        if self.journal.append_if(&[], &[record], tables, is_new)? {
            self.needs_load.store(true, Ordering::Release);
        }
        Ok(())
    }
}
