//! One load: gather the inputs, make the plan, store what it says, and swap in its snapshot.

use std::borrow::Cow;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use flatrun_config::Config;
use flatrun_kernel::error::Result;
use flatrun_sandbox::Sandbox;

use super::adopted::Adopted;
use super::compiles::{announce, is_slow};
use super::deployment::Snapshot;
use super::files::Files;
use super::plan::{Code, Commit, Inputs, NoPlan, Plan, Prepared, plan};
use super::{Agreement, Component, Deployer, declarations, executors, stored_code};

impl Deployer {
    /// Only a failure of the store is an error. Any other failure leaves a problem, and the old programs.
    pub(super) fn load(&self, config: &mut Config) -> Result<()> {
        self.needs_load.store(false, Ordering::Release);
        let loaded = self.make_plan(config).and_then(|(plan, adopted)| self.apply(plan, &adopted));
        loaded.inspect_err(|_| self.needs_load.store(true, Ordering::Release))
    }

    /// Also returns the row that the plan was made from.
    fn make_plan(&self, config: &mut Config) -> Result<(Plan, Adopted)> {
        let (old, agreement) = (self.snapshot(), self.agreement.as_ref());
        // Read first, so that another host's change during this load causes another load.
        let edition = agreement.map_or(0, Agreement::edition);
        let files = Files::read(self.file.as_deref(), config, &self.writers, &self.sandbox.interpreters);
        let in_use = old.deployment.iter().chain(old.last_complete()).map(|old| &old.config);
        let all_loaded = old.problems.is_empty() && old.pending().is_none();
        self.toolboxes.protect_files(in_use.chain([&files.config]), &files.scripts, all_loaded);
        let adopted = Adopted::read(&*self.store)?;
        let published = agreement.map(|it| it.read(&*self.store, &files.programs)).transpose()?;
        let mut inputs = Inputs { files, adopted, published, edition, prepared: Prepared::default() };
        let plan = loop {
            let planned = plan(&old, &inputs);
            let Inputs { files, prepared, .. } = &mut inputs;
            match planned {
                Ok(plan) => break plan,
                Err(NoPlan::StoreDamaged(error)) => return Err(error),
                Err(NoPlan::NeedsExecutors) => {
                    let of_workers = declarations::entries(&*self.store, &files.config)?;
                    prepared.executors =
                        Some(executors::build(self, &files.config, &files.scripts, of_workers))
                }
                Err(NoPlan::NeedsPeers) => {
                    prepared.has_peers = Some(agreement.map_or(Ok(false), Agreement::has_peers)?);
                }
                Err(NoPlan::NeedsCode { name, digest }) => {
                    let code = if let Some(bytes) = files.code.get(&digest) {
                        self.compile(&old, &name, &digest, bytes.clone())
                    } else if let Some(bytes) =
                        stored_code(&*self.store, &self.sandbox.interpreters, &digest)?
                    {
                        prepared.blobs.insert(digest.clone(), bytes.clone());
                        self.compile(&old, &name, &digest, Cow::Owned(bytes))
                    } else {
                        Code::Missing
                    };
                    prepared.code.insert(digest, code);
                }
            }
        };
        self.compiles.forget_unwanted();
        Ok((plan, inputs.adopted))
    }

    /// Compiles small code now, and starts large code in the background. A built-in's bytes are borrowed.
    fn compile(&self, old: &Snapshot, name: &str, digest: &str, bytes: Cow<'static, [u8]>) -> Code {
        let known = old.deployment.as_ref().and_then(|old| old.components.get(digest));
        let compiled = match (known, bytes) {
            (Some(known), _) => Ok(Arc::clone(known)),
            (None, Cow::Borrowed(builtin)) => Ok(Arc::new(Component::builtin(builtin))),
            (None, _) if self.compiles.has(digest) => match self.compiles.result(digest) {
                Some(compiled) => compiled,
                None => return Code::Compiling,
            },
            (None, bytes) if is_slow(&bytes) && !self.sandbox.is_cached(digest) => {
                if let Err(why) = Sandbox::check(&bytes) {
                    return Code::Refused(why.to_string());
                }
                let patience = announce(name, &bytes, &self.sandbox.interpreters, old.deployment.is_none());
                let sandbox = Arc::clone(&self.sandbox);
                self.compiles.start(digest, move || Component::compile(&sandbox, &bytes).map(Arc::new));
                let Some(compiled) = self.compiles.wait(digest, patience) else { return Code::Compiling };
                compiled
            }
            (None, bytes) => Component::compile(&self.sandbox, &bytes).map(Arc::new),
        };
        compiled.map_or_else(Code::Refused, Code::Loaded)
    }

    fn apply(&self, plan: Plan, adopted: &Adopted) -> Result<()> {
        if let Some(Commit { records, tables }) = plan.publication {
            self.journal.append(&records, tables)?;
        }
        if let Some((agreement, digest)) = self.agreement.as_ref().zip(plan.seen) {
            agreement.set_seen(digest);
        }
        let Commit { records, tables } = plan.adoption;
        if !adopted.commit_if_unchanged(&self.journal, &records, tables)? {
            // Another host adopted something first, so plan again from that.
            self.needs_load.store(true, Ordering::Release);
        } else if let Some(agreement) = &self.agreement {
            agreement.set_stored_problems(plan.stored_problems);
        }
        let mut mappers = plan.snapshot.deployment.iter().flat_map(|it| &it.setup.mappers);
        if mappers.any(|mapper| mapper.replaceable) {
            self.adoptions.catch_up(&*self.store)?;
        }
        plan.warnings.iter().for_each(|problem| tracing::warn!("{problem}"));
        // The old snapshot is dropped after the lock is released, since freeing code takes a while.
        let _old = std::mem::replace(&mut *self.snapshot.write(), Arc::new(plan.snapshot));
        Ok(())
    }
}
