//! The store's row that says which programs are in force.

use std::collections::BTreeMap;

use flatrun_kernel::error::{Error, Result};
use flatrun_kernel::json::Json;
use flatrun_kernel::record::Record;
use flatrun_kernel::setup::Program;
use flatrun_kernel::state::Tables;
use flatrun_store::{DEPLOYED, HOST, Store};
use serde::{Deserialize, Serialize};

use super::journal::HostJournal;

/// The row's key in the host's own KV.
const KEY: &str = "adopted";

/// What the last load, by any host, put in force.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Adopted {
    pub programs: BTreeMap<String, Program>,
    /// A reducer's digest, and whether a person confirmed it or rejected it.
    pub decided: Option<(String, bool)>,
    /// The problems that are in the journal already. On a shared store, these are the problems of
    /// the last host whose problems changed.
    pub problems: Vec<String>,
}

impl Adopted {
    pub fn read(store: &dyn Store) -> Result<Self> {
        let row = store.get(HOST, DEPLOYED, KEY)?;
        row.map_or(Ok(Self::default()), |json| json.read().map_err(Error::damaged))
    }

    /// Stores `records` and `tables`, unless another host has changed the row since `self` was read.
    /// Returns whether it stored them.
    pub fn commit_if_unchanged(
        &self,
        journal: &HostJournal,
        records: &[Record],
        tables: Tables,
    ) -> Result<bool> {
        journal.append_if(&[], records, tables, |store| Ok(Self::read(store)? == *self))
    }

    /// The write that stores `self` as the row.
    pub fn tables(&self) -> Tables {
        let mut tables = Tables::default();
        tables.kv.entry(DEPLOYED.into()).or_default().insert(KEY.into(), Some(Json::of(self)));
        tables
    }
}

/// The programs that the store last adopted, by name. It loads no code.
pub fn programs_in_force(store: &dyn Store) -> Result<BTreeMap<String, Program>> {
    Adopted::read(store).map(|adopted| adopted.programs)
}
