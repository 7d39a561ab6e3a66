//! Large components compile apart from the load that finds them, so that only those who need them wait.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

/// A smaller file compiles in a few tenths of a second.
pub(super) const LARGE: usize = 512 << 10;

type Job<T> = Arc<OnceLock<Result<T, String>>>;

pub(super) struct Compiles<T> {
    /// Each with whether the load under way has asked for it.
    jobs: Mutex<HashMap<String, (Job<T>, bool)>>,
    /// Set as a compile ends, which calls for another load.
    news: Arc<AtomicBool>,
}

impl<T: Clone + Send + Sync + 'static> Compiles<T> {
    pub fn new(news: &Arc<AtomicBool>) -> Self {
        Self { jobs: Mutex::default(), news: Arc::clone(news) }
    }

    pub fn has(&self, key: &str) -> bool {
        self.jobs.lock().contains_key(key)
    }

    pub fn start(&self, key: &str, compile: impl FnOnce() -> Result<T, String> + Send + 'static) {
        let (job, news) = (Job::default(), Arc::clone(&self.news));
        self.jobs.lock().insert(key.to_owned(), (Arc::clone(&job), true));
        let task = move || {
            let compiled = catch_unwind(AssertUnwindSafe(compile));
            job.get_or_init(|| compiled.unwrap_or_else(|_| Err("the compiler panicked".to_owned())));
            news.store(true, Ordering::Release);
        };
        // wasmtime spreads a compile over the pool that it is called in. In the shared one, a small
        // program would queue behind every function of this one.
        match rayon::ThreadPoolBuilder::new().thread_name(|_| "flatrun-compile".to_owned()).build() {
            Ok(pool) => pool.spawn(task),
            Err(_no_threads) => task(),
        }
    }

    /// `None` while it is under way.
    pub fn result(&self, key: &str) -> Option<Result<T, String>> {
        let mut jobs = self.jobs.lock();
        let (job, is_wanted) = jobs.get_mut(key)?;
        *is_wanted = true;
        job.get().cloned()
    }

    /// Ends a load, and forgets what it did not ask for.
    pub fn sweep(&self) {
        self.jobs.lock().retain(|_, (_, is_wanted)| std::mem::take(is_wanted));
    }
}

/// Tells the host's log that a wait begins.
pub(super) fn announce(name: &str, bytes: usize) {
    let megabytes = bytes as f64 / 1e6;
    tracing::warn!("compiling `{name}` ({megabytes:.1} MB); later starts take it from the cache");
}
