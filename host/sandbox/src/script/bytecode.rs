//! The bytecode of a source file, which an interpreter asks for in place of compiling it.
//!
//! It always comes from a fresh instance or from the cache, and never from the instance that asks. So that
//! instance's memory and fuel are the same whether or not the cache had it.

use std::sync::Arc;

use wasmtime::Result;

use super::archive::{self, Archive};
use super::runtime::Files;

impl Files {
    /// `None` if the file is missing or does not compile.
    pub(super) fn bytecode(&self, path: &str) -> Result<Option<Vec<u8>>> {
        let Some(source) = self.file(path) else { return Ok(None) };
        let (runtime, key) = (&self.runtime, self.key(path, source));
        if let Some(bytecode) = runtime.cache.within("bytecode").get_bytes(&key) {
            return Ok(Some(bytecode));
        }
        let member = path.strip_prefix("/program/").map(|name| (name, source));
        let script = Archive::read(archive::pack(member).into()).ok();
        let alone = Arc::new(Self { runtime: Arc::clone(runtime), script, gives_bytecode: false });
        // On a thread of its own, since the caller's stack holds an instance already.
        let compile = || runtime.booted(&alone)?.call("compile", path);
        let hex = std::thread::scope(|scope| scope.spawn(compile).join());
        // The instance that asked then compiles the file itself, and so reports the error with its frames.
        let Some(bytecode) = hex.ok().and_then(Result::ok).as_deref().and_then(from_hex) else {
            return Ok(None);
        };
        runtime.cache.within("bytecode").put_bytes(&key, &bytecode);
        Ok(Some(bytecode))
    }

    /// Whether `bytecode` would return at once.
    pub(super) fn has_bytecode(&self, path: &str) -> bool {
        self.file(path)
            .is_none_or(|source| self.runtime.cache.within("bytecode").has(&self.key(path, source)))
    }

    fn key(&self, path: &str, source: &[u8]) -> String {
        flatrun_kernel::digest(&[self.runtime.digest.as_bytes(), path.as_bytes(), b"\0", source].concat())
    }
}

fn from_hex(text: &str) -> Option<Vec<u8>> {
    let byte = |at| u8::from_str_radix(text.get(at..at + 2)?, 16).ok();
    (0..text.len()).step_by(2).map(byte).collect::<Option<Vec<_>>>().filter(|bytes| !bytes.is_empty())
}
