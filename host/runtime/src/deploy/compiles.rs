//! Compiles large components in the background, so that only the sessions that need them wait.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use flatrun_sandbox::script::{Interpreters, Manifest};
use parking_lot::Mutex;

/// A smaller file compiles in a few tenths of a second.
const LARGE: usize = 512 << 10;
/// A script whose top level takes longer goes on in the background.
const USUAL_TOP_LEVEL: Duration = Duration::from_millis(500);
/// A command that starts a host of its own may end soon after, and should first learn of a mistake.
const TOP_LEVEL_AT_START: Duration = Duration::from_secs(2);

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

    /// As `result`, once the compile has ended or `patience` has passed.
    pub fn wait(&self, key: &str, patience: Duration) -> Option<Result<T, String>> {
        let began = Instant::now();
        while self.result(key).is_none() && began.elapsed() < patience {
            std::thread::sleep(Duration::from_millis(1));
        }
        self.result(key)
    }

    /// Called as a load ends. Forgets the jobs that the load did not ask for.
    pub fn forget_unwanted(&self) {
        self.jobs.lock().retain(|_, (_, is_wanted)| std::mem::take(is_wanted));
    }
}

/// Whether loading it may take long, if it is not in the cache. Nobody knows how long a script's top level takes.
pub(super) fn is_slow(code: &[u8]) -> bool {
    code.len() > LARGE || Manifest::of(code).is_some()
}

/// Logs a long compile as it begins, so that the wait is explained. Returns how long the load should wait for it.
pub(super) fn announce(
    name: &str,
    code: &[u8],
    interpreters: &Interpreters,
    is_first_load: bool,
) -> Duration {
    match Manifest::of(code) {
        Some(script) if interpreters.has_compiled(&script.runtime) => {
            return if is_first_load { TOP_LEVEL_AT_START } else { USUAL_TOP_LEVEL };
        }
        Some(_) => tracing::warn!("compiling the interpreter of `{name}`; this machine does that only once"),
        None => {
            let megabytes = code.len() as f64 / 1e6;
            tracing::warn!("compiling `{name}` ({megabytes:.1} MB); later starts take it from the cache");
        }
    }
    Duration::ZERO
}
