//! Why a file does not load.

use flatrun_kernel::limits;

use super::world::{PACKAGE, VERSION};

const SPAWN_WORK: &str = "to wait or to reach the outside, spawn work and take its result in a later run";

/// Each message is written to follow the file's name.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LoadError {
    #[error("the file is empty")]
    Empty,
    #[error("the file has {0} bytes, over the limit of {mib} MiB for a component", mib = limits::COMPONENT >> 20)]
    TooLarge(usize),
    #[error("not a WebAssembly file: it does not start with `\\0asm`")]
    NotWasm,
    #[error("not a WebAssembly binary: it looks like the text format, which `wasm-tools parse` converts")]
    Text,
    #[error("the WebAssembly file is truncated: it ends at byte {0}, in the middle of a section")]
    Truncated(usize),
    #[error("not valid WebAssembly, or it uses a feature that programs may not: {0}")]
    Invalid(String),
    #[error(
        "a core module that names no world: build it with a flatrun SDK, \
         or with wit-bindgen against {PACKAGE}@{VERSION}"
    )]
    NoMetadata,
    #[error("the core module cannot be made into a component: {0}")]
    Unwrappable(String),
    #[error(
        "built for another world: it exports {}, and a {PACKAGE} program exports the function `run`",
        listed(.exports)
    )]
    OtherWorld { exports: Vec<String> },
    #[error("its `run` is not the `func(env: env) -> outcome` of {PACKAGE}@{VERSION}: {0}")]
    WrongRun(String),
    #[error("built for {PACKAGE}@{0}, which is newer than this host's {PACKAGE}@{VERSION}: upgrade flatrun")]
    NewerVersion(String),
    #[error(
        "built for a {PACKAGE} that this host does not know ({0}): rebuild it against {PACKAGE}@{VERSION}"
    )]
    UnknownVersion(String),
    #[error("it uses {what}{}, but a program runs to its end: {SPAWN_WORK}", and_imports(.imports))]
    NotFlat { what: &'static str, imports: Vec<String> },
    #[error(
        "it imports {}, but a program gets only {PACKAGE} and an inert WASI 0.2: {SPAWN_WORK}",
        listed(.0)
    )]
    Imports(Vec<String>),
    #[error("one of its imports does not match the host's definition: {0}")]
    WrongImport(String),
    #[error("{0}")]
    Script(String),
}

/// The names come from the file, so neither their number nor their characters can be trusted.
fn listed(names: &[String]) -> String {
    const SHOWN: usize = 8;
    let quote = |name: &String| format!("`{:.200}`", name.escape_debug().to_string());
    let shown = names.iter().take(SHOWN).map(quote).collect::<Vec<_>>().join(", ");
    match names.len() {
        0 => "nothing".to_owned(),
        1..=SHOWN => shown,
        all => format!("{shown} and {} more", all - SHOWN),
    }
}

fn and_imports(names: &[String]) -> String {
    if names.is_empty() { String::new() } else { format!(" and imports {}", listed(names)) }
}
