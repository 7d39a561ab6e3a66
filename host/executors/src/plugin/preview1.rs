//! Turns a preview 1 command into a component, so that one implementation of the grants serves all plugins.
//!
//! The standard adapter takes pages for itself from the end of the module's memory. Go, and older C
//! libraries, take the whole memory to be theirs, and would write over those. So the memory starts at its
//! full size, with the adapter's pages beyond that, and the module's `memory.size` and `memory.grow`
//! become a count of the part that it has asked for. A page costs nothing until it is touched.

use std::convert::Infallible;

use wasi_preview1_component_adapter_provider::{
    WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME as NAME, WASI_SNAPSHOT_PREVIEW1_COMMAND_ADAPTER as ADAPTER,
};
use wasm_encoder::reencode::{Error, Reencode, utils};
use wasm_encoder::{
    BlockType, CodeSection, ConstExpr, GlobalSection, GlobalType, InstructionSink, MemoryType, Module,
    SectionId, ValType,
};
use wasmparser::{
    CompositeInnerType, FunctionBody, GlobalSectionReader, Operator, Parser, Payload, RecGroup,
};
use wit_component::ComponentEncoder;

use super::code::own_sections;

const PAGES_IN_A_MIB: u64 = 16;
const ALL_PAGES: u64 = 1 << 16;
/// The part of the memory limit that is left for the adapter, the tables and exceptions.
const SPARE_PAGES: u64 = 16;

type Done = Result<(), Error<Infallible>>;

struct Rewrite {
    /// The most pages that the module may grow to.
    max_pages: u64,
    /// Whether `max_pages` is the module's own maximum, at which `memory.grow` must return -1, rather than
    /// the host's limit.
    is_own_maximum: bool,
    initial: u64,
    /// The index of the first of two new globals: the pages that the module has, and the pages that it is
    /// asking for.
    globals: Option<u32>,
}

pub(super) fn into_component(module: &[u8], memory_mb: u64) -> Result<Vec<u8>, String> {
    // The memory counts at its full size from the start, so the heap for objects needs a part set aside.
    let pages = memory_mb * PAGES_IN_A_MIB / if has_object_types(module) { 2 } else { 1 };
    let max_pages = pages.saturating_sub(SPARE_PAGES);
    let mut rewritten = Module::new();
    let mut rewrite = Rewrite { max_pages, is_own_maximum: false, initial: 0, globals: None };
    rewrite.parse_core_module(&mut rewritten, Parser::new(0), module).map_err(|error| error.to_string())?;
    let encoder = ComponentEncoder::default().module(rewritten.as_slice());
    encoder.and_then(|encoder| encoder.adapter(NAME, ADAPTER)?.encode()).map_err(|error| format!("{error:#}"))
}

/// Whether the module declares a garbage-collected struct or array.
fn has_object_types(module: &[u8]) -> bool {
    own_sections(module).any(|section| {
        let Payload::TypeSection(groups) = section else { return false };
        let mut types = groups.into_iter().map_while(Result::ok).flat_map(RecGroup::into_types);
        types.any(|ty| !matches!(ty.composite_type.inner, CompositeInnerType::Func(_)))
    })
}

impl Rewrite {
    fn add_globals(&mut self, globals: &mut GlobalSection) {
        self.globals = Some(globals.len());
        let counter = GlobalType { val_type: ValType::I32, mutable: true, shared: false };
        globals.global(counter, &ConstExpr::i32_const(self.initial as i32));
        globals.global(counter, &ConstExpr::i32_const(0));
    }

    fn grow(&self, code: &mut InstructionSink, current: u32) {
        let requested = current + 1;
        code.global_set(requested);
        // If the request fits in the pages that are left, count it and give the old size.
        code.global_get(requested).i32_const(self.max_pages as i32).global_get(current).i32_sub().i32_le_u();
        code.if_(BlockType::Result(ValType::I32)).global_get(current);
        code.global_get(current).global_get(requested).i32_add().global_set(current).else_();
        if self.is_own_maximum {
            code.i32_const(-1).end();
        } else {
            // Ask for more than is allowed, so that the host's limiter fails the call with a message that
            // names the limit.
            code.i32_const(ALL_PAGES as i32).memory_grow(0).end();
        }
    }
}

impl Reencode for Rewrite {
    type Error = Infallible;

    fn memory_type(&mut self, memory: wasmparser::MemoryType) -> Result<MemoryType, Error<Infallible>> {
        self.is_own_maximum = memory.maximum.is_some_and(|maximum| maximum <= self.max_pages);
        self.max_pages = self.max_pages.min(memory.maximum.unwrap_or(ALL_PAGES)).max(memory.initial);
        self.initial = memory.initial;
        Ok(MemoryType { minimum: self.max_pages, maximum: None, ..utils::memory_type(self, memory) })
    }

    fn parse_global_section(
        &mut self,
        globals: &mut GlobalSection,
        section: GlobalSectionReader<'_>,
    ) -> Done {
        utils::parse_global_section(self, globals, section)?;
        self.add_globals(globals);
        Ok(())
    }

    fn intersperse_section_hook(
        &mut self,
        module: &mut Module,
        _: Option<SectionId>,
        before: Option<SectionId>,
    ) -> Done {
        if before == Some(SectionId::Export) && self.globals.is_none() {
            let mut globals = GlobalSection::new();
            self.add_globals(&mut globals);
            module.section(&globals);
        }
        Ok(())
    }

    fn parse_function_body(&mut self, code: &mut CodeSection, body: FunctionBody<'_>) -> Done {
        let (mut function, current) =
            (self.new_function_with_parsed_locals(&body)?, self.globals.unwrap_or_default());
        for operator in body.get_operators_reader()? {
            match operator? {
                Operator::MemorySize { mem: 0 } => _ = function.instructions().global_get(current),
                Operator::MemoryGrow { mem: 0 } => self.grow(&mut function.instructions(), current),
                other => _ = function.instruction(&self.instruction(other)?),
            }
        }
        code.function(&function);
        Ok(())
    }
}
