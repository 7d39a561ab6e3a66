//! Reads a command's output until its shell exits. It cannot wait for the pipes to close, since a background
//! job may hold them for ever.

use std::io;
use std::path::Path;
use std::pin::pin;
use std::time::Duration;

use futures_util::future::try_join;
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe::Receiver;
use tokio::runtime::Handle;
use tokio::time::timeout;

use super::ShellSeal;
use super::marker::Marker;
use super::subreaper::{self, RunningCommand};
use crate::capture::Capture;

/// How long the pipes may stay open after the shell has exited.
const DRAIN: Duration = Duration::from_millis(100);
/// How long to wait for a background command, so that a failure at its start is reported.
const BACKGROUND_WATCH: Duration = Duration::from_secs(1);
const CHUNK: usize = 16 * 1024;

/// The pipes that a background job may still write to, each with the name of its log.
pub(super) struct OpenPipes([(&'static str, Pipe); 3]);

/// `captures` are for stdout and stderr.
pub(super) async fn collect(
    running: RunningCommand,
    captures: [Capture; 2],
    background: bool,
) -> io::Result<(ShellSeal, OpenPipes)> {
    let ([mut stdout, mut stderr], mut exit_report) =
        (running.pipes.map(|pipe| Pipe(Some(pipe))), running.exit);
    let [mut out, mut err] = captures;
    let exit = {
        let mut reading = pin!(try_join(stdout.read_to_end(&mut out), stderr.read_to_end(&mut err)));
        let max_wait = if background { BACKGROUND_WATCH } else { Duration::MAX };
        let mut exit = pin!(async { timeout(max_wait, exit_report.code()).await.ok().transpose() });
        tokio::select! {
            read = &mut reading => {
                read?;
                exit.await?
            }
            code = &mut exit => {
                timeout(DRAIN, reading).await.ok().transpose()?;
                code?
            }
        }
    };
    stdout.read_waiting(&mut out).await?;
    stderr.read_waiting(&mut err).await?;
    let report = Pipe(exit.is_none().then_some(exit_report.report));
    let seal =
        ShellSeal { exit, stdout: out.finish().text, stderr: err.finish().text, job: None, note: None };
    Ok((seal, OpenPipes([("stdout", stdout), ("stderr", stderr), ("exit", report)])))
}

impl OpenPipes {
    /// Hands each pipe to a process that logs it. Without a `logs` folder, the output is discarded.
    pub fn hand_over(self, logs: Option<&Path>, marker: &Marker) {
        for (name, mut pipe) in self.0 {
            let (Some(pipe), log) = (pipe.0.take(), logs.map(|logs| logs.join(name))) else { continue };
            if let Err(error) = subreaper::drain(pipe, log.as_deref(), marker) {
                tracing::warn!("a background job loses its output pipe, since no reader started: {error}");
            }
        }
    }
}

/// `None` once every writer has closed it.
struct Pipe(Option<Receiver>);

impl Pipe {
    async fn read_to_end(&mut self, capture: &mut Capture) -> io::Result<()> {
        let mut chunk = vec![0; CHUNK];
        while let Some(pipe) = &mut self.0 {
            match pipe.read(&mut chunk).await? {
                0 => self.0 = None,
                length => capture.push(&chunk[..length]),
            }
            // Yield, so that a flood of output cannot starve other sessions or this command's own stop.
            tokio::task::yield_now().await;
        }
        Ok(())
    }

    /// Reads what is in the pipe right now. A busy host may have spent all of `DRAIN` on other tasks.
    async fn read_waiting(&mut self, capture: &mut Capture) -> io::Result<()> {
        let Some(pipe) = &mut self.0 else { return Ok(()) };
        let (waiting, mut rest) = (rustix::io::ioctl_fionread(&*pipe)?, Vec::new());
        pipe.take(waiting).read_to_end(&mut rest).await?;
        capture.push(&rest);
        Ok(())
    }
}

/// Keeps reading, so that a cancelled command which prints while it cleans up does not die of SIGPIPE.
impl Drop for Pipe {
    fn drop(&mut self) {
        if let (Some(mut pipe), Ok(runtime)) = (self.0.take(), Handle::try_current()) {
            runtime.spawn(async move { tokio::io::copy(&mut pipe, &mut tokio::io::sink()).await });
        }
    }
}
