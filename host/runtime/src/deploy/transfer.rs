//! What an export and an import carry of the deployment: its adoptions, and the reducer's confirmation.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering;

use flatrun_kernel::error::Result;
use flatrun_kernel::json::Json;
use flatrun_kernel::line::Line;
use flatrun_kernel::record::Record;
use flatrun_kernel::setup::REDUCER;

use super::adopted::Adopted;
use super::scripts::Scripts;
use super::{Deployer, programs_in_force};

impl Deployer {
    /// The digest of the reducer that would run with no question asked.
    pub fn confirmed_reducer(&self) -> Result<Option<String>> {
        let mut adopted = Adopted::read(&*self.store)?;
        Ok(match adopted.decided {
            Some((digest, true)) => Some(digest),
            _ => adopted.programs.remove(REDUCER).map(|reducer| reducer.digest),
        })
    }

    /// The records to append after `past`, another store's journal, so that the last adoption of each
    /// program is the one in force here.
    pub fn adoptions_after(&self, past: &[Line]) -> Result<Vec<Record>> {
        let in_force = programs_in_force(&*self.store)?;
        let theirs = past.iter().filter_map(|Line { record, .. }| match record {
            Record::ProgramAdopted { program, .. } => Some((program, record)),
            _ => None,
        });
        let ours = BTreeMap::from_iter(theirs).into_iter().filter_map(|(name, last)| {
            let program = in_force.get(name);
            let adoption = Record::ProgramAdopted {
                program: name.clone(),
                digest: program.map(|program| program.digest.clone()),
                settings: program.map_or_else(Json::null, |program| program.settings.clone()),
            };
            (adoption != *last).then_some(adoption)
        });
        Ok(ours.collect())
    }

    /// Confirms a reducer that another store had confirmed, if the config names it and nobody has decided
    /// on it here. Sessions that wait for it learn of that at the next refresh.
    pub fn inherit_confirmation(&self, digest: String, actor: String) -> Result<()> {
        self.refresh()?;
        let is_decided = Adopted::read(&*self.store)?.decided.is_some_and(|(decided, _)| decided == digest)
            || self.confirmed_reducer()?.as_ref() == Some(&digest);
        if !is_decided && self.names_reducer(&digest) {
            self.decide_reducer(digest, true, actor);
            self.refresh()?;
        }
        self.needs_load.store(true, Ordering::Release);
        Ok(())
    }

    /// Reads the file and not the deployment, since there is no deployment while some other program fails to load.
    fn names_reducer(&self, digest: &str) -> bool {
        let config = self.config.lock();
        let scripts = Scripts::make(&config, &self.sandbox.interpreters, &self.writers);
        let bytes = config.reducer.as_ref().and_then(|it| scripts.read(&it.component, &self.writers).ok());
        bytes.is_some_and(|bytes| flatrun_kernel::digest(&bytes) == digest)
            && config.reducer_sha256.as_ref().is_none_or(|pinned| pinned == digest)
    }
}
