//! A strict model server for tests, on a free loopback port.
//!
//! It speaks chat completions and Anthropic messages, by the path asked for, and refuses what the
//! real providers refuse. It runs on its own threads, so tests need no runtime, and ends when dropped.
//!
//! ```ignore
//! let provider = Provider::builder().window(2000).start(|request| match request.last().role {
//!     Role::Tool => Answer::text("Done."),
//!     _ => Answer::call("shell", json!({"command": "date"})),
//! });
//! // Use `provider.base_url()` as the `base_url` of either provider.
//! assert_eq!(provider.refused(Refusal::Unpaired), 0);
//! ```

#![allow(dead_code, unused_imports, reason = "each test crate uses its own part")]
#![allow(clippy::unwrap_used, reason = "a test should fail here")]

mod answer;
mod events;
mod http;
mod request;
mod rules;

use std::collections::BTreeMap;
use std::io;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

pub use self::answer::Answer;
use self::answer::Body;
use self::events::Step;
use self::http::Connection;
pub use self::request::{Call, Format, Message, Request, Role};
pub use self::rules::Refusal;

const PATIENCE: Duration = Duration::from_secs(60);
const TICK: Duration = Duration::from_millis(2);

#[derive(Default)]
pub struct Builder {
    window: Option<u64>,
    key: Option<String>,
    counts_only: bool,
    port: u16,
}

impl Builder {
    /// Refuses a request whose [`Request::tokens`] is over this.
    pub fn window(self, tokens: u64) -> Self {
        Self { window: Some(tokens), ..self }
    }

    /// Refuses a request that lacks this API key.
    pub fn key(self, key: &str) -> Self {
        Self { key: Some(key.to_owned()), ..self }
    }

    /// Keeps no requests, for long runs.
    pub fn counts_only(self) -> Self {
        Self { counts_only: true, ..self }
    }

    /// Takes the port of a provider that was dropped, as a server that comes back does.
    pub fn port(self, port: u16) -> Self {
        Self { port, ..self }
    }

    /// `script` answers each request that is not refused.
    pub fn start(self, script: impl Fn(&Request) -> Answer + Send + Sync + 'static) -> Provider {
        let listener = TcpListener::bind(("127.0.0.1", self.port)).unwrap();
        let address = listener.local_addr().unwrap();
        let server = Arc::new(Server { settings: self, script: Box::new(script), state: Mutex::default() });
        let accepting = Some(thread::spawn({
            let server = server.clone();
            move || server.accept(&listener)
        }));
        Provider { address, server, accepting }
    }
}

pub struct Provider {
    address: SocketAddr,
    server: Arc<Server>,
    accepting: Option<JoinHandle<()>>,
}

impl Provider {
    pub fn builder() -> Builder {
        Builder::default()
    }

    /// A provider with no window and no key.
    pub fn start(script: impl Fn(&Request) -> Answer + Send + Sync + 'static) -> Self {
        Self::builder().start(script)
    }

    pub fn base_url(&self) -> String {
        format!("http://{}/v1", self.address)
    }

    pub fn port(&self) -> u16 {
        self.address.port()
    }

    /// The requests that reached the script, in order.
    pub fn requests(&self) -> Vec<Request> {
        self.server.state().requests.clone()
    }

    /// How many requests reached the script.
    pub fn count(&self) -> usize {
        self.server.state().accepted
    }

    pub fn refusals(&self) -> BTreeMap<Refusal, usize> {
        self.server.state().refusals.clone()
    }

    pub fn refused(&self, kind: Refusal) -> usize {
        self.refusals().get(&kind).copied().unwrap_or(0)
    }

    /// While it loads, every route answers 503, as llama.cpp's do.
    pub fn set_loading(&self, loading: bool) {
        self.server.state().loading = loading;
    }

    /// Lets every stream that is at an [`Answer::hold`] go on.
    pub fn release(&self) {
        let mut state = self.server.state();
        state.released = state.holds;
    }

    /// Blocks until `count` holds have begun, in all.
    pub fn wait_for_holds(&self, count: usize) {
        self.wait("a stream to hold", |state| state.holds >= count);
    }

