//! The config in force: its programs loaded and its executors made, and how it follows the files.

mod agreement;
mod compiles;
mod component;
mod deployment;
mod executors;
mod journal;
mod moves;
mod programs;
mod seating;
mod toolboxes;
mod unfinished;
mod watch;
mod writers;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use flatrun_config::Config;
use flatrun_executors::model::Models;
use flatrun_kernel::error::{Error, Result};
use flatrun_kernel::record::Record;
use flatrun_kernel::setup::{CompactRules, Setup};
use flatrun_sandbox::Sandbox;
use flatrun_store::Store;
use parking_lot::{Mutex, RwLock};

use self::agreement::Agreed;
pub use self::agreement::{Agreement, digests_in_force};
use self::compiles::Compiles;
pub use self::component::{Component, read_component};
pub use self::deployment::Deployment;
pub use self::executors::{Entry, Processes, Registered, is_reserved};
pub use self::journal::HostJournal;
use self::programs::Adopted;
pub use self::programs::programs_in_force;
use self::seating::Seating;
use self::toolboxes::Toolboxes;
use self::unfinished::Unfinished;
use self::watch::Stamps;
use self::writers::{UNFINISHED, Writers};

pub struct Deployer {
    /// Absent when the config was given as text.
    file: Option<PathBuf>,
    dir: PathBuf,
    store: Arc<dyn Store>,
    pub sandbox: Arc<Sandbox>,
    pub journal: HostJournal,
    pub processes: Processes,
    pub toolboxes: Toolboxes,
    registered: Vec<Registered>,
    /// Present if the store is shared.
    agreement: Option<Agreement>,
    current: RwLock<Option<Arc<Deployment>>>,
    /// Why what is on disk is not what is in force.
    problems: RwLock<Vec<String>>,
    /// The files as they were when a load last ended.
    stamps: RwLock<Option<Stamps>>,
    writers: Writers,
    compiles: Compiles<Arc<Component>>,
    /// Whether a compile has ended since the last load began.
    news: Arc<AtomicBool>,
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
        agreement: Option<Agreement>,
    ) -> Self {
        let (current, problems, stamps, news) = Default::default();
        Self {
            toolboxes: Toolboxes::new(file.as_deref(), &sandbox.cache_dir, &processes, &news),
            compiles: Compiles::new(&news),
            news,
            file,
            dir: config.dir.clone(),
            store,
            sandbox: Arc::new(sandbox),
            journal,
            processes,
            registered,
            agreement,
            current,
            problems,
            stamps,
            writers: Writers::new(),
            config: Mutex::new(config),
        }
    }

    /// Watches for writers from the first load on. Otherwise that begins only if the host stays a while.
    pub fn watch_writers(&self) {
        self.writers.begin_now();
    }

    /// Fails only while no config has ever loaded.
    pub fn current(&self) -> Result<Arc<Deployment>> {
        self.current.read().clone().ok_or_else(|| Error::Config(self.problems().join("; ")))
    }

    /// `cwd` is as the session's origin has it.
    pub fn session_folder(&self, cwd: &str) -> PathBuf {
        if cwd.is_empty() { self.dir.clone() } else { cwd.into() }
    }

    pub fn problems(&self) -> Vec<String> {
        self.problems.read().clone()
    }

    /// The programs and plugins whose code is on its way.
    pub fn compiling(&self) -> Vec<String> {
        let current = self.current.read();
        let unfinished = current.as_ref().and_then(|current| current.unfinished.as_ref());
        unfinished
            .filter(|it| it.dead_end.read().is_none())
            .map(|it| it.compiling.clone())
            .unwrap_or_default()
    }

    /// Whether the config or a component has changed since the last load. It costs a `stat` of each.
    pub fn is_stale(&self) -> bool {
        self.news.load(Ordering::Acquire)
            || self.is_behind()
            || self.writers.have_finished()
            || self.stamps.read().as_ref().is_none_or(Stamps::changed)
    }

    /// Whether another host is known to have changed the programs since the last load.
    pub fn is_behind(&self) -> bool {
        let shared = self.store.cluster().zip(self.agreement.as_ref());
        shared.is_some_and(|(cluster, agreement)| {
            cluster.edition() != agreement.edition.load(Ordering::Acquire)
        })
    }

    /// Puts the programs of this host's files in force, on every host.
    pub fn adopt(&self) -> Result<()> {
        let mut config = self.config.lock();
        self.agreement.iter().for_each(Agreement::insist);
        self.load(&mut config)
    }

    /// Takes up what has changed. Large code goes on compiling after it returns.
    pub fn refresh(&self) -> Result<()> {
        let mut config = self.config.lock();
        if self.is_stale() { self.load(&mut config) } else { Ok(()) }
    }

    /// Acts on a person's word about the reducer.
    pub fn decide_reducer(&self, digest: String, confirmed: bool, actor: String) -> Result<()> {
        let mut config = self.config.lock();
        let record = [Record::ReducerDecided { digest: digest.clone(), confirmed, actor }];
        loop {
            let before = Adopted::read(&*self.store)?;
            let after = Adopted { decided: Some((digest.clone(), confirmed)), ..before.clone() };
            if before.replace(&*self.store, &self.journal, &record, after.tables())? {
                return self.load(&mut config);
            }
        }
    }

    /// Only a failure of the store is an error. Any other leaves a problem, and the old programs.
    fn load(&self, config: &mut Config) -> Result<()> {
        self.news.store(false, Ordering::Release);
        let edition = self.store.cluster().map_or(0, |cluster| cluster.edition());
        self.load_files(config).inspect_err(|_| self.news.store(true, Ordering::Release))?;
        self.agreement.iter().for_each(|agreement| agreement.edition.store(edition, Ordering::Release));
        Ok(())
    }

    fn load_files(&self, config: &mut Config) -> Result<()> {
        // Stamped before they are read, so that a write during the load is noticed after it.
        let mut stamps = Stamps::of(self.file.clone());
        let mut problems = Vec::new();
        self.writers.forget();
        let read = |file: &PathBuf| match self.writers.whole(file, || Config::read(file)) {
            Some(read) => read.map_err(|mistake| mistake.to_string()),
            None => Err(format!("{}: {UNFINISHED}", file.display())),
        };
        match self.file.as_ref().map(read) {
            Some(Ok(newer)) => {
                let (store, database, durability) =
                    (config.store.clone(), config.database.clone(), config.durability);
                if (&newer.store, &newer.database, newer.durability) != (&store, &database, durability) {
                    problems.push(
                        "a change of `store`, `[postgres]` or `durability` takes effect when the host next starts"
                            .to_owned(),
                    );
                }
                newer.secrets.inherit(&config.secrets);
                *config = Config { store, database, durability, ..newer };
            }
            Some(Err(mistake)) => problems.push(format!("{mistake}; the config before it stays in force")),
            None => {}
        }
        stamps.add_components(config);
        let old = self.current.read().clone();
        let whole =
            old.as_ref().and_then(|old| old.unfinished.as_ref().map_or(Some(old), |it| it.before.as_ref()));
        self.toolboxes.guard(old.iter().chain(whole).map(|old| &old.config).chain([&*config]));
        let mut load = programs::Load::new(&self.sandbox, &self.compiles, &*self.store, old.as_deref())?;
        let files = Seating::from_files(config, &self.writers);
        let Agreed { seating, warning } = match &self.agreement {
            Some(agreement) => agreement.reach(files, &mut load, &self.journal)?,
            None => Agreed { seating: files, warning: None },
        };
        let programs = load.programs(&seating)?;
        problems.append(&mut load.problems);
        self.compiles.sweep();
        let tools = programs.as_ref().map(|_| self.toolboxes.entries(config, &self.writers, &mut problems));
        let (tools, plugins_to_come) = tools.unwrap_or_default();
        if !problems.is_empty() && config.build.as_ref().is_some_and(|build| !build.component.exists()) {
            problems.push("run `flatrun build` first".to_owned());
        }
        let registered = [tools, self.registered.clone()].concat();
        let told = self.agreement.as_ref().and_then(|shared| shared.told.lock().clone());
        let (records, tables) = load.changes(programs.as_ref(), &problems, told.as_deref());
        match (load.adopted.replace(&*self.store, &self.journal, &records, tables)?, &self.agreement) {
            (false, _) => self.news.store(true, Ordering::Release),
            (true, Some(shared)) => *shared.told.lock() = Some(problems.clone()),
            (true, None) => {}
        }
        problems.extend(warning);
        if let Some(programs) = programs {
            let models = Arc::new(Models::new(config.models.clone(), config.secrets.clone()));
            let reach = (&self.processes, &self.toolboxes.off_limits);
            let executors = executors::build(config, &models, &registered, reach, &mut problems);
            let unfinished = Unfinished::of(&programs, &load.components, plugins_to_come, whole.cloned());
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
            let deployment = Deployment {
                config: config.clone(),
                setup,
                components: load.components,
                executors,
                models,
                unfinished,
            };
            *self.current.write() = Some(Arc::new(deployment));
        } else if let Some(whole) = whole {
            *self.current.write() = Some(Arc::clone(whole));
        } else if let Some(unfinished) = old.as_ref().and_then(|old| old.unfinished.as_ref()) {
            *unfinished.dead_end.write() = Some(problems.join("; "));
        }
        if self.current.read().is_some() {
            // Another host's change brings a load too, which is no reason to warn again.
            let is_news =
                |problem: &&String| self.agreement.is_none() || !self.problems.read().contains(problem);
            problems.iter().filter(is_news).for_each(|problem| tracing::warn!("{problem}"));
        }
        *self.problems.write() = problems;
        *self.stamps.write() = Some(stamps);
        Ok(())
    }
}
