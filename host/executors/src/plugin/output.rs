//! A plugin's stdout and stderr, in bounded memory.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::{io, mem};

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

/// A WASI output stream that passes each write straight to a shared sink, so that none is lost when the guest
/// exits.
#[derive(Default)]
pub(super) struct SharedSink<S>(Arc<Mutex<S>>);

/// A command's stdout, which is its result.
pub(super) type Stdout = SharedSink<StdoutBuffer>;
/// Stderr and the plugin's reports of progress, which are both shown as they come.
pub(super) type Stderr = SharedSink<Option<StderrCaptures>>;

pub(super) struct StdoutBuffer {
    bytes: Vec<u8>,
    /// Keeps the output for the failure's message, in case the call times out.
    printed: Capture,
}

pub(super) struct StderrCaptures {
    stderr: Capture,
    progress: Capture,
}

pub(super) trait Sink: Send + 'static {
    fn accept(&mut self, bytes: &[u8]) -> Result<(), TooMuchOutput>;
}

impl Sink for StdoutBuffer {
    fn accept(&mut self, bytes: &[u8]) -> Result<(), TooMuchOutput> {
        if self.bytes.len() + bytes.len() > VALUE {
            return Err(TooMuchOutput);
        }
        self.bytes.extend_from_slice(bytes);
        self.printed.push(bytes);
        Ok(())
    }
}

impl Sink for Option<StderrCaptures> {
    fn accept(&mut self, bytes: &[u8]) -> Result<(), TooMuchOutput> {
        self.iter_mut().for_each(|captures| captures.stderr.push(bytes));
        Ok(())
    }
}

impl Stdout {
    pub fn new(cx: &AttemptContext, redactor: &Redactor) -> Self {
        let printed = Capture::of(cx, 0, redactor).unshown();
        Self(Arc::new(Mutex::new(StdoutBuffer { bytes: Vec::new(), printed })))
    }

    pub fn take(&self) -> Vec<u8> {
        mem::take(&mut self.0.lock().bytes)
    }
}

impl Stderr {
    pub fn new(cx: &AttemptContext, redactor: &Redactor) -> Self {
        let capture = || Capture::of(cx, MAX_KEPT_BYTES / 2, redactor);
        Self(Arc::new(Mutex::new(Some(StderrCaptures { stderr: capture(), progress: capture() }))))
    }

    pub fn show(&self, text: &str) {
        self.0.lock().iter_mut().for_each(|captures| captures.progress.push(text.as_bytes()));
    }

    /// Flushes both streams, and returns the end of stderr.
    pub fn finish(&self) -> String {
        let Some(StderrCaptures { stderr, progress }) = self.0.lock().take() else { return String::new() };
        progress.finish();
        tail(&stderr.finish().text).to_owned()
    }
}

pub(super) fn tail(text: &str) -> &str {
    text[text.ceil_char_boundary(text.len().saturating_sub(TAIL_BYTES))..].trim()
}

impl<S> Clone for SharedSink<S> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<S> IsTerminal for SharedSink<S> {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl<S: Sink> StdoutStream for SharedSink<S> {
    fn async_stream(&self) -> Box<dyn AsyncWrite + Send + Sync> {
        Box::new(self.clone())
    }

    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }
}

#[wasmtime_wasi::async_trait]
impl<S: Sink> Pollable for SharedSink<S> {
    async fn ready(&mut self) {}
}

impl<S: Sink> OutputStream for SharedSink<S> {
    fn write(&mut self, bytes: Bytes) -> Result<(), StreamError> {
        self.0.lock().accept(&bytes).map_err(|error| StreamError::Trap(error.into()))
    }

    fn flush(&mut self) -> Result<(), StreamError> {
        Ok(())
    }

    fn check_write(&mut self) -> Result<usize, StreamError> {
        Ok(1 << 16)
    }
}

impl<S: Sink> AsyncWrite for SharedSink<S> {
    fn poll_write(self: Pin<&mut Self>, _: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Poll::Ready(self.0.lock().accept(bytes).map(|()| bytes.len()).map_err(io::Error::other))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
