//! Finds paths that have ordinary names but are protected, because a protected link or git's config leads to
//! them.

use std::collections::HashSet;
use std::fs;
use std::path::{Component, Path, PathBuf};

use flatrun_kernel::protected::{Protection, leads_on};

const RUNS_BY_ITSELF: Protection = Protection { runs_by_itself: true, holds_secrets: false };
/// Git follows includes to this depth.
const MAX_INCLUDES: usize = 10;
/// Bounds the search in a large protected folder.
const MAX_ENTRIES: usize = 2000;

/// The targets of the protected links in `folder` and in its protected subfolders, and the paths that its
/// repository's config names. Each path is absolute, has its links resolved as far as it exists, and covers
/// everything below it.
pub fn linked(folder: &Path) -> Vec<(PathBuf, Protection)> {
    let folder = resolved(folder);
    let mut found = Vec::new();
    links_in(&folder, &folder, &mut found, &mut { MAX_ENTRIES });
    let by_git = folder.ancestors().find_map(run_by_git).unwrap_or_default();
    for path in by_git {
        let links = entries(&path).map(|entry| entry.path()).filter(|hook| hook.is_symlink());
        found.extend(links.chain([path]).map(|path| (resolved(&path), RUNS_BY_ITSELF)));
    }
    // A hooks path of "." must not make the whole folder read-only.
    found.retain(|(path, _)| !folder.starts_with(path));
    found
}

/// The links in `folder` whose names are the first part of a protected path, such as `.claude`, each with its
/// target.
pub fn leading_links(folder: &Path) -> Vec<(PathBuf, PathBuf)> {
    let is_leading = |name: &str| name.starts_with('.') && name != ".git" && leads_on(name);
    entries(&resolved(folder))
        .filter(|it| it.file_name().to_str().is_some_and(is_leading) && it.path().is_symlink())
        .map(|entry| (entry.path(), resolved(&entry.path())))
        .collect()
}

fn links_in(at: &Path, top: &Path, found: &mut Vec<(PathBuf, Protection)>, left: &mut usize) {
    for entry in entries(at) {
        let (path, Ok(kind)) = (entry.path(), entry.file_type()) else { continue };
        // Skip `.git`, since `run_by_git` finds what it runs.
        if kind.is_file() || entry.file_name() == ".git" {
            continue;
        }
        let protection = Protection::of(&path, top);
        if protection.is_any() && kind.is_symlink() {
            found.push((resolved(&path), protection));
        } else if protection.runs_by_itself && *left > 0 {
            *left -= 1;
            links_in(&path, top, found, left);
        }
    }
}

/// The entries of `folder` that can be read. It has none if it cannot be listed.
pub fn entries(folder: &Path) -> impl Iterator<Item = fs::DirEntry> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten()
}

/// The top of the working tree that holds `folder`.
pub fn repository_top(folder: &Path) -> Option<&Path> {
    folder.ancestors().find(|it| it.join(".git").exists())
}

/// The hooks and config files that git uses in `tree`, or `None` if that is not the top of a working tree.
fn run_by_git(tree: &Path) -> Option<Vec<PathBuf>> {
    let dot_git = tree.join(".git");
    let own =
        if dot_git.is_dir() { dot_git } else { tree.join(text(&dot_git)?.strip_prefix("gitdir:")?.trim()) };
    let common = text(&own.join("commondir")).map_or_else(|| own.clone(), |path| own.join(path.trim()));
    let mut configs = vec![(common.join("config"), 0), (own.join("config.worktree"), 0)];
    let mut paths = vec![common.join("hooks"), own.join("commondir")];
    let home = std::env::home_dir().unwrap_or_default();
    // The user's global config may set a hooks path for every repository.
    let users = [home.join(".gitconfig"), home.join(".config/git/config")];
    configs.extend(users.into_iter().filter(|path| path.is_file()).map(|path| (path, 0)));
    let mut seen = HashSet::new();
    while let Some((config, depth)) = configs.pop() {
        if depth > MAX_INCLUDES || !seen.insert(resolved(&config)) {
            continue;
        }
        for (key, value) in settings(&text(&config).unwrap_or_default()) {
            let path = value.strip_prefix("~/").map_or_else(|| PathBuf::from(&value), |rest| home.join(rest));
            match key.as_str() {
                "core.hookspath" => paths.push(tree.join(path)),
                "core.fsmonitor" if tree.join(&path).is_file() => paths.push(tree.join(path)),
                "include.path" | "includeif.path" => {
                    configs.push((config.with_file_name("").join(path), depth + 1))
                }
                _ => {}
            }
        }
        paths.push(config);
    }
    Some(paths)
}

