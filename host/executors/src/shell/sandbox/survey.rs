//! Finds the protected paths that exist in the folders where a command may write.

use std::collections::BTreeMap;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use flatrun_kernel::protected::{GIT_HEAD, leads_to_what_runs, may_end_in};
use rustix::fs::{Access, access};
use serde::{Deserialize, Serialize};

use super::git;
use crate::guard::PathGuard;
use crate::linked::resolved;

/// Folders of dependencies and build output. They are large, and tools remove and recreate them all the time.
#[rustfmt::skip]
pub(super) const NOT_ENTERED: &[&str] = &[
    "node_modules", "target", ".venv", "venv", "site-packages", "__pycache__", ".tox", ".gradle", ".next", ".cache",
];
/// The same, inside `.git`.
const NOT_ENTERED_IN_GIT: &[&str] = &["objects", "lfs", "rr-cache"];
const MAX_ENTRIES: usize = 2_000_000;

/// The paths that matter to one command. All are absolute, but only `folder` is known to exist and to contain
/// no link. It is stored as part of the baseline.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Area {
    pub folder: PathBuf,
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
    pub of_plugins: Vec<PathBuf>,
    pub hosts_own: Vec<PathBuf>,
}

/// In order of strictness.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Treatment {
    /// It cannot be moved or removed. This is for `.git` and for links.
    Pinned,
    ReadOnly,
    Hidden,
}

#[derive(Default)]
pub(super) struct Survey {
    pub paths: BTreeMap<PathBuf, Treatment>,
    /// The found paths that git, an editor or a shell would run unasked. No command may create one.
    pub run_by_themselves: Vec<PathBuf>,
    /// Folders that could not be listed. They are hidden, since what they hold is not known.
    pub unlisted: Vec<PathBuf>,
    /// Paths that no command may make, though their names do not say so.
    pub named: Vec<PathBuf>,
}

impl Area {
    /// The writable folders, with links resolved. None is inside another.
    pub fn writable(&self) -> Vec<PathBuf> {
        let mut roots: Vec<_> = self.write.iter().filter_map(|path| path.canonicalize().ok()).collect();
        roots.push(self.folder.clone());
        roots.sort();
        roots.dedup_by(|inner, outer| inner.starts_with(outer));
        roots
    }

    pub fn guard(&self) -> PathGuard {
        let write = self.write.iter().chain([&self.folder]).map(|path| (path.clone(), true));
        PathGuard::new(write.chain(self.read.iter().map(|path| (path.clone(), false))))
    }

    pub fn survey_writable(&self, guard: &PathGuard) -> io::Result<Survey> {
        let (mut found, mut left) = (Survey::default(), MAX_ENTRIES);
        let mut submodules = git::Submodules::default();
        let granted: Vec<_> = self.granted().collect();
        // Each folder comes with whether it is protected, and is entered only because a path inside it is
        // granted.
        let mut to_visit: Vec<_> =
            self.writable().into_iter().filter(|it| it.is_dir()).map(|root| (root, false)).collect();
        if to_visit.iter().any(|(root, _)| root.parent().is_none()) {
            let why = "the whole of / would be writable; start the session in another folder";
            return Err(io::Error::other(why));
        }
        while let Some((folder, is_partly_granted)) = to_visit.pop() {
            let listed = access(&folder, Access::EXEC_OK)
                .map_err(io::Error::from)
                .and_then(|()| fs::read_dir(&folder));
            let entries = match listed {
                Ok(entries) => entries,
                Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                Err(_) => {
                    found.unlisted.push(folder.clone());
                    found.add(folder, Treatment::Hidden);
                    continue;
                }
            };
            let is_in_git = folder.iter().any(|name| name == ".git");
            for entry in entries.flatten() {
                left = left.checked_sub(1).ok_or_else(|| {
                    io::Error::other(format!("the session's folder has over {MAX_ENTRIES} files to check"))
                })?;
                let (name, kind) = (entry.file_name(), entry.file_type().ok());
                let (name, is_folder) = (name.to_string_lossy(), kind.is_some_and(|kind| kind.is_dir()));
                let is_large =
                    NOT_ENTERED.contains(&&*name) || (is_in_git && NOT_ENTERED_IN_GIT.contains(&&*name));
                let is_entered = is_folder
                    && (!is_large || (name == ".cache" && Some(&folder) == std::env::home_dir().as_ref()));
                if is_folder && !is_entered && !is_in_git {
                    // Check submodules even in a skipped folder, since `git status` in the outer repository
                    // runs git in each of them.
                    for own in submodules.within(&entry.path()).into_iter().map(|tree| tree.join(".git")) {
                        let is_folder = own.symlink_metadata().is_ok_and(|it| it.is_dir());
                        found.judge(&own, guard, is_folder);
                        to_visit.extend(is_folder.then_some((own, false)));
                    }
                }
                let is_link = kind.is_some_and(|kind| kind.is_symlink());
                if is_link && leads_to_what_runs(&name) && !entry.path().is_file() {
                    found.run_by_themselves.push(entry.path());
                    found.add(entry.path(), Treatment::Pinned);
                }
                if !is_partly_granted && !may_end_in(&name) {
                    to_visit.extend(is_entered.then(|| (entry.path(), false)));
                    continue;
                }
                let path = entry.path();
                let holds_grant = granted.iter().any(|grant| grant.starts_with(&path) && *grant != path);
                let treatment = found.judge(&path, guard, holds_grant || (is_folder && name == ".git"));
                if is_entered && treatment != Some(Treatment::Hidden) {
                    to_visit.push((path, holds_grant && treatment.is_some()));
                }
            }
        }
        for path in guard.linked() {
            found.judge(path, guard, granted.iter().any(|grant| grant.starts_with(path)));
            found.named.extend(guard.against_change(path, false).runs_by_itself.then(|| path.clone()));
        }
        for path in &self.hosts_own {
            found.add(resolved(path), Treatment::Hidden);
            found.named.push(resolved(path));
        }
        // Pin every name on the way to these paths, since replacing one with a link would redirect the path.
        let ways = self.hosts_own.iter().chain(&self.of_plugins).chain(&self.read).chain(&self.write);
        for step in ways.flat_map(|path| path.ancestors()) {
            if let Some((folder, name)) = step.parent().zip(step.file_name()) {
                found.add(resolved(folder).join(name), Treatment::Pinned);
            }
        }
        Ok(found)
    }

