//! Whether a host runs its own programs or those of a shared store, and whether it publishes its own.
//!
//! A host publishes when its files change, and not merely because they differ from the store's.
//! Otherwise two hosts would take turns for ever, and a host with old files would bring them back
//! at each start.

use std::collections::BTreeSet;

use flatrun_kernel::record::Record;
use flatrun_kernel::setup::Program;

use super::{Commit, Inputs, NoPlan};
use crate::deploy::agreement::Published;
use crate::deploy::program_set::{ProgramSet, ProgramSource};

pub(super) struct Choice<'a> {
    /// The programs to run.
    pub wanted: ProgramSet<ProgramSource>,
    /// The publication that this host's files replace, if they do.
    pub publishes: Option<&'a Published>,
    /// See `Plan::seen`.
    pub seen: Option<String>,
    /// Says that the files hold other programs than `wanted`.
    pub warning: Option<String>,
}

pub(super) fn choose<'a>(inputs: &'a Inputs, problems: &mut Vec<String>) -> Result<Choice<'a>, NoPlan> {
    let files = &inputs.files.programs;
    let only_files = || Choice { wanted: files.clone(), publishes: None, seen: None, warning: None };
    let Some(published) = &inputs.published else { return Ok(only_files()) };
    let (host, own) = (&published.host, files.map(|source| source.program.clone()));

    let has_update =
        published.programs.as_ref() != Some(&own) && (host.must_publish || has_changed(published));
    let defers_to_peers = has_update
        && host.is_for_one_command
        && !host.must_publish
        && inputs.prepared.has_peers.ok_or(NoPlan::NeedsPeers)?;
    let tries_to_publish = (has_update && !defers_to_peers) || published.programs.is_none();
    let mut refusals = Vec::new();
    if tries_to_publish {
        for source in files.iter() {
            refusals.extend(inputs.problem(source)?);
        }
    }
    let publishes = tries_to_publish && refusals.is_empty();
    // If nothing is or can be published, selecting from the files reports why they do not load.
    let Some(in_force) = (if publishes { Some(&own) } else { published.programs.as_ref() }) else {
        return Ok(only_files());
    };
    problems.extend(refusals.iter().map(|refusal| format!("{refusal}; the store's programs go on")));
    Ok(Choice {
        wanted: in_force.map(ProgramSource::in_store),
        publishes: publishes.then_some(published),
        seen: (refusals.is_empty() && !defers_to_peers).then(|| published.digests.files.clone()),
        warning: (refusals.is_empty() && *in_force != own).then(|| describe_difference(&own, in_force)),
    })
}

/// Whether this host's files, or its built-ins, are newer than what it has loaded before.
fn has_changed(published: &Published) -> bool {
    let files_changed = match &published.host.seen {
        Some(seen) => *seen != published.digests.files,
        None => !published.ever_had_files,
    };
    // A new build of flatrun publishes its built-ins, but must not bring old files back with them.
    files_changed || (published.is_from_these_files && !published.ever_had_build)
}

/// The record and rows that publish this host's files.
pub(super) fn publication(inputs: &Inputs, published: &Published) -> Commit {
    let own = inputs.files.programs.map(|source| source.program.clone());
    let mut tables = published.digests.rows(&own);
    own.iter().for_each(|program| inputs.store_code(program, &mut tables));
    let programs = own.iter().map(|program| (program.name.clone(), program.digest.clone())).collect();
    Commit { records: vec![Record::ProgramsPublished { programs }], tables }
}

fn describe_difference(own: &ProgramSet<Program>, stored: &ProgramSet<Program>) -> String {
    let is_in = |set: &ProgramSet<Program>, program: &Program| set.iter().any(|other| other == program);
    let differing = own.iter().chain(stored.iter()).filter(|it| !is_in(own, it) || !is_in(stored, it));
    let names = BTreeSet::from_iter(differing.map(|program| format!("`{}`", program.name)));
    let what = match Vec::from_iter(names).join(", ") {
        none if none.is_empty() => "the order of the mappers or the reducer's `sha256`".to_owned(),
        names => names,
    };
    format!(
        "this host's files differ from the store's programs in {what}, and the store's are in force; \
         update the files, or run `flatrun adopt` to put them in force on every host"
    )
}
