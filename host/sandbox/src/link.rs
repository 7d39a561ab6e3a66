//! Binds a compiled component's imports and its export once, ahead of every run.

use wasmtime::component::types::ComponentItem;
use wasmtime::component::{Component, Linker};

use super::bindings::ProgramPre;
use super::guest::Guest;
use super::{LoadError, reads, wasi, world};

pub(super) fn link(component: &Component) -> Result<ProgramPre<Guest>, LoadError> {
    let linked = linker_for(component).and_then(|linker| linker.instantiate_pre(component));
    let linked = linked.map_err(|error| LoadError::WrongImport(format!("{error:#}")))?;
    ProgramPre::new(linked).map_err(|error| LoadError::WrongRun(format!("{error:#}")))
}

/// The names of the interfaces that a component imports.
pub(super) fn imports(component: &Component) -> Vec<String> {
    let ty = component.component_type();
    let imports = ty.imports(component.engine());
    let interfaces = imports.filter(|(_, import)| matches!(import.ty, ComponentItem::ComponentInstance(_)));
    interfaces.map(|(name, _)| name.to_owned()).collect()
}

/// Each component has a linker of its own, which defines the WASI versions that the component asks for.
pub(super) fn linker_for(component: &Component) -> wasmtime::Result<Linker<Guest>> {
    let engine = component.engine();
    let mut linker = Linker::new(engine);
    linker.allow_shadowing(true);
    for (name, import) in component.component_type().imports(engine) {
        let ComponentItem::ComponentInstance(wanted) = import.ty else { continue };
        if let Some(("snapshot", _)) = world::our_interface(name) {
            reads::define(&mut linker.instance(name)?)?;
        } else if let Some(define) = wasi::interface(name) {
            let mut instance = linker.instance(name)?;
            wasi::stub(&mut instance, name, &wanted, engine)?;
            define(&mut instance)?;
        }
    }
    Ok(linker)
}
