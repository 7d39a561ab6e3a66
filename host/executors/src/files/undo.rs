//! Restores files to their state before a series of changes. It restores all of them or none.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use flatrun_config::{Config, Source};
use flatrun_kernel::attempt::Attempt;
use flatrun_kernel::digest;
use flatrun_kernel::record::{FileChange, Replaced};
use rustix::fs::{AtFlags, unlinkat};

use super::Fallible;
use super::disk::{self, Lock};
use super::grants::{Grants, path_failure, refused};
use crate::off_limits::OffLimits;
use crate::resolve::Purpose;

const LOCK_TIMEOUT: Duration = Duration::from_secs(30);

/// A planned undo. The journal may have been imported, so each path in it is checked against the current
/// grants.
pub struct Reversals {
    tables: Vec<Grants>,
    pub files: Vec<Reversal>,
    /// The folders that the changes created, innermost first.
    folders: Vec<String>,
}

pub struct Reversal {
    pub path: String,
    now: Option<Vec<u8>>,
    /// The content to restore, or `None` if the file did not exist.
    pub then: Option<Vec<u8>>,
}

impl Reversals {
    /// `changes` are newest first. The error names each file that cannot be put back.
    pub fn plan(
        (config, off_limits, cwd): (&Config, &OffLimits, &Path),
        changes: &[FileChange],
        blob: impl Fn(&str) -> Option<Vec<u8>>,
    ) -> Result<Self, String> {
        let tables = config.plugins.values().filter(|table| table.component == Source::FILES);
        let tables = tables.map(|table| Grants::new(table, off_limits, cwd).by_host_paths()).collect();
        let folders = changes.iter().flat_map(|change| change.new_folders.iter().rev().cloned()).collect();
        let mut plan = Self { tables, files: Vec::new(), folders };
        let (mut by_file, mut errors) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
        changes.iter().for_each(|change| by_file.entry(&change.path).or_default().push(change));
        for (path, changes) in by_file {
            let read = |found| disk::read_any(&found).map_err(|error| refused(path, error));
            let was_made = changes.iter().any(|change| change.before.is_none());
            let purpose = if was_made { Purpose::UndoCreate } else { Purpose::Create };
            let reversal = plan.find(path, purpose).and_then(read).map_err(message_of).and_then(|now| {
                let then = reversed(now.clone(), changes, &blob).map_err(|why| format!("{path}: {why}"))?;
                Ok(Reversal { path: path.clone(), now, then })
            });
            match reversal {
                Ok(reversal) => plan.files.extend((reversal.now != reversal.then).then_some(reversal)),
                Err(why) => errors.push(why),
            }
        }
        if errors.is_empty() { Ok(plan) } else { Err(errors.join("; ")) }
    }

    /// After a failure, it reverts the files that it had already restored.
    pub fn carry_out(&self) -> Result<(), String> {
        for (done, file) in self.files.iter().enumerate() {
            if let Err(why) = self.replace(&file.path, &file.now, &file.then) {
                let stuck =
                    self.files[..done].iter().filter(|it| self.replace(&it.path, &it.then, &it.now).is_err());
                let stuck: Vec<_> =
                    stuck.map(|file| format!("; {} is put back all the same", file.path)).collect();
                return Err(message_of(why) + &stuck.concat());
            }
        }
        for found in self.folders.iter().filter_map(|folder| self.find(folder, Purpose::Rename).ok()) {
            let _kept_unless_empty = unlinkat(&*found.folder.file, &found.name, AtFlags::REMOVEDIR);
        }
        Ok(())
    }

    fn replace(&self, path: &str, from: &Option<Vec<u8>>, to: &Option<Vec<u8>>) -> Fallible<()> {
        let mut found = self.find(path, if to.is_none() { Purpose::UndoCreate } else { Purpose::Create })?;
        let written = disk::make_folders(&mut found).and_then(|_| {
            let began = std::time::Instant::now();
            let _lock = Lock::take(&found, || began.elapsed() > LOCK_TIMEOUT)?;
            disk::replace(&found, from.as_deref(), to.as_deref())
        });
        written.map_err(|error| refused(path, error))
    }

    fn find(&self, path: &str, purpose: Purpose) -> Fallible<crate::resolve::Resolved> {
        let none = Err(path_failure(path, "the config no longer grants it to the file tools"));
        let found =
            self.tables.iter().map(|table| table.find(path, purpose)).reduce(Result::or).unwrap_or(none)?;
        // If a link has replaced the file, the path now leads to some other file.
        (found.path() == Path::new(path)).then_some(found).ok_or_else(|| path_failure(path, CHANGED))
    }
}

const CHANGED: &str = "it has changed since";

fn reversed(
    mut bytes: Option<Vec<u8>>,
    mut changes: Vec<&FileChange>,
    blob: impl Fn(&str) -> Option<Vec<u8>>,
) -> Result<Option<Vec<u8>>, &'static str> {
    let now = bytes.as_deref().map(digest);
    // The file is as it was before all the changes, so someone has already undone them.
    if changes.last().is_some_and(|it| it.before == now)
        && !changes.iter().any(|it| Some(&it.after) == now.as_ref())
    {
        return Ok(bytes);
    }
    while !changes.is_empty() {
        let now = bytes.as_deref().map(digest);
        // Match by digest and not by order, since two sessions may record their changes in the same
        // millisecond.
        let next =
            changes.iter().position(|change| now.as_ref() == Some(&change.after) || now == change.before);
        let change = changes.remove(next.ok_or(CHANGED)?);
        // This change was never made, or has been undone.
        if now == change.before {
            continue;
        }
        let Some(before) = &change.before else {
            bytes = None;
            continue;
        };
        let Replaced { head, blob: name, tail } =
            change.replaced.as_ref().ok_or("what it held was a secret, which the store does not keep")?;
        let old = bytes.as_deref().and_then(|new| {
            Some([new.get(..*head)?, &blob(name)?, new.get(new.len().checked_sub(*tail)?..)?].concat())
        });
        bytes = Some(old.filter(|old| digest(old) == *before).ok_or("the store lacks what it held")?);
    }
    Ok(bytes)
}

fn message_of(attempt: Attempt) -> String {
    match attempt {
        Attempt::Failed(failure) => failure.message,
        other => format!("{other:?}"),
    }
}
