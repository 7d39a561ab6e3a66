//! From a caller's path to a file in a granted folder.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use flatrun_config::PluginConfig;
use flatrun_kernel::attempt::{Attempt, kind};

use super::Step;
use crate::guard::Guard;
use crate::off_limits::{Fence, OffLimits};
use crate::resolve::{Folder, Purpose, Refusal, Resolved, Rules};

pub(super) struct Reach {
    /// In the table's order.
    roots: Vec<Root>,
    fence: Fence,
    guard: Guard,
}

struct Root {
    /// As callers name it.
    named: PathBuf,
    host: PathBuf,
    writable: bool,
}

impl Reach {
    pub fn new(config: &PluginConfig, off_limits: &OffLimits, cwd: &Path) -> Self {
        let roots = config.opened_folders(cwd).into_iter().map(|grant| Root {
            named: Path::new("/").join(grant.guest.for_session(cwd)),
            host: grant.host.for_session(cwd),
            writable: grant.writable,
        });
        Self {
            roots: roots.collect(),
            fence: off_limits.survey(),
            guard: Guard::new(config.granted_paths(cwd)),
        }
    }

    /// Where callers name each path as the host does, with links followed.
    pub fn by_host_paths(mut self) -> Self {
        for root in &mut self.roots {
            root.named = crate::linked::resolved(&root.host);
        }
        self.roots.retain(|root| root.writable);
        self
    }

    pub fn rules(&self) -> Rules<'_> {
        Rules { fence: &self.fence, guard: &self.guard }
    }

    /// In the innermost granted folder that holds `path`. `..` is left to the walk, which knows where links lead.
    pub fn find(&self, path: &str, purpose: Purpose) -> Step<Resolved> {
        let whole = self.roots.first().map_or(Path::new("/"), |first| &first.named).join(path);
        let holders =
            self.roots.iter().filter_map(|root| Some((root, whole.strip_prefix(&root.named).ok()?)));
        let Some((root, within)) = holders.min_by_key(|(_, within)| within.iter().count()) else {
            let granted =
                Vec::from_iter(self.roots.iter().map(|root| root.named.to_string_lossy())).join(", ");
            return Err(about(path, format_args!("not in a granted folder (granted: [{granted}])")));
        };
        if self.fence.encloses(&root.host) {
            let why =
                format!("{} is one of the host's own folders, which no grant reaches", root.host.display());
            return Err(Attempt::failed(kind::NOT_ALLOWED, why));
        }
        if !root.writable && !matches!(purpose, Purpose::Look | Purpose::Read) {
            return Err(about(path, "the grants do not allow this: its folder is granted for reading alone"));
        }
        let folder = Folder::open(&root.host).map_err(|error| {
            super::failed(format!("cannot open the granted folder {}: {error}", root.host.display()))
        })?;
        let within = format!("./{}", within.display());
        self.rules().resolve(&folder, &within, true, purpose).map_err(|why| refused(path, why))
    }
}

/// A failure that starts with the path. A path may be of any length, so only its start is quoted.
pub(super) fn about(path: &str, why: impl std::fmt::Display) -> Attempt {
    super::failed(format!("{path:.1000}: {why}"))
}

pub(super) fn refused(path: &str, why: impl Into<Refusal>) -> Attempt {
    let why = match why.into() {
        Refusal::System(error) => match error.kind() {
            ErrorKind::NotFound => "there is no such file or folder",
            ErrorKind::IsADirectory => "it is a folder",
            ErrorKind::NotADirectory => "a part of the path is not a folder",
            _ => return about(path, error),
        },
        Refusal::NotPlain => "it is not an ordinary file",
        Refusal::OutsideGrant => "the grants do not allow this: it leads out of the granted folder",
        Refusal::HostsOwn => "access is denied; flatrun's own files are always out of reach",
        Refusal::RunsByItself => {
            "it is protected, since git, an editor or a shell would run it unasked. The person can change it, \
             or grant this path in the config"
        }
        Refusal::HoldsSecrets => {
            "it is protected, since such a file usually holds secrets. The person can grant this path in the config"
        }
    };
    about(path, why)
}
