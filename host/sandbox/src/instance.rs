//! A program that is linked, and an instance of it, which serves one run.

use std::sync::atomic::AtomicBool;

use flatrun_kernel::program::{Env, Outcome};
use wasmtime::component::{self, ComponentExportIndex, TypedFunc};
use wasmtime::{Engine, Result, Store, format_err};

use super::bindings::ProgramPre;
use super::guest::Guest;
use super::{lift, lower, script, wit};

/// A program that needs only a store to run.
pub(super) struct Linked {
    pub code: Code,
    /// The most bytes that it may hand the host at once.
    pub most_outcome: usize,
    /// Set once it is known that its instances cannot be made before their runs.
    pub must_start_in_its_run: AtomicBool,
}

pub(super) enum Code {
    /// With its export `run`.
    Component(ProgramPre<Guest>, ComponentExportIndex),
    Script(script::Linked),
}

/// An instance on which nothing has been called.
pub(super) enum Instance {
    Component(component::Func),
    Script(component::Instance, script::Entry),
}

impl Linked {
    pub fn new(code: Code, most_outcome: usize) -> Self {
        Self { code, most_outcome, must_start_in_its_run: AtomicBool::new(false) }
    }

    pub fn engine(&self) -> &Engine {
        match &self.code {
            Code::Component(program, _) => program.engine(),
            Code::Script(script) => script.pre.engine(),
        }
    }

    pub fn instantiate(&self, store: &mut Store<Guest>) -> Result<Instance> {
        Ok(match &self.code {
            Code::Component(program, run) => {
                let run = program.instance_pre().instantiate(&mut *store)?.get_func(store, run);
                Instance::Component(run.ok_or_else(|| format_err!("it has no `run`"))?)
            }
            Code::Script(script) => Instance::Script(script.pre.instantiate(store)?, script.entry.clone()),
        })
    }
}

impl Instance {
    pub fn run(self, store: &mut Store<Guest>, env: &Env) -> Result<Outcome> {
        match self {
            Self::Component(run) => {
                // SAFETY: `ProgramPre::new` has checked that `run` has this type. To check it again for each
                // instance would take a sixth of a small run's time.
                #[allow(unsafe_code)]
                let run = unsafe { TypedFunc::<(&wit::Env,), (wit::Outcome,)>::new_unchecked(run) };
                Ok(lift::outcome(run.call(store, (&lower::env(env),))?.0))
            }
            Self::Script(instance, entry) => script::run(store, instance, &entry, env),
        }
    }
}