/// The settings of a git config as pairs of `section.key` and value. Keys are in lower case and omit any
/// subsection.
pub fn settings(config: &str) -> Vec<(String, String)> {
    let (mut section, mut found) = ("", Vec::new());
    for mut line in config.trim_start_matches('\u{feff}').lines().map(str::trim) {
        if let Some((header, rest)) = line.strip_prefix('[').and_then(|line| line.split_once(']')) {
            (section, line) = (header.split([' ', '.']).next().unwrap_or_default(), rest);
        }
        let Some((key, value)) = line.split_once('=') else { continue };
        let value = match value.trim().strip_prefix('"') {
            Some(quoted) => quoted.split('"').next(),
            None => value.split(['#', ';']).next().map(str::trim),
        };
        let Some(value) = value.filter(|value| !value.is_empty()) else { continue };
        found.push((format!("{section}.{}", key.trim()).to_lowercase(), value.to_owned()));
    }
    found
}

pub fn text(path: &Path) -> Option<String> {
    // Reading a pipe would wait for ever.
    path.is_file().then(|| fs::read(path).ok()).flatten().map(|bytes| String::from_utf8_lossy(&bytes).into())
}

/// Resolves the links in `path`. Unlike `canonicalize`, it works if the end of the path does not exist.
pub fn resolved(path: &Path) -> PathBuf {
    fn walk(mut at: PathBuf, path: &Path, links: &mut u32) -> PathBuf {
        for part in path.components() {
            match part {
                Component::ParentDir => _ = at.pop(),
                Component::CurDir => {}
                part => at.push(part),
            }
            if *links > 0
                && let Ok(target) = fs::read_link(&at)
            {
                *links -= 1;
                at.pop();
                at = walk(at, &target, links);
            }
        }
        at
    }
    walk(PathBuf::new(), path, &mut { super::off_limits::MAX_LINKS })
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;
    use std::process::Command;

    use super::*;

    #[test]
    fn what_links_and_the_git_config_lead_to_is_found() {
        let dir = tempfile::tempdir().unwrap();
        let top = dir.path().canonicalize().unwrap();
        let script = "git init -q . && git config include.path ../team.conf && mkdir -p .git/hooks src && \
                      git config -f team.conf core.hooksPath 'my #hooks'";
        assert!(Command::new("sh").args(["-c", script]).current_dir(&top).status().unwrap().success());
        symlink("../../scripts/check", top.join(".git/hooks/pre-commit")).unwrap();
        symlink("settings/dev", top.join(".env")).unwrap();
        symlink("src", top.join("lib")).unwrap();

        let found = linked(&top);
        let of = |path: &str| found.iter().find(|(each, _)| *each == top.join(path)).map(|(_, it)| *it);
        assert_eq!(["team.conf", "my #hooks", "scripts/check"].map(of), [Some(RUNS_BY_ITSELF); 3]);
        assert!(of("settings/dev").unwrap().holds_secrets);
        assert_eq!(of("src"), None);
        assert!(linked(&top.join("src")).contains(&(top.join("my #hooks"), RUNS_BY_ITSELF)));
    }
}
