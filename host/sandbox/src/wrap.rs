//! Recognises WebAssembly files, and wraps a core module as a component.

use std::borrow::Cow;
use std::convert::Infallible;

use flatrun_kernel::limits;
use wasi_preview1_component_adapter_provider::{
    WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME as PREVIEW_1, WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER as ADAPTER,
};
use wasm_encoder::reencode::{self, Reencode};
use wasmparser::{BinaryReader, ExternalKind, Parser, Payload, TypeRef};
use wit_component::ComponentEncoder;

use super::LoadError;

const MAGIC: &[u8] = b"\0asm";
const HEADER: usize = 8;
const POLL: &str = "poll_oneoff";

/// Tells a core module from a component, and refuses a file that is neither or is truncated.
pub fn is_core_module(bytes: &[u8]) -> Result<bool, LoadError> {
    if bytes.is_empty() {
        return Err(LoadError::Empty);
    }
    if bytes.len() > limits::COMPONENT {
        return Err(LoadError::TooLarge(bytes.len()));
    }
    if !bytes.starts_with(MAGIC) && !MAGIC.starts_with(bytes) {
        let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes).trim_ascii_start();
        let is_text = text.starts_with(b"(") || text.starts_with(b";;");
        return Err(if is_text { LoadError::Text } else { LoadError::NotWasm });
    }
    skip_sections(bytes).map_err(|_| LoadError::Truncated(bytes.len()))?;
    Ok(Parser::is_core_wasm(bytes))
}

fn skip_sections(bytes: &[u8]) -> wasmparser::Result<()> {
    let mut reader = BinaryReader::new(bytes, 0);
    reader.read_bytes(HEADER)?;
    while !reader.eof() {
        reader.read_u8()?;
        reader.read_reader()?;
    }
    Ok(())
}

/// Wraps a core module, using the world that wit-bindgen recorded in it. A C library's imports of
/// WASI 0.1 are adapted to 0.2, and so are just as inert.
pub(super) fn into_component(module: &[u8]) -> Result<Vec<u8>, LoadError> {
    let (mut has_world, mut needs_adapter, mut foreign) = (false, false, Vec::new());
    for payload in Parser::new(0).parse_all(module) {
        match payload? {
            Payload::CustomSection(section) => has_world |= section.name().starts_with("component-type"),
            Payload::ImportSection(imports) => {
                for import in imports.into_imports() {
                    let import = import?;
                    // Refuse older WASIs and wasm-bindgen's glue, which no world describes.
                    let module = import.module;
                    let is_glue = module == "env" || module.starts_with("__wbindgen");
                    if module == PREVIEW_1 {
                        needs_adapter = true;
                    } else if is_glue || module.starts_with("wasi_") {
                        foreign.push(format!("{module}::{}", import.name));
                    }
                }
            }
            _ => {}
        }
    }
    if !has_world {
        return Err(LoadError::NoMetadata);
    }
    if !foreign.is_empty() {
        return Err(LoadError::Imports(foreign));
    }
    let component = ComponentEncoder::default()
        .module(&with_own_poll(module)?)
        .and_then(|encoder| if needs_adapter { encoder.adapter(PREVIEW_1, ADAPTER) } else { Ok(encoder) })
        .and_then(|mut encoder| encoder.encode());
    component.map_err(|error| LoadError::Unwrappable(format!("{error:#}")))
}

/// Sends a module's calls of WASI 0.1's `poll_oneoff` to its own export of that name, if it has one.
///
/// Go's runtime sleeps before it prints why it is crashing, so the fault would be for the sleep. Go gives
/// its SDK no other way to replace one of the runtime's imports.
fn with_own_poll(module: &[u8]) -> Result<Cow<'_, [u8]>, LoadError> {
    let (mut functions, mut imported, mut exported) = (0, None, None);
    for payload in Parser::new(0).parse_all(module) {
        match payload? {
            Payload::ImportSection(imports) => {
                for import in imports.into_imports() {
                    let import = import?;
                    if matches!(import.ty, TypeRef::Func(_)) {
                        if (import.module, import.name) == (PREVIEW_1, POLL) {
                            imported = Some(functions);
                        }
                        functions += 1;
                    }
                }
            }
            Payload::ExportSection(exports) => {
                let mut exports = exports.into_iter().map_while(Result::ok);
                exported = exports.find(|export| (export.name, export.kind) == (POLL, ExternalKind::Func));
            }
            _ => {}
        }
    }
    let Some((from, to)) = imported.zip(exported) else { return Ok(module.into()) };
    let mut redirected = wasm_encoder::Module::new();
    let rewritten =
        Redirect { from, to: to.index }.parse_core_module(&mut redirected, Parser::new(0), module);
    rewritten.map_err(|error| LoadError::Invalid(error.to_string()))?;
    Ok(redirected.finish().into())
}

struct Redirect {
    from: u32,
    to: u32,
}

impl Reencode for Redirect {
    type Error = Infallible;

    fn function_index(&mut self, index: u32) -> Result<u32, reencode::Error<Infallible>> {
        Ok(if index == self.from { self.to } else { index })
    }
}

impl From<wasmparser::BinaryReaderError> for LoadError {
    fn from(error: wasmparser::BinaryReaderError) -> Self {
        Self::Invalid(error.to_string())
    }
}