    pub fn granted(&self) -> impl Iterator<Item = PathBuf> {
        self.read.iter().chain(&self.write).map(|path| resolved(path))
    }
}

impl Survey {
    /// Records the stricter of this treatment and any earlier one. A path that does not exist is skipped.
    pub fn add(&mut self, path: PathBuf, treatment: Treatment) {
        if path.symlink_metadata().is_ok() {
            let known = self.paths.entry(path).or_insert(treatment);
            *known = treatment.max(*known);
        }
    }

    /// Records how to treat `path`, if it is protected. With `stays_open` it is only pinned, and the caller
    /// checks its entries one by one.
    fn judge(&mut self, path: &Path, guard: &PathGuard, stays_open: bool) -> Option<Treatment> {
        let is_folder = path.symlink_metadata().map(|_| path.is_dir()).ok()?;
        let protection = Some(guard.against_change(path, is_folder)).filter(|it| it.is_any())?;
        let is_hidden = !guard.may_read(path, is_folder) && !is_plain_npm_config(path);
        self.run_by_themselves.extend(protection.runs_by_itself.then(|| path.to_owned()));
        // Git must be able to write `HEAD`. That is safe, since the settings beside it are read-only.
        if path.ends_with(GIT_HEAD) && !is_hidden && !is_folder {
            return None;
        }
        let mut treatment = if is_hidden { Treatment::Hidden } else { Treatment::ReadOnly };
        if path.is_symlink() && !stays_open {
            self.add(resolved(path), treatment);
        }
        if path.is_symlink() || stays_open {
            treatment = Treatment::Pinned;
        }
        self.add(path.to_owned(), treatment);
        Some(treatment)
    }
}

/// Whether the survey of `root` enters `folder`, going by names alone.
pub(super) fn reaches(root: &Path, folder: &Path) -> bool {
    let is_large = |name: &str| NOT_ENTERED.contains(&name) || NOT_ENTERED_IN_GIT.contains(&name);
    folder.strip_prefix(root).is_ok_and(|way| !way.iter().any(|name| name.to_str().is_some_and(is_large)))
}

/// Whether this is an `.npmrc` with no credentials in it. Builds need such a file.
pub(super) fn is_plain_npm_config(path: &Path) -> bool {
    let text = || crate::linked::text(path).map(|text| text.to_lowercase());
    path.ends_with(".npmrc")
        && text().is_some_and(|text| {
            !["_auth", "password", "key", "@"].iter().any(|it| text.replace("\n@", "").contains(it))
        })
}
