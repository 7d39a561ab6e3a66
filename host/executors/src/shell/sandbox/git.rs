//! Keeps git working in a tree with hidden files. It would otherwise fail on each one that it tried to read.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsStr;
use std::fs;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::super::scratch::Scratch;
use crate::linked::{repository_top, resolved};

/// Git is looked up here, since the host's own `PATH` may contain a folder that commands can write.
const SYSTEM_PATH: &str = "/usr/bin:/bin:/usr/local/bin:/run/current-system/sw/bin";
const LINK: u32 = 0o120000;
const SUBMODULE: u32 = 0o160000;

/// An entry of git's index.
#[derive(Debug)]
struct Tracked {
    mode: u32,
    object: String,
    path: PathBuf,
}

/// The submodules of each repository whose index has been read, by the top of its working tree.
#[derive(Default)]
pub(super) struct Submodules(HashMap<PathBuf, Vec<PathBuf>>);

impl Submodules {
    /// The submodules at or below `folder`, including nested ones.
    pub fn within(&mut self, folder: &Path) -> Vec<PathBuf> {
        let (mut found, mut to_visit) =
            (Vec::new(), Vec::from_iter(folder.parent().and_then(repository_top).map(Path::to_owned)));
        while let Some(top) = to_visit.pop() {
            let all = self.0.entry(top).or_insert_with_key(|top| {
                let trees = tracked(top, &[]).into_iter().filter(|it| it.mode == SUBMODULE).map(|it| it.path);
                let is_there = |tree: &PathBuf| resolved(tree) == *tree && tree.join(".git").exists();
                trees.filter(|tree| tree != top && is_there(tree)).collect()
            });
            let inner = all.iter().filter(|tree| tree.starts_with(folder));
            found.extend(inner.clone().cloned());
            to_visit.extend(inner.cloned());
        }
        found
    }
}

/// Copies what git's index holds for each of `paths`, to be mounted in place of the hidden file or folder.
/// This reveals nothing, since any command could get the same from git.
pub(super) fn tracked_copies(paths: &[&Path], scratch: &Scratch) -> io::Result<HashMap<PathBuf, PathBuf>> {
    let (mut by_top, mut copies) = (BTreeMap::<_, Vec<_>>::new(), HashMap::new());
    for &path in paths {
        let Some(top) = path.parent().and_then(repository_top) else { continue };
        by_top.entry(top).or_default().push(path);
    }
    for (top, paths) in by_top {
        let all = tracked(top, &paths);
        for path in paths {
            let within: Vec<_> = all.iter().filter(|it| it.path.starts_with(path)).collect();
            // A file cannot be mounted over a folder, nor a folder over a file.
            let fits =
                |it: &&Tracked| (it.path == path) != path.is_dir() && (path.is_dir() || it.mode != LINK);
            let within: Vec<_> = within.into_iter().filter(|it| it.mode != SUBMODULE).filter(fits).collect();
            if within.is_empty() {
                continue;
            }
            // Name the copy by its content, since a running job may still have an earlier one mounted.
            let copy = scratch
                .join(&format!("git-{:.32}", flatrun_kernel::digest(format!("{within:?}").as_bytes())));
            if copy.exists() || write_copy(top, path, &within, &copy)? {
                copies.insert(path.to_owned(), copy);
            }
        }
    }
    Ok(copies)
}

/// Returns `false` if git lacks one of the objects.
fn write_copy(top: &Path, of: &Path, files: &[&Tracked], copy: &Path) -> io::Result<bool> {
    let staging = tempfile::tempdir_in(copy.parent().unwrap_or(copy))?;
    let root = staging.path().join("copy");
    // Links come last, so that nothing is written through one.
    let (links, plain): (Vec<&Tracked>, Vec<_>) = files.iter().partition(|it| it.mode == LINK);
    for file in plain.into_iter().chain(links) {
        let Some(bytes) = run(top, ["cat-file", "blob", &file.object]) else { return Ok(false) };
        let way = file.path.strip_prefix(of).unwrap_or(Path::new(""));
        let at: PathBuf = root.iter().chain(way).collect();
        if !way.iter().all(|name| name != "..") || at.ancestors().any(Path::is_symlink) {
            return Ok(false);
        }
        fs::create_dir_all(at.parent().unwrap_or(&at))?;
        if file.mode == LINK {
            symlink(OsStr::from_bytes(&bytes), &at)?;
        } else {
            fs::write(&at, bytes)?;
            fs::set_permissions(&at, fs::Permissions::from_mode(file.mode & 0o755))?;
        }
    }
    fs::rename(root, copy).map(|()| true)
}

/// The user's own list of what git ignores.
pub(super) fn own_excludes(top: &Path) -> Option<PathBuf> {
    match run(top, ["config", "--path", "--get", "core.excludesFile"]) {
        Some(path) => Some(top.join(OsStr::from_bytes(path.trim_ascii_end()))),
        None => ignore::gitignore::gitconfig_excludes_path(),
    }
}

/// A pattern for a list of excludes, that matches just `path`.
pub(super) fn pattern(top: &Path, path: &Path) -> Option<String> {
    let relative = path.strip_prefix(top).ok()?.to_string_lossy();
    let escaped =
        relative.chars().flat_map(|each| "*?[\\ ".contains(each).then_some('\\').into_iter().chain([each]));
    Some(format!("/{}", escaped.collect::<String>()))
}

/// With no `paths`, the whole index.
fn tracked(top: &Path, paths: &[&Path]) -> Vec<Tracked> {
    let words = ["ls-files", "--stage", "-z", "--"].map(Path::new).into_iter().chain(paths.iter().copied());
    let entry = |line: &[u8]| {
        let tab = line.iter().position(|&byte| byte == b'\t')?;
        let mut fields = str::from_utf8(&line[..tab]).ok()?.split(' ');
        Some(Tracked {
            mode: u32::from_str_radix(fields.next()?, 8).ok()?,
            object: fields.next()?.to_owned(),
            path: top.join(OsStr::from_bytes(&line[tab + 1..])),
        })
    };
    run(top, words).unwrap_or_default().split(|&byte| byte == 0).filter_map(entry).collect()
}

/// Runs git outside the sandbox, with everything turned off that could make it start another program.
fn run(top: &Path, words: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Option<Vec<u8>> {
    let mut git = Command::new("git");
    git.env_clear().envs(std::env::var_os("HOME").map(|home| ("HOME", home)));
    git.envs([("PATH", SYSTEM_PATH), ("GIT_NO_LAZY_FETCH", "1"), ("GIT_ALLOW_PROTOCOL", "none")]);
    git.current_dir(top).stdin(Stdio::null()).args(["-c", "core.fsmonitor=false", "--literal-pathspecs"]);
    let ran = git.args(words).output().ok()?;
    ran.status.success().then_some(ran.stdout)
}
