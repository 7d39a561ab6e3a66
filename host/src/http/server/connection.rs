//! Accepts connections up to the limit, and serves each until it ends or times out.

use std::convert::Infallible;
use std::future::poll_fn;
use std::io;
use std::pin::pin;
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll};
use std::time::Duration;

use crate::Host;
use crate::process::open_file_shortage_in;
use axum::Router;
use axum::http::{HeaderValue, Request, header};
use axum::response::{IntoResponse, Response};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::capacity::Capacity;
use super::timeouts::{TimedBody, TimedWrites};

/// How long a client may send nothing of a request, and how long a follower of events may read nothing.
const IDLE_TIMEOUT: Duration = Duration::from_secs(30);
/// The same, while other clients wait for a connection or for the memory that this one holds.
const IDLE_TIMEOUT_WHEN_FULL: Duration = Duration::from_secs(1);
/// Any other answer may go unread this many times as long, since its client cannot resume as a follower can.
const UNREAD_ANSWER_FACTOR: u32 = 20;
/// The most bytes of a request's head, and of unsent output apart from the newest chunk.
const BUFFER: usize = 64 * 1024;
const ACCEPT_AGAIN: Duration = Duration::from_millis(100);

/// What the connections of one listener share.
pub(super) struct Acceptor {
    pub router: Router,
    pub capacity: Arc<Capacity>,
    pub is_private: bool,
    pub stop: CancellationToken,
    /// There is none before the host has started.
    pub host: Option<Host>,
    pub idle_timeout: Duration,
}

struct Connection {
    acceptor: Arc<Acceptor>,
    /// Whether it is within the limit. If not, it gets one answer and is closed.
    is_admitted: bool,
    _permit: OwnedSemaphorePermit,
    /// It takes this permit when it starts to follow events.
    following: OnceLock<OwnedSemaphorePermit>,
}

impl Acceptor {
    pub fn new(router: Router, capacity: Arc<Capacity>) -> Self {
        Self {
            router,
            capacity,
            is_private: false,
            stop: CancellationToken::new(),
            host: None,
            idle_timeout: IDLE_TIMEOUT,
        }
    }

    /// Ends once it is stopped and its connections have closed.
    pub async fn accept_all<S>(self, mut accept: impl FnMut(&mut Context<'_>) -> Poll<io::Result<S>>)
    where
        S: AsyncRead + AsyncWrite + Send + Unpin + 'static,
    {
        let (acceptor, connections) = (Arc::new(self), TaskTracker::new());
        let refusals = Arc::new(Semaphore::new(acceptor.capacity.refusals));
        let accepting = async {
            // Take a permit before accepting, since even a connection that is then refused uses a file.
            while let Ok(refusal) = Arc::clone(&refusals).acquire_owned().await {
                match poll_fn(&mut accept).await {
                    Ok(stream) => drop(connections.spawn(acceptor.admit(refusal).serve(stream))),
                    Err(error) => acceptor.cannot_accept(&error).await,
                }
            }
        };
        acceptor.stop.run_until_cancelled(accepting).await;
        drop(accept);
        connections.close();
        connections.wait().await;
    }

    fn admit(self: &Arc<Self>, refusal: OwnedSemaphorePermit) -> Arc<Connection> {
        let permit = self.capacity.connections.take(self.is_private);
        let (acceptor, is_admitted) = (Arc::clone(self), permit.is_some());
        if !is_admitted {
            self.capacity.crowded.notify_waiters();
        }
        let _permit = permit.unwrap_or(refusal);
        Arc::new(Connection { acceptor, is_admitted, _permit, following: OnceLock::new() })
    }

    async fn cannot_accept(&self, error: &io::Error) {
        use io::ErrorKind::{ConnectionAborted, ConnectionReset};
        if !matches!(error.kind(), ConnectionAborted | ConnectionReset) {
            let why = open_file_shortage_in(error).unwrap_or_else(|| error.to_string());
            self.capacity.warn(format_args!("new connections wait: {why}"));
            self.capacity.crowded.notify_waiters();
            sleep(ACCEPT_AGAIN).await;
        }
    }
}

impl Connection {
    async fn serve(self: Arc<Self>, stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static) {
        let (writer, answerer) = (Arc::clone(&self), Arc::clone(&self));
        let stream = TimedWrites::new(stream, move |unread| writer.may_wait(unread));
        let answer = service_fn(move |request| Arc::clone(&answerer).answer(request));
        // The time-out also runs between the requests of a connection that is kept alive.
        let mut serving = pin!(
            http1::Builder::new()
                .timer(TokioTimer::new())
                .header_read_timeout(self.idle_timeout())
                .keep_alive(self.is_admitted)
                .max_buf_size(BUFFER)
                .serve_connection(TokioIo::new(stream), answer)
        );
        let crowded = async {
            sleep(IDLE_TIMEOUT_WHEN_FULL).await;
            self.acceptor.capacity.crowded.notified().await;
        };
        tokio::select! {
            _ended_or_broken = &mut serving => return,
            () = self.acceptor.stop.cancelled() => {}
            () = crowded => {}
        }
        serving.as_mut().graceful_shutdown();
        let _ended_or_broken = serving.await;
    }

    async fn answer(self: Arc<Self>, request: Request<Incoming>) -> Result<Response, Infallible> {
        let Acceptor { router, capacity, is_private, .. } = &*self.acceptor;
        // Let two requests past the limit: health, as a full host is not down, and a stop, which may free connections.
        let path = request.uri().path();
        let is_exempt = path == "/healthz" || (request.method() == "POST" && path.ends_with("/stop"));
        if !self.is_admitted && !is_exempt {
            return Ok(capacity.refuse(&capacity.connections).into_response());
        }
        let request = request.map(|body| TimedBody::new(body, self.idle_timeout()));
        let mut response = TowerToHyperService::new(router.clone()).call(request).await?;
        if response.headers().get(header::CONTENT_TYPE).is_some_and(|kind| kind == "text/event-stream") {
            match capacity.followers.take(*is_private) {
                Some(permit) => drop(self.following.set(permit)),
                None => response = capacity.refuse(&capacity.followers).into_response(),
            }
            response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
        }
        Ok(response)
    }

    fn idle_timeout(&self) -> Duration {
        if self.is_admitted { self.acceptor.idle_timeout } else { IDLE_TIMEOUT_WHEN_FULL }
    }

    /// Whether to keep a client that has read nothing for so long.
    fn may_wait(&self, unread: Duration) -> bool {
        match self.following.get() {
            Some(_) if self.acceptor.host.as_ref().is_some_and(Host::is_event_budget_spent) => {
                unread < IDLE_TIMEOUT_WHEN_FULL
            }
            Some(_) => unread < self.idle_timeout(),
            // The operator may be piping an export into something slow.
            None => self.acceptor.is_private || unread < self.idle_timeout() * UNREAD_ANSWER_FACTOR,
        }
    }
}
