//! Starts a command under a subreaper: a small shell that leads the command's Unix session and adopts its
//! orphans.
//!
//! A descendant may drop the marker, leave the Unix session and lose its parent all at once. It is then still
//! a child of the subreaper, which has the marker, so even a later host process finds it.

use std::ffi::OsStr;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use parking_lot::Mutex;
use rustix::process::{Pid, setsid, test_kill_process_group};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe::{self, Receiver};
use tokio::process::{Child, Command};
use tokio::task::JoinHandle;

use super::environment::Variables;
use super::marker::{self, Marker};
use super::processes::{self, Process, ProcessIdentity};

/// This is a static because `Shell` is replaced whenever the config changes.
static SUBREAPERS: Mutex<Vec<Subreaper>> = Mutex::new(Vec::new());

/// A subreaper that this process started. It is remembered because its marker cannot be read until its `exec`
/// completes, and not at all without `/proc`.
#[derive(Clone, PartialEq)]
pub(super) struct Subreaper {
    marker: Marker,
    pub group: Pid,
    pub identity: Option<ProcessIdentity>,
}

pub(super) fn started_under(scope: &Marker) -> Vec<Subreaper> {
    SUBREAPERS.lock().iter().filter(|subreaper| scope.covers(&subreaper.marker)).cloned().collect()
}

pub(super) struct Launch<'a> {
    pub script: &'a str,
    /// Models write for bash. Programs are promised `/bin/sh`.
    pub wants_bash: bool,
    pub cwd: &'a Path,
    pub variables: Variables,
    pub confine: Option<Confine>,
}

/// Puts the calling process in the sandbox. It runs between fork and exec, so it must not lock or allocate.
pub(super) type Confine = Box<dyn FnMut() -> io::Result<()> + Send + Sync>;

pub(super) struct RunningCommand {
    /// Stdout and stderr.
    pub pipes: [Receiver; 2],
    pub exit: ExitReport,
    pub subreaper: Option<ProcessIdentity>,
}

pub(super) struct ExitReport {
    /// The subreaper writes the command's exit code here as one line, in one write.
    pub report: Receiver,
    subreaper: JoinHandle<io::Result<ExitStatus>>,
}

impl ExitReport {
    /// Waits for the command's exit code. It is cancel-safe: it consumes nothing unless it resolves.
    pub async fn code(&mut self) -> io::Result<i32> {
        let mut line = [0; 16];
        let length = self.report.read(&mut line).await?;
        if let Ok(code) = String::from_utf8_lossy(&line[..length]).trim().parse() {
            return Ok(code);
        }
        let status = (&mut self.subreaper).await??;
        Ok(status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or_default()))
    }
}

/// This is not async, so that a cancelled attempt has either no process or a registered one.
pub(super) fn start(launch: Launch, marker: &Marker) -> io::Result<RunningCommand> {
    let Launch { script, wants_bash, cwd, variables, confine } = launch;
    let mut command = detached("/bin/sh");
    command.args(["-c", r#"eval "$FLATRUN_KEEPER""#, "flatrun-keeper"]).current_dir(cwd).envs(variables);
    // Pass these in the environment. As arguments, they would make the subreaper match a `pgrep -f` that is
    // meant for the command.
    command.env("FLATRUN_KEEPER", include_str!("subreaper.sh")).env("FLATRUN_COMMAND", script);
    command.env("FLATRUN_SHELL", if wants_bash { "bash" } else { "/bin/sh" });
    if let Some(confine) = confine {
        // SAFETY: a `Confine` may run between fork and exec.
        #[allow(unsafe_code)]
        unsafe {
            command.pre_exec(confine);
        }
    }
    let report = connect(|end| _ = command.stdin(end))?;
    let pipes = [connect(|end| _ = command.stdout(end))?, connect(|end| _ = command.stderr(end))?];
    let child = command.spawn()?;
    let registration = Registration::new(&child, marker)?;
    let subreaper = registration.0.identity;
    let exit = ExitReport { report, subreaper: tokio::spawn(registration.until_gone(child)) };
    Ok(RunningCommand { pipes, subreaper, exit })
}

/// Starts a process that reads the pipe into `log`, or discards it. A background job can then go on writing
/// even after the host exits.
pub(super) fn drain(pipe: Receiver, log: Option<&Path>, marker: &Marker) -> io::Result<()> {
    let mut reader = detached("/bin/sh");
    match log {
        Some(log) => reader
            .args(["-c", r#"eval "$FLATRUN_READER""#, "flatrun-log"])
            .arg(log)
            .env("FLATRUN_READER", include_str!("log.sh")),
        None => reader.args(["-c", "exec cat"]),
    };
    reader.stdin(pipe.into_blocking_fd()?).stdout(Stdio::null()).stderr(Stdio::null());
    let mut reader = reader.current_dir("/").env(marker::VARIABLE, marker.as_str()).spawn()?;
    tokio::spawn(async move { reader.wait().await });
    Ok(())
}

fn connect(attach: impl FnOnce(OwnedFd)) -> io::Result<Receiver> {
    let (sender, receiver) = pipe::pipe()?;
    attach(sender.into_blocking_fd()?);
    Ok(receiver)
}

/// A command with an empty environment that runs as a subreaper in a new Unix session, and so has no
/// terminal.
pub(super) fn detached(program: impl AsRef<OsStr>) -> Command {
    let detach = || {
        setsid()?;
        flatrun_system::open_files::restore_limit();
        // This setting survives `exec`, and any pid turns it on. If it is refused, the marker and the Unix
        // session still find most descendants.
        #[cfg(target_os = "linux")]
        let _ = rustix::process::set_child_subreaper(Some(Pid::INIT));
        Ok(())
    };
    let mut command = Command::new(program);
    command.env_clear();
    // SAFETY: between fork and exec, `detach` makes plain system calls: it takes no lock and allocates nothing.
    #[allow(unsafe_code)]
    unsafe {
        command.pre_exec(detach);
    }
    command
}

/// Keeps a subreaper in `SUBREAPERS` until it is dropped.
struct Registration(Subreaper);

impl Registration {
    fn new(child: &Child, marker: &Marker) -> io::Result<Self> {
        let group = child.id().and_then(|id| Pid::from_raw(id.cast_signed()));
        let group = group.ok_or_else(|| io::Error::other("the shell has no process id"))?;
        let identity = Process::read(group).map(|process| process.identity);
        let subreaper = Subreaper { marker: marker.clone(), group, identity };
        SUBREAPERS.lock().push(subreaper.clone());
        Ok(Self(subreaper))
    }

    async fn until_gone(self, mut child: Child) -> io::Result<ExitStatus> {
        let status = child.wait().await;
        if !processes::can_be_listed() {
            tokio::spawn(self.until_group_is_empty());
        }
        status
    }

    /// Without `/proc`, only the group's id identifies these processes. It must be forgotten once the group
    /// is empty, since it may then be reused.
    async fn until_group_is_empty(self) {
        while test_kill_process_group(self.0.group).is_ok() {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        SUBREAPERS.lock().retain(|subreaper| *subreaper != self.0);
    }
}
