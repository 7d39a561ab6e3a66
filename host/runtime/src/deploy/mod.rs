//! Puts a config in force, and follows it and its components as they change on disk.
//!
//! A load reads the files and the store, and `plan` decides from them with no I/O. The load then stores
//! what the plan says and swaps in its snapshot. `load.rs` has those steps in order.

mod adopted;
pub mod adoptions;
mod agreement;
mod compiles;
mod component;
mod declarations;
mod deployment;
mod executors;
mod files;
mod foreign_code;
mod journal;
mod load;
mod plan;
mod processes;
mod program_set;
mod scripts;
mod stamps;
mod toolboxes;
mod transfer;
mod unknown_names;
mod writers;

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use flatrun_config::Config;
use flatrun_kernel::error::{Error, Result};
use flatrun_kernel::record::Record;
use flatrun_sandbox::Sandbox;
use flatrun_store::Store;
use parking_lot::{Mutex, RwLock};

use self::adopted::Adopted;
pub use self::adopted::programs_in_force;
use self::adoptions::AdoptionsInForce;
pub use self::agreement::{Agreement, digests_in_force};
use self::compiles::Compiles;
pub use self::component::{Component, read_component};
pub use self::declarations::{MOST_TASKS, Task, declared_tasks};
pub use self::deployment::Deployment;
use self::deployment::Snapshot;
pub use self::executors::{Additions, Entry, Registered};
pub(crate) use self::foreign_code::lower_priority;
pub use self::foreign_code::{Bytes, ForeignCode, check_foreign};
pub use self::journal::HostJournal;
pub use self::processes::Processes;
pub use self::scripts::{check_no_secret, keep_runtime, stored_code};
use self::stamps::Stamps;
use self::toolboxes::Toolboxes;
use self::writers::Writers;

#[derive(Clone)]
struct Decision {
    digest: String,
    confirmed: bool,
    actor: String,
}

pub struct Deployer {
    /// Absent when the config was given as text.
    file: Option<PathBuf>,
    dir: PathBuf,
    store: Arc<dyn Store>,
    pub sandbox: Arc<Sandbox>,
    pub foreign_code: Arc<ForeignCode>,
    /// Up to date while some mapper is replaceable.
    pub adoptions: AdoptionsInForce,
    pub journal: HostJournal,
    pub processes: Processes,
    pub toolboxes: Toolboxes,
    additions: Additions,
    /// Present if the store is shared.
    agreement: Option<Agreement>,
    snapshot: RwLock<Arc<Snapshot>>,
    writers: Writers,
    compiles: Compiles<Arc<Component>>,
    /// Set when another load is due though no file has changed, as when a background compile ends.
    needs_load: Arc<AtomicBool>,
    /// What people have decided about reducers, oldest first. Each stays here until it is in force.
    decisions: Mutex<VecDeque<Decision>>,
    /// The last config that parsed. A load holds this lock throughout, so loads run one at a time.
    config: Mutex<Config>,
}

impl Deployer {
    pub fn new(
        (config, file): (Config, Option<PathBuf>),
        store: Arc<dyn Store>,
        sandbox: Sandbox,
        journal: HostJournal,
        processes: Processes,
        additions: Additions,
        agreement: Option<Agreement>,
    ) -> Self {
        let (needs_load, sandbox) = (Arc::default(), Arc::new(sandbox));
        Self {
            toolboxes: Toolboxes::new(file.as_deref(), &sandbox, &processes, &needs_load),
            compiles: Compiles::new(&needs_load),
            needs_load,
            decisions: Mutex::default(),
            file,
            dir: config.dir.clone(),
            foreign_code: ForeignCode::new(Arc::clone(&sandbox), Arc::clone(&store)),
            adoptions: AdoptionsInForce::default(),
            store,
            sandbox,
            journal,
            processes,
            additions,
            agreement,
            snapshot: RwLock::default(),
            writers: Writers::new(),
            config: Mutex::new(config),
        }
    }

    /// Watches for half-written files from the first load on. By default that begins after a second.
    pub fn watch_writers(&self) {
        self.writers.begin_now();
    }

    fn snapshot(&self) -> Arc<Snapshot> {
        Arc::clone(&self.snapshot.read())
    }

    /// Fails only while no config has ever loaded.
    pub fn current(&self) -> Result<Arc<Deployment>> {
        let snapshot = self.snapshot.read();
        snapshot.deployment.clone().ok_or_else(|| Error::Config(snapshot.problems.join("; ")))
    }

    /// The folder that a session works in: the `cwd` of its origin, or the config's folder if that is empty.
    pub fn session_folder(&self, cwd: &str) -> PathBuf {
        if cwd.is_empty() { self.dir.clone() } else { cwd.into() }
    }

    /// Why what is on disk is not what is in force.
    pub fn problems(&self) -> Vec<String> {
        self.snapshot().problems.clone()
    }

    /// What is wrong with each name in the config that matches no executor.
    pub fn unknown_names(&self) -> Vec<String> {
        self.snapshot().unknown_names.clone()
    }

    /// The programs and plugins that are being compiled.
    pub fn compiling(&self) -> Vec<String> {
        let snapshot = self.snapshot();
        let pending = snapshot.pending().filter(|pending| pending.failure.is_none());
        pending.map(|pending| pending.compiling.clone()).unwrap_or_default()
    }

    /// Whether the config or a component has changed since the last load. It costs a `stat` of each.
    pub fn is_stale(&self) -> bool {
        self.needs_load.load(Ordering::Acquire)
            || !self.decisions.lock().is_empty()
            || self.is_behind()
            || self.writers.have_finished()
            || self.snapshot().stamps.as_ref().is_none_or(Stamps::changed)
    }

    /// Whether another host is known to have changed the programs since the last load.
    pub fn is_behind(&self) -> bool {
        self.agreement.as_ref().is_some_and(|agreement| agreement.edition() != self.snapshot().edition)
    }

    /// Puts the programs of this host's files in force, on every host.
    pub fn adopt(&self) -> Result<()> {
        let mut config = self.config.lock();
        self.agreement.iter().for_each(Agreement::force_publish);
        self.load(&mut config)
    }

    /// Loads the files if anything has changed. Large code goes on compiling after it returns.
    pub fn refresh(&self) -> Result<()> {
        let mut config = self.config.lock();
        loop {
            let Some(decision) = self.decisions.lock().front().cloned() else { break };
            self.store_decision(decision)?;
            self.load(&mut config)?;
            self.decisions.lock().pop_front();
        }
        if self.is_stale() { self.load(&mut config) } else { Ok(()) }
    }

    /// Says that a person has confirmed or rejected the reducer with this digest. The next refresh stores that, and
    /// no later message runs before it.
    pub fn decide_reducer(&self, digest: String, confirmed: bool, actor: String) {
        self.decisions.lock().push_back(Decision { digest, confirmed, actor });
    }

    fn store_decision(&self, Decision { digest, confirmed, actor }: Decision) -> Result<()> {
        let record = [Record::ReducerDecided { digest: digest.clone(), confirmed, actor }];
        loop {
            let before = Adopted::read(&*self.store)?;
            let after = Adopted { decided: Some((digest.clone(), confirmed)), ..before.clone() };
            if before.commit_if_unchanged(&self.journal, &record, after.tables())? {
                return Ok(());
            }
        }
    }
}
