//! The components that a replay runs: those on trial, and those from the store.

use std::collections::HashMap;
use std::sync::Arc;

use flatrun_kernel::error::{Error, Result};
use flatrun_kernel::program::{Env, Outcome};
use flatrun_kernel::session::outcome_of;
use flatrun_sandbox::{Bounds, Loaded, Ran};

use super::past::PastSnapshot;
use crate::deploy::{Bytes, Component, stored_code};
use crate::history::Task;
use crate::history::journal::damaged;

/// The most stored components that are kept compiled at a time.
const LOADED: usize = 16;

pub(super) struct Code<'a> {
    task: &'a Task,
    /// Both maps are keyed by digest.
    on_trial: HashMap<String, Loaded>,
    stored: HashMap<String, Loaded>,
    /// Foreign code that is on trial, and so may not be stored, with its digest.
    pub brought: Option<(String, Arc<Component>)>,
}

/// The inputs and limits of one run.
pub(super) struct Run<'a> {
    pub digest: &'a str,
    pub is_foreign: bool,
    pub env: &'a Env,
    pub past: PastSnapshot,
    pub fuel: u64,
    pub memory_mb: u64,
}

impl<'a> Code<'a> {
    pub fn new(task: &'a Task) -> Self {
        Self { task, on_trial: HashMap::new(), stored: HashMap::new(), brought: None }
    }

    /// Loads the code to be tried as the program `name`, and returns its digest.
    pub fn add(&mut self, name: &str, bytes: &[u8]) -> Result<String> {
        let loaded = self.task.runtime.deployer.sandbox.load(bytes);
        let code = loaded
            .map_err(|why| Error::Invalid(format!("cannot load the program given for `{name}`: {why}")))?;
        let digest = code.digest.clone();
        self.on_trial.insert(digest.clone(), code);
        Ok(digest)
    }

    /// Returns `None` if the run spent its fuel.
    pub fn run(
        &mut self,
        session: &str,
        Run { digest, is_foreign, env, past, fuel, memory_mb }: Run,
    ) -> Result<Option<Outcome>> {
        let code = match is_foreign {
            true => match self.load_foreign(session, digest)?.code(&self.task.runtime.deployer.sandbox) {
                Ok(code) => code.clone(),
                Err(why) => return Ok(Some(Outcome::Fault(why.clone()))),
            },
            false => self.load(session, &past.program, digest)?,
        };
        let bounds = Bounds { fuel, memory_mb, slice: false, cancel: Some(Arc::clone(&self.task.abandoned)) };
        match self.task.runtime.deployer.sandbox.run(&code, env, Arc::new(past), &bounds) {
            Ran::Finished { outcome, .. } => Ok(Some(outcome)),
            Ran::OutOfFuel { .. } => Ok(outcome_of(None, is_foreign)),
            Ran::Interrupted => Err(Error::Closing),
            Ran::StoreFailed(why) => Err(Error::Store(why)),
        }
    }

    fn load_foreign(&self, session: &str, digest: &str) -> Result<Arc<Component>> {
        let runtime = &self.task.runtime;
        let brought =
            self.brought.as_ref().filter(|(own, _)| own == digest).map(|(_, code)| Arc::clone(code));
        let stored = || runtime.wait_for(runtime.deployer.foreign_code.load(digest, &Bytes::Stored));
        // The code of a session that has been deleted meanwhile may be gone too.
        brought.map_or_else(stored, Ok).or_else(|error| self.task.head(session).and(Err(error)))
    }

    fn load(&mut self, session: &str, program: &str, digest: &str) -> Result<Loaded> {
        if let Some(code) = self.on_trial.get(digest).or_else(|| self.stored.get(digest)) {
            return Ok(code.clone());
        }
        let Some(bytes) =
            stored_code(self.task.store(), &self.task.runtime.deployer.sandbox.interpreters, digest)?
        else {
            self.task.head(session)?;
            return Err(damaged(session, format_args!("the code of `{program}` ({digest}) is missing")));
        };
        let loaded = self.task.runtime.deployer.sandbox.load(&bytes);
        let code = loaded
            .map_err(|why| Error::Store(format!("the stored code of `{program}` does not load: {why}")))?;
        if self.stored.len() >= LOADED {
            self.stored.clear();
        }
        self.stored.insert(digest.to_owned(), code.clone());
        Ok(code)
    }
}
