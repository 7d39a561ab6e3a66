//! A plugin's stdout and stderr, in bounded memory.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use flatrun_config::secrets::Redactor;
use flatrun_kernel::limits::VALUE;
use parking_lot::Mutex;
use tokio::io::AsyncWrite;
use wasmtime_wasi::cli::{IsTerminal, StdoutStream};
use wasmtime_wasi::p2::{OutputStream, Pollable, StreamError};

use crate::backend::AttemptContext;
use crate::capture::{Capture, MAX_KEPT_BYTES};

/// How much of each stream's end goes into a failure's message.
const TAIL_BYTES: usize = 4096;

#[derive(Debug, thiserror::Error)]
#[error("the plugin's output is over the limit of {} MiB", VALUE >> 20)]
pub(super) struct TooMuchOutput;

/// What one call of a plugin has written. Clones share it, and the default discards it.
#[derive(Clone, Default)]
pub(super) struct Written(Arc<Mutex<Option<Captures>>>);

struct Captures {
    /// A command's stdout, which is its result.
    stdout: Vec<u8>,
    /// Keeps stdout for the failure's message, in case the call times out.
    printed: Capture,
    /// Stderr and the plugin's reports of progress are both shown as they come.
    stderr: Capture,
    progress: Capture,
}

/// A WASI output stream that passes each write straight on, so that none is lost when the guest exits.
#[derive(Clone)]
pub(super) enum Stream {
    Stdout(Written),
    Stderr(Written),
}

impl Written {
    pub fn new(cx: &AttemptContext, redactor: &Redactor) -> Self {
        let printed = Capture::of(cx, 0, redactor).unshown();
        let [stderr, progress] = [(); 2].map(|()| Capture::of(cx, MAX_KEPT_BYTES / 2, redactor));
        Self(Arc::new(Mutex::new(Some(Captures { stdout: Vec::new(), printed, stderr, progress }))))
    }

    pub fn show(&self, text: &str) {
        self.0.lock().iter_mut().for_each(|captures| captures.progress.push(text.as_bytes()));
    }

    /// Flushes what is shown, and returns stdout and the end of stderr.
    pub fn finish(&self) -> (Vec<u8>, String) {
        let Some(captures) = self.0.lock().take() else { return Default::default() };
        captures.progress.finish();
        (captures.stdout, tail(&captures.stderr.finish().text).to_owned())
    }
}

impl Stream {
    pub fn accept(&self, bytes: &[u8]) -> Result<(), TooMuchOutput> {
        let (Self::Stdout(written) | Self::Stderr(written)) = self;
        let Some(captures) = &mut *written.0.lock() else { return Ok(()) };
        match self {
            Self::Stderr(_) => captures.stderr.push(bytes),
            Self::Stdout(_) if captures.stdout.len() + bytes.len() > VALUE => return Err(TooMuchOutput),
            Self::Stdout(_) => {
                captures.stdout.extend_from_slice(bytes);
                captures.printed.push(bytes);
            }
        }
        Ok(())
    }
}

pub(super) fn tail(text: &str) -> &str {
    text[text.ceil_char_boundary(text.len().saturating_sub(TAIL_BYTES))..].trim()
}

impl IsTerminal for Stream {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdoutStream for Stream {
    fn async_stream(&self) -> Box<dyn AsyncWrite + Send + Sync> {
        Box::new(self.clone())
    }

    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }
}

#[wasmtime_wasi::async_trait]
impl Pollable for Stream {
    async fn ready(&mut self) {}
}

impl OutputStream for Stream {
    fn write(&mut self, bytes: Bytes) -> Result<(), StreamError> {
        self.accept(&bytes).map_err(|error| StreamError::Trap(error.into()))
    }

    fn flush(&mut self) -> Result<(), StreamError> {
        Ok(())
    }

    fn check_write(&mut self) -> Result<usize, StreamError> {
        Ok(1 << 16)
    }
}

impl AsyncWrite for Stream {
    fn poll_write(self: Pin<&mut Self>, _: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Poll::Ready(self.accept(bytes).map(|()| bytes.len()).map_err(io::Error::other))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
