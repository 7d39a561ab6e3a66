//! Turns an interpreter's core module into a component that imports its memory from an image.

use std::convert::Infallible;

use flatrun_kernel::limits;
use wasm_encoder::reencode::{self, Reencode, ReencodeComponent, component_utils};
use wasm_encoder::{
    Component, ComponentImportSection, ComponentSectionId, ComponentTypeRef, CoreTypeSection, Encode,
    EntityType, ExportKind, Function, InstanceSection, MemArg, MemoryType, Module, ModuleArg, ModuleType,
    RawSection,
};
use wasmparser::{BinaryReader, DataKind, Operator, Parser, Payload, TypeRef};
use wasmtime::{Result, bail, format_err};
use wit_component::{ComponentEncoder, StringEncoding};

use super::image::{MEMORY, PAGE};
use crate::world::IMAGE;

pub(super) const MEMORY_BYTES: &str = "memory-bytes";
/// Where `memory-bytes` writes its result. No interpreter uses these eight bytes.
const RESULT_AT: usize = 8;

const ANY_MEMORY: MemoryType =
    MemoryType { minimum: 0, maximum: None, memory64: false, shared: false, page_size_log2: None };

/// The component of `module`.
pub(super) fn encode(module: &[u8]) -> Result<Vec<u8>> {
    // wit-component takes only a module that has its own memory, so that one is swapped afterwards.
    let mut own_memory = rewrite(module, false)?;
    let mut resolve = wit_parser::Resolve::new();
    let mut wrap = || {
        let package = resolve.push_str("interpreter.wit", include_str!("interpreter.wit"))?;
        let world = resolve.select_world(&[package], None)?;
        wit_component::embed_component_metadata(&mut own_memory, &resolve, world, StringEncoding::UTF8)?;
        ComponentEncoder::default().module(&own_memory)?.encode()
    };
    let wrapped = wrap().map_err(|error| format_err!("{error:#}"))?;

    let (mut ty, mut types) = (ModuleType::new(), CoreTypeSection::new());
    types.ty().module(ty.export(MEMORY, EntityType::Memory(ANY_MEMORY)));
    let mut component = Component::new();
    component.section(&types);
    component.section(ComponentImportSection::new().import(IMAGE, ComponentTypeRef::Module(0)));
    component.section(InstanceSection::new().instantiate(0, Vec::<(&str, ModuleArg)>::new()));
    AfterImage(Some(rewrite(module, true)?)).parse_component(&mut component, Parser::new(0), &wrapped)?;
    Ok(component.finish())
}

/// The memory that `module` starts with.
pub(super) fn first_memory(module: &[u8]) -> Result<Vec<u8>> {
    let mut memory = Vec::new();
    for payload in Parser::new(0).parse_all(module) {
        match payload? {
            Payload::MemorySection(memories) => {
                let pages = memories.into_iter().next().transpose()?.map_or(0, |memory| memory.initial);
                memory = vec![0; (pages as usize).saturating_mul(PAGE).min(limits::COMPONENT)];
            }
            Payload::DataSection(segments) => {
                for segment in segments {
                    let segment = segment?;
                    let DataKind::Active { offset_expr, .. } = segment.kind else { bail!("passive data") };
                    let Operator::I32Const { value } = offset_expr.get_operators_reader().read()? else {
                        bail!("data at an offset that is not constant");
                    };
                    let place =
                        memory.get_mut(value as usize..).and_then(|it| it.get_mut(..segment.data.len()));
                    place.ok_or_else(|| format_err!("data out of bounds"))?.copy_from_slice(segment.data);
                }
            }
            _ => {}
        }
    }
    Ok(memory)
}

