//! An image: a module with no code, which holds an interpreter's memory.

use wasm_encoder::{ConstExpr, DataSection, ExportKind, ExportSection, MemorySection, MemoryType};
use wasmtime::{Engine, Module, Result};

pub(super) const MEMORY: &str = "memory";
pub(super) const PAGE: usize = 1 << 16;

/// An image exports its memory under these names too, to say what its script can serve as.
pub(super) const PROGRAM: &str = "program";
pub(super) const PLUGIN: &str = "plugin";

pub(super) fn compile(engine: &Engine, memory: &[u8], roles: &[&str]) -> Result<Module> {
    let pages = (memory.len() / PAGE) as u64;
    let ty =
        MemoryType { minimum: pages, maximum: None, memory64: false, shared: false, page_size_log2: None };
    let mut exports = ExportSection::new();
    for name in roles.iter().chain(&[MEMORY]) {
        exports.export(name, ExportKind::Memory, 0);
    }
    // One segment, since wasmtime maps only data that has few gaps, and would copy any other in each run.
    let used = memory.chunks(PAGE).rposition(|page| page != [0; PAGE]).map_or(0, |last| (last + 1) * PAGE);
    let mut data = DataSection::new();
    data.active(0, &ConstExpr::i32_const(0), memory[..used].iter().copied());
    let mut module = wasm_encoder::Module::new();
    module.section(MemorySection::new().memory(ty)).section(&exports).section(&data);
    Module::from_binary(engine, module.as_slice())
}
