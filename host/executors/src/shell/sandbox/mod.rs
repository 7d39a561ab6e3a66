//! Confines a command to its session's folder, with Linux's namespaces and no helper program.
//!
//! A session's commands share their user, process and network namespaces and their `/tmp`. A *holder* process
//! keeps the namespaces alive. Each command has a mount namespace of its own, which is set up from a *survey*
//! of the protected paths that exist when it starts.

mod baseline;
mod enter;
mod git;
mod harmless;
mod holder;
mod surroundings;
mod survey;
mod view;

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use flatrun_config::secrets::proxy;
use flatrun_config::{GrantPath, SandboxConfig};

use self::baseline::Baseline;
use self::enter::EntryPlan;
use self::survey::Area;
use super::NewProtectedPaths;
use super::environment::Variables;
use super::marker::Marker;
use super::processes::{ProcessFinder, ProcessIdentity};
use super::scratch::Scratch;
use super::subreaper::Confine;
use crate::backend::AttemptContext;
use crate::linked::resolved;
use crate::off_limits::OffLimits;

/// The cache variables of tools that fail if they cannot write to their cache, which is usually in the home
/// folder.
const CACHES: [&str; 5] =
    ["GOCACHE", "UV_CACHE_DIR", "CCACHE_DIR", "ZIG_GLOBAL_CACHE_DIR", "npm_config_cache"];

pub struct Sandbox {
    config: SandboxConfig,
    off_limits: OffLimits,
    /// The paths that plugins are granted. A command that replaced one with a link would widen that grant.
    of_plugins: Vec<GrantPath>,
}

/// The sandbox's state for one command, which may run inside the sandbox or, with approval, outside it.
pub(super) struct CommandRun {
    session: Marker,
    scratch: Scratch,
    has_network: bool,
    baseline: Baseline,
    /// `None` for a command that runs outside.
    entry_plan: Option<Arc<EntryPlan>>,
    /// Messages about protected paths that background jobs created since the last command, and that are now
    /// set aside.
    moved: Vec<String>,
}

impl Sandbox {
    /// The error says why this system cannot confine a command.
    pub fn new(
        config: SandboxConfig,
        off_limits: OffLimits,
        of_plugins: Vec<GrantPath>,
    ) -> Result<Self, String> {
        static PROBED: OnceLock<Result<(), String>> = OnceLock::new();
        PROBED.get_or_init(|| probe().map_err(|why| why.to_string())).clone()?;
        Ok(Self { config, off_limits, of_plugins })
    }

    pub(super) async fn begin(
        self: Arc<Self>,
        store: &Marker,
        cx: &AttemptContext,
        cwd: &Path,
        outside: bool,
    ) -> Result<CommandRun, String> {
        let (session, folder, cwd) = (store.session(&cx.session), cx.cwd.clone(), cwd.to_owned());
        let holder_marker = store.with_outer(&session.work(0));
        let begin = move || {
            let scratch = Scratch::of(&session)?;
            let _locked = scratch.lock()?;
            let moved = baseline::set_aside_since_stored(&scratch);
            let (has_network, mut baseline, mut entry_plan) =
                (self.config.network, Baseline::default(), None);
            if outside {
                holder::watch(&scratch, Vec::new(), Vec::new())?;
            } else {
                let area = self.area(&folder)?;
                let found = area.survey()?;
                baseline = Baseline::new(&area, &found).following_stored(&scratch);
                baseline.store(&scratch)?;
                let ops = view::mount_ops(&area, &found, &scratch)?;
                let namespaces = holder::find_or_start(&scratch, has_network, &holder_marker)?;
                entry_plan = Some(Arc::new(EntryPlan::new(namespaces, ops, &cwd.canonicalize()?)?));
            }
            io::Result::Ok(CommandRun { session, scratch, has_network, baseline, entry_plan, moved })
        };
        let begun = tokio::task::spawn_blocking(begin).await.map_err(|why| why.to_string())?;
        begun.map_err(|why| why.to_string())
    }

    fn area(&self, folder: &Path) -> io::Result<Area> {
        let folder = folder.canonicalize()?;
        let paths =
            |grants: &[GrantPath]| grants.iter().map(|it| it.for_session(&folder)).collect::<Vec<PathBuf>>();
        let (read, write, of_plugins) =
            (paths(&self.config.read), paths(&self.config.write), paths(&self.of_plugins));
        // Refuse a grant that is a link out of the folder, since an earlier command could have created it.
        let leaves = |path: &&PathBuf| path.starts_with(&folder) && !resolved(path).starts_with(&folder);
        if let Some(link) = read.iter().chain(&write).find(leaves) {
            let why =
                format!("the granted {} leads out of the session's folder; grant its target", link.display());
            return Err(io::Error::other(why));
        }
        Ok(Area { folder, read, write, of_plugins, hosts_own: self.off_limits.paths().to_vec() })
    }
}

