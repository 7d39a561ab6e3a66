//! Reads a position-independent WebAssembly library, in the form that `wasm-ld --shared` writes.

use std::collections::HashMap;

use wasm_encoder::CustomSection;
use wasmparser::{
    ConstExpr, DataKind, Dylink0Subsection, ElementItems, ExternalKind, FunctionBody, Import, KnownCustom,
    Operator, OperatorsReader, Parser, Payload, TypeRef, TypeSectionReader,
};

pub(super) type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

#[derive(Default)]
pub(super) struct Library<'a> {
    pub memory_size: u32,
    pub memory_alignment: u32,
    pub table_size: u32,
    pub types: Option<TypeSectionReader<'a>>,
    pub imports: Vec<Import<'a>>,
    pub imported_functions: u32,
    /// The type of each function that it defines.
    pub functions: Vec<u32>,
    pub bodies: Vec<FunctionBody<'a>>,
    /// The functions in its part of the table.
    pub elements: Vec<u32>,
    pub data: Vec<(ConstExpr<'a>, &'a [u8])>,
    /// The sections that describe its imports of WASI.
    pub worlds: Vec<CustomSection<'a>>,
    globals: Vec<ConstExpr<'a>>,
    exports: HashMap<&'a str, (ExternalKind, u32)>,
    start: Option<u32>,
}

impl<'a> Library<'a> {
    pub fn read(bytes: &'a [u8]) -> Result<Self> {
        let mut library = Self::default();
        Parser::new(0).parse_all(bytes).try_for_each(|payload| library.add(payload?))?;
        library.imported_functions = library.count_imports(|ty| matches!(ty, TypeRef::Func(_)));
        Ok(library)
    }

    pub fn export(&self, name: &str, kind: ExternalKind) -> Option<u32> {
        self.exports.get(name).filter(|(found, _)| *found == kind).map(|(_, index)| *index)
    }

    pub fn export_names(&self) -> impl Iterator<Item = &'a str> {
        self.exports.keys().copied()
    }

    /// Where a variable that it exports lies in its part of memory.
    pub fn data_offset(&self, name: &str) -> Option<u32> {
        let imported = self.count_imports(|ty| matches!(ty, TypeRef::Global(_)));
        let own = self.export(name, ExternalKind::Global)?.checked_sub(imported)?;
        evaluate(&self.globals[own as usize], &[]).ok()
    }

    /// Adds the values that its own globals have once its start function has run, after the imported ones.
    pub fn add_own_globals(&self, globals: &mut Vec<Option<u32>>) -> Result<()> {
        for global in &self.globals {
            globals.push(Some(evaluate(global, globals)?));
        }
        if let Some(start) = self.start {
            let body = &self.bodies[(start - self.imported_functions) as usize];
            run(body.get_operators_reader()?, globals, |globals, index, value| globals[index] = Some(value))?;
        }
        Ok(())
    }

    fn count_imports(&self, is_counted: impl Fn(&TypeRef) -> bool) -> u32 {
        self.imports.iter().filter(|import| is_counted(&import.ty)).count() as u32
    }

    fn add(&mut self, payload: Payload<'a>) -> Result<()> {
        match payload {
            Payload::TypeSection(types) => self.types = Some(types),
            Payload::ImportSection(all) => {
                self.imports = all.into_imports().collect::<wasmparser::Result<_>>()?
            }
            Payload::FunctionSection(all) => {
                self.functions = all.into_iter().collect::<wasmparser::Result<_>>()?
            }
            Payload::CodeSectionEntry(body) => self.bodies.push(body),
            Payload::StartSection { func, .. } => self.start = Some(func),
            Payload::GlobalSection(globals) => {
                for global in globals {
                    self.globals.push(global?.init_expr);
                }
            }
            Payload::ExportSection(exports) => {
                for export in exports {
                    let export = export?;
                    self.exports.insert(export.name, (export.kind, export.index));
                }
            }
            Payload::ElementSection(segments) => {
                for segment in segments {
                    let ElementItems::Functions(functions) = segment?.items else { continue };
                    self.elements.extend(functions.into_iter().collect::<wasmparser::Result<Vec<_>>>()?);
                }
            }
            Payload::DataSection(segments) => {
                for segment in segments {
                    let segment = segment?;
                    let DataKind::Active { offset_expr, .. } = segment.kind else { Err("passive data")? };
                    self.data.push((offset_expr, segment.data));
                }
            }
            Payload::CustomSection(section) if section.name().starts_with("component-type") => {
                self.worlds.push(CustomSection { name: section.name().into(), data: section.data().into() });
            }
            Payload::CustomSection(section) => {
                let KnownCustom::Dylink0(parts) = section.as_known() else { return Ok(()) };
                for part in parts {
                    if let Dylink0Subsection::MemInfo(sizes) = part? {
                        (self.memory_size, self.table_size) = (sizes.memory_size, sizes.table_size);
                        self.memory_alignment = 1 << sizes.memory_alignment;
                    }
                }
            }
            _ => {}
        }
        Ok(())
    }
}

pub(super) fn evaluate(expression: &ConstExpr, globals: &[Option<u32>]) -> Result<u32> {
    Ok(run(expression.get_operators_reader(), &mut { globals }, |_, _, _| ())?
        .ok_or("an empty expression")?)
}

/// Runs code that only adds addresses up, and gives what it leaves.
fn run<G: AsRef<[Option<u32>]>>(
    code: OperatorsReader,
    globals: &mut G,
    set: impl Fn(&mut G, usize, u32),
) -> Result<Option<u32>> {
    let mut stack: Vec<u32> = Vec::new();
    for operator in code {
        let mut pop = || stack.pop().ok_or("an operand is missing");
        let value = match operator? {
            Operator::I32Const { value } => value as u32,
            Operator::GlobalGet { global_index } => globals
                .as_ref()
                .get(global_index as usize)
                .copied()
                .flatten()
                .ok_or("a global is no constant")?,
            Operator::I32Add => pop()?.wrapping_add(pop()?),
            Operator::GlobalSet { global_index } => {
                set(globals, global_index as usize, pop()?);
                continue;
            }
            // It clears the variables that have no data, and a new memory is clear already.
            Operator::MemoryFill { .. } if matches!((pop()?, pop()?, pop()?), (_, 0, _)) => continue,
            Operator::End => break,
            other => return Err(format!("{other:?} where only addresses are added up").into()),
        };
        stack.push(value);
    }
    Ok(stack.pop())
}
