//! A program's test cases. They run on the real driver and sandbox, with made-up seals and virtual time.

mod case;
mod check;
mod matching;
mod mock;
mod normal;
mod pattern;
mod sessions;
mod standing;
mod steps;
mod trouble;
mod world;

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use flatrun_config::{Config, Durability};
use flatrun_kernel::error::{Error, Result};
use flatrun_kernel::queues::Scope;
use flatrun_kernel::setup::executor::SHELL;
use flatrun_kernel::setup::{Approval, Setup};
use flatrun_kernel::state::Tables;
use flatrun_sandbox::Sandbox;
use flatrun_store::{Local, Store};
use serde::Serialize;
use tempfile::TempDir;
use tokio::sync::Mutex;

pub use self::case::Case;
use self::matching::Difference;
use self::world::World;
use crate::deploy::{Deployer, Deployment, HostJournal, Processes};

/// The folder of cases, beside the config file.
pub const FOLDER: &str = "cases";

/// A config's programs, loaded as a real host would load them, with a temporary store.
pub struct CaseHost {
    deployer: Deployer,
    deployment: Arc<Deployment>,
    store: Arc<dyn Store>,
    /// The sessions that the last case left in the store. A case holds the lock while it runs.
    stored: Mutex<BTreeSet<String>>,
    /// How `shell` is approved, if the config has a sandbox.
    confined: Option<Approval>,
    _scratch: TempDir,
}

/// The first step of a case that did not go as expected.
#[derive(Default, Serialize)]
pub struct Failure {
    /// Counts from 1.
    pub step: usize,
    pub line: usize,
    pub differences: Vec<Difference>,
    /// The messages of aborts, faults and refusals, from the program or from the host.
    pub troubles: Vec<String>,
    pub log: String,
}

/// Every case of the project in `dir`, in order.
pub fn find(dir: &Path) -> Vec<PathBuf> {
    let (mut files, mut folders) = (Vec::new(), vec![dir.join(FOLDER)]);
    while let Some(folder) = folders.pop() {
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        for entry in entries.filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b".")) {
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                folders.push(entry.path());
            } else if entry.path().extension().is_some_and(|it| it.eq_ignore_ascii_case("toml")) {
                files.push(entry.path());
            }
        }
    }
    files.sort();
    files
}

impl CaseHost {
    /// Blocks while the programs compile, which may take seconds.
    pub fn new(mut config: Config, sandbox: Sandbox) -> Result<Self> {
        // A case runs no command, so drop the shell's sandbox. The case then gives the same result on a
        // system that cannot confine commands.
        let approval = config.executors.get(SHELL).and_then(|set| set.approval).unwrap_or(Approval::Allow);
        let confined = config.shell.sandbox.take().map(|_| approval);
        let scratch =
            tempfile::tempdir().map_err(|error| Error::Store(format!("cannot make a folder: {error}")))?;
        let store: Arc<dyn Store> = Arc::new(Local::open(scratch.path(), Durability::Process)?);
        let deployer = Deployer::new(
            (Config { reducer_sha256: None, ..config }, None),
            Arc::clone(&store),
            sandbox,
            HostJournal::new(Arc::clone(&store), |_| ()),
            Processes::new(&flatrun_system::random::id(), scratch.path()),
            Default::default(),
            None,
        );
        while deployer.refresh().map(|_| !deployer.compiling().is_empty())? {
            std::thread::sleep(Duration::from_millis(20));
        }
        if !deployer.problems().is_empty() {
            return Err(Error::Config(deployer.problems().join("; ")));
        }
        // Confirm the reducer here, since users test a reducer before they confirm it.
        if let Some(digest) = deployer.current()?.setup.unconfirmed_reducer.clone() {
            deployer.decide_reducer(digest, true, "test".to_owned());
            deployer.refresh()?;
        }
        let deployment = deployer.current()?;
        Ok(Self { deployment, deployer, store, stored: Mutex::default(), confined, _scratch: scratch })
    }

    pub async fn run(&self, case: &Case) -> Result<(), Failure> {
        let mut setup = Setup::clone(&self.deployment.setup);
        for program in setup.mappers.iter_mut().chain(&mut setup.reducer).chain([&mut setup.strategy]) {
            if let Some(settings) = case.settings.get(&program.name) {
                Arc::make_mut(program).settings = settings.clone();
            }
        }
        // No executor runs in a case, so the kernel must do all the asking for approval, and wait for no worker.
        setup.executors.values_mut().for_each(|rules| (rules.asks_itself, rules.worker) = (false, None));
        if let Some((rules, approval)) = setup.executors.get_mut(SHELL).zip(self.confined) {
            (rules.confined, rules.approval) = (true, approval);
        }
        let mut stored = self.stored.lock().await;
        let failed = |error: Error| Failure { troubles: vec![error.to_string()], ..Failure::default() };
        if !stored.is_empty() {
            let starts = self.store.queued(&[Scope::all_start_rows()], usize::MAX).map_err(failed)?.concat();
            let starts = starts
                .iter()
                .filter_map(|row| Scope::read_start(row))
                .map(|(scope, _)| (scope.start_key(), None));
            self.deployer
                .journal
                .append(&[], Tables { starts: starts.collect(), ..Tables::default() })
                .map_err(failed)?;
            self.store.erase(&Vec::from_iter(stored.iter().cloned())).map_err(failed)?;
            stored.clear();
        }
        let world = &mut World::new(self, &mut stored, Arc::new(setup), case);
        for (number, step) in (1..).zip(&case.steps) {
            let taken = world.take(step).await;
            let seen = std::mem::take(&mut world.seen);
            let (differences, troubles) = match taken {
                Ok(()) => match check::compare(step, &seen, world) {
                    None => continue,
                    Some((differences, mut troubles)) => {
                        troubles.extend(sessions::unknown(step, world));
                        (differences, troubles)
                    }
                },
                Err(why) => (Vec::new(), vec![why]),
            };
            return Err(Failure { step: number, line: step.line, differences, troubles, log: seen.log });
        }
        // Only now, since a step may check that a session has had nothing yet.
        for (number, step) in (1..).zip(&case.steps) {
            if let Some(why) = sessions::unknown(step, world) {
                return Err(Failure {
                    step: number,
                    line: step.line,
                    troubles: vec![why],
                    ..Failure::default()
                });
            }
        }
        Ok(())
    }
}