impl CommandRun {
    /// Returns what confines the command, unless it runs outside. Also adapts `variables` to the sandbox,
    /// except for those that the config has `set`.
    pub fn confinement(
        &mut self,
        variables: &mut Variables,
        set: &BTreeMap<String, String>,
    ) -> Option<Confine> {
        let entry_plan = Arc::clone(self.entry_plan.as_ref()?);
        let mut wanted =
            Vec::from(CACHES.map(|name| (name.to_owned(), format!("/tmp/.cache/{}", name.to_lowercase()))));
        wanted.push(("TMPDIR".to_owned(), "/tmp".to_owned()));
        if !self.has_network {
            // No proxy can be reached, and tools would send even requests for localhost to one that is named.
            variables.retain(|name, _| {
                name.to_str().is_none_or(|name| set.contains_key(name) || !proxy::is_variable(name))
            });
            wanted.push(("CARGO_NET_OFFLINE".to_owned(), "true".to_owned()));
        }
        wanted.retain(|(name, _)| !set.contains_key(name));
        let count: u32 = set.get("GIT_CONFIG_COUNT").and_then(|count| count.parse().ok()).unwrap_or(0);
        wanted.extend([
            ("GIT_CONFIG_COUNT".to_owned(), (count + 1).to_string()),
            (format!("GIT_CONFIG_KEY_{count}"), "core.excludesFile".to_owned()),
            (format!("GIT_CONFIG_VALUE_{count}"), view::GIT_EXCLUDES.to_owned()),
        ]);
        variables.extend(wanted.into_iter().map(|(name, value)| (name.into(), value.into())));
        Some(Box::new(move || entry_plan.enter()))
    }

    /// Puts into words an error from starting the command.
    pub fn explain(&self, error: &io::Error) -> String {
        self.entry_plan.as_ref().map_or_else(|| error.to_string(), |entry_plan| entry_plan.explain(error))
    }

    /// Call this when the command has returned. It sets aside the protected paths that the command created.
    pub async fn finish(self, subreaper: Option<ProcessIdentity>) -> NewProtectedPaths {
        let finish = move || {
            let _locked = self.scratch.lock();
            let mut findings = NewProtectedPaths { of_others: self.moved, own: Vec::new() };
            if self.entry_plan.is_none() {
                findings.of_others.extend(baseline::accept_all(&self.scratch));
                return findings;
            }
            // Look for remaining processes first. If one ends during the check, the baseline is still stored,
            // and what it created is found later.
            let found = ProcessFinder::new(self.session, Default::default()).find();
            let has_more = holder::has_orphans(&self.scratch, self.has_network)
                || found.iter().filter(|it| Some(it.identity) != subreaper).count() > holder::PROCESSES;
            findings.own = self.baseline.set_aside_new(&self.scratch, None);
            match has_more {
                true => drop(self.baseline.store(&self.scratch)),
                false => baseline::forget(&self.scratch),
            }
            findings
        };
        let failed =
            |why| NewProtectedPaths { own: vec![format!("flatrun: {why}\n")], of_others: Vec::new() };
        tokio::task::spawn_blocking(finish).await.unwrap_or_else(failed)
    }
}

/// Sets aside the protected paths that a session's processes created. Call this after ending some of them.
pub(super) async fn clean_up(scratch: Scratch) {
    let set_aside_new = move || {
        let _locked = scratch.lock();
        let moved = baseline::set_aside_since_stored(&scratch);
        moved.iter().for_each(|line| tracing::warn!("{}", line.trim_end()));
        if !holder::is_running(&scratch) {
            baseline::forget(&scratch);
        }
    };
    drop(tokio::task::spawn_blocking(set_aside_new).await);
}

/// Tests whether this system can confine a command, by running a trivial one.
fn probe() -> io::Result<()> {
    use std::os::unix::process::CommandExt;
    let session = Marker::store(&flatrun_system::random::id()).session("");
    let (scratch, folder) = (Scratch::of(&session)?, tempfile::tempdir()?);
    let probed = (|| {
        let area = Area { folder: folder.path().canonicalize()?, ..Area::default() };
        let ops = view::mount_ops(&area, &Default::default(), &scratch)?;
        let entry_plan =
            Arc::new(EntryPlan::new(holder::find_or_start(&scratch, false, "")?, ops, &area.folder)?);
        let (mut command, inner) = (std::process::Command::new("/bin/sh"), Arc::clone(&entry_plan));
        // SAFETY: `enter` may run between fork and exec.
        #[allow(unsafe_code)]
        unsafe {
            command.args(["-c", "(: >made) && exit"]).env_clear().pre_exec(move || inner.enter());
        }
        let ran = command.output().map_err(|error| io::Error::other(entry_plan.explain(&error)))?;
        let why = || io::Error::other(String::from_utf8_lossy(&ran.stderr).trim().to_owned());
        ran.status.success().then_some(()).ok_or_else(why)
    })();
    holder::end(&scratch);
    scratch.remove();
    probed
}
