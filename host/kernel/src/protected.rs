//! The paths that tools may not use even inside a granted folder. They are recognized by name alone.

use std::collections::HashSet;
use std::path::{Component, Path};
use std::sync::LazyLock;

use crate::setup::matches;

/// What is kept from tools at one path.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Protection {
    /// Git, an editor, a shell or the like runs it unasked, so it is not made, changed or removed.
    pub runs_by_itself: bool,
    /// It usually holds secrets, so it is not read, changed or removed. A new one may be made.
    pub holds_secrets: bool,
}

/// In these lists `*` stands for any run of characters in one name, and a folder covers all that is in it.
#[rustfmt::skip]
const RUN_BY_THEMSELVES: &[&str] = &[
    // Git, and what its hooks are commonly set to run.
    ".gitconfig", ".config/git", ".gitmodules", ".githooks", ".husky", ".pre-commit-config.yaml",
    "lefthook.yml", "lefthook-local.yml", ".lefthook.yml", ".hg/hgrc", ".hgrc", ".jj/repo/config.toml",
    // Editors and agents.
    ".vscode", "*.code-workspace", ".devcontainer", ".devcontainer.json", ".idea", ".zed", ".helix",
    ".vimrc", ".exrc", ".vim", ".nvim.lua", ".nvimrc", ".lazy.lua", ".config/nvim", ".dir-locals.el",
    ".emacs", ".emacs.d", ".mcp.json", ".claude/settings*.json", ".claude/hooks", ".codex/config.toml",
    ".cursor/mcp.json", ".cursor/hooks.json", ".gemini/settings.json", "flatrun.toml",
    // Shells and logins.
    ".envrc", ".profile", ".bashrc", ".bash_profile", ".bash_login", ".bash_logout", ".bash_aliases",
    ".zshrc", ".zshenv", ".zprofile", ".zlogin", ".zlogout", ".config/fish", ".config/direnv", ".ssh",
    ".config/autostart", ".config/systemd", "library/launchagents", ".npmrc",
];

/// Within a repository's own folder, or that of one of its submodules or worktrees.
const RUN_BY_GIT: &[&str] = &["config", "config.worktree", "commondir", "gitdir", "hooks"];

#[rustfmt::skip]
const HOLD_SECRETS: &[&str] = &[
    ".env", ".env.*", "*.env", ".envrc", ".dev.vars", "*.tfstate", "*.tfstate.backup",
    ".netrc", ".npmrc", ".pypirc", ".pgpass", ".git-credentials", ".vault-token", ".*_history", ".flatrun",
    ".ssh", ".gnupg", ".aws", ".azure", ".kube", ".password-store", ".docker/config.json",
    ".config/gcloud", ".config/gh", ".config/git/credentials", ".config/sops", ".config/rclone",
    ".cargo/credentials", ".cargo/credentials.toml", ".gem/credentials", ".terraform.d/credentials.tfrc.json",
    ".cache/huggingface/token", ".codex/auth.json", ".claude/.credentials.json", ".local/share/keyrings",
    ".mozilla", ".config/google-chrome", ".config/chromium", "library/keychains",
];

/// Secret too, but for those in the folders of `KEYS_FOR_TESTS`.
#[rustfmt::skip]
const KEYS: &[&str] = &[
    "id_rsa", "id_dsa", "id_ecdsa", "id_ed25519", "*.key", "*key.pem", "*private*.pem", "*.p12", "*.pfx",
    "credentials.json", "secrets.json", "secrets.toml", "secrets.yaml", "secrets.yml",
];
#[rustfmt::skip]
const KEYS_FOR_TESTS: &[&str] = &[
    "test", "tests", "__tests__", "spec", "testdata", "fixtures", "node_modules", "site-packages",
];

/// Ends the name of a path that has been set aside. Such a path is no longer run, and keeps its secrets.
pub const SET_ASIDE: &str = ".made-in-sandbox";
/// With this file in it, git takes a folder of any name for a repository.
pub const GIT_HEAD: &str = "HEAD";

