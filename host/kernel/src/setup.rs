//! The parts of the config in force that the kernel needs.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::condition::{Condition, Restart};
use crate::json::Json;
use crate::program::{Delivery, is_default};
use crate::queues::{Bounds, QueueRules, Rate, Scope};

/// The name that the reducer runs under.
pub const REDUCER: &str = "reducer";
/// The name that the compact strategy runs under.
pub const STRATEGY: &str = "compact";

/// The names of the built-in executors.
pub mod executor {
    pub const ECHO: &str = "echo";
    pub const TIMER: &str = "timer";
    pub const INBOX: &str = "inbox";
    pub const ASK: &str = "ask";
    pub const SESSION: &str = "session";
    /// Also the grant for `session` work that carries a program, and the name that such a program runs under.
    pub const PROGRAM: &str = "program";
    pub const MODEL: &str = "model";
    pub const HTTP: &str = "http";
    pub const SHELL: &str = "shell";
    pub const SHELL_JOBS: &str = "shell_jobs";

    /// These only wait, so the kernel carries them out itself.
    pub const IN_KERNEL: [&str; 5] = [TIMER, INBOX, ASK, SESSION, PROGRAM];

    /// Whether the host has a use of its own for this name in an `allow` list, so that nothing else may take it.
    pub fn is_reserved(name: &str) -> bool {
        IN_KERNEL.contains(&name)
            || [ECHO, MODEL, SHELL, SHELL_JOBS, HTTP, "post", "transcript"].contains(&name)
    }
}

