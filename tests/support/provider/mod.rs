//! A strict model server for tests, on a free loopback port.
//!
//! It speaks Chat Completions, Responses and Anthropic's Messages, by the path asked for, and refuses what
//! the real providers refuse. It runs on its own threads, so tests need no runtime, and ends when dropped.
//!
//! Its rules and streams come from the vendors' SDKs and from public reports, never from our client.
//!
//! ```ignore
//! let provider = Provider::builder().window(2000).start(|request| match request.last().role {
//!     Role::Tool => Answer::text("Done."),
//!     _ => Answer::call("shell", json!({"command": "date"})),
//! });
//! // Use `provider.base_url()` as the `base_url` of any provider.
//! assert_eq!(provider.refused(Refusal::Unpaired), 0);
//! ```

#![allow(dead_code, unused_imports, reason = "each test crate uses its own part")]
#![allow(clippy::unwrap_used, reason = "a test should fail here")]

mod answer;
mod builder;
mod http;
mod message;
mod record;
mod request;
mod rules;
mod server;
mod signatures;
mod streams;

use std::collections::BTreeMap;
use std::io::Cursor;
use std::net::{SocketAddr, TcpStream};
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use image::{ImageFormat, RgbImage};

pub use self::answer::Answer;
pub use self::builder::Builder;
pub use self::message::{Call, Message, Role};
pub use self::request::{Format, Request};
pub use self::rules::Refusal;
use self::server::{Server, State};

const PATIENCE: Duration = Duration::from_secs(60);
const TICK: Duration = Duration::from_millis(2);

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

    pub fn last_request(&self) -> Request {
        self.requests().pop().unwrap()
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

    /// The words of each refusal, in order.
    pub fn complaints(&self) -> Vec<String> {
        self.server.state().complaints.clone()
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
            assert!(start.elapsed() < PATIENCE, "gave up on {what}; refusals: {:?}", self.complaints());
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

/// A real image, all black.
pub fn picture(width: u32, height: u32, format: ImageFormat) -> Vec<u8> {
    let mut bytes = Cursor::new(Vec::new());
    RgbImage::new(width, height).write_to(&mut bytes, format).unwrap();
    bytes.into_inner()
}
