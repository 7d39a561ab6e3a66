//! Decides which protected paths one tool may read or change, given its grants in the config.
//!
//! A path is protected if it usually holds secrets, such as `.env`, or is run unasked, such as a git hook.
//! `flatrun_kernel::protected` has the rules for names, and this module adds what the file system shows.

use std::path::{Path, PathBuf};

use flatrun_kernel::protected::{GIT_HEAD, Protection, is_git_setting};

use super::linked::{leading_links, linked, resolved};

#[derive(Default)]
pub struct PathGuard {
    /// Each granted path, and whether it may be written.
    grants: Vec<(PathBuf, bool)>,
    linked: Vec<(PathBuf, Protection)>,
    /// Links such as `.claude`, each with its target.
    leading_links: Vec<(PathBuf, PathBuf)>,
}

impl PathGuard {
    /// The paths are absolute, and need not exist.
    pub fn new(granted: impl IntoIterator<Item = (PathBuf, bool)>) -> Self {
        let mut guard = Self::default();
        for (path, writable) in granted {
            // A grant of a link covers both the link and its target.
            let link = path.parent().zip(path.file_name()).map(|(folder, name)| resolved(folder).join(name));
            guard.grants.extend(link.into_iter().chain([resolved(&path)]).map(|path| (path, writable)));
            if path.is_dir() {
                guard.linked.extend(linked(&path));
                guard.leading_links.extend(leading_links(&path));
            }
        }
        // A path that is not a link was added twice.
        guard.grants.dedup();
        guard
    }

    /// The targets of protected links, and the paths that a repository's config makes git run or read.
    #[cfg(target_os = "linux")]
    pub fn linked(&self) -> impl Iterator<Item = &PathBuf> {
        self.linked.iter().map(|(path, _)| path)
    }

    #[cfg(target_os = "linux")]
    pub fn has_grant_within(&self, folder: &Path) -> bool {
        self.grants.iter().any(|(grant, _)| grant.starts_with(folder))
    }

    pub fn may_read(&self, path: &Path, is_folder: bool) -> bool {
        !self.protection(path, is_folder, false).holds_secrets
    }

    /// Why `path` may not be changed or removed, if there is a reason.
    pub fn against_change(&self, path: &Path, is_folder: bool) -> Protection {
        self.protection(path, is_folder, true)
    }

    /// A protection holds only if it holds under every grant that contains the path. A path outside all
    /// grants is judged by its whole name.
    fn protection(&self, path: &Path, is_folder: bool, to_write: bool) -> Protection {
        let through = |grant: &Path| {
            let mut found = Protection::of(path, grant);
            if is_folder {
                // A folder holds secrets if a file inside it would, even if the folder is named `.env` or
                // `secrets.json`.
                found.holds_secrets = Protection::of(&path.join("_"), grant).holds_secrets;
            }
            found.runs_by_itself |=
                path.ancestors().take_while(|it| *it != grant).any(is_setting_of_bare_repository);
            let is_reached = |to: &Path| path.starts_with(to) && !grant.starts_with(to);
            let of_targets = self.linked.iter().filter(|(to, _)| is_reached(to)).map(|(_, it)| *it);
            let by_other_names = self.leading_links.iter().filter_map(|(link, to)| {
                let through_link = |path: &Path| Some(link.join(path.strip_prefix(to).ok()?));
                Some(Protection::of(&through_link(path)?, through_link(grant).as_deref().unwrap_or(grant)))
            });
            for more in of_targets.chain(by_other_names) {
                found.runs_by_itself |= more.runs_by_itself;
                found.holds_secrets |= more.holds_secrets;
            }
            found
        };
        let grants = self
            .grants
            .iter()
            .filter(|(grant, writable)| path.starts_with(grant) && (*writable || !to_write));
        let both = |one: Protection, other: Protection| Protection {
            runs_by_itself: one.runs_by_itself && other.runs_by_itself,
            holds_secrets: one.holds_secrets && other.holds_secrets,
        };
        grants.map(|(grant, _)| through(grant)).reduce(both).unwrap_or_else(|| through(Path::new("/")))
    }
}

fn is_setting_of_bare_repository(path: &Path) -> bool {
    path.file_name().and_then(|name| name.to_str()).is_some_and(is_git_setting)
        && !path.iter().any(|name| name == ".git")
        && path.with_file_name(GIT_HEAD).symlink_metadata().is_ok_and(|it| !it.is_dir())
}