#[derive(Clone, Debug)]
pub struct Setup {
    pub mappers: Vec<Arc<Program>>,
    pub reducer: Option<Arc<Program>>,
    /// The digest of a reducer that the config names and nobody has confirmed.
    pub unconfirmed_reducer: Option<String>,
    /// Whether the reducer, if there is one, is run on tools' results and on streamed text.
    pub screen: bool,
    pub strategy: Arc<Program>,
    pub compact: CompactRules,
    pub delivery: Delivery,
    pub lane_depth: u32,
    pub restarts: BTreeMap<Condition, Restart>,
    /// See [`by_name`] for a key that ends in `*`.
    pub executors: BTreeMap<String, ExecutorRules>,
    /// By executor. One whose key is a family's, such as `github_*`, is shared by all of that family.
    pub rates: BTreeMap<String, Rate>,
    pub queues: BTreeMap<String, QueueRules>,
    /// Each model's context window. The default model's name is empty.
    pub windows: BTreeMap<String, u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Program {
    pub name: String,
    pub digest: String,
    /// `None` takes every topic.
    pub topics: Option<Vec<String>>,
    pub signals: Vec<String>,
    pub allow: Vec<String>,
    /// The KV keys by which sessions can be searched.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub index: Vec<String>,
    pub settings: Json,
    pub fuel: u64,
    pub memory_mb: u64,
    /// Whether a session may run other code in its place.
    #[serde(default, skip_serializing_if = "is_default")]
    pub replaceable: bool,
    /// Present if the code is not the config's.
    #[serde(default, skip_serializing_if = "is_default")]
    pub foreign: Option<Foreign>,
}

#[derive(Clone, Copy, Debug)]
pub struct CompactRules {
    /// The share of the context window at which a fold is due.
    pub trigger: f64,
    pub keep_turns: u32,
    pub keep_rounds: u32,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct ExecutorRules {
    pub approval: Approval,
    /// For `shell`: whether a command is held in the sandbox unless it asks to run outside.
    pub confined: bool,
    /// Its work starts without approval, and is told that it has none. The executor then asks for approval if
    /// the work would change anything.
    pub asks_itself: bool,
    pub files: Option<FileUse>,
    /// For work that names no time-out of its own.
    pub timeout_ms: Option<u64>,
    /// How many may run at once on a host. For an executor in the kernel, the limit is per session.
    pub limit: Option<u32>,
    /// Safe to run again after a crash.
    pub repeatable: bool,
    /// Its code is still being compiled, so its work waits and `repeatable` is not known yet.
    pub loading: bool,
    /// Its results can be had again, so the squeeze zone drops them.
    pub regeneratable: bool,
    /// How many more attempts a transient failure gets, whatever the work's own `retries` says.
    pub transient_retries: u32,
    /// Present if a worker carries its work out.
    pub worker: Option<WorkerRules>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WorkerRules {
    pub lease_ms: u64,
    /// Whether the worker has said that it has this task.
    pub is_declared: bool,
}

impl Default for WorkerRules {
    fn default() -> Self {
        Self { lease_ms: 30_000, is_declared: false }
    }
}

impl WorkerRules {
    /// A heartbeat also learns of a stop, so they are frequent however long the lease is.
    pub fn heartbeat_ms(self) -> u64 {
        (self.lease_ms / 3).min(1000)
    }
}

/// What an executor does with files, which decides what its work waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum FileUse {
    Reads,
    Changes,
    /// It may do anything. It is ordered against other work only when it is a model's tool call.
    Commands,
    /// Not known. A model's call of any other tool is ordered against changes alone.
    Unknown,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Approval {
    #[default]
    Allow,
    Ask,
    Deny,
}

impl Setup {
    /// The mappers, the reducer and the strategy.
    pub fn programs(&self) -> impl Iterator<Item = &Program> {
        self.mappers.iter().chain(&self.reducer).chain([&self.strategy]).map(Arc::as_ref)
    }

    /// The mapper or reducer with this name.
    pub fn program(&self, name: &str) -> Option<&Arc<Program>> {
        self.mappers.iter().chain(&self.reducer).find(|program| program.name == name)
    }

    pub fn is_screened(&self) -> bool {
        self.screen && self.reducer.is_some()
    }

    pub fn rules(&self, executor: &str) -> Option<&ExecutorRules> {
        by_name(&self.executors, executor)
    }

    /// The executor's own rate and its family's, each under its key in `rates`.
    pub fn rates_of(&self, executor: &str) -> impl Iterator<Item = (&String, &Rate)> {
        // A plugin's only tool may have the plugin's own name.
        let is_in = |family: &str| {
            executor.strip_prefix(family).is_some_and(|rest| rest.is_empty() || rest.starts_with('_'))
        };
        self.rates
            .iter()
            .filter(move |(name, _)| *name == executor || name.strip_suffix("_*").is_some_and(is_in))
    }

    /// All that holds work of this executor in this queue, whatever its key. `queue` is empty for work in none.
    pub fn bounds_of(&self, executor: &str, queue: &str) -> Vec<(Scope, Bounds)> {
        let rates = self.rates_of(executor);
        let rates =
            rates.map(|(name, rate)| (Scope::executor(name), Bounds { rate: Some(*rate), limit: None }));
        rates.chain(self.queues.get(queue).map(|rules| (Scope::queue(queue), rules.all))).collect()
    }

    /// What holds the work of one key, besides.
    pub fn bounds_of_key(&self, queue: &str, key: &str) -> Option<(Scope, Bounds)> {
        let bounds = self.queues.get(queue)?.per_key;
        (bounds != Bounds::default()).then(|| (Scope::key(queue, key), bounds))
    }

    /// Work that names such a queue waits until the config has it.
    pub fn lacks_queue(&self, queue: &str) -> bool {
        !queue.is_empty() && !self.queues.contains_key(queue)
    }

    pub fn window(&self, model: Option<&str>) -> Option<u64> {
        self.windows.get(model.unwrap_or_default()).copied()
    }

    /// For a transcript that was last sent to `model`, which the config may have lost since.
    pub fn window_or_default(&self, model: Option<&str>) -> Option<u64> {
        self.window(model).or(self.window(None))
    }

    /// A hash that changes with any code or setting that could fix a fault of `program`.
    pub fn fingerprint(&self, program: &str) -> String {
        let mappers = self.mappers.iter().filter(|mapper| program == REDUCER || mapper.name == program);
        let programs: Vec<_> = mappers.chain(&self.reducer).collect();
        crate::digest(Json::of(&programs).as_str().as_bytes())[..16].to_owned()
    }

    /// The mapper that would lead a turn opened on `topic`.
    pub fn lead_for(&self, topic: &str) -> Option<&Arc<Program>> {
        self.mappers.iter().find(|mapper| mapper.takes(topic))
    }
}

/// The memory limit of a run whose record names none. It stays the same if the config's default changes.
pub const USUAL_MEMORY_MB: u64 = 256;
const USUAL_FUEL: u64 = 2_000_000_000;

/// A program that the config does not have. It takes only what is for it by name, and may use anything.
pub fn unconfigured(name: &str) -> Program {
    Program {
        name: name.to_owned(),
        digest: String::new(),
        topics: Some(Vec::new()),
        signals: Vec::new(),
        allow: vec!["*".to_owned()],
        index: Vec::new(),
        settings: Json::null(),
        fuel: USUAL_FUEL,
        memory_mb: USUAL_MEMORY_MB,
        replaceable: false,
        foreign: None,
    }
}

/// What holds foreign code, beside the table that it runs under.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Foreign {
    /// Whose bounds it counts toward. The operator's own code has none.
    pub owner: Option<String>,
    /// Patterns of the sessions that it may post to. With none, it may post to any.
    pub posts_to: Option<Vec<String>>,
    /// A child's own program, which is in its journal before it is among the blobs.
    #[serde(skip)]
    pub source: Option<Arc<str>>,
}

impl Program {
    pub fn owner(&self) -> Option<&str> {
        self.foreign.as_ref()?.owner.as_deref()
    }

