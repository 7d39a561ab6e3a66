//! Sets aside, by renaming it, each protected path that a confined process has created.
//!
//! A mount can protect only a name that exists. So new names are found afterwards, by comparing with a
//! baseline from before the command. The baseline is stored for as long as a process of the session may be
//! running.

use std::collections::BTreeSet;
use std::fs;
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use flatrun_kernel::protected::{SET_ASIDE, may_end_in, names_that_run};
use serde::{Deserialize, Serialize};

use super::super::scratch::Scratch;
use super::harmless::HarmlessCheck;
use super::holder;
use super::survey::{Area, Survey};

const FILE: &str = "baseline";
const RUNS: &str = "git, an editor or a shell would run unasked";
/// Seconds that a process may have run on after its holder's last heartbeat.
const AFTER_HEARTBEAT: i64 = 2;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Baseline {
    area: Area,
    /// The protected paths that existed before. They are kept as text, since JSON cannot hold a name that is
    /// not UTF-8.
    known: BTreeSet<String>,
    /// Paths that do not exist and that no command may create, although their names are ordinary.
    absent: Vec<PathBuf>,
}

/// A protected path that was made, and where it is now.
type Moved = (PathBuf, io::Result<PathBuf>);

impl Baseline {
    pub fn new(area: &Area, found: &Survey) -> Self {
        let writable = area.writable();
        let is_absent = |path: &&PathBuf| {
            path.symlink_metadata().is_err() && writable.iter().any(|it| path.starts_with(it))
        };
        let known = found.run_by_themselves.iter().chain(&found.unlisted);
        Self {
            area: area.clone(),
            known: known.map(|path| path.to_string_lossy().into_owned()).collect(),
            absent: found.named.iter().filter(is_absent).cloned().collect(),
        }
    }

    /// A running job has no mount over paths that were created after it started, so it could still change
    /// them. Those that were harmless so far are therefore left out of `known`, and get checked again each
    /// time.
    pub fn following_stored(mut self, scratch: &Scratch) -> Self {
        if let Some(stored) = Self::stored(scratch).filter(|_| holder::is_running(scratch)) {
            let check = HarmlessCheck { guard: &self.area.guard(), writable: &self.area.writable() };
            self.known.retain(|path| stored.known.contains(path) || !check.is_harmless(path.as_ref()));
        }
        self
    }

    /// Also tells the holder which paths to set aside, in case no host is running when they appear.
    pub fn store(&self, scratch: &Scratch) -> io::Result<()> {
        let (guard, folder) = (self.area.guard(), &self.area.folder);
        // The holder is not confined, so it gets only paths in pinned folders. Any other folder could be
        // replaced with a link.
        let is_pinned =
            |path: &&PathBuf| path.parent().is_some_and(|it| it == folder || it == folder.join(".git"));
        let at_once = self.absent.iter().filter(is_pinned).cloned();
        let at_end = names_that_run().map(|name| folder.join(name)).filter(|path| {
            !self.known.contains(&*path.to_string_lossy())
                && guard.against_change(path, false).runs_by_itself
                && !self.area.of_plugins.contains(path)
        });
        holder::watch(scratch, at_once.collect(), at_end.collect())?;
        fs::write(scratch.join(FILE), serde_json::to_vec(self)?)
    }

    fn stored(scratch: &Scratch) -> Option<Self> {
        serde_json::from_slice(&fs::read(scratch.join(FILE)).ok()?).ok()
    }

