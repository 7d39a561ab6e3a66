//! Long-running child processes, such as MCP servers, that talk to the host over pipes and never outlive it.

use std::io;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use tokio::process::{Child, ChildStdin};
use tokio::runtime::Handle;

use super::environment::Variables;
use super::marker::{self, Marker};
use super::subreaper::detached;
use super::terminate;

/// A script that kills the daemon's process group when its stdin closes. That happens when the host drops the
/// daemon or dies, even of SIGKILL.
const WATCHDOG: &str = r#"read -r _; kill -s TERM -- "-$1" && command -p sleep 1 && kill -s KILL -- "-$1""#;

/// Starts the daemons of one store.
pub struct Daemons {
    store: Marker,
    all: Marker,
    started: AtomicU64,
    on_spawn: Arc<dyn Fn() + Send + Sync>,
}

/// Dropping this ends the process and everything that it started.
pub struct Daemon {
    marker: Marker,
    _watchdog_stdin: Option<ChildStdin>,
}

impl Daemons {
    /// `on_spawn` is called before each one starts.
    pub fn new(store_id: &str, on_spawn: Arc<dyn Fn() + Send + Sync>) -> Self {
        let store = Marker::store(store_id);
        // No session has the empty id, so stopping a session never ends a daemon.
        Self { all: store.session(""), store, started: AtomicU64::new(0), on_spawn }
    }

    /// The child has a pipe for each of its three streams.
    pub fn start(
        &self,
        command: &[String],
        cwd: PathBuf,
        mut variables: Variables,
    ) -> io::Result<(Child, Daemon)> {
        let (program, arguments) = command.split_first().ok_or(io::ErrorKind::InvalidInput)?;
        let marker = self.all.attempt(self.started.fetch_add(1, Ordering::Relaxed), 1);
        variables.insert(marker::VARIABLE.into(), self.store.with_outer(&marker).into());
        (self.on_spawn)();
        let program = if program.contains('/') { cwd.join(program) } else { program.into() };
        let child = (detached(program).args(arguments).current_dir(cwd).envs(variables))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()?;
        let mut daemon = Daemon { marker, _watchdog_stdin: None };
        let group = child.id().ok_or_else(|| io::Error::other("it has no process id"))?.to_string();
        let mut watchdog =
            (detached("/bin/sh").args(["-c", WATCHDOG, "flatrun-watchdog", &group]).current_dir("/"))
                .stdin(Stdio::piped())
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()?;
        daemon._watchdog_stdin = watchdog.stdin.take();
        tokio::spawn(async move { watchdog.wait().await });
        Ok((child, daemon))
    }

    /// Ends every daemon, and resolves once they are gone.
    pub async fn end_all(&self) {
        if self.started.load(Ordering::Relaxed) > 0 {
            terminate::end(self.all.clone()).await;
        }
    }
}

impl Daemon {
    /// Ends the process and everything that it started, and resolves once they are gone.
    pub async fn end(&self) {
        terminate::end(self.marker.clone()).await;
    }
}

impl Drop for Daemon {
    /// The watchdog ends the process group. This ends the descendants that have left the group.
    fn drop(&mut self) {
        if let Ok(tokio) = Handle::try_current() {
            tokio.spawn(terminate::end(self.marker.clone()));
        }
    }
}
