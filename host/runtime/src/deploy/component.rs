//! A component's bytes, and the code compiled from them.

use std::borrow::Cow;
use std::fs;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;

use flatrun_config::Source;
use flatrun_kernel::limits::COMPONENT;
use flatrun_sandbox::{Loaded, Sandbox};

use super::writers::{STILL_OPEN, Writers};

pub struct Component {
    code: OnceLock<Result<Loaded, String>>,
    /// A built-in is known to load, so it is compiled only when it is first run.
    builtin: &'static [u8],
    /// Whether its last run took longer than a run may take on a pass thread.
    pub slow: AtomicBool,
}

impl Component {
    /// Its first run compiles it, and so is slow.
    pub(super) fn builtin(builtin: &'static [u8]) -> Self {
        Self { code: OnceLock::new(), builtin, slow: AtomicBool::new(true) }
    }

    pub(super) fn compile(sandbox: &Sandbox, bytes: &[u8]) -> Result<Self, String> {
        let loaded = sandbox.load(bytes).map_err(|why| why.to_string())?;
        Ok(Self::of(Ok(loaded)))
    }

    pub(super) fn of(loaded: Result<Loaded, String>) -> Self {
        Self { code: OnceLock::from(loaded), builtin: &[], slow: AtomicBool::new(false) }
    }

    /// Whether `code` returns at once.
    pub fn is_compiled(&self) -> bool {
        self.code.get().is_some()
    }

    pub fn code(&self, sandbox: &Sandbox) -> Result<&Loaded, &String> {
        self.code.get_or_init(|| sandbox.load(self.builtin).map_err(|why| why.to_string())).as_ref()
    }
}

/// As [`read_component`], but it refuses a file that is still being written.
pub(super) fn read_if_complete(source: &Source, writers: &Writers) -> Result<Cow<'static, [u8]>, String> {
    match source {
        Source::File(path) => writers.read_if_complete(path, || read_component(source)).ok_or(STILL_OPEN)?,
        Source::Builtin(_) => read_component(source),
    }
}

pub fn read_component(source: &Source) -> Result<Cow<'static, [u8]>, String> {
    let path = match source {
        Source::Builtin(name) => return builtin(name).map(Cow::Borrowed),
        Source::File(path) => path,
    };
    // Opening a pipe would wait for a writer.
    let found = path.metadata().map_err(|error| error.to_string())?;
    if !found.is_file() {
        return Err("it is not a file".to_owned());
    }
    if found.len() > COMPONENT as u64 {
        return Err(format!("it has {} bytes, over the limit of {COMPONENT} for a component", found.len()));
    }
    fs::read(path).map(Cow::Owned).map_err(|error| error.to_string())
}

fn builtin(name: &str) -> Result<&'static [u8], String> {
    match name {
        "agent" => Ok(include_bytes!("../../builtin/agent.wasm")),
        "keep-first" => Ok(include_bytes!("../../builtin/keep-first.wasm")),
        "summarize" => Ok(include_bytes!("../../builtin/summarize.wasm")),
        _ => Err(format!("there is no built-in `{name}`")),
    }
}
