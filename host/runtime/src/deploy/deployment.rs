//! One config, ready to run.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use flatrun_config::Config;
use flatrun_executors::model::Models;
use flatrun_kernel::setup::{Program, Setup};
use futures_util::future::join_all;

use super::unfinished::Unfinished;
use super::{Component, Entry};

/// A run or an attempt keeps the one that it started under.
pub struct Deployment {
    pub config: Config,
    pub setup: Arc<Setup>,
    /// By digest. One that is still being compiled is missing.
    pub components: HashMap<String, Arc<Component>>,
    pub executors: BTreeMap<String, Entry>,
    pub models: Arc<Models>,
    /// Present while some of its code is being compiled.
    pub(super) unfinished: Option<Unfinished>,
}

impl Deployment {
    /// Whether the program, or a plugin that it may use, is yet to be compiled.
    pub fn lacks_code(&self, program: &Program) -> bool {
        self.unfinished.as_ref().is_some_and(|unfinished| unfinished.waiting.contains(&program.name))
    }

    /// Why the code that it lacks will not come.
    pub fn dead_end(&self) -> Option<String> {
        self.unfinished.as_ref()?.dead_end.read().clone()
    }

    /// Ends whatever the session's work has left running, and gives the commands of the jobs among that.
    pub async fn end_session(&self, session: &str) -> Vec<String> {
        let backends = || self.executors.values().filter_map(|entry| entry.backend.as_ref());
        let jobs = join_all(backends().map(|backend| backend.running_jobs(session))).await;
        join_all(backends().map(|backend| backend.end_session(session))).await;
        jobs.concat()
    }
}
