//! What a config lacks while some of its code is being compiled.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use flatrun_kernel::setup::{Program, grants, grants_any};
use parking_lot::RwLock;

use super::programs::Programs;
use super::{Component, Deployment};

pub(super) struct Unfinished {
    /// The programs and plugins that are being compiled.
    pub compiling: Vec<String>,
    /// The programs that cannot run until then.
    pub waiting: BTreeSet<String>,
    /// What comes back into force if the config turns out not to load.
    pub before: Option<Arc<Deployment>>,
    /// Why it does not load, where there was nothing before it.
    pub dead_end: RwLock<Option<String>>,
}

impl Unfinished {
    /// `plugins` are those that are being compiled.
    pub fn of(
        programs: &Programs,
        compiled: &HashMap<String, Arc<Component>>,
        plugins: Vec<String>,
        before: Option<Arc<Deployment>>,
    ) -> Option<Self> {
        let is_to_come = |program: &&Arc<Program>| !compiled.contains_key(&program.digest);
        let may_use = |program: &Program, plugin: &String| {
            grants(&program.allow, plugin) || grants_any(&program.allow, &format!("{plugin}_"))
        };
        let name = |program: &Arc<Program>| program.name.clone();
        let waiting = programs
            .seated()
            .filter(|program| is_to_come(program) || plugins.iter().any(|plugin| may_use(program, plugin)));
        let waiting = waiting.map(name).collect();
        let compiling: Vec<_> = programs.seated().filter(is_to_come).map(name).chain(plugins).collect();
        (!compiling.is_empty()).then(|| Self { compiling, waiting, before, dead_end: RwLock::default() })
    }
}
