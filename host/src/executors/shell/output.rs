//! Reads a command's output until its shell exits, though a background job may hold the pipes for ever.

use std::io;
use std::pin::pin;
use std::time::Duration;

use futures_util::future::try_join;
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe::Receiver;
use tokio::runtime::Handle;
use tokio::time::timeout;

use super::Seal;
use super::keeper::{self, Running};
use super::marker::Marker;
use crate::executors::capture::Capture;

/// How long the pipes may stay open after the shell has exited.
const DRAIN: Duration = Duration::from_millis(100);
const CHUNK: usize = 16 * 1024;

/// `captures` are for stdout and stderr.
pub(super) async fn collect(running: Running, captures: [Capture; 2], marker: &Marker) -> io::Result<Seal> {
    let [mut stdout, mut stderr] = running.pipes.map(|pipe| Pipe(Some(pipe)));
    let [mut out, mut err] = captures;
    let exit = {
        let mut reading = pin!(try_join(stdout.read_to_end(&mut out), stderr.read_to_end(&mut err)));
        let mut exit = pin!(running.exit.code());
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
    stdout.let_go(&mut out, marker).await?;
    stderr.let_go(&mut err, marker).await?;
    Ok(Seal { exit, stdout: out.finish().text, stderr: err.finish().text })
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
            // A flood must not keep other sessions, or its own stop, waiting.
            tokio::task::yield_now().await;
        }
        Ok(())
    }

    /// A busy host can spend the whole drain elsewhere, so what is in the pipe by now is read too.
    async fn let_go(mut self, capture: &mut Capture, marker: &Marker) -> io::Result<()> {
        let Some(mut pipe) = self.0.take() else { return Ok(()) };
        let (waiting, mut rest) = (rustix::io::ioctl_fionread(&pipe)?, Vec::new());
        (&mut pipe).take(waiting).read_to_end(&mut rest).await?;
        capture.push(&rest);
        if let Err(error) = keeper::discard(pipe, marker) {
            tracing::warn!("a background job loses its output pipe, since `cat` did not start: {error}");
        }
        Ok(())
    }
}

/// A cancelled command that prints as it cleans up should not die of SIGPIPE halfway.
impl Drop for Pipe {
    fn drop(&mut self) {
        if let (Some(mut pipe), Ok(runtime)) = (self.0.take(), Handle::try_current()) {
            runtime.spawn(async move { tokio::io::copy(&mut pipe, &mut tokio::io::sink()).await });
        }
    }
}
