//! A program that is linked, and an instance of it, which serves one run.

use std::sync::atomic::AtomicBool;

use flatrun_kernel::program::{Env, Outcome};
use wasmtime::{Engine, Result, Store, component};

use super::bindings::{Program, ProgramPre};
use super::guest::Guest;
use super::{lift, lower, script};

/// A program that needs only a store to run.
pub(super) struct Linked {
    code: Code,
    /// Set once it is known that its instances cannot be made before their runs.
    pub must_start_in_its_run: AtomicBool,
}

pub(super) enum Code {
    Component(ProgramPre<Guest>),
    Script(script::Linked),
}

/// An instance on which nothing has been called.
pub(super) enum Instance {
    Component(Program),
    Script(component::Instance, component::ComponentExportIndex),
}

impl Linked {
    pub fn new(code: Code) -> Self {
        Self { code, must_start_in_its_run: AtomicBool::new(false) }
    }

    pub fn engine(&self) -> &Engine {
        match &self.code {
            Code::Component(program) => program.engine(),
            Code::Script(script) => script.pre.engine(),
        }
    }

    pub fn instantiate(&self, store: &mut Store<Guest>) -> Result<Instance> {
        Ok(match &self.code {
            Code::Component(program) => Instance::Component(program.instantiate(store)?),
            Code::Script(script) => Instance::Script(script.pre.instantiate(store)?, script.call),
        })
    }
}

impl Instance {
    pub fn run(self, store: &mut Store<Guest>, env: &Env) -> Result<Outcome> {
        match self {
            Self::Component(program) => program.call_run(store, &lower::env(env)).map(lift::outcome),
            Self::Script(instance, call) => script::run(store, instance, call, env),
        }
    }
}
