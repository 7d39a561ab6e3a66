//! How many connections the host takes. Each is an open file, and about half of the limit on those
//! is left for the store and the executors.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::http::StatusCode;
use parking_lot::Mutex;
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};

use crate::http::Problem;

/// The files that an idle host has open, and some to spare.
const RESERVED_FILES: u64 = 64;
/// It holds however high the limit on files is, since each connection also takes memory.
const MOST_CONNECTIONS: usize = 16_384;
const WARN_EVERY: Duration = Duration::from_secs(10);

pub(super) struct Capacity {
    pub connections: Permits,
    /// There are fewer of these than connections, so that followers of events cannot keep other requests out.
    pub followers: Permits,
    /// How many connections of each listener may be open at once just to be refused.
    pub refusals: usize,
    /// Tells connections that have nothing under way to close.
    pub crowded: Notify,
    warned: Mutex<Option<Instant>>,
}

pub(super) struct Permits {
    what: &'static str,
    size: usize,
    shared: Arc<Semaphore>,
    /// For the private socket, once the shared ones are taken.
    private: Arc<Semaphore>,
}

impl Capacity {
    pub fn new(open_files: u64) -> Self {
        let usable = usize::try_from(open_files.saturating_sub(RESERVED_FILES)).unwrap_or(usize::MAX);
        let (shared, private) = ((usable / 2).clamp(4, MOST_CONNECTIONS), (usable / 16).clamp(4, 256));
        Self {
            connections: Permits::new("connections", shared, private),
            followers: Permits::new("followers of events", shared * 7 / 8, private / 2),
            refusals: (usable / 32).clamp(2, 64),
            crowded: Notify::new(),
            warned: Mutex::default(),
        }
    }

    /// The answer for a client that got none of `permits`.
    pub fn refuse(&self, permits: &Permits) -> Problem {
        let remedy = match self.connections.size {
            MOST_CONNECTIONS => "",
            _ => ", or raise the host's limit on open files (`ulimit -n`, `LimitNOFILE`)",
        };
        let Permits { size, what, .. } = permits;
        let why = format!("the host has its limit of {size} {what}; try again later{remedy}");
        self.warn(format_args!("clients are being refused: {why}"));
        Problem::new(StatusCode::SERVICE_UNAVAILABLE, "too-many-connections", why)
    }

    /// Logs a warning, unless one was logged lately.
    pub fn warn(&self, trouble: std::fmt::Arguments<'_>) {
        let mut warned = self.warned.lock();
        if warned.is_none_or(|at| at.elapsed() >= WARN_EVERY) {
            *warned = Some(Instant::now());
            tracing::warn!("{trouble}");
        }
    }
}

impl Permits {
    fn new(what: &'static str, size: usize, private: usize) -> Self {
        let [shared, private] = [size, private].map(|permits| Arc::new(Semaphore::new(permits)));
        Self { what, size, shared, private }
    }

    pub fn take(&self, is_private: bool) -> Option<OwnedSemaphorePermit> {
        let take = |permits: &Arc<Semaphore>| Arc::clone(permits).try_acquire_owned().ok();
        take(&self.shared).or_else(|| is_private.then(|| take(&self.private))?)
    }
}
