//! Maps a caller's path to a file in a granted folder.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use flatrun_config::PluginConfig;
use flatrun_kernel::attempt::Attempt;

use super::Fallible;
use crate::guard::PathGuard;
use crate::input::failed;
use crate::off_limits::{DenyList, OffLimits};
use crate::resolve::{Folder, PathError, PathRules, Purpose, Resolved};

/// The folders that one `[plugin.NAME]` table grants, and the rules for paths in them.
pub(super) struct Grants {
    /// In the config's order. Relative paths start at the first.
    roots: Vec<Root>,
    deny_list: DenyList,
    guard: PathGuard,
}

struct Root {
    /// The folder's path as callers write it.
    named: PathBuf,
    host: PathBuf,
    writable: bool,
}

impl Grants {
    pub fn new(config: &PluginConfig, off_limits: &OffLimits, cwd: &Path) -> Self {
        let roots = config.opened_folders(cwd).into_iter().map(|grant| Root {
            named: Path::new("/").join(grant.guest.for_session(cwd)),
            host: grant.host.for_session(cwd),
            writable: grant.writable,
        });
        Self {
            roots: roots.collect(),
            deny_list: off_limits.deny_list(),
            guard: PathGuard::new(config.granted_paths(cwd)),
        }
    }

    /// Keeps only the writable folders, and has callers name them by their resolved paths on the host.
    pub fn by_host_paths(mut self) -> Self {
        for root in &mut self.roots {
            root.named = crate::linked::resolved(&root.host);
        }
        self.roots.retain(|root| root.writable);
        self
    }

    pub fn rules(&self) -> PathRules<'_> {
        PathRules { deny_list: &self.deny_list, guard: &self.guard }
    }

    /// Resolves `path` in the innermost granted folder that contains it. `..` is left to `resolve`, which
    /// knows where links lead.
    pub fn find(&self, path: &str, purpose: Purpose) -> Fallible<Resolved> {
        let whole = self.roots.first().map_or(Path::new("/"), |first| &first.named).join(path);
        let holders =
            self.roots.iter().filter_map(|root| Some((root, whole.strip_prefix(&root.named).ok()?)));
        let Some((root, within)) = holders.min_by_key(|(_, within)| within.iter().count()) else {
            let granted =
                Vec::from_iter(self.roots.iter().map(|root| root.named.to_string_lossy())).join(", ");
            return Err(path_failure(path, format_args!("not in a granted folder (granted: [{granted}])")));
        };
        self.deny_list.check_grant(&root.host)?;
        if !root.writable && !matches!(purpose, Purpose::Stat | Purpose::Read) {
            let why = "the grants do not allow this: its folder is granted for reading alone";
            return Err(path_failure(path, why));
        }
        let folder = Folder::open(&root.host).map_err(|error| {
            failed(format!("cannot open the granted folder {}: {error}", root.host.display()))
        })?;
        let within = format!("./{}", within.display());
        self.rules().resolve(&folder, &within, true, purpose).map_err(|why| refused(path, why))
    }
}

/// A failure whose message starts with the path. A very long path is cut.
pub(super) fn path_failure(path: &str, why: impl std::fmt::Display) -> Attempt {
    failed(format!("{path:.1000}: {why}"))
}

pub(super) fn refused(path: &str, why: impl Into<PathError>) -> Attempt {
    let why = match why.into() {
        PathError::System(error) => match error.kind() {
            ErrorKind::NotFound => "there is no such file or folder",
            ErrorKind::IsADirectory => "it is a folder",
            ErrorKind::NotADirectory => "a part of the path is not a folder",
            _ => return path_failure(path, error),
        },
        PathError::NotRegular => "it is not an ordinary file",
        PathError::OutsideGrant => "the grants do not allow this: it leads out of the granted folder",
        PathError::OffLimits => "access is denied; flatrun's own files are always out of reach",
        PathError::RunsByItself => {
            "it is protected, since git, an editor or a shell would run it unasked. The person can change it, \
             or grant this path in the config"
        }
        PathError::HoldsSecrets => {
            "it is protected, since such a file usually holds secrets. The person can grant this path in the config"
        }
    };
    path_failure(path, why)
}