    /// Sets aside the new protected paths. Returns a message for each, and for each that the holder has
    /// moved. A path that changed after the Unix time `until` is left alone, since no confined process was
    /// running then.
    pub fn set_aside_new(&self, scratch: &Scratch, until: Option<i64>) -> Vec<String> {
        let moved = match self.made(until, set_aside) {
            Ok(moved) => moved,
            Err(why) => return vec![format!("flatrun: cannot check what the command has made: {why}\n")],
        };
        let by_holder = holder::take_moved(scratch).into_iter().map(|(from, to)| (from, Ok(to)));
        let is_gone = |(_, to): &Moved| to.as_ref().is_err_and(|why| why.kind() == io::ErrorKind::NotFound);
        let all = moved.into_iter().filter(|it| !is_gone(it)).chain(by_holder);
        all.map(describe).collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// Calls `found_one` for each new protected path, outer ones first.
    fn made<T>(&self, until: Option<i64>, found_one: impl Fn(&Path) -> T) -> io::Result<Vec<T>> {
        let is_new = |path: &&PathBuf| {
            !self.known.contains(&*path.to_string_lossy())
                && path.symlink_metadata().is_ok_and(|it| until.is_none_or(|until| it.ctime() <= until))
        };
        let (guard, writable) = (self.area.guard(), self.area.writable());
        let mut found = self.area.survey_writable(&guard)?;
        // Make new unlistable folders listable, since the files in them could still be run.
        while found.unlisted.iter().filter(is_new).filter(|folder| make_accessible(folder)).count() > 0 {
            found = self.area.survey_writable(&guard)?;
        }
        // Skip paths that are protected only because a config names them. Each either existed before, is in
        // `absent`, or is one that the file tools may write.
        let is_named = |path: &PathBuf| found.named.contains(path) && !may_end_in(&name(path));
        let is_granted = |path: &PathBuf| self.area.of_plugins.contains(path);
        let by_name = found.run_by_themselves.iter().filter(|path| !is_named(path) && !is_granted(path));
        let made =
            by_name.chain(&self.absent).filter(|path| writable.iter().any(|root| path.starts_with(root)));
        // These filters are lazy, so each path is checked after those before it have been moved. For example,
        // `hooks` is an ordinary folder once `HEAD` is gone.
        let is_protected = |path: &&PathBuf| {
            self.absent.contains(path)
                || path.is_symlink()
                || guard.against_change(path, false).runs_by_itself
        };
        let check = HarmlessCheck { guard: &guard, writable: &writable };
        let made = made.collect::<BTreeSet<_>>().into_iter().filter(is_new).filter(is_protected);
        Ok(made.filter(|path| !check.is_harmless(path)).map(|path| found_one(path)).collect())
    }
}

/// Sets aside what the session's background jobs have created since its last command.
pub(super) fn set_aside_since_stored(scratch: &Scratch) -> Vec<String> {
    let until = scratch.join(holder::HEARTBEAT).metadata().map(|it| it.mtime() + AFTER_HEARTBEAT).ok();
    Baseline::stored(scratch)
        .zip(until)
        .map_or(Vec::new(), |(it, until)| it.set_aside_new(scratch, Some(until)))
}

/// Accepts the new protected paths after a command that a person let run outside. Returns a warning for each
/// one that a background job may have created instead.
pub(super) fn accept_all(scratch: &Scratch) -> Vec<String> {
    let Some(old) = Baseline::stored(scratch).filter(|_| holder::is_running(scratch)) else {
        forget(scratch);
        return Vec::new();
    };
    let line = |path: &Path| {
        let why = "was made while this command and a sandboxed job both ran. Unless this command made it, remove it";
        format!("flatrun: {}, which {RUNS}, {why}.\n", path.display())
    };
    let lines = old.made(None, line).unwrap_or_default();
    if let Ok(found) = old.area.survey_writable(&old.area.guard()) {
        drop(Baseline::new(&old.area, &found).following_stored(scratch).store(scratch));
    }
    lines
}

pub(super) fn forget(scratch: &Scratch) {
    drop(holder::watch(scratch, Vec::new(), Vec::new()));
    drop(fs::remove_file(scratch.join(FILE)));
}

fn name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// Gives the owner full access to a folder, and says whether that changed anything.
fn make_accessible(folder: &Path) -> bool {
    let Ok(found) = folder.symlink_metadata() else { return false };
    let opened = fs::Permissions::from_mode(found.mode() | 0o700);
    found.is_dir() && found.mode() & 0o700 != 0o700 && fs::set_permissions(folder, opened).is_ok()
}

fn set_aside(path: &Path) -> Moved {
    let counts = [String::new()].into_iter().chain((2..).map(|count| format!(".{count}")));
    let mut names = counts.map(|count| path.with_file_name(format!("{}{count}{SET_ASIDE}", name(path))));
    let free = names.find(|it| it.symlink_metadata().is_err()).unwrap_or_default();
    let moved = fs::rename(path, &free).or_else(|error| match path.parent().is_some_and(make_accessible) {
        true => fs::rename(path, &free),
        false => Err(error),
    });
    (path.to_owned(), moved.map(|()| free))
}

fn describe((path, to): Moved) -> String {
    let what = format!("flatrun: {}, which {RUNS}, was made while a sandboxed process ran", path.display());
    match to {
        Ok(to) => format!(
            "{what}, so it is now named {}. To keep it, a person stops the session and renames it back.\n",
            name(&to)
        ),
        Err(why) => format!("{what}, and cannot be moved: {why}. Remove it.\n"),
    }
}
