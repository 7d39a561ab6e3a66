//! Time-outs for a client that stops in the middle: of sending a body, or of reading an answer.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use axum::BoxError;
use hyper::body::{Body, Bytes, Frame, Incoming, SizeHint};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::time::{Instant, Sleep, sleep};

const CHECK_EVERY: Duration = Duration::from_millis(250);

/// A request's body. Reading it fails if no data comes within `timeout`.
pub(super) struct TimedBody {
    body: Incoming,
    timeout: Duration,
    waiting: Option<Pin<Box<Sleep>>>,
}

/// A stream whose writes time out. While a write is blocked, `may_wait` is regularly given the time so far,
/// and the write fails once it returns false.
pub(super) struct TimedWrites<S, F> {
    stream: S,
    may_wait: F,
    waiting: Option<(Instant, Pin<Box<Sleep>>)>,
}

impl TimedBody {
    pub fn new(body: Incoming, timeout: Duration) -> Self {
        Self { body, timeout, waiting: None }
    }
}

impl Body for TimedBody {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        let Self { body, timeout, waiting } = self.get_mut();
        if let Poll::Ready(frame) = Pin::new(body).poll_frame(context) {
            *waiting = None;
            return Poll::Ready(frame).map_err(Into::into);
        }
        ready!(waiting.get_or_insert_with(|| Box::pin(sleep(*timeout))).as_mut().poll(context));
        Poll::Ready(Some(Err(format!("the client sent nothing for {timeout:?}").into())))
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

impl<S, F: Fn(Duration) -> bool> TimedWrites<S, F> {
    pub fn new(stream: S, may_wait: F) -> Self {
        Self { stream, may_wait, waiting: None }
    }

    fn time(
        &mut self,
        written: Poll<io::Result<usize>>,
        context: &mut Context<'_>,
    ) -> Poll<io::Result<usize>> {
        if written.is_ready() {
            self.waiting = None;
            return written;
        }
        let (since, pause) =
            self.waiting.get_or_insert_with(|| (Instant::now(), Box::pin(sleep(CHECK_EVERY))));
        loop {
            ready!(pause.as_mut().poll(context));
            if !(self.may_wait)(since.elapsed()) {
                return Poll::Ready(Err(io::ErrorKind::TimedOut.into()));
            }
            pause.as_mut().reset(Instant::now() + CHECK_EVERY);
        }
    }
}

impl<S: AsyncRead + Unpin, F: Unpin> AsyncRead for TimedWrites<S, F> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        into: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(context, into)
    }
}

impl<S: AsyncWrite + Unpin, F: Fn(Duration) -> bool + Unpin> AsyncWrite for TimedWrites<S, F> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut self.stream).poll_write(context, bytes);
        self.time(written, context)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        parts: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut self.stream).poll_write_vectored(context, parts);
        self.time(written, context)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