/// A file such as `.env.example` shows the form of the secrets, and holds none.
const SAMPLES: &[&str] = &["example", "sample", "template", "dist", "defaults"];

impl Protection {
    /// For `path` as `grant` reaches it. Both are absolute and have no `..`, and `grant` is `path` or a
    /// folder above it. What the grant itself names is allowed. Case is ignored, as some file systems do.
    pub fn of(path: &Path, grant: &Path) -> Self {
        let (mut names, granted) = (names(path), names(grant).len());
        let is_head = path.ends_with(GIT_HEAD) && path != grant && !names.iter().any(|name| name == ".git");
        let runs_by_itself = is_head
            || RUN_BY_THEMSELVES.iter().any(|pattern| is_named(pattern, &names, granted))
            || is_run_by_git(&names[granted.min(names.len())..]);
        names.iter_mut().for_each(|name| name.truncate(first_name(name).len()));
        let last = names.last().map_or("", String::as_str);
        let is_sample = last.split(['.', '-', '_']).any(|part| SAMPLES.contains(&part));
        let is_for_tests = names.iter().skip(granted).any(|name| KEYS_FOR_TESTS.contains(&name.as_str()));
        let is_key = names.len() > granted && KEYS.iter().any(|pattern| matches(pattern, last));
        let without_sample = &names[..names.len() - usize::from(is_sample)];
        let is_listed =
            HOLD_SECRETS.iter().any(|pattern| is_secret(pattern, without_sample, granted, is_sample));
        Self { runs_by_itself, holds_secrets: is_listed || (is_key && !is_for_tests && !is_sample) }
    }

    /// Whether anything is kept from tools.
    pub fn is_any(self) -> bool {
        self.runs_by_itself || self.holds_secrets
    }
}

/// Whether a path that ends in `name` could be protected, where its folder is not. It is quick, for a walk.
pub fn may_end_in(name: &str) -> bool {
    static ENDS: LazyLock<(Vec<&str>, HashSet<&str>)> = LazyLock::new(|| {
        let patterns = [RUN_BY_THEMSELVES, RUN_BY_GIT, HOLD_SECRETS, KEYS, &[".git"]].concat();
        let ends = patterns.into_iter().filter_map(|pattern| pattern.rsplit('/').next());
        (ends.clone().filter(|end| end.contains('*')).collect(), ends.collect())
    });
    let lower = first_name(name).to_lowercase();
    name == GIT_HEAD || ENDS.1.contains(&*lower) || ENDS.0.iter().any(|pattern| matches(pattern, &lower))
}

/// The whole names, with no pattern or folder in them, of what runs by itself.
pub fn names_that_run() -> impl Iterator<Item = &'static str> {
    RUN_BY_THEMSELVES.iter().copied().filter(|name| !name.contains(['*', '/']))
}

/// Whether git runs or follows what has this name in a repository's own folder.
pub fn is_git_setting(name: &str) -> bool {
    RUN_BY_GIT.contains(&name)
}

/// What it was called before it was set aside, as `NAME.made-in-sandbox` or `NAME.2.made-in-sandbox`.
fn first_name(name: &str) -> &str {
    let Some(name) = name.strip_suffix(SET_ASIDE) else { return name };
    name.rsplit_once('.').filter(|(_, count)| count.parse::<u32>().is_ok()).map_or(name, |(name, _)| name)
}

/// Whether a folder of this name is on the way to protected paths, so that its name is what protects them.
pub fn leads_on(name: &str) -> bool {
    let ways = RUN_BY_THEMSELVES.iter().chain(HOLD_SECRETS).filter_map(|pattern| pattern.rsplit_once('/'));
    ways.flat_map(|(way, _)| way.split('/')).chain([".git"]).any(|part| part.eq_ignore_ascii_case(name))
}

