//! Names in the config that match no executor. They are no error, since a worker or an embedder may yet bring one.

use std::collections::BTreeMap;

use flatrun_config::Config;
use flatrun_kernel::setup::{Approval, entry_for};

use super::Entry;

/// A name within this many edits of an executor's is taken for a slip.
const MOST_EDITS: usize = 2;

/// Says what is wrong with each such name. A slip must not lift an approval, so the executor that was meant asks.
pub(super) fn check(config: &Config, entries: &mut BTreeMap<String, Entry>) -> Vec<String> {
    let mut notes = Vec::new();
    for (name, set) in &config.executors {
        if is_known(entries, name) {
            continue;
        }
        let mut note = format!("[executor.{name}] names no executor or declared task");
        let meant = nearest(entries, name).filter(|meant| !config.executors.contains_key(meant));
        if let Some(meant) = meant {
            note += &format!("; did you mean `{meant}`?");
            let rules = entries.get_mut(&meant).map(|entry| &mut entry.rules);
            let guards = matches!(set.approval, Some(Approval::Ask | Approval::Deny));
            if let Some(rules) = rules.filter(|rules| guards && rules.approval == Approval::Allow) {
                rules.approval = Approval::Ask;
                note += " That one asks for approval meanwhile";
            }
        }
        notes.push(note);
    }
    for (mapper, pattern) in config.mappers.iter().flat_map(|it| it.allow.iter().map(move |name| (it, name)))
    {
        // Only a pattern that ends in its one `*` is simple enough to judge.
        let is_right = match pattern.split_once('*') {
            Some((start, "")) => {
                entry_for(entries, start).is_some() || entries.keys().any(|it| it.starts_with(start))
            }
            Some(_) => true,
            None => is_known(entries, pattern),
        };
        if let Some(meant) = nearest(entries, pattern).filter(|_| !is_right) {
            let mapper = &mapper.name;
            notes.push(format!(
                "`{pattern}` in the `allow` of `{mapper}` names no executor; did you mean `{meant}`?"
            ));
        }
    }
    notes
}

/// Any member of a family counts, unless it is that of a worker which has declared its tasks.
fn is_known(entries: &BTreeMap<String, Entry>, name: &str) -> bool {
    let has_tasks = |family: &str| {
        entries.keys().any(|member| member != family && member.starts_with(family.trim_end_matches('*')))
    };
    entry_for(entries, name).is_some_and(|(key, entry)| match key == name {
        true => !entry.is_former_task,
        false => entry.rules.worker.is_none() || !has_tasks(key),
    })
}

fn nearest(entries: &BTreeMap<String, Entry>, name: &str) -> Option<String> {
    let others = entries.iter().filter(|(_, entry)| !entry.is_former_task);
    // Short names are all close to each other.
    let scored = others.map(|(other, _)| (strsim::osa_distance(name, other), other));
    let (_, nearest) = scored.filter(|(edits, _)| *edits <= MOST_EDITS.min(name.len() / 3)).min()?;
    Some(nearest.clone())
}
