//! Keeps git working in a tree that has hidden files. It would fail on each one that it tried to read.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::super::scratch::Scratch;
use crate::executors::linked::text;

/// The host's own `PATH` may have a folder that commands can write.
const SYSTEM_PATH: &str = "/usr/bin:/bin:/usr/local/bin:/run/current-system/sw/bin";

pub(super) fn top(folder: &Path) -> Option<&Path> {
    folder.ancestors().find(|it| it.join(".git").exists())
}

/// For each of `files` that git tracks, a copy of what git has of it. Any command could get that from git.
pub(super) fn tracked_copies(
    top: &Path,
    files: &[&Path],
    scratch: &Scratch,
) -> io::Result<HashMap<PathBuf, PathBuf>> {
    let git = |words: &[&OsStr]| {
        let mut git = Command::new("git");
        git.env_clear()
            .env("PATH", SYSTEM_PATH)
            .env("GIT_NO_LAZY_FETCH", "1")
            .current_dir(top)
            .stdin(Stdio::null());
        let ran =
            git.args(["-c", "core.fsmonitor=false", "--literal-pathspecs"]).args(words).output().ok()?;
        ran.status.success().then_some(ran.stdout)
    };
    let mut copies = HashMap::new();
    if files.is_empty() {
        return Ok(copies);
    }
    let words = ["ls-files", "--stage", "-z", "--"]
        .map(OsStr::new)
        .into_iter()
        .chain(files.iter().map(|it| it.as_os_str()));
    for line in git(&words.collect::<Vec<_>>()).unwrap_or_default().split(|&byte| byte == 0) {
        let Some(tab) = line.iter().position(|&byte| byte == b'\t') else { continue };
        let fields = String::from_utf8_lossy(&line[..tab]);
        let [mode @ ("100644" | "100755"), object, _] = fields.split(' ').collect::<Vec<_>>()[..] else {
            continue;
        };
        let copy = scratch.join(&format!("git-{mode}-{object}"));
        if !copy.exists() {
            let Some(bytes) = git(&["cat-file", "blob", object].map(OsStr::new)) else { continue };
            fs::write(&copy, bytes)?;
            fs::set_permissions(
                &copy,
                fs::Permissions::from_mode(if mode == "100755" { 0o755 } else { 0o644 }),
            )?;
        }
        copies.insert(top.join(OsStr::from_bytes(&line[tab + 1..])), copy);
    }
    Ok(copies)
}

/// The user's own excludes, which these stand in for, and then `files`.
pub(super) fn excludes(top: &Path, files: &[&Path]) -> String {
    let own = ignore::gitignore::gitconfig_excludes_path().and_then(|path| text(&path)).unwrap_or_default();
    let pattern = |file: &&Path| {
        let relative = file.strip_prefix(top).unwrap_or(file).to_string_lossy();
        let escaped = relative
            .chars()
            .flat_map(|each| "*?[\\ ".contains(each).then_some('\\').into_iter().chain([each]));
        format!("\n/{}", escaped.collect::<String>())
    };
    own + &files.iter().map(pattern).collect::<String>() + "\n"
}