/// A copy of `module` with no data, and with the export `memory-bytes`. `_initialize` is left to `boot`, since
/// wit-component would call it in every instance.
fn rewrite(module: &[u8], imports_memory: bool) -> Result<Vec<u8>> {
    let (mut rewritten, mut types, mut functions) = (Module::new(), 0, 0);
    let mut initialize = None;
    for payload in Parser::new(0).parse_all(module) {
        let payload = payload?;
        let Some((id, range)) = payload.as_section() else { continue };
        let (section, mut item) = (&module[range], Vec::new());
        let mut added = 1;
        match payload {
            Payload::TypeSection(section) => {
                types = section.count();
                item.extend(b"\x60\x00\x01\x7f"); // () -> i32
            }
            Payload::ImportSection(section) => {
                let imports = section.into_imports().collect::<Result<Vec<_>, _>>()?;
                functions += imports.iter().filter(|it| matches!(it.ty, TypeRef::Func(_))).count() as u32;
                if imports_memory {
                    [IMAGE, MEMORY].iter().for_each(|name| name.encode(&mut item));
                    EntityType::Memory(ANY_MEMORY).encode(&mut item);
                } else {
                    added = 0;
                }
            }
            Payload::FunctionSection(section) => {
                functions += section.count();
                types.encode(&mut item);
            }
            Payload::ExportSection(section) => {
                let mut exports = wasm_encoder::ExportSection::new();
                for export in section {
                    match export? {
                        export if export.name == "_initialize" => initialize = Some(export.index),
                        export => reencode::RoundtripReencoder.parse_export(&mut exports, export)?,
                    }
                }
                rewritten.section(exports.export(MEMORY_BYTES, ExportKind::Func, functions));
                continue;
            }
            Payload::CodeSectionStart { .. } => memory_bytes(initialize).encode(&mut item),
            Payload::MemorySection(_) if imports_memory => continue,
            Payload::DataSection(_) | Payload::DataCountSection { .. } => continue,
            Payload::CustomSection(_) if imports_memory => continue,
            _ => {
                rewritten.section(&RawSection { id, data: section });
                continue;
            }
        }
        let (mut reader, mut data) = (BinaryReader::new(section, 0), Vec::new());
        (reader.read_var_u32()? + added).encode(&mut data);
        data.extend(&section[reader.current_position()..]);
        data.extend(item);
        rewritten.section(&RawSection { id, data: &data });
    }
    Ok(rewritten.finish())
}

/// Gives the whole memory as a `list<u8>`. If it has never been called on this memory, it first calls
/// `initialize`. So the host calls it once before `boot`.
fn memory_bytes(initialize: Option<u32>) -> Function {
    let mut function = Function::new([]);
    let (mut code, length) = (function.instructions(), MemArg { offset: 4, align: 2, memory_index: 0 });
    if let Some(initialize) = initialize {
        code.i32_const(RESULT_AT as i32).i32_load(length).i32_eqz();
        code.if_(wasm_encoder::BlockType::Empty).call(initialize).end();
    }
    code.i32_const(RESULT_AT as i32).memory_size(0).i32_const(PAGE as i32).i32_mul().i32_store(length);
    code.i32_const(RESULT_AT as i32).end();
    function
}

/// Copies a component to follow one module and one instance, which are the image's. It holds the module that
/// replaces the first.
struct AfterImage(Option<Vec<u8>>);

type Done = Result<(), reencode::Error<Infallible>>;

impl Reencode for AfterImage {
    type Error = Infallible;
}

impl ReencodeComponent for AfterImage {
    fn module_index(&mut self, index: u32) -> u32 {
        index + 1
    }

    fn instance_index(&mut self, index: u32) -> u32 {
        index + 1
    }

    fn parse_component_submodule(&mut self, component: &mut Component, _: Parser, module: &[u8]) -> Done {
        let id = ComponentSectionId::CoreModule as u8;
        component.section(&RawSection { id, data: self.0.take().as_deref().unwrap_or(module) });
        Ok(())
    }

    fn parse_component_custom_section(
        &mut self,
        _: &mut Component,
        _: wasmparser::CustomSectionReader,
    ) -> Done {
        Ok(())
    }

    fn parse_instance(&mut self, instances: &mut InstanceSection, instance: wasmparser::Instance) -> Done {
        let wasmparser::Instance::Instantiate { module_index: 0, args } = instance else {
            return component_utils::parse_instance(self, instances, instance);
        };
        let args = args.iter().map(|arg| (arg.name, ModuleArg::Instance(arg.index + 1)));
        instances.instantiate(1, Vec::from_iter(args.chain([(IMAGE, ModuleArg::Instance(0))])));
        Ok(())
    }
}
