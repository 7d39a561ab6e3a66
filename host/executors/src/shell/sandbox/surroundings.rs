//! Finds what a command must not reach outside the folders that it may write: secrets and sockets.

use std::collections::VecDeque;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use flatrun_kernel::protected::{leads_on, may_end_in};

use super::survey::{Area, NOT_ENTERED, Survey, Treatment, is_plain_npm_config};
use crate::guard::PathGuard;
use crate::linked::{entries, resolved};

const SYSTEM_SECRETS: &[&str] = &["/etc/shadow", "/etc/gshadow", "/etc/ssh", "/etc/ssl/private"];
/// These bound the search for other projects' secrets, which starts at the home folder and at the parent of
/// the session's folder.
const NEARBY_ENTRIES: usize = 10_000;
const NEARBY_DEPTH: usize = 4;

impl Area {
    /// Surveys the writable folders and their surroundings.
    pub fn survey(&self) -> io::Result<Survey> {
        let (guard, writable) = (self.guard(), self.writable());
        let mut found = self.survey_writable(&guard)?;
        let (home, above) =
            (std::env::home_dir().and_then(|home| home.canonicalize().ok()), self.folder.parent());
        // Search the home folder's dotfiles with no limit on entries, so that all the user's keys are found.
        home.iter().for_each(|home| found.hide_under(home, &guard, &writable, usize::MAX, leads_on));
        let is_plain = |name: &str| !name.starts_with('.') && !NOT_ENTERED.contains(&name);
        let is_system = |folder: &&Path| {
            folder.parent().is_none()
                || super::view::PRIVATE_FOLDERS.iter().any(|it| *folder == Path::new(it))
        };
        for start in above.filter(|it| !is_system(it)).into_iter().chain(home.as_deref()) {
            found.hide_under(start, &guard, &writable, NEARBY_ENTRIES, is_plain);
        }
        let is_granted = |path: &Path| self.granted().any(|grant| grant.starts_with(path));
        for path in SYSTEM_SECRETS.iter().map(PathBuf::from).chain(sockets()).filter(|path| !is_granted(path))
        {
            found.add(resolved(&path), Treatment::Hidden);
        }
        Ok(found)
    }
}

impl Survey {
    /// Searches breadth first, so that the limit on entries skips only what is far away.
    fn hide_under(
        &mut self,
        start: &Path,
        guard: &PathGuard,
        writable: &[PathBuf],
        most: usize,
        enters: fn(&str) -> bool,
    ) {
        let (mut to_visit, mut seen) = (VecDeque::from([(start.to_owned(), 1, false)]), 0);
        while let Some((folder, depth, is_partly_granted)) = to_visit.pop_front().filter(|_| seen < most) {
            for entry in entries(&folder).take(most - seen) {
                seen += 1;
                let (path, name) = (entry.path(), entry.file_name());
                let name = name.to_string_lossy();
                let is_secret = (is_partly_granted || may_end_in(&name))
                    && !guard.may_read(&path, path.is_dir())
                    && !is_plain_npm_config(&path);
                if is_secret && guard.has_grant_within(&path) {
                    to_visit.push_back((path, depth, true));
                } else if is_secret {
                    self.add(resolved(&path), Treatment::Hidden);
                } else if depth < NEARBY_DEPTH && enters(&name) && name != ".git" && !writable.contains(&path)
                {
                    // Dotfiles are often links, and only they are followed.
                    let is_folder = entry
                        .file_type()
                        .is_ok_and(|kind| kind.is_dir() || (kind.is_symlink() && most == usize::MAX));
                    to_visit.extend(is_folder.then_some((path, depth + 1, false)));
                }
            }
        }
    }
}

/// Lists the system's Unix sockets. A read-only mount does not block them, and many lead out of the sandbox,
/// such as those of a container engine, a terminal or a flatrun host.
fn sockets() -> Vec<PathBuf> {
    use std::os::unix::fs::FileTypeExt;
    let table = fs::read("/proc/net/unix").unwrap_or_default();
    let table = String::from_utf8_lossy(&table);
    let mut paths: Vec<_> =
        table.lines().filter_map(|line| Some(PathBuf::from(&line[line.find(" /")? + 1..]))).collect();
    paths.sort();
    paths.dedup();
    paths.retain(|path| path.metadata().is_ok_and(|it| it.file_type().is_socket()));
    paths
}
