//! Stores the code that imported sessions run in place of replaceable mappers.

use std::collections::BTreeSet;

use flatrun_kernel::adoptions::{Adoption, Adoptions, Change};
use flatrun_kernel::error::Result;
use flatrun_kernel::names::CHILD_MARK;
use flatrun_kernel::state::Tables;

use crate::deploy::adoptions::{stored_adoptions, write_change, write_owned_code};
use crate::history::Task;

pub(super) struct Imported {
    changes: Vec<(Change, Option<Adoption>)>,
    digests: BTreeSet<String>,
    tables: Tables,
}

impl Imported {
    /// A pattern is kept only in a store that has no sessions or adoptions, since it could change what others run.
    /// Elsewhere each session gets an adoption of its own, unless it would run that code anyway.
    pub fn new(task: &Task, exported: &Adoptions, sessions: &[String], is_empty: bool) -> Result<Self> {
        let stored = stored_adoptions(task.store())?;
        let roots = sessions.iter().filter(|session| !session.contains(CHILD_MARK));
        let is_stored = |own: &Adoption| {
            let found = stored.find(&own.program, &own.sessions, None);
            found.is_some_and(|it| {
                (&it.digest, &it.owner, &it.posts_to) == (&own.digest, &own.owner, &own.posts_to)
            })
        };
        let adoptions = match is_empty && stored.iter().next().is_none() {
            true => Vec::from_iter(exported.iter().cloned()),
            false => roots.flat_map(|root| exported.of_session(root)).filter(|own| !is_stored(own)).collect(),
        };
        let digests = adoptions.iter().flat_map(Adoption::digests).cloned().collect();
        let with_before = |own: Adoption| {
            let before = stored.get(&own.program, &own.sessions).cloned();
            (Change::to(own), before)
        };
        Ok(Self {
            changes: adoptions.into_iter().map(with_before).collect(),
            digests,
            tables: Tables::default(),
        })
    }

    /// Given each blob of the export.
    pub fn store_code(&mut self, task: &Task, digest: &str, bytes: &[u8]) -> Result<()> {
        if !self.digests.remove(digest) {
            return Ok(());
        }
        let adoptions = self.changes.iter().flat_map(|(change, _)| &change.adoption);
        for owner in adoptions.filter(|it| it.digests().any(|own| own == digest)).flat_map(|it| &it.owner) {
            write_owned_code(owner, digest, bytes.len(), &mut self.tables);
        }
        let blob = Tables { blobs: [(digest.to_owned(), bytes.to_vec())].into(), ..Tables::default() };
        task.check_write(task.runtime.deployer.journal.append(&[], blob))
    }

    /// Called before any of the sessions can run.
    pub fn put_in_force(mut self, task: &Task, actor: &str) -> Result<()> {
        if self.changes.is_empty() {
            return Ok(());
        }
        let write = |(change, before): &(Change, Option<Adoption>)| {
            write_change(change, before.as_ref(), actor, &mut self.tables)
        };
        let (records, deployer) = (Vec::from_iter(self.changes.iter().map(write)), &task.runtime.deployer);
        task.check_write(deployer.journal.append(&records, self.tables))?;
        deployer.adoptions.catch_up(task.store())
    }
}
