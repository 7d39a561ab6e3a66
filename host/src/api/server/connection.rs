//! Accepts connections while there is room, and serves each until it ends or falls silent.

use std::convert::Infallible;
use std::future::poll_fn;
use std::io;
use std::pin::pin;
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll};
use std::time::Duration;

use axum::Router;
use axum::http::{HeaderValue, Request, header};
use axum::response::{IntoResponse, Response};
use flatrun::Host;
use flatrun::process::open_file_shortage_in;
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

use super::room::Room;
use super::silence::{TimedBody, TimedWrites};

/// How long a client may send no request, or none of a body, and a follower may read nothing.
const SILENCE: Duration = Duration::from_secs(30);
/// The same, while others need what it holds.
const SILENCE_IN_A_CROWD: Duration = Duration::from_secs(1);
/// How many times as long another answer may go unread. Unlike a follower, its client cannot go on from there.
const UNREAD_ANSWER: u32 = 20;
/// For a request's head, and for what waits to be sent, beside the newest piece.
const BUFFER: usize = 64 * 1024;
const ACCEPT_AGAIN: Duration = Duration::from_millis(100);

/// What the connections of one listener share.
pub(super) struct Front {
    pub router: Router,
    pub room: Arc<Room>,
    pub is_private: bool,
    pub stop: CancellationToken,
    /// There is none before the host has started.
    pub host: Option<Host>,
    pub silence: Duration,
}

struct Connection {
    front: Arc<Front>,
    /// Without room, it gets one brief answer.
    has_room: bool,
    _place: OwnedSemaphorePermit,
    /// Its place among the followers of events, once it is one.
    following: OnceLock<OwnedSemaphorePermit>,
}

impl Front {
    pub fn new(router: Router, room: Arc<Room>) -> Self {
        Self { router, room, is_private: false, stop: CancellationToken::new(), host: None, silence: SILENCE }
    }

    /// Ends once it is stopped and its connections have closed.
    pub async fn accept_all<S>(self, mut accept: impl FnMut(&mut Context<'_>) -> Poll<io::Result<S>>)
    where
        S: AsyncRead + AsyncWrite + Send + Unpin + 'static,
    {
        let (front, connections) = (Arc::new(self), TaskTracker::new());
        let refusals = Arc::new(Semaphore::new(front.room.refusals));
        let accepting = async {
            // Taken first, since a connection is an open file before it is known to have room.
            while let Ok(refusal) = Arc::clone(&refusals).acquire_owned().await {
                match poll_fn(&mut accept).await {
                    Ok(stream) => drop(connections.spawn(front.admit(refusal).serve(stream))),
                    Err(error) => front.cannot_accept(&error).await,
                }
            }
        };
        front.stop.run_until_cancelled(accepting).await;
        drop(accept);
        connections.close();
        connections.wait().await;
    }

    fn admit(self: &Arc<Self>, refusal: OwnedSemaphorePermit) -> Arc<Connection> {
        let place = self.room.connections.take(self.is_private);
        let (front, has_room) = (Arc::clone(self), place.is_some());
        if !has_room {
            self.room.crowded.notify_waiters();
        }
        Arc::new(Connection { front, has_room, _place: place.unwrap_or(refusal), following: OnceLock::new() })
    }

    async fn cannot_accept(&self, error: &io::Error) {
        use io::ErrorKind::{ConnectionAborted, ConnectionReset};
        if !matches!(error.kind(), ConnectionAborted | ConnectionReset) {
            let why = open_file_shortage_in(error).unwrap_or_else(|| error.to_string());
            self.room.warn(format_args!("new connections wait: {why}"));
            self.room.crowded.notify_waiters();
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
                .header_read_timeout(self.silence())
                .keep_alive(self.has_room)
                .max_buf_size(BUFFER)
                .serve_connection(TokioIo::new(stream), answer)
        );
        let crowded = async {
            sleep(SILENCE_IN_A_CROWD).await;
            self.front.room.crowded.notified().await;
        };
        tokio::select! {
            _ended_or_broken = &mut serving => return,
            () = self.front.stop.cancelled() => {}
            () = crowded => {}
        }
        serving.as_mut().graceful_shutdown();
        let _ended_or_broken = serving.await;
    }

    async fn answer(self: Arc<Self>, request: Request<Incoming>) -> Result<Response, Infallible> {
        let Front { router, room, is_private, .. } = &*self.front;
        // A host that is only full is not down, and a stop may be what makes room.
        let path = request.uri().path();
        if !(self.has_room || path == "/healthz" || (request.method() == "POST" && path.ends_with("/stop"))) {
            return Ok(room.refuse(&room.connections).into_response());
        }
        let request = request.map(|body| TimedBody::new(body, self.silence()));
        let mut response = TowerToHyperService::new(router.clone()).call(request).await?;
        if response.headers().get(header::CONTENT_TYPE).is_some_and(|kind| kind == "text/event-stream") {
            match room.followers.take(*is_private) {
                Some(place) => drop(self.following.set(place)),
                None => response = room.refuse(&room.followers).into_response(),
            }
            response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
        }
        Ok(response)
    }

    fn silence(&self) -> Duration {
        if self.has_room { self.front.silence } else { SILENCE_IN_A_CROWD }
    }

    /// Whether to keep a client that has read nothing for so long.
    fn may_wait(&self, unread: Duration) -> bool {
        match self.following.get() {
            Some(_) if self.front.host.as_ref().is_some_and(Host::is_event_budget_spent) => {
                unread < SILENCE_IN_A_CROWD
            }
            Some(_) => unread < self.silence(),
            // The operator may be piping an export into something slow.
            None => self.front.is_private || unread < self.silence() * UNREAD_ANSWER,
        }
    }
}