    pub fn takes(&self, topic: &str) -> bool {
        self.topics.as_ref().is_none_or(|topics| any_matches(topics, topic))
    }

    pub fn hears(&self, source: &str, signal: &str) -> bool {
        self.name == source || any_matches(&self.signals, signal)
    }
}

/// The entry with this name, or else the one for its family. A key such as `github_*` stands for
/// executors whose names are not known in advance.
pub fn by_name<'a, T>(executors: &'a BTreeMap<String, T>, name: &str) -> Option<&'a T> {
    entry_for(executors, name).map(|(_, value)| value)
}

/// As `by_name`, with the executor's or family's own name.
pub fn entry_for<'a, T>(executors: &'a BTreeMap<String, T>, name: &str) -> Option<(&'a String, &'a T)> {
    let mut families = name.rmatch_indices('_').map(|(end, _)| format!("{}_*", &name[..end]));
    executors.get_key_value(name).or_else(|| families.find_map(|family| executors.get_key_value(&family)))
}

/// Whether an `allow` list reaches any name that starts with `prefix`.
pub fn grants_any(allow: &[String], prefix: &str) -> bool {
    let opens = |pattern: &String| pattern.split_once('*').is_some_and(|(head, _)| prefix.starts_with(head));
    allow.iter().any(|pattern| pattern.starts_with(prefix) || opens(pattern))
}

/// Whether an `allow` list reaches an executor, or `post` or `transcript`.
pub fn grants(allow: &[String], what: &str) -> bool {
    use executor::{ECHO, INBOX, MODEL, SHELL, SHELL_JOBS, TIMER};
    [ECHO, TIMER, INBOX].contains(&what)
        || any_matches(allow, what)
        || (what == "transcript" && any_matches(allow, MODEL))
        || (what == SHELL_JOBS && any_matches(allow, SHELL))
}

pub fn any_matches(patterns: &[String], name: &str) -> bool {
    patterns.iter().any(|pattern| matches(pattern, name))
}

/// `*` stands for any run of characters.
pub(crate) fn matches(pattern: &str, name: &str) -> bool {
    let Some((head, tail)) = pattern.split_once('*') else { return pattern == name };
    let (middle, last) = tail.rsplit_once('*').unwrap_or(("", tail));
    let rest = name.strip_prefix(head).and_then(|rest| rest.strip_suffix(last));
    rest.is_some_and(|rest| {
        middle.split('*').try_fold(rest, |rest, part| Some(rest.split_once(part)?.1)).is_some()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_family_stands_for_the_names_that_have_no_entry() {
        let executors = BTreeMap::from([("a_b_*".to_owned(), 1), ("a_b_c".to_owned(), 2)]);
        let found = ["a_b_c", "a_b_d_e", "a_b", "a_c"].map(|name| by_name(&executors, name).copied());
        assert_eq!(found, [Some(2), Some(1), None, None]);
        let reached = ["*", "a*", "a_b_c", "a_b", "b_*"].map(|allow| grants_any(&[allow.to_owned()], "a_b_"));
        assert_eq!(reached, [true, true, true, false, false]);
    }

    #[test]
    fn a_star_stands_for_any_run() {
        for (pattern, name) in
            [("*", ""), ("files_*", "files_read"), ("*_read", "a_read"), ("a*b*c", "aXbYc")]
        {
            assert!(matches(pattern, name), "{pattern} {name}");
        }
        for (pattern, name) in [("shell", "shell2"), ("a*a", "a"), ("a*b*c", "aXc"), ("files_*", "file")] {
            assert!(!matches(pattern, name), "{pattern} {name}");
        }
    }
}
