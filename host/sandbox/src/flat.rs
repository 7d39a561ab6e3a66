//! Refuses what is not a flat program, without compiling it.

use wasmparser::{
    CanonicalFunction, CanonicalOption, ComponentDefinedType, ComponentExternalKind, ComponentType,
    ComponentTypeDeclaration, ComponentTypeRef, InstanceTypeDeclaration, Parser, Payload, TypeBounds,
};

use super::world::{VERSION, our_interface, version_numbers};
use super::{LoadError, wasi};

const ASYNC: &str = "an async function";

/// What the checks need to know of a component.
#[derive(Default)]
struct Outline<'a> {
    imports: Vec<&'a str>,
    exports: Vec<(&'a str, ComponentExternalKind)>,
    /// Describes the first async construct, in the component or in any nested one.
    suspends: Option<&'static str>,
}

/// The order of the checks picks the most useful message: a wrong version or world also causes wrong imports.
pub(super) fn check(component: &[u8]) -> Result<(), LoadError> {
    let Outline { imports, exports, suspends } = outline(component)?;
    let exported = || exports.iter().map(|(name, _)| *name);
    imports.iter().copied().chain(exported()).try_for_each(check_version)?;
    if !exports.contains(&("run", ComponentExternalKind::Func)) {
        return Err(LoadError::OtherWorld { exports: exported().map(str::to_owned).collect() });
    }
    let refused: Vec<_> = imports.into_iter().filter(|name| !is_offered(name)).map(str::to_owned).collect();
    match suspends {
        Some(what) => Err(LoadError::NotFlat { what, imports: refused }),
        None if refused.is_empty() => Ok(()),
        None => Err(LoadError::Imports(refused)),
    }
}

fn check_version(name: &str) -> Result<(), LoadError> {
    let Some((_, version)) = our_interface(name).filter(|(_, version)| *version != VERSION) else {
        return Ok(());
    };
    let release = version.split(['-', '+']).next().unwrap_or(version);
    let shown = version.escape_debug().to_string();
    Err(match version {
        "" => LoadError::UnknownVersion("no version".to_owned()),
        _ if version_numbers(release) > version_numbers(VERSION) => LoadError::NewerVersion(shown),
        _ => LoadError::UnknownVersion(shown),
    })
}

fn is_offered(name: &str) -> bool {
    matches!(our_interface(name), Some(("types" | "snapshot", _))) || wasi::interface(name).is_some()
}

fn outline(component: &[u8]) -> wasmparser::Result<Outline<'_>> {
    let mut outline = Outline::default();
    let mut depth = 0_usize;
    for payload in Parser::new(0).parse_all(component) {
        match payload? {
            Payload::Version { .. } => depth += 1,
            Payload::End(_) => depth -= 1,
            Payload::ComponentImportSection(imports) if depth == 1 => {
                for import in imports {
                    let import = import?;
                    // A world's `use` only names a type. The host supplies nothing for it.
                    if !matches!(import.ty, ComponentTypeRef::Type(TypeBounds::Eq(_))) {
                        outline.imports.push(import.name.name);
                    }
                }
            }
            Payload::ComponentExportSection(exports) if depth == 1 => {
                for export in exports {
                    let export = export?;
                    outline.exports.push((export.name.name, export.kind));
                }
            }
            Payload::ComponentTypeSection(types) => {
                for ty in types {
                    outline.suspends = outline.suspends.or(type_suspends(&ty?));
                }
            }
            Payload::ComponentCanonicalSection(functions) => {
                for function in functions {
                    outline.suspends = outline.suspends.or(is_async(&function?).then_some(ASYNC));
                }
            }
            _ => {}
        }
    }
    Ok(outline)
}

fn type_suspends(ty: &ComponentType<'_>) -> Option<&'static str> {
    match ty {
        ComponentType::Defined(ComponentDefinedType::Stream(_)) => Some("a `stream` type"),
        ComponentType::Defined(ComponentDefinedType::Future(_)) => Some("a `future` type"),
        ComponentType::Func(func) => func.async_.then_some(ASYNC),
        ComponentType::Component(members) => members.iter().find_map(|member| match member {
            ComponentTypeDeclaration::Type(ty) => type_suspends(ty),
            _ => None,
        }),
        ComponentType::Instance(members) => members.iter().find_map(|member| match member {
            InstanceTypeDeclaration::Type(ty) => type_suspends(ty),
            _ => None,
        }),
        ComponentType::Defined(_) | ComponentType::Resource { .. } => None,
    }
}

/// The rarer async built-ins are left to the engine, which has them turned off.
fn is_async(function: &CanonicalFunction) -> bool {
    match function {
        CanonicalFunction::Lift { options, .. } | CanonicalFunction::Lower { options, .. } => {
            options.contains(&CanonicalOption::Async)
        }
        CanonicalFunction::TaskReturn { .. }
        | CanonicalFunction::WaitableSetNew
        | CanonicalFunction::ThreadYield { .. } => true,
        _ => false,
    }
}
