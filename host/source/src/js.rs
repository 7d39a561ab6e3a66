//! JavaScript's runtime, and the files of a JavaScript or TypeScript program. The bundler runs in the sandbox.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use flatrun_sandbox::script::{Archive, Interpreters, ToolLimits};
use include_dir::{Dir, include_dir};
use serde::Deserialize;
use serde_json::json;

use crate::disk::{Disk, Kind};
use crate::icu;
use crate::members::{Members, files_of};
use crate::sources::{Sources, package_of};

static SDK: Dir = include_dir!("$CARGO_MANIFEST_DIR/sdk/js/src");
const BOOT: &[u8] = include_bytes!("../sdk/js/runtime/boot.js");
const INTERPRETER: &[u8] = include_bytes!("../builtin/js/interpreter.wasm.zst");
const BUNDLER: &[u8] = include_bytes!("../builtin/js/bundler.wasm.zst");

/// JavaScript is read as TypeScript too.
const TEXT_ENTRY: &str = "/main.ts";
const TEXT_LIMITS: ToolLimits = ToolLimits { fuel: 5_000_000_000, memory_mb: 256 };

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Bundled {
    Ok { entry: String, files: BTreeMap<String, String> },
    Error(String),
}

/// All that the runtime is made from.
pub(crate) fn inputs() -> Vec<&'static [u8]> {
    files_of(&SDK).into_values().chain([BOOT, INTERPRETER, BUNDLER]).chain(icu::fingerprint()).collect()
}

pub(crate) fn runtime(interpreters: &Interpreters) -> Result<Members, String> {
    let (_, sdk) =
        bundle(interpreters, ("/sdk/src/wall/boot.ts", "/sdk"), ToolLimits::default(), |name, path| {
            let inner = Path::new(path).strip_prefix("/sdk/src").ok();
            let file = inner.and_then(|path| SDK.get_file(path));
            let is_folder =
                Path::new("/sdk/src").starts_with(path) || inner.is_some_and(|it| SDK.get_dir(it).is_some());
            match name {
                "stat" if is_folder => Some(b"folder".to_vec()),
                "stat" => file.map(|_| b"file".to_vec()),
                "read" => file.map(|file| file.contents().to_vec()),
                _ => None,
            }
        })?;
    let icu = icu::pack().map_err(|error| format!("ICU's data cannot be packed: {error}"))?;
    let own = [("boot.js", BOOT), ("interpreter.wasm.zst", INTERPRETER), ("icu.tar.zst", &icu)];
    let own = own.map(|(name, bytes)| (name.to_owned(), bytes.to_vec()));
    Ok(sdk.into_iter().map(|(name, bytes)| (format!("sdk/{name}"), bytes)).chain(own).collect())
}

/// Gives the name of the entry, and the files. Names are relative to `root`.
pub(crate) fn gather(
    interpreters: &Interpreters,
    disk: &Arc<Disk>,
    entry: &Path,
    root: &Path,
) -> Result<(String, Members), String> {
    let (entry, root) = entry.to_str().zip(root.to_str()).ok_or("its path is not UTF-8")?;
    let (disk, failure) = (Arc::clone(disk), Arc::new(parking_lot::Mutex::new(None)));
    let failed = Arc::clone(&failure);
    let bundled = bundle(interpreters, (entry, root), ToolLimits::default(), move |name, path| {
        match (name, Path::new(path)) {
            ("stat", path) if disk.link(path).is_some() => Some(b"link".to_vec()),
            ("stat", path) => {
                disk.kind(path).map(|kind| if kind == Kind::File { "file" } else { "folder" }.into())
            }
            ("link", path) => disk.link(path).map(|target| target.into_os_string().into_encoded_bytes()),
            ("read", path) if disk.kind(path) == Some(Kind::File) => {
                disk.read(path).map_err(|why| failed.lock().get_or_insert(why).clone()).ok()
            }
            _ => None,
        }
    });
    // The bundler would take a file that cannot be read for one that is missing, and may go on without it.
    failure.lock().take().map_or(bundled, Err)
}

/// As `gather`, for one source that is given as text. The bundler is told of no other file.
pub(crate) fn gather_text(interpreters: &Interpreters, source: &[u8]) -> Result<(String, Members), String> {
    let source = source.to_vec();
    bundle(interpreters, (TEXT_ENTRY, "/"), TEXT_LIMITS, move |name, path| match (name, path) {
        ("stat", "/") => Some(b"folder".to_vec()),
        ("stat", TEXT_ENTRY) => Some(b"file".to_vec()),
        ("read", TEXT_ENTRY) => Some(source.clone()),
        _ => None,
    })
    .map_err(|why| match why.contains("cannot find") {
        true => format!("{}\nThis source can import no file or package, so bundle them in.", why.trim_end()),
        false => why,
    })
}

/// Awaits the paths that were tried for a `require` or an `import()` which found nothing, and so fails in a run.
pub(crate) fn await_unresolved(sources: &mut Sources) {
    let name_of = |path: &Path| match package_of(path) {
        Some(package) => package.iter().skip_while(|name| *name != "node_modules").collect(),
        None => path.with_file_name(path.file_prefix().unwrap_or_default()),
    };
    let found = sources.stamps.iter().filter(|(_, stamp)| stamp.is_some()).map(|(path, _)| path);
    let found = found.chain(sources.links.keys()).flat_map(|path| path.ancestors().take(2).map(name_of));
    let found: BTreeSet<PathBuf> = found.collect();
    let has_packages = found.iter().any(|name| name.starts_with("node_modules"));
    sources.await_missing(|path| match path.file_name() {
        Some(name) if name == "node_modules" => !has_packages,
        Some(name) if name == "package.json" || name == "tsconfig.json" => false,
        _ => !found.contains(&name_of(path)),
    });
}

fn bundle(
    interpreters: &Interpreters,
    (entry, root): (&str, &str),
    limits: ToolLimits,
    answer: impl Fn(&str, &str) -> Option<Vec<u8>> + Send + Sync + 'static,
) -> Result<(String, Members), String> {
    let bundler = interpreters.add(Archive::pack([("interpreter.wasm.zst", BUNDLER)]).into())?;
    if !interpreters.has_compiled(&bundler.digest) {
        tracing::warn!("compiling the tools for JavaScript; this machine does that only once");
    }
    let said =
        bundler.call_tool(("bundle", &json!({ "entry": entry, "root": root }).to_string()), limits, answer);
    let said = said.map_err(|why| format!("it cannot be parsed, as when it is nested too deep: {why}"))?;
    match serde_json::from_str(&said)
        .map_err(|error| format!("the bundler's answer cannot be read: {error}"))?
    {
        Bundled::Ok { entry, files } => {
            Ok((entry, files.into_iter().map(|(name, text)| (name, text.into())).collect()))
        }
        Bundled::Error(why) => Err(why),
    }
}
