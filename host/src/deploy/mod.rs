//! The config in force: its programs loaded and its executors made, and how it follows the files.

mod component;
mod executors;
mod journal;
mod programs;
mod toolboxes;
mod watch;

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::Arc;

use flatrun_kernel::record::Record;
use flatrun_kernel::setup::{CompactRules, Setup};
use parking_lot::{Mutex, RwLock};

pub(crate) use self::component::{Component, read_component};
pub(crate) use self::executors::{Entry, Processes, Registered, is_reserved};
pub(crate) use self::journal::HostJournal;
use self::programs::Adopted;
use self::toolboxes::Toolboxes;
use self::watch::Stamps;
use crate::config::Config;
use crate::error::{Error, Result};
use crate::executors::model::Models;
use crate::sandbox::Sandbox;
use crate::store::Store;

/// One config, ready to run. A run or an attempt keeps the one that it started under.
pub(crate) struct Deployment {
    pub config: Config,
    pub setup: Arc<Setup>,
    /// By digest.
    pub components: HashMap<String, Arc<Component>>,
    pub executors: BTreeMap<String, Entry>,
    pub models: Arc<Models>,
}

impl Deployment {
    /// Ends whatever the session's work has left running.
    pub async fn end_session(&self, session: &str) {
        let carriers = self.executors.values().filter_map(|entry| entry.carrier.as_ref());
        futures_util::future::join_all(carriers.map(|carrier| carrier.end_session(session))).await;
    }
}

pub(crate) struct Deployer {
    /// Absent when the config was given as text.
    file: Option<PathBuf>,
    store: Arc<dyn Store>,
    pub sandbox: Sandbox,
    pub journal: HostJournal,
    pub processes: Processes,
    pub toolboxes: Toolboxes,
    registered: Vec<Registered>,
    current: RwLock<Option<Arc<Deployment>>>,
    /// Why what is on disk is not what is in force.
    problems: RwLock<Vec<String>>,
    /// The files as they were when a load last ended.
    stamps: RwLock<Option<Stamps>>,
    /// The last config that parsed. Its lock is held through a load.
    config: Mutex<Config>,
}

impl Deployer {
    pub fn new(
        (config, file): (Config, Option<PathBuf>),
        store: Arc<dyn Store>,
        sandbox: Sandbox,
        journal: HostJournal,
        processes: Processes,
        registered: Vec<Registered>,
    ) -> Self {
        let (current, problems, stamps) = Default::default();
        Self {
            toolboxes: Toolboxes::new(file.as_deref(), &sandbox.cache_dir, &processes),
            file,
            store,
            sandbox,
            journal,
            processes,
            registered,
            current,
            problems,
            stamps,
            config: Mutex::new(config),
        }
    }

    /// Fails only while no config has ever loaded.
    pub fn current(&self) -> Result<Arc<Deployment>> {
        self.current.read().clone().ok_or_else(|| Error::Config(self.problems().join("; ")))
    }

    pub fn problems(&self) -> Vec<String> {
        self.problems.read().clone()
    }

    /// Whether the config or a component has changed since the last load. It costs a `stat` of each.
    pub fn is_stale(&self) -> bool {
        self.stamps.read().as_ref().is_none_or(Stamps::changed)
    }

    /// Takes up what has changed, and says whether it looked. It may compile for seconds.
    pub fn refresh(&self) -> Result<bool> {
        let mut config = self.config.lock();
        let stale = self.is_stale();
        if stale {
            self.load(&mut config)?;
        }
        Ok(stale)
    }

    /// Acts on a person's word about the reducer.
    pub fn decide_reducer(&self, digest: String, confirmed: bool, actor: String) -> Result<()> {
        let mut config = self.config.lock();
        let adopted = Adopted { decided: Some((digest.clone(), confirmed)), ..Adopted::read(&*self.store)? };
        self.journal.append(&[Record::ReducerDecided { digest, confirmed, actor }], adopted.tables())?;
        self.load(&mut config)
    }

    /// Only a failure of the store is an error. Any other leaves a problem, and the old programs.
    fn load(&self, config: &mut Config) -> Result<()> {
        // Stamped before they are read, so that a write during the load is noticed after it.
        let mut stamps = Stamps::of(self.file.clone());
        let mut problems = Vec::new();
        match self.file.as_deref().map(Config::read) {
            Some(Ok(newer)) => {
                if (&newer.store, newer.durability) != (&config.store, config.durability) {
                    problems.push(
                        "a change of `store` or `durability` takes effect when the host next starts"
                            .to_owned(),
                    );
                }
                newer.secrets.inherit(&config.secrets);
                *config = Config { store: config.store.clone(), durability: config.durability, ..newer };
            }
            Some(Err(mistake)) => problems.push(format!("{mistake}; the config before it stays in force")),
            None => {}
        }
        stamps.add_components(config);
        let old = self.current.read().clone();
        self.toolboxes.guard(old.iter().map(|old| &old.config).chain([&*config]));
        let mut load = programs::Load::new(&self.sandbox, &*self.store, old.as_deref())?;
        let programs = load.programs(config)?;
        problems.append(&mut load.problems);
        let tools = programs.as_ref().map(|_| self.toolboxes.entries(config, &mut problems));
        let registered = [tools.unwrap_or_default(), self.registered.clone()].concat();
        let (records, tables) = load.changes(programs.as_ref(), &problems);
        self.journal.append(&records, tables)?;
        if let Some(programs) = programs {
            let models = Arc::new(Models::new(config.models.clone(), config.secrets.clone()));
            let executors = executors::build(config, &models, &registered, &self.processes, old.as_deref());
            let compact = &config.compact;
            let setup = Arc::new(Setup {
                mappers: programs.mappers,
                reducer: programs.reducer,
                unconfirmed_reducer: programs.unconfirmed_reducer,
                strategy: programs.strategy,
                compact: CompactRules {
                    trigger: compact.trigger,
                    keep_turns: compact.keep_turns,
                    keep_rounds: compact.keep_rounds,
                },
                delivery: config.delivery,
                lane_depth: config.lane_depth,
                restarts: config.restarts.clone(),
                executors: executors.iter().map(|(name, entry)| (name.clone(), entry.rules)).collect(),
                windows: config
                    .models
                    .iter()
                    .map(|(name, model)| (name.clone(), model.context_window))
                    .collect(),
            });
            let deployment =
                Deployment { config: config.clone(), setup, components: load.components, executors, models };
            *self.current.write() = Some(Arc::new(deployment));
        }
        if self.current.read().is_some() {
            problems.iter().for_each(|problem| tracing::warn!("{problem}"));
        }
        *self.problems.write() = problems;
        *self.stamps.write() = Some(stamps);
        Ok(())
    }
}
