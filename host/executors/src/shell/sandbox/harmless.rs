//! Recognizes the files of a new repository, worktree or submodule that cannot make git run anything, and so
//! need not be set aside.

use std::fs;
use std::path::{Component, Path, PathBuf};

use flatrun_kernel::protected::GIT_HEAD;

use super::survey::reaches;
use crate::guard::PathGuard;
use crate::linked::{resolved, settings, text};

/// Settings that `git init`, `git clone`, editors and people commonly write. None names a program.
#[rustfmt::skip]
const SETTINGS: &[&str] = &[
    "core.repositoryformatversion", "core.filemode", "core.bare", "core.logallrefupdates", "core.ignorecase",
    "core.symlinks", "core.precomposeunicode", "core.autocrlf", "extensions.objectformat", "extensions.refstorage",
    "user.name", "user.email", "commit.gpgsign", "init.defaultbranch", "remote.url", "remote.fetch", "branch.remote",
    "branch.merge", "branch.rebase", "branch.vscode-merge-base", "pull.rebase", "pull.ff", "fetch.prune",
    "push.default", "push.autosetupremote", "lfs.repositoryformatversion",
];

pub(super) struct HarmlessCheck<'a> {
    pub guard: &'a PathGuard,
    pub writable: &'a [PathBuf],
}

impl HarmlessCheck<'_> {
    pub fn is_harmless(&self, path: &Path) -> bool {
        let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else { return false };
        let is_in_git_dir = folder.iter().any(|name| name == ".git") || folder.join(GIT_HEAD).is_file();
        let is_of_worktree = folder.parent().is_some_and(|all| all.ends_with("worktrees"));
        let is_sample = |hook: fs::DirEntry| hook.path().extension().is_some_and(|it| it == "sample");
        match name.to_str().unwrap_or_default() {
            _ if path.is_symlink() => false,
            ".git" => path.is_dir() || own_folder(folder).is_some_and(|own| self.is_checked(&own)),
            GIT_HEAD => ["config", "config.worktree", "commondir", "hooks"]
                .map(|name| folder.join(name))
                .iter()
                .all(|part| part.symlink_metadata().is_err() || self.is_harmless(part)),
            "hooks" if is_in_git_dir => fs::read_dir(path).is_ok_and(|all| all.flatten().all(is_sample)),
            "config" if is_in_git_dir => text(path).is_some_and(|text| is_plain_config(&text, folder)),
            "gitdir" => is_of_worktree,
            "commondir" if is_of_worktree && text(path).is_some_and(|text| text.trim_end() == "../..") => {
                self.is_checked(&resolved(&folder.join("../..")))
            }
            _ => false,
        }
    }

    /// Whether later surveys will find the settings in the git folder `own`, and so check and pin them.
    fn is_checked(&self, own: &Path) -> bool {
        self.writable.iter().any(|root| reaches(root, own))
            && self.guard.against_change(&own.join("config"), false).runs_by_itself
            && ["config", "commondir"].iter().any(|name| own.join(name).is_file())
    }
}

/// The git folder that the file `.git` in `tree` points to. Returns `None` if a link created later could
/// redirect it.
fn own_folder(tree: &Path) -> Option<PathBuf> {
    let text = text(&tree.join(".git"))?;
    let named = Path::new(text.strip_prefix("gitdir: ")?.trim_end_matches('\n'));
    let mut own = tree.to_owned();
    let mut parts = named.components().peekable();
    while parts.next_if_eq(&Component::ParentDir).is_some() {
        own.pop();
    }
    own.extend(parts);
    Some(own).filter(|own| resolved(own) == *own && !named.to_string_lossy().contains(['\r', '\0']))
}

/// Whether the config has only harmless settings. Each line must be a bare header or one simple setting, so
/// that git cannot parse it differently.
fn is_plain_config(text: &str, own: &Path) -> bool {
    let is_header = |line: &&str| line.starts_with('[') && line.find(']') == Some(line.len() - 1);
    let mut lines = text.lines().map(str::trim).filter(|line| !line.is_empty() && !is_header(line));
    let is_harmless = |(key, value): &(String, String)| match key.as_str() {
        // A submodule's config points to its working tree, which must point back to it.
        "core.worktree" => own_folder(&resolved(&own.join(value))).is_some_and(|it| it == own),
        key => SETTINGS.contains(&key),
    };
    let settings = settings(text);
    settings.len() == lines.clone().count()
        && lines.all(|line| !line.contains(['[', '\\', '\r', '"']) && !line.contains("::"))
        && settings.iter().all(is_harmless)
}
