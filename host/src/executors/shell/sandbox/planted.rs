//! Sets aside each protected path that a confined process has made.
//!
//! A mount guards only a name that exists, so a new one is found afterwards, by comparing with a baseline. The
//! baseline is stored for as long as a process of the session may be running.

use std::collections::BTreeSet;
use std::fs;
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::super::scratch::Scratch;
use super::holder::HEARTBEAT;
use super::survey::{Area, Survey};
use crate::executors::linked::{settings, text};

const FILE: &str = "baseline";
const SUFFIX: &str = "made-in-sandbox";
/// Seconds that a process may have run on after its holder's last heartbeat.
const AFTER_HEARTBEAT: i64 = 2;
/// What `git init`, `git clone` and a first commit set. None of it is run.
#[rustfmt::skip]
const HARMLESS_SETTINGS: &[&str] = &[
    "core.repositoryformatversion", "core.filemode", "core.bare", "core.logallrefupdates", "core.ignorecase",
    "core.symlinks", "core.precomposeunicode", "core.autocrlf", "extensions.objectformat", "extensions.refstorage",
    "user.name", "user.email", "commit.gpgsign", "init.defaultbranch", "remote.url", "remote.fetch", "branch.remote",
    "branch.merge",
];

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Baseline {
    area: Area,
    /// As text, since JSON has no place for a name that is not UTF-8.
    known: BTreeSet<String>,
    /// Paths that no command may make, though their names do not say so.
    absent: Vec<PathBuf>,
}

impl Baseline {
    pub fn new(area: &Area, found: &Survey) -> Self {
        let writable = area.writable();
        let is_absent = |path: &&PathBuf| {
            path.symlink_metadata().is_err() && writable.iter().any(|it| path.starts_with(it))
        };
        let known = found
            .run_by_themselves
            .iter()
            .chain(&found.unlisted)
            .map(|path| path.to_string_lossy().into_owned());
        Self {
            area: area.clone(),
            known: known.collect(),
            absent: found.named.iter().filter(is_absent).cloned().collect(),
        }
    }

    pub fn store(&self, scratch: &Scratch) -> io::Result<()> {
        fs::write(scratch.join(FILE), serde_json::to_vec(self)?)
    }

    fn stored(scratch: &Scratch) -> Option<Self> {
        serde_json::from_slice(&fs::read(scratch.join(FILE)).ok()?).ok()
    }

    /// Gives a line for each. What was changed after the Unix second `until` is someone else's.
    pub fn sweep(&self, until: Option<i64>) -> Vec<String> {
        let is_new = |path: &&PathBuf| {
            !self.known.contains(&*path.to_string_lossy())
                && path.symlink_metadata().is_ok_and(|it| until.is_none_or(|until| it.ctime() <= until))
        };
        let guard = self.area.guard();
        let mut found = match self.area.survey_writable(&guard) {
            Ok(found) => found,
            Err(why) => return vec![format!("flatrun: cannot check what the command has made: {why}\n")],
        };
        // What is in a folder can be used though the folder cannot be listed.
        while found.unlisted.iter().filter(is_new).filter(|folder| open_up(folder)).count() > 0 {
            found = self.area.survey_writable(&guard).unwrap_or_default();
        }
        // What the config names was there before or is among the absent. So is what the file tools may write.
        let is_named = |path: &PathBuf| {
            found.named.contains(path) && !flatrun_kernel::protected::may_end_in(&name(path))
        };
        let by_name = found
            .run_by_themselves
            .iter()
            .filter(|path| !is_named(path) && !self.area.of_plugins.contains(path));
        let writable = self.area.writable();
        let made =
            by_name.chain(&self.absent).filter(|path| writable.iter().any(|root| path.starts_with(root)));
        // Each is looked at only once those around it have been moved.
        made.collect::<BTreeSet<_>>()
            .into_iter()
            .filter(is_new)
            .filter(|it| !is_harmless(it))
            .map(|it| set_aside(it))
            .collect()
    }
}

/// For what the session's jobs have done since its last command.
pub(super) fn sweep_stored(scratch: &Scratch) -> Vec<String> {
    let last_beat = scratch.join(HEARTBEAT).metadata().map(|it| it.mtime() + AFTER_HEARTBEAT);
    Baseline::stored(scratch).zip(last_beat.ok()).map(|(it, until)| it.sweep(Some(until))).unwrap_or_default()
}

/// After a command that a person let run outside.
pub(super) fn accept_all(scratch: &Scratch) {
    if let Some(Baseline { area, .. }) = Baseline::stored(scratch)
        && let Ok(found) = area.survey_writable(&area.guard())
    {
        drop(Baseline::new(&area, &found).store(scratch));
    }
}

pub(super) fn forget(scratch: &Scratch) {
    drop(fs::remove_file(scratch.join(FILE)));
}

fn name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// The parts of a new repository that has nothing to run.
fn is_harmless(path: &Path) -> bool {
    let is_in_git = path.parent().is_some_and(|folder| folder.ends_with(".git"));
    match &*name(path) {
        _ if path.is_symlink() => false,
        ".git" => path.is_dir(),
        "hooks" if is_in_git => fs::read_dir(path)
            .is_ok_and(|all| all.flatten().all(|hook| name(&hook.path()).ends_with(".sample"))),
        // Each line that is not a bare header must be one plain setting, so that git reads what is read here.
        "config" if is_in_git => text(path).is_some_and(|text| {
            let is_header = |line: &&str| line.starts_with('[') && line.find(']') == Some(line.len() - 1);
            let lines = text.lines().map(str::trim).filter(|line| !line.is_empty() && !is_header(line));
            let (settings, is_plain) =
                (settings(&text), |line: &str| !line.contains(['[', '\\', '\r']) && !line.contains("::"));
            settings.len() == lines.clone().count()
                && lines.clone().all(is_plain)
                && settings.iter().all(|(key, _)| HARMLESS_SETTINGS.contains(&key.as_str()))
        }),
        _ => false,
    }
}

/// Says whether that changed anything.
fn open_up(folder: &Path) -> bool {
    let mode = folder
        .symlink_metadata()
        .ok()
        .filter(|it| it.is_dir() && it.mode() & 0o700 != 0o700)
        .map(|it| it.mode());
    mode.is_some_and(|mode| fs::set_permissions(folder, fs::Permissions::from_mode(mode | 0o700)).is_ok())
}

fn set_aside(path: &Path) -> String {
    let names = (1..).map(|count| {
        if count == 1 {
            format!("{}.{SUFFIX}", name(path))
        } else {
            format!("{}.{count}.{SUFFIX}", name(path))
        }
    });
    let free = names
        .map(|name| path.with_file_name(name))
        .find(|it| it.symlink_metadata().is_err())
        .unwrap_or_default();
    let moved = fs::rename(path, &free).or_else(|error| match path.parent().is_some_and(open_up) {
        true => fs::rename(path, &free),
        false => Err(error),
    });
    let what = format!(
        "flatrun: {} is protected, since git, an editor or a shell would run it unasked",
        path.display()
    );
    match moved {
        Ok(()) => format!(
            "{what}. It was made while a sandboxed command ran, so it is now named {}.\n",
            name(&free)
        ),
        Err(why) => format!(
            "{what}. It was made while a sandboxed command ran, and cannot be moved: {why}. Remove it.\n"
        ),
    }
}
