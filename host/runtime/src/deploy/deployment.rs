//! The result of a load. None of it changes once it is made.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use flatrun_config::Config;
use flatrun_executors::model::Models;
use flatrun_kernel::setup::{Program, Setup};
use futures_util::future::join_all;

use super::stamps::Stamps;
use super::{Component, Entry};

/// All that the last load left.
#[derive(Default)]
pub(super) struct Snapshot {
    /// `None` until a config has loaded.
    pub deployment: Option<Arc<Deployment>>,
    /// Why what is on disk is not what is in force.
    pub problems: Vec<String>,
    pub unknown_names: Vec<String>,
    /// The files as the load found them. `None` before the first load.
    pub stamps: Option<Stamps>,
    /// A shared store's edition as the load began.
    pub edition: u64,
}

/// One config, ready to run. A run or an attempt keeps the one that it started under.
#[derive(Clone)]
pub struct Deployment {
    pub config: Config,
    pub setup: Arc<Setup>,
    /// By digest. A component that is still being compiled is missing.
    pub components: HashMap<String, Arc<Component>>,
    pub executors: BTreeMap<String, Entry>,
    pub models: Arc<Models>,
    pub(super) pending: Option<PendingCode>,
}

/// What a deployment lacks while some of its code is being compiled.
#[derive(Clone)]
pub(super) struct PendingCode {
    /// The programs and plugins that are being compiled.
    pub compiling: Vec<String>,
    /// The programs that cannot run until that is done.
    pub waiting: BTreeSet<String>,
    /// The deployment that comes back into force if the code turns out not to load.
    pub fallback: Option<Arc<Deployment>>,
    /// Why the code did not load, if there is no fallback.
    pub failure: Option<String>,
}

impl Snapshot {
    pub fn pending(&self) -> Option<&PendingCode> {
        self.deployment.as_ref()?.pending.as_ref()
    }

    /// The newest deployment that had all of its code.
    pub fn last_complete(&self) -> Option<&Arc<Deployment>> {
        self.pending().map_or(self.deployment.as_ref(), |pending| pending.fallback.as_ref())
    }
}

impl Deployment {
    /// Whether the program, or a plugin that it may use, is yet to be compiled.
    pub fn lacks_code(&self, program: &Program) -> bool {
        self.pending.as_ref().is_some_and(|pending| pending.waiting.contains(&program.name))
    }

    /// Why the code that it lacks will not come until the files change.
    pub fn load_failure(&self) -> Option<String> {
        self.pending.as_ref()?.failure.clone()
    }

    /// Ends whatever the session's work has left running. Returns the commands of the jobs that it ended.
    pub async fn end_session(&self, session: &str) -> Vec<String> {
        let backends = || self.executors.values().filter_map(|entry| entry.backend.as_ref());
        let jobs = join_all(backends().map(|backend| backend.running_jobs(session))).await;
        join_all(backends().map(|backend| backend.end_session(session))).await;
        jobs.concat()
    }
}
