//! The thread that advances the engines' epochs, so that running guests check whether to stop.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use wasmtime::Engine;

pub(super) const TICK: Duration = Duration::from_millis(1);

/// The thread parks after this many ticks with no run. Until then, a new run need not wake it.
const LINGER: u32 = 20;

pub(super) struct Ticker {
    shared: Arc<Shared>,
    thread: Option<JoinHandle<()>>,
}

#[derive(Default)]
struct Shared {
    started: AtomicU64,
    finished: AtomicU64,
    parked: AtomicBool,
    closed: AtomicBool,
}

/// The epochs advance while one of these lives.
pub(super) struct Ticking<'a>(&'a Shared);

impl Ticker {
    pub fn start(engines: Vec<Engine>) -> std::io::Result<Self> {
        let shared = Arc::<Shared>::default();
        let theirs = Arc::clone(&shared);
        let thread =
            thread::Builder::new().name("flatrun-epoch".into()).spawn(move || theirs.tick(&engines))?;
        Ok(Self { shared, thread: Some(thread) })
    }

    pub fn keep_ticking(&self) -> Ticking<'_> {
        self.shared.started.fetch_add(1, SeqCst);
        if self.is_parked()
            && let Some(thread) = &self.thread
        {
            thread.thread().unpark();
        }
        Ticking(&self.shared)
    }

    pub fn is_parked(&self) -> bool {
        self.shared.parked.load(SeqCst)
    }
}

impl Shared {
    fn tick(&self, engines: &[Engine]) {
        let (mut finished, mut idle) = (0, LINGER);
        while !self.closed.load(SeqCst) {
            if idle < LINGER {
                thread::park_timeout(TICK);
                engines.iter().for_each(Engine::increment_epoch);
                idle = if self.started.load(SeqCst) == finished { idle + 1 } else { 0 };
                finished = self.finished.load(SeqCst);
                continue;
            }
            // Set `parked` before reading `started`: a run that starts now is either seen here, or sees
            // `parked`.
            self.parked.store(true, SeqCst);
            if self.started.load(SeqCst) == finished {
                thread::park();
            }
            self.parked.store(false, SeqCst);
            idle = 0;
        }
    }
}

impl Drop for Ticking<'_> {
    fn drop(&mut self) {
        self.0.finished.fetch_add(1, SeqCst);
    }
}

impl Drop for Ticker {
    fn drop(&mut self) {
        self.shared.closed.store(true, SeqCst);
        if let Some(thread) = self.thread.take() {
            thread.thread().unpark();
            let _ = thread.join();
        }
    }
}
