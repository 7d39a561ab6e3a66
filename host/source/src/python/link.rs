//! Links position-independent libraries into one ordinary module.
//!
//! wit-component can link them too, but into a component of many modules, whose tables are filled for every
//! instance. In one module the table is filled lazily, calls are direct, and each address is a constant.

use std::collections::HashMap;
use std::convert::Infallible;

use wasm_encoder::reencode::{self, Reencode, RoundtripReencoder};
use wasm_encoder::{
    CodeSection, ConstExpr, DataSection, ElementSection, Elements, EntityType, ExportKind, ExportSection,
    Function, FunctionSection, GlobalSection, GlobalType, ImportSection, Instruction, MemorySection,
    MemoryType, Module, RefType, TableSection, TableType, TypeSection, ValType,
};
use wasmparser::{ExternalKind, Import, Operator, TypeRef};

use super::library::{Library, Result, evaluate};

const PAGE: u32 = 1 << 16;
/// The stack comes first, so that an overflow traps.
const STACK: u32 = 2 << 20;
/// A function with this before its name takes the calls that the first library makes to that name.
const WRAP: &str = "__wrap_";
/// Imports of these interfaces are left out, and trap if they are called.
const LEFT_OUT: &str = "wasi:sockets/";

/// Where a library's things are in the linked module.
#[derive(Clone, Copy, Default)]
struct Base {
    memory: u32,
    table: u32,
    ty: u32,
    function: u32,
}

struct Linker<'a> {
    libraries: &'a [Library<'a>],
    bases: Vec<Base>,
    /// The address of the heap, and of the end of the first memory.
    heap: (u32, u32),
    /// The index of each function that stays an import.
    imports: HashMap<(&'a str, &'a str), u32>,
    /// The table, less its first element, which is the null pointer.
    table: Vec<u32>,
    /// The place in the table of each function that has one.
    pointers: HashMap<u32, u32>,
    /// The index of the next function that is added, and the types of those that only trap.
    next_function: u32,
    traps: Vec<u32>,
}

/// Gives one library's code the indexes of the linked module.
struct Moved {
    ty: u32,
    functions: Vec<u32>,
    /// `None` is the stack pointer.
    globals: Vec<Option<u32>>,
}

/// `libraries` come before those that they use. The result exports `exports`, `memory` and `_initialize`.
pub(super) fn link(libraries: &[Library], exports: &[&str]) -> Result<Vec<u8>> {
    let (mut types, mut imports) = (TypeSection::new(), ImportSection::new());
    let mut linker = Linker::lay_out(libraries, &mut types, &mut imports)?;
    let mut moved = (0..libraries.len()).map(|at| linker.functions_of(at)).collect::<Vec<_>>();
    for (at, library) in libraries.iter().enumerate() {
        let first = linker.bases[at].table;
        for (place, function) in (first..).zip(&library.elements) {
            linker.table[place as usize - 1] = moved[at].functions[*function as usize];
            linker.pointers.entry(moved[at].functions[*function as usize]).or_insert(place);
        }
    }
    let (mut functions, mut code, mut data) =
        (FunctionSection::new(), CodeSection::new(), DataSection::new());
    for (at, (library, moved)) in libraries.iter().zip(&mut moved).enumerate() {
        moved.globals = linker.globals_of(at)?;
        for (ty, body) in library.functions.iter().zip(&library.bodies) {
            functions.function(moved.ty + ty);
            moved.parse_function_body(&mut code, body.clone())?;
        }
        for (offset, bytes) in &library.data {
            let offset = ConstExpr::i32_const(evaluate(offset, &moved.globals)? as i32);
            data.active(0, &offset, bytes.iter().copied());
        }
    }
    for ty in &linker.traps {
        let mut trap = Function::new([]);
        trap.instructions().unreachable().end();
        functions.function(*ty);
        code.function(&trap);
    }
    functions.function(types.len());
    types.ty().function([], []);
    code.function(&initialize(libraries, &moved));

    let mut exported = ExportSection::new();
    exported.export("memory", ExportKind::Memory, 0).export(
        "_initialize",
        ExportKind::Func,
        linker.next_function,
    );
    for name in exports {
        exported.export(
            name,
            ExportKind::Func,
            linker.function(name).ok_or(format!("nothing has `{name}`"))?,
        );
    }
    let (size, pages) = (linker.table.len() as u64 + 1, u64::from(linker.heap.1 / PAGE));
    let table = TableType {
        element_type: RefType::FUNCREF,
        table64: false,
        minimum: size,
        maximum: Some(size),
        shared: false,
    };
    let memory =
        MemoryType { minimum: pages, maximum: None, memory64: false, shared: false, page_size_log2: None };
    let stack_pointer = GlobalType { val_type: ValType::I32, mutable: true, shared: false };
    let elements = Elements::Functions(linker.table.into());
    let mut module = Module::new();
    module.section(&types).section(&imports).section(&functions).section(TableSection::new().table(table));
    module.section(MemorySection::new().memory(memory));
    module.section(GlobalSection::new().global(stack_pointer, &ConstExpr::i32_const(STACK as i32)));
    module.section(&exported).section(ElementSection::new().active(None, &ConstExpr::i32_const(1), elements));
    module.section(&code).section(&data);
    for section in libraries.iter().flat_map(|library| &library.worlds) {
        module.section(section);
    }
    Ok(module.finish())
}

