//! Makes scripts from TypeScript, JavaScript and Python files. `flatrun_sandbox::script` says what a script is.
//!
//! A script depends on the bytes of its sources and on its runtime, and not on where or when it was made.

#![allow(missing_docs, reason = "not a public API")]

mod disk;
mod icu;
mod js;
mod members;
mod python;
mod runtimes;
mod sources;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use flatrun_sandbox::script::{Interpreters, Manifest, Runtime};

use self::disk::Disk;
use self::runtimes::Language;
pub use self::sources::Sources;

/// What came of one attempt to make a script.
pub struct Made {
    pub script: Result<Script, String>,
    /// Also after an error, since a change to one of them may mend it.
    pub sources: Sources,
}

pub struct Script {
    pub bytes: Vec<u8>,
    pub runtime: Arc<Runtime>,
}

impl Script {
    /// With its runtime, so that it loads on any host.
    pub fn standing_alone(&self) -> Vec<u8> {
        flatrun_sandbox::script::with_runtime(&self.bytes, &self.runtime)
    }
}

/// Whether `path` has the extension of a source file.
pub fn is_source(path: &Path) -> bool {
    Language::of(path).is_some()
}

/// Makes the script that starts at `entry`. Its first use on a machine takes seconds, and may use the network.
///
/// With a `project`, files are named from that folder, and a Python script has all the files beside its entry.
pub fn make(interpreters: &Interpreters, entry: &Path, project: Option<&Path>) -> Made {
    let (disk, cache) = (Arc::<Disk>::default(), interpreters.project_cache("scripts"));
    let entry = std::path::absolute(entry).unwrap_or_default();
    let script = make_or_find(interpreters, &disk, &entry, project);
    let mut sources = std::mem::take(&mut *disk.sources.lock());
    // A mistake can hide the rest of the files, which the program will have again once it is mended.
    let key = flatrun_kernel::digest(format!("protected {entry:?} {project:?}").as_bytes());
    let earlier: BTreeSet<PathBuf> =
        cache.get_bytes(&key).and_then(|kept| serde_json::from_slice(&kept).ok()).unwrap_or_default();
    if script.is_err() {
        sources.protected.extend(earlier);
        sources.await_missing(|_| true);
    } else if sources.protected != earlier {
        cache.put_bytes(&key, &serde_json::to_vec(&sources.protected).unwrap_or_default());
    }
    Made { script, sources }
}

/// Makes the script of one TypeScript or JavaScript source, which can import no file.
pub fn make_from_text(interpreters: &Interpreters, source: &[u8]) -> Result<Vec<u8>, String> {
    let runtime = runtimes::get(interpreters, Language::Js)?;
    let (entry, files) = js::gather_text(interpreters, source)?;
    Ok(Manifest { runtime: runtime.digest.clone(), entry }.pack(members::borrowed(&files)))
}

fn make_or_find(
    interpreters: &Interpreters,
    disk: &Arc<Disk>,
    named: &Path,
    project: Option<&Path>,
) -> Result<Script, String> {
    let language = Language::of(named).ok_or("it is not a source file")?;
    disk.kind(named);
    let entry = named.canonicalize().map_err(|error| error.to_string())?;
    if !entry.is_file() {
        return Err("it is not a file".to_owned());
    }
    let (runtime, cache) = (runtimes::get(interpreters, language)?, interpreters.project_cache("scripts"));
    let key = format!("{named:?} {entry:?} {project:?} {} {}", runtime.digest, runtimes::THIS_CODE);
    let key = flatrun_kernel::digest(key.as_bytes());
    if let Some((sources, bytes)) = cache.get_bytes(&key).and_then(read_cached) {
        *disk.sources.lock() = sources;
        return Ok(Script { bytes, runtime });
    }
    let bytes = pack(interpreters, disk, (language, &runtime), &entry, project)?;
    let sources = disk.sources.lock();
    if let Some(sources) = serde_json::to_vec(&*sources).ok().filter(|_| sources.are_settled()) {
        cache.put_bytes(&key, &[&sources[..], b"\n", &bytes].concat());
    }
    Ok(Script { bytes, runtime })
}

/// An entry of the cache, unless one of its sources has changed.
fn read_cached(mut entry: Vec<u8>) -> Option<(Sources, Vec<u8>)> {
    let script = entry.split_off(entry.iter().position(|byte| *byte == b'\n')? + 1);
    let sources: Sources = serde_json::from_slice(&entry).ok()?;
    (!sources.have_changed()).then_some((sources, script))
}

fn pack(
    interpreters: &Interpreters,
    disk: &Arc<Disk>,
    (language, runtime): (Language, &Runtime),
    entry: &Path,
    project: Option<&Path>,
) -> Result<Vec<u8>, String> {
    let folder = entry.parent().unwrap_or(entry);
    let project = project.and_then(|project| project.canonicalize().ok()).filter(|it| entry.starts_with(it));
    let root = project.as_deref().unwrap_or(folder);
    let (entry, files) = match language {
        Language::Js => {
            let gathered = js::gather(interpreters, disk, entry, root)?;
            js::await_unresolved(&mut disk.sources.lock());
            gathered
        }
        Language::Python => {
            let from_root =
                |path: &Path| path.strip_prefix(root).unwrap_or(path).to_string_lossy().into_owned();
            let files = python::gather(disk, entry, project.is_some(), runtime.archive())?.into_iter();
            let named =
                |name: String| if name.starts_with('.') { name } else { from_root(&folder.join(name)) };
            (from_root(entry), files.map(|(name, bytes)| (named(name), bytes)).collect())
        }
    };
    Ok(Manifest { runtime: runtime.digest.clone(), entry }.pack(members::borrowed(&files)))
}
