//! Hosts that share a store all run the programs that were published last. This file reads and
//! remembers the facts about that, and `plan/publishing.rs` decides from them.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use flatrun_kernel::adoptions::Adoption;
use flatrun_kernel::error::{Error, Result};
use flatrun_kernel::json::Json;
use flatrun_kernel::setup::Program;
use flatrun_kernel::state::Tables;
use flatrun_store::{Cluster, DEPLOYED, HOST, Store};
use parking_lot::Mutex;

use super::adopted::programs_in_force;
use super::program_set::{ProgramSet, ProgramSource};

/// Keys in the host's own KV: the published programs, and the `Digests::files` that they came from.
const PUBLISHED: &str = "published";
const PUBLISHED_FROM: &str = "published-from";

/// One host's part in agreeing on the programs. Only a host on a shared store has one.
pub struct Agreement {
    cluster: Arc<dyn Cluster>,
    /// Keeps `HostState::seen` for the next host that runs on this config.
    seen_file: PathBuf,
    host: Mutex<HostState>,
}

/// What a host carries from one load to the next.
#[derive(Clone, Default)]
pub(super) struct HostState {
    /// A host that runs a single command may be in any checkout, so it publishes only when it is alone.
    pub is_for_one_command: bool,
    /// Set by `flatrun adopt`: publish whether or not the files have changed.
    pub must_publish: bool,
    /// `Digests::files`, as of the last time that the files loaded.
    pub seen: Option<String>,
    /// This host's problems, as it last stored them. `None` until its first load is stored.
    pub stored_problems: Option<Vec<String>>,
}

/// What a shared store has published, as it bears on one host's files.
pub(super) struct Published {
    pub programs: Option<ProgramSet<Program>>,
    /// Of this host's files.
    pub digests: Digests,
    /// Whether `programs` came from the same files as this host has.
    pub is_from_these_files: bool,
    /// Whether these files were ever published, with any build's built-ins.
    pub ever_had_files: bool,
    /// Whether they were ever published with this build's built-ins.
    pub ever_had_build: bool,
    pub host: HostState,
}

/// Two digests of one set of programs.
pub(super) struct Digests {
    /// Covers each built-in's name and each script's sources, so it is the same in every build of flatrun.
    pub files: String,
    /// Covers the built-ins' code and the scripts' runtimes too.
    build: String,
}

impl Digests {
    fn of(sources: &ProgramSet<ProgramSource>) -> Self {
        let digest = |is_lasting: bool| {
            let programs = sources.map(|ProgramSource { program, lasting_name, .. }| {
                let digest = lasting_name.as_ref().filter(|_| is_lasting).unwrap_or(&program.digest);
                Program { digest: digest.clone(), ..program.clone() }
            });
            flatrun_kernel::digest(Json::of(&programs).as_str().as_bytes())
        };
        Self { files: digest(true), build: digest(false) }
    }

    /// The rows that publish `programs`, of which these are the digests.
    pub fn rows(&self, programs: &ProgramSet<Program>) -> Tables {
        let rows = [
            (PUBLISHED.to_owned(), Json::of(programs)),
            (PUBLISHED_FROM.to_owned(), Json::of(&self.files)),
            (history_key(&self.files), Json::null()),
            (history_key(&self.build), Json::null()),
        ];
        let mut tables = Tables::default();
        tables.kv.insert(DEPLOYED.to_owned(), rows.map(|(key, value)| (key, Some(value))).into());
        tables
    }
}

/// The key of a row that exists if programs with this digest were ever published.
fn history_key(digest: &str) -> String {
    format!("{PUBLISHED}/{digest}")
}

impl Published {
    /// `row` reads one row of the host's own KV.
    pub fn read(
        files: &ProgramSet<ProgramSource>,
        host: HostState,
        row: impl Fn(&str) -> Result<Option<Json>>,
    ) -> Result<Self> {
        let digests = Digests::of(files);
        Ok(Self {
            programs: parse_programs(row(PUBLISHED)?)?,
            is_from_these_files: row(PUBLISHED_FROM)? == Some(Json::of(&digests.files)),
            ever_had_files: row(&history_key(&digests.files))?.is_some(),
            ever_had_build: row(&history_key(&digests.build))?.is_some(),
            digests,
            host,
        })
    }
}

fn parse_programs(row: Option<Json>) -> Result<Option<ProgramSet<Program>>> {
    row.map(|json| json.read().map_err(Error::damaged)).transpose()
}

/// The code that is adopted, and that which is only published, such as a reducer that waits to be confirmed.
/// Every stored runtime counts too, and all that sessions may run in place of a mapper.
pub fn digests_in_force(store: &dyn Store) -> Result<BTreeSet<String>> {
    let adopted = programs_in_force(store)?;
    let published = parse_programs(store.get(HOST, DEPLOYED, PUBLISHED)?)?;
    let programs = adopted.values().chain(published.iter().flat_map(ProgramSet::iter));
    let adoptions = super::adoptions::stored_adoptions(store)?;
    let digests = programs.map(|program| &program.digest).chain(adoptions.iter().flat_map(Adoption::digests));
    Ok(digests.cloned().chain(super::scripts::kept_runtimes(store)?).collect())
}

impl Agreement {
    pub fn new(cluster: Arc<dyn Cluster>, seen_file: PathBuf, is_for_one_command: bool) -> Self {
        let seen = fs::read_to_string(&seen_file).ok();
        let host = HostState { is_for_one_command, seen, ..HostState::default() };
        Self { cluster, seen_file, host: Mutex::new(host) }
    }

    /// Changes whenever any host publishes or adopts programs.
    pub(super) fn edition(&self) -> u64 {
        self.cluster.edition()
    }

    pub(super) fn has_peers(&self) -> Result<bool> {
        Ok(!self.cluster.census()?.peers.is_empty())
    }

    /// Makes the next load publish, whether or not the files have changed.
    pub(super) fn force_publish(&self) {
        self.host.lock().must_publish = true;
    }

    /// Called once in each load. It uses up a `force_publish`.
    pub(super) fn read(&self, store: &dyn Store, files: &ProgramSet<ProgramSource>) -> Result<Published> {
        let mut host = self.host.lock();
        let state = HostState { must_publish: std::mem::take(&mut host.must_publish), ..host.clone() };
        Published::read(files, state, |key| store.get(HOST, DEPLOYED, key))
    }

    pub(super) fn set_stored_problems(&self, problems: Vec<String>) {
        self.host.lock().stored_problems = Some(problems);
    }

    pub(super) fn set_seen(&self, digest: String) {
        if self.host.lock().seen.replace(digest.clone()).is_none_or(|before| before != digest) {
            // Written by a rename, since a host that starts meanwhile would take half a digest for a change.
            let (file, temporary) =
                (&self.seen_file, self.seen_file.with_extension(flatrun_system::random::id()));
            if let Err(error) = fs::write(&temporary, digest).and_then(|()| fs::rename(&temporary, file)) {
                tracing::warn!("cannot write {}: {error}", file.display());
            }
        }
    }
}