/// Applies every library's relocations, and then calls its constructors.
fn initialize(libraries: &[Library], moved: &[Moved]) -> Function {
    let mut function = Function::new([]);
    for names in [&["__wasm_apply_data_relocs"][..], &["_initialize", "__wasm_call_ctors"]] {
        for (library, moved) in libraries.iter().zip(moved).rev() {
            if let Some(index) = names.iter().find_map(|name| library.export(name, ExternalKind::Func)) {
                function.instructions().call(moved.functions[index as usize]);
            }
        }
    }
    function.instructions().end();
    function
}

impl<'a> Linker<'a> {
    fn lay_out(
        libraries: &'a [Library<'a>],
        types: &mut TypeSection,
        outer: &mut ImportSection,
    ) -> Result<Self> {
        let (mut bases, mut imports) = (Vec::new(), HashMap::new());
        let mut next = Base { memory: STACK, table: 1, ..Base::default() };
        for library in libraries {
            next.memory = next.memory.next_multiple_of(library.memory_alignment);
            next.ty = types.len();
            bases.push(next);
            RoundtripReencoder
                .parse_type_section(types, library.types.clone().ok_or("a library has no types")?)?;
            for Import { module, name, ty } in &library.imports {
                if let (TypeRef::Func(ty), true) = (ty, *module != "env" && !module.starts_with(LEFT_OUT)) {
                    let add = || outer.import(module, name, EntityType::Function(next.ty + ty)).len() - 1;
                    imports.entry((*module, *name)).or_insert_with(add);
                }
            }
            next.memory += library.memory_size;
            next.table += library.table_size;
            next.function += library.functions.len() as u32;
        }
        bases.iter_mut().for_each(|base| base.function += outer.len());
        let heap = next.memory.next_multiple_of(16);
        Ok(Self {
            libraries,
            bases,
            heap: (heap, (heap + PAGE).next_multiple_of(PAGE)),
            imports,
            table: vec![0; next.table as usize - 1],
            pointers: HashMap::new(),
            next_function: next.function + outer.len(),
            traps: Vec::new(),
        })
    }

    fn function(&self, name: &str) -> Option<u32> {
        self.libraries.iter().zip(&self.bases).find_map(|(library, base)| {
            let own = library.export(name, ExternalKind::Func)?.checked_sub(library.imported_functions)?;
            Some(base.function + own)
        })
    }

    fn function_for(&self, library: usize, name: &str) -> Option<u32> {
        self.function(&format!("{WRAP}{name}")).filter(|_| library == 0).or_else(|| self.function(name))
    }

    fn functions_of(&mut self, at: usize) -> Moved {
        let (library, base, mut functions) = (&self.libraries[at], self.bases[at], Vec::new());
        for Import { module, name, ty } in &library.imports {
            let TypeRef::Func(ty) = ty else { continue };
            let found = match *module {
                "env" => self.function_for(at, name),
                _ => self.imports.get(&(*module, *name)).copied(),
            };
            functions.push(found.unwrap_or_else(|| {
                self.traps.push(base.ty + ty);
                self.next_function += 1;
                self.next_function - 1
            }));
        }
        functions.extend((base.function..).take(library.functions.len()));
        Moved { ty: base.ty, functions, globals: Vec::new() }
    }

    fn globals_of(&mut self, at: usize) -> Result<Vec<Option<u32>>> {
        let (library, base, mut globals) = (&self.libraries[at], self.bases[at], Vec::new());
        for import in library.imports.iter().filter(|import| matches!(import.ty, TypeRef::Global(_))) {
            globals.push(match (import.module, import.name) {
                ("env", "__stack_pointer") => None,
                ("env", "__memory_base") => Some(base.memory),
                ("env", "__table_base") => Some(base.table),
                ("GOT.mem", name) => Some(self.address(name)?),
                ("GOT.func", name) => Some(self.pointer(at, name)?),
                (module, name) => return Err(format!("nothing has `{module}.{name}`").into()),
            });
        }
        library.add_own_globals(&mut globals)?;
        Ok(globals)
    }

    fn address(&self, name: &str) -> Result<u32> {
        let of_library = |(library, base): (&Library, &Base)| Some(base.memory + library.data_offset(name)?);
        Ok(match name {
            "__stack_low" => 0,
            "__stack_high" => STACK,
            "__heap_base" => self.heap.0,
            "__heap_end" => self.heap.1,
            _ => self
                .libraries
                .iter()
                .zip(&self.bases)
                .find_map(of_library)
                .ok_or(format!("nothing has `{name}`"))?,
        })
    }

    fn pointer(&mut self, library: usize, name: &str) -> Result<u32> {
        let function = self.function_for(library, name).ok_or(format!("nothing has `{name}`"))?;
        Ok(*self.pointers.entry(function).or_insert_with(|| {
            self.table.push(function);
            self.table.len() as u32
        }))
    }
}

type Reencoded<T> = std::result::Result<T, reencode::Error<Infallible>>;

impl Reencode for Moved {
    type Error = Infallible;

    fn type_index(&mut self, index: u32) -> Reencoded<u32> {
        Ok(self.ty + index)
    }

    fn function_index(&mut self, index: u32) -> Reencoded<u32> {
        Ok(self.functions[index as usize])
    }

    fn instruction<'a>(&mut self, operator: Operator<'a>) -> Reencoded<Instruction<'a>> {
        Ok(match operator {
            Operator::GlobalGet { global_index } => match self.globals[global_index as usize] {
                Some(address) => Instruction::I32Const(address as i32),
                None => Instruction::GlobalGet(0),
            },
            // Only the start function sets any other, and that has been worked out already.
            Operator::GlobalSet { global_index } if self.globals[global_index as usize].is_some() => {
                Instruction::Unreachable
            }
            Operator::GlobalSet { .. } => Instruction::GlobalSet(0),
            other => reencode::utils::instruction(self, other)?,
        })
    }
}