/// Whether this name starts a longer path that runs by itself, as `.claude` does.
pub fn leads_to_what_runs(name: &str) -> bool {
    let starts = RUN_BY_THEMSELVES.iter().filter_map(|pattern| Some(pattern.split_once('/')?.0));
    starts.filter(|start| start.starts_with('.')).any(|start| start.eq_ignore_ascii_case(name))
}

fn names(path: &Path) -> Vec<String> {
    let names = path.components().filter(|part| matches!(part, Component::Normal(_)));
    names.map(|name| name.as_os_str().to_string_lossy().to_lowercase()).collect()
}

/// Whether a run of names fits `pattern`, and ends past the first `granted` of them.
fn is_named(pattern: &str, names: &[String], granted: usize) -> bool {
    let length = pattern.split('/').count();
    let from = (granted + 1).saturating_sub(length).min(names.len());
    names[from..]
        .windows(length)
        .any(|run| pattern.split('/').zip(run).all(|(part, name)| matches(part, name)))
}

/// A folder named `.env` is a Python environment, so the patterns for such files hold for the last name alone.
fn is_secret(pattern: &str, names: &[String], granted: usize, ends_in_folder: bool) -> bool {
    if pattern.contains(".env") {
        !ends_in_folder && is_named(pattern, names, granted.max(names.len().saturating_sub(1)))
    } else {
        is_named(pattern, names, granted)
    }
}

/// `.git` itself counts, since as a file or a link it names the folder whose config is used.
fn is_run_by_git(names: &[String]) -> bool {
    let Some(at) = names.iter().rposition(|name| name == ".git") else { return false };
    let is_listed = |name: &String| RUN_BY_GIT.contains(&name.as_str());
    match &names[at + 1..] {
        [] => true,
        // A branch may have any name.
        [first, rest @ ..] if first == "modules" || first == "worktrees" => {
            rest.iter().take_while(|name| *name != "refs").any(is_listed)
        }
        [first, ..] => is_listed(first),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(path: &str, grant: &str) -> (bool, bool) {
        let found = Protection::of(&Path::new("/r").join(path), &Path::new("/r").join(grant));
        (found.runs_by_itself, found.holds_secrets)
    }

    #[test]
    fn what_runs_by_itself_and_what_holds_secrets_are_known_at_any_depth_and_in_any_case() {
        let runs = ".git .git/config a/.GIT/hooks/pre-push .git/modules/a/b/config .git/commondir \
                    .vscode/tasks.json x.code-workspace .config/fish/config.fish a/flatrun.toml bare/HEAD";
        runs.split(' ').for_each(|path| assert_eq!(of(path, ""), (true, false), "{path}"));
        let secret =
            ".env a/.Env.local prod.env .aws/credentials .aws/example tls/server.key key.pem tests/.env";
        secret.split(' ').for_each(|path| assert_eq!(of(path, ""), (false, true), "{path}"));
        assert_eq!(of(".ssh/authorized_keys", ""), (true, true));
        for path in [".envrc.made-in-sandbox", ".ssh.2.made-in-sandbox/a"] {
            assert_eq!(of(path, ""), (false, true), "{path}");
        }
    }

    #[test]
    fn the_files_beside_them_are_open() {
        let open = ".git/index .git/refs/heads/config .git/modules/a/refs/heads/hooks .gitignore src/config \
                    .env.example example.env .env/bin/python .env/bin/example env.rs cacert.pem id_rsa.pub \
                    tests/server.key .github/x.yml .git/HEAD src/head";
        open.split(' ').for_each(|path| assert_eq!(of(path, ""), (false, false), "{path}"));
    }

    #[test]
    fn a_grant_opens_what_it_names_and_no_more() {
        for (path, grant) in [(".env", ".env"), (".git/hooks/x", ".git/hooks"), (".git/config", ".git")] {
            assert_eq!(of(path, grant), (false, false), "{path}");
        }
        assert_eq!(of(".config/git/config", ".config"), (true, false));
        assert_eq!(of(".vscode/.env", ".vscode"), (false, true));
    }
}
