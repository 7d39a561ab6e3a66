//! Runs a project's test cases.

use std::path::{Path, PathBuf};

use flatrun_kernel::error::{Error, Result};
use flatrun_runtime::cases;

use super::{CaseFailure, Project};

/// One file of test steps.
pub struct Case(cases::Case);

/// A project's programs, loaded to run cases on the real sandbox in virtual time.
pub struct CaseRunner(cases::CaseHost);

impl Project {
    /// Every case file in the project's folder of cases, in order.
    pub fn case_files(&self) -> Vec<PathBuf> {
        cases::find(self.dir())
    }

    /// Reads a case, and checks it against the config.
    pub fn read_case(&self, file: &Path) -> Result<Case> {
        cases::Case::read(file, &self.config).map(Case).map_err(|why| Error::Invalid(why.to_string()))
    }
}

impl CaseRunner {
    /// Loads the programs. It blocks while they compile, which may take seconds.
    pub fn new(project: Project) -> Result<Self> {
        let sandbox = project.sandbox()?;
        cases::CaseHost::new(project.config, sandbox).map(Self)
    }

    /// Runs the case's steps, up to the first that fails.
    pub async fn run(&self, case: &Case) -> Result<(), CaseFailure> {
        self.0.run(&case.0).await
    }
}
