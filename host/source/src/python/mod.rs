//! Python's runtime, and the files of a Python program.

mod download;
mod imports;
mod library;
mod link;
mod packages;
mod sources;
mod tree;

use std::collections::BTreeSet;

use flatrun_sandbox::Cache;
use include_dir::{Dir, include_dir};

use self::library::Library;
pub(crate) use self::sources::gather;
use crate::members::{Members, files_of};

static SDK: Dir = include_dir!("$CARGO_MANIFEST_DIR/sdk/python/flatrun_guest");
const GLUE: &[u8] = include_bytes!("../../builtin/python/glue.wasm");

/// The member of the runtime that lists the modules inside the interpreter, one on each line.
const BUILT_IN: &str = "built-in-modules";

/// Each comes before those that it uses. The glue goes second.
const LIBRARIES: [&str; 6] = [
    "libpython3.14.so.zst",
    "libwasi-emulated-mman.so.zst",
    "libwasi-emulated-process-clocks.so.zst",
    "libwasi-emulated-getpid.so.zst",
    "libwasi-emulated-signal.so.zst",
    "libc.so.zst",
];

/// All that the runtime is made from, beside this crate's own code.
pub(crate) fn inputs() -> Vec<&'static [u8]> {
    sdk().map(|(_, bytes)| bytes).chain([GLUE]).collect()
}

pub(crate) fn runtime(downloads: &Cache) -> Result<Members, String> {
    let mut fetched = download::files(downloads)?;
    let mut take = |name: &str| fetched.remove(name).ok_or_else(|| format!("Python's runtime lacks {name}"));
    let mut members = Members::from([("lib.tar.zst".to_owned(), take("python-lib.tar.zst")?)]);
    let libraries = LIBRARIES.map(take).into_iter().collect::<Result<Vec<_>, _>>()?;
    add_interpreter(&mut members, &libraries).map_err(|error| format!("cannot link Python: {error}"))?;
    members.extend(sdk().map(|(path, bytes)| (format!("sdk/flatrun_guest/{path}"), bytes.to_vec())));
    Ok(members)
}

fn sdk() -> impl Iterator<Item = (&'static str, &'static [u8])> {
    files_of(&SDK).into_iter().filter(|(path, _)| path.ends_with(".py"))
}

fn add_interpreter(members: &mut Members, packed: &[Vec<u8>]) -> library::Result<()> {
    let mut files = packed.iter().map(|bytes| zstd::decode_all(&**bytes)).collect::<Result<Vec<_>, _>>()?;
    files.insert(1, GLUE.to_vec());
    let libraries = files.iter().map(|bytes| Library::read(bytes)).collect::<Result<Vec<_>, _>>()?;
    let linked = link::link(&libraries, &["call", "cabi_realloc"])?;
    members.insert("interpreter.wasm.zst".to_owned(), zstd::encode_all(&*linked, 3)?);

    let extensions = libraries[0].export_names().filter_map(|name| name.strip_prefix("PyInit_"));
    let modules =
        BTreeSet::from_iter(extensions.chain(["__main__", "builtins", "marshal", "sys", "_warnings"]));
    members.insert(BUILT_IN.to_owned(), Vec::from_iter(modules).join("\n").into_bytes());
    Ok(())
}
