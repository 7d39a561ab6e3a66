//! Finds the protected paths that exist now where a command may write.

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

/// What tools fill with other people's files. They are large, and are removed and made again all the time.
#[rustfmt::skip]
pub(super) const NOT_ENTERED: &[&str] = &[
    "node_modules", "target", ".venv", "venv", "site-packages", "__pycache__", ".tox", ".gradle", ".next", ".cache",
];
/// Of a repository's own folder.
const NOT_ENTERED_IN_GIT: &[&str] = &["objects", "lfs", "rr-cache"];
const MAX_ENTRIES: usize = 2_000_000;

/// Where one command runs. All paths are absolute, and only `folder` is known to exist and to hold no link.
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
    /// It keeps its name. A repository's own folder and a link are treated so.
    Pinned,
    ReadOnly,
    Hidden,
}

#[derive(Default)]
pub(super) struct Survey {
    pub paths: BTreeMap<PathBuf, Treatment>,
    /// Those of them that no command may make.
    pub run_by_themselves: Vec<PathBuf>,
    /// Folders that could not be listed. They are hidden, since what they hold is not known.
    pub unlisted: Vec<PathBuf>,
    /// Paths that no command may make, though their names do not say so.
    pub named: Vec<PathBuf>,
}

impl Area {
    /// With links followed. None is within another.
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
        // With each, whether it is a protected folder that is open for the sake of a grant within it.
        let mut to_visit: Vec<_> =
            self.writable().into_iter().filter(|it| it.is_dir()).map(|root| (root, false)).collect();
        if to_visit.iter().any(|(root, _)| root.parent().is_none()) {
            return Err(io::Error::other(
                "the whole of / would be writable; start the session in another folder",
            ));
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
                let (name, is_folder) =
                    (entry.file_name(), entry.file_type().is_ok_and(|kind| kind.is_dir()));
                let name = name.to_string_lossy();
                let is_large =
                    NOT_ENTERED.contains(&&*name) || (is_in_git && NOT_ENTERED_IN_GIT.contains(&&*name));
                let is_entered = is_folder
                    && (!is_large || (name == ".cache" && Some(&folder) == std::env::home_dir().as_ref()));
                if is_folder && !is_entered && !is_in_git {
                    // Git runs in each submodule as it tells the status of the repository around it.
                    for own in submodules.within(&entry.path()).into_iter().map(|tree| tree.join(".git")) {
                        let is_folder = own.symlink_metadata().is_ok_and(|it| it.is_dir());
                        found.judge(&own, guard, is_folder);
                        to_visit.extend(is_folder.then_some((own, false)));
                    }
                }
                if entry.file_type().is_ok_and(|kind| kind.is_symlink())
                    && leads_to_what_runs(&name)
                    && !entry.path().is_file()
                {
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
        // Each link on the way decides where a path leads.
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
    /// One that does not exist is passed over.
    pub fn add(&mut self, path: PathBuf, treatment: Treatment) {
        if path.symlink_metadata().is_ok() {
            let known = self.paths.entry(path).or_insert(treatment);
            *known = treatment.max(*known);
        }
    }

    /// With `stays_open`, what it holds is judged in its place.
    fn judge(&mut self, path: &Path, guard: &PathGuard, stays_open: bool) -> Option<Treatment> {
        let is_folder = path.symlink_metadata().map(|_| path.is_dir()).ok()?;
        let protection = Some(guard.against_change(path, is_folder)).filter(|it| it.is_any())?;
        let is_hidden = !guard.may_read(path, is_folder) && !is_plain_npm_config(path);
        self.run_by_themselves.extend(protection.runs_by_itself.then(|| path.to_owned()));
        // Git must write it, and the settings beside it are read-only.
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

/// A project's own settings for npm, which its builds need.
pub(super) fn is_plain_npm_config(path: &Path) -> bool {
    let text = || crate::linked::text(path).map(|text| text.to_lowercase());
    path.ends_with(".npmrc")
        && text().is_some_and(|text| {
            !["_auth", "password", "key", "@"].iter().any(|it| text.replace("\n@", "").contains(it))
        })
}