    /// Blocks until `count` clients, in all, have left during a hold.
    pub fn wait_for_hang_ups(&self, count: usize) {
        self.wait("a client to hang up", |state| state.hang_ups >= count);
    }

    fn wait(&self, what: &str, is_over: impl Fn(&State) -> bool) {
        let start = Instant::now();
        while !is_over(&self.server.state()) {
            assert!(
                start.elapsed() < PATIENCE,
                "gave up waiting for {what}; refusals: {:?}",
                self.refusals()
            );
            thread::sleep(TICK);
        }
    }
}

impl Drop for Provider {
    fn drop(&mut self) {
        let mut state = self.server.state();
        state.stopped = true;
        for connection in state.connections.values() {
            let _ = connection.shutdown(std::net::Shutdown::Both);
        }
        drop(state);
        // Only a connection wakes the thread that accepts them.
        if TcpStream::connect(self.address).is_ok() {
            self.accepting.take().map(JoinHandle::join);
        }
    }
}

struct Server {
    settings: Builder,
    script: Box<dyn Fn(&Request) -> Answer + Send + Sync>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    requests: Vec<Request>,
    accepted: usize,
    refusals: BTreeMap<Refusal, usize>,
    holds: usize,
    released: usize,
    hang_ups: usize,
    loading: bool,
    stopped: bool,
    connections: BTreeMap<usize, TcpStream>,
}

impl Server {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
    }

    fn accept(self: Arc<Self>, listener: &TcpListener) {
        for (number, stream) in listener.incoming().flatten().enumerate() {
            let mut state = self.state();
            if state.stopped {
                return;
            }
            state.connections.insert(number, stream.try_clone().unwrap());
            let server = self.clone();
            thread::spawn(move || {
                let _ = Connection::new(stream).and_then(|connection| server.serve(connection));
                server.state().connections.remove(&number);
            });
        }
    }

    fn serve(&self, mut connection: Connection) -> io::Result<()> {
        loop {
            let incoming = connection.read()?;
            let request = match (incoming.path.as_str(), self.state().loading) {
                (_, true) => {
                    Err((503, r#"{"error":{"message":"Loading model","type":"unavailable_error"}}"#))
                }
                ("/v1/chat/completions", _) => Ok(Format::OpenAi),
                ("/v1/messages", _) => Ok(Format::Anthropic),
                ("/v1/models", _) => Err((200, r#"{"object":"list","data":[]}"#)),
                _ => Err((404, r#"{"error":{"message":"Not found"}}"#)),
            };
            match request {
                Ok(format) => self.answer(Request::parse(format, incoming), &mut connection)?,
                Err((status, body)) => connection.respond(status, &[], body)?,
            }
        }
    }

    fn answer(&self, mut request: Request, connection: &mut Connection) -> io::Result<()> {
        let answer = match rules::check(&request, self.settings.window, self.settings.key.as_deref()) {
            Ok(()) => {
                self.record(&mut request);
                (self.script)(&request)
            }
            Err((kind, answer)) => {
                *self.state().refusals.entry(kind).or_default() += 1;
                answer
            }
        };
        let steps = match &answer.body {
            Body::Status(status, body) => return connection.respond(*status, &answer.headers, body),
            Body::Stream(pieces) => events::steps(pieces, &answer, &request),
        };
        connection.start_stream(&answer.headers)?;
        for step in steps {
            match step {
                Step::Send(bytes) => connection.send(&bytes)?,
                Step::Hold => self.hold(connection)?,
                Step::HangUp => return Err(io::ErrorKind::ConnectionAborted.into()),
            }
        }
        connection.end_stream()
    }

    fn record(&self, request: &mut Request) {
        let mut state = self.state();
        request.number = state.accepted;
        state.accepted += 1;
        if !self.settings.counts_only {
            state.requests.push(request.clone());
        }
    }

    fn hold(&self, connection: &Connection) -> io::Result<()> {
        let mut state = self.state();
        state.holds += 1;
        let ticket = state.holds;
        drop(state);
        while self.state().released < ticket {
            if connection.closes_within(TICK)? {
                self.state().hang_ups += 1;
                return Err(io::ErrorKind::ConnectionReset.into());
            }
        }
        Ok(())
    }
}
