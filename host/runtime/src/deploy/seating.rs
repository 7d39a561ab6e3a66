//! The programs that are wanted in each seat, with their code, before any of it is compiled.

use std::borrow::Cow;

use flatrun_config::{Config, ProgramConfig};
use flatrun_kernel::setup::Program;
use serde::{Deserialize, Serialize};

use super::component::read_finished;
use super::writers::Writers;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Seating<T> {
    pub mappers: Vec<T>,
    pub reducer: Option<T>,
    /// The config's word for the reducer.
    pub reducer_sha256: Option<String>,
    pub strategy: T,
}

#[derive(Clone)]
pub(super) struct Offer {
    /// Its digest is empty if its bytes could not be read.
    pub program: Program,
    pub source: String,
    /// Those of a built-in are borrowed.
    pub bytes: Result<Cow<'static, [u8]>, String>,
}

impl<T> Seating<T> {
    pub fn seats(&self) -> impl Iterator<Item = &T> {
        self.mappers.iter().chain(&self.reducer).chain([&self.strategy])
    }

    pub fn map<U, E>(&self, mut change: impl FnMut(&T) -> Result<U, E>) -> Result<Seating<U>, E> {
        Ok(Seating {
            mappers: self.mappers.iter().map(&mut change).collect::<Result<_, _>>()?,
            strategy: change(&self.strategy)?,
            reducer: self.reducer.as_ref().map(change).transpose()?,
            reducer_sha256: self.reducer_sha256.clone(),
        })
    }
}

impl Seating<Offer> {
    pub fn from_files(config: &Config, writers: &Writers) -> Self {
        let read = |program| Offer::read(program, writers);
        Self {
            mappers: config.mappers.iter().map(read).collect(),
            reducer: config.reducer.as_ref().map(read),
            reducer_sha256: config.reducer_sha256.clone(),
            strategy: read(&config.compact.program),
        }
    }
}

impl Offer {
    fn read(config: &ProgramConfig, writers: &Writers) -> Self {
        let ProgramConfig { name, component, topics, signals, allow, settings, fuel, memory_mb } =
            config.clone();
        let bytes = read_finished(&component, writers);
        let digest = bytes.as_deref().map(flatrun_kernel::digest).unwrap_or_default();
        let program = Program { name, digest, topics, signals, allow, settings, fuel, memory_mb };
        Self { program, source: component.to_string(), bytes }
    }

    pub fn refusal(&self, why: &str) -> String {
        format!("cannot load `{}` from {}: {why}", self.program.name, self.source)
    }
}
