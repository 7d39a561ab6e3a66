//! The programs and plugins that a config names as source files.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use flatrun_config::{Config, Source};
use flatrun_kernel::error::Result;
use flatrun_kernel::json::Json;
use flatrun_kernel::state::Tables;
use flatrun_sandbox::script::{Interpreters, runtime_needed};
use flatrun_source::{Made, Script, Sources};
use flatrun_store::{DEPLOYED, HOST, Store};
use flatrun_system::stamp;

use super::component::read_if_complete;
use super::writers::{STILL_OPEN, Writers};

/// Starts the key of a row in the host's own KV, which the digest of a stored runtime ends.
const RUNTIME_ROW: &str = "runtime/";

/// What one load made of each source file.
#[derive(Default)]
pub(super) struct Scripts(HashMap<PathBuf, Made>);

impl Scripts {
    pub fn make(config: &Config, interpreters: &Interpreters, writers: &Writers) -> Self {
        let entries =
            BTreeSet::from_iter(config.component_files().filter(|it| flatrun_source::is_source(it)));
        let make = |entry: &Path| {
            let Made { script, sources } = flatrun_source::make(interpreters, entry, None);
            let script = check_complete(&sources, writers).and(check_no_secret(&sources, config)).and(script);
            (entry.to_owned(), Made { script, sources })
        };
        Self(entries.into_iter().map(make).collect())
    }

    pub fn sources(&self) -> impl Iterator<Item = &Sources> {
        self.0.values().map(|made| &made.sources)
    }

    pub fn sources_digest(&self, entry: &Path) -> Option<String> {
        self.0.get(entry).map(|made| made.sources.digest())
    }

    /// The bytes of a program or a plugin, whether its file is a source file or WebAssembly.
    pub fn read(&self, source: &Source, writers: &Writers) -> Result<Cow<'static, [u8]>, String> {
        match source {
            Source::File(path) if let Some(made) = self.0.get(path) => {
                made.script.as_ref().map(|script| script.bytes.clone().into()).map_err(String::clone)
            }
            _ => read_if_complete(source, writers),
        }
    }

    /// Adds the runtime that `code` needs to `tables`, if `code` is one of these scripts.
    pub fn store_runtime(&self, code: &[u8], tables: &mut Tables) {
        let mut scripts = self.0.values().flat_map(|made| &made.script);
        if let Some(Script { runtime, .. }) = scripts.find(|script| script.bytes == code) {
            tables.blobs.insert(runtime.digest.clone(), runtime.bytes().to_vec());
            keep_runtime(&runtime.digest, tables);
        }
    }
}

fn check_complete(sources: &Sources, writers: &Writers) -> Result<(), String> {
    let open = sources.own_files().filter(|file| writers.read_if_complete(file, || ()).is_none()).last();
    let changed = || sources.watched().find(|(path, known)| stamp(path) != *known).map(|(path, _)| path);
    open.or_else(changed).map_or(Ok(()), |file| Err(format!("{}: {STILL_OPEN}", file.display())))
}

/// A script is stored, and its program can read all of it.
pub fn check_no_secret(sources: &Sources, config: &Config) -> Result<(), String> {
    let private = config.secrets.files().map(Path::to_owned).chain(flatrun_store::files(config));
    let private = Vec::from_iter(private.filter_map(|path| path.canonicalize().ok()));
    let is_private =
        |file: &&Path| file.canonicalize().is_ok_and(|it| private.iter().any(|of| it.starts_with(of)));
    match sources.own_files().find(is_private) {
        Some(file) => {
            Err(format!("{} is a secret or a part of the store, so no program may hold it", file.display()))
        }
        None => Ok(()),
    }
}

/// Spares a runtime when blobs are erased. No session names one, and it holds nothing of any session's.
pub fn keep_runtime(digest: &str, tables: &mut Tables) {
    tables
        .kv
        .entry(DEPLOYED.into())
        .or_default()
        .insert(format!("{RUNTIME_ROW}{digest}"), Some(Json::null()));
}

pub(super) fn kept_runtimes(store: &dyn Store) -> Result<impl Iterator<Item = String>> {
    let rows = store.scan(HOST, DEPLOYED, RUNTIME_ROW, None, usize::MAX)?;
    Ok(rows.into_iter().map(|(key, _)| key[RUNTIME_ROW.len()..].to_owned()))
}

/// The stored code with this digest. If it is a script, `interpreters` are given its runtime.
pub fn stored_code(store: &dyn Store, interpreters: &Interpreters, digest: &str) -> Result<Option<Vec<u8>>> {
    let code = store.blob(digest)?;
    let lacked = code.as_deref().and_then(runtime_needed).filter(|digest| interpreters.get(digest).is_none());
    if let Some(runtime) = lacked.map(|digest| store.blob(&digest)).transpose()?.flatten() {
        interpreters.add(runtime.into()).map_err(flatrun_kernel::error::Error::damaged)?;
    }
    Ok(code)
}
