//! Compiles large components in the background, so that only the sessions that need them wait.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

/// A smaller file compiles in a few tenths of a second.
pub(super) const LARGE: usize = 512 << 10;

type Job<T> = Arc<OnceLock<Result<T, String>>>;

pub(super) struct Compiles<T> {
    /// Each job, and whether the current load has asked for it.
    jobs: Mutex<HashMap<String, (Job<T>, bool)>>,
    /// Set when a compile ends.
    needs_load: Arc<AtomicBool>,
}

impl<T: Clone + Send + Sync + 'static> Compiles<T> {
    pub fn new(needs_load: &Arc<AtomicBool>) -> Self {
        Self { jobs: Mutex::default(), needs_load: Arc::clone(needs_load) }
    }

    pub fn has(&self, key: &str) -> bool {
        self.jobs.lock().contains_key(key)
    }

    pub fn start(&self, key: &str, compile: impl FnOnce() -> Result<T, String> + Send + 'static) {
        let (job, needs_load) = (Job::default(), Arc::clone(&self.needs_load));
        self.jobs.lock().insert(key.to_owned(), (Arc::clone(&job), true));
        let task = move || {
            let compiled = catch_unwind(AssertUnwindSafe(compile));
            job.get_or_init(|| compiled.unwrap_or_else(|_| Err("the compiler panicked".to_owned())));
            needs_load.store(true, Ordering::Release);
        };
        // wasmtime spreads a compile over the pool that it is called in. In the global pool, a small
        // program would queue behind every function of this large one.
        match rayon::ThreadPoolBuilder::new().thread_name(|_| "flatrun-compile".to_owned()).build() {
            Ok(pool) => pool.spawn(task),
            Err(_no_threads) => task(),
        }
    }

    /// `None` while the compile is under way.
    pub fn result(&self, key: &str) -> Option<Result<T, String>> {
        let mut jobs = self.jobs.lock();
        let (job, is_wanted) = jobs.get_mut(key)?;
        *is_wanted = true;
        job.get().cloned()
    }

    /// Called as a load ends. Forgets the jobs that the load did not ask for.
    pub fn forget_unwanted(&self) {
        self.jobs.lock().retain(|_, (_, is_wanted)| std::mem::take(is_wanted));
    }
}

/// Logs that a long compile begins, so that the wait is explained.
pub(super) fn announce(name: &str, bytes: usize) {
    let megabytes = bytes as f64 / 1e6;
    tracing::warn!("compiling `{name}` ({megabytes:.1} MB); later starts take it from the cache");
}
