//! The programs that a config names, before any of them is compiled.

use flatrun_kernel::setup::Program;
use serde::{Deserialize, Serialize};

/// The mappers, the reducer and the compact strategy. A shared store keeps a `ProgramSet<Program>` as JSON.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct ProgramSet<T> {
    pub mappers: Vec<T>,
    pub reducer: Option<T>,
    /// The digest that the config pins the reducer to, which counts as confirming it.
    pub reducer_sha256: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub reducer_screens: bool,
    pub strategy: T,
}

/// A program, and where its code comes from.
#[derive(Clone)]
pub(super) struct ProgramSource {
    /// Its digest is empty if the code could not be read.
    pub program: Program,
    /// The path or the built-in's name, as messages show it.
    pub location: String,
    /// Stands for the digest where that changes with the build of flatrun, as a built-in's and a script's do.
    pub lasting_name: Option<String>,
    pub read_error: Option<String>,
}

impl<T> ProgramSet<T> {
    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.mappers.iter().chain(&self.reducer).chain([&self.strategy])
    }

    pub fn map<U>(&self, mut change: impl FnMut(&T) -> U) -> ProgramSet<U> {
        ProgramSet {
            mappers: self.mappers.iter().map(&mut change).collect(),
            strategy: change(&self.strategy),
            reducer: self.reducer.as_ref().map(change),
            reducer_sha256: self.reducer_sha256.clone(),
            reducer_screens: self.reducer_screens,
        }
    }
}

impl ProgramSource {
    pub fn in_store(program: &Program) -> Self {
        let location = "the store".to_owned();
        Self { program: program.clone(), location, lasting_name: None, read_error: None }
    }
}
