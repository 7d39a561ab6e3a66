//! Runs a step on its own thread. A try is interrupted when other steps need its thread or its memory.
//! The next try first waits for a thread slot and a memory share that cover what the last try used.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::thread;
use std::time::Duration;

use flatrun_kernel::driver::panicked;
use flatrun_kernel::error::Result;
use flatrun_kernel::session::{Ran, Step};
use flatrun_sandbox::{Supervisor, thread_time};
use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio_util::task::AbortOnDropHandle;

use super::memory::{Memory, Share};
use super::pace::{Large, Pace};
use super::threads::{self, ThreadSlot, Threads};
use super::{Runner, Unfinished};
use crate::deploy::{Bytes, lower_priority};
use crate::runtime::{CancelOnDrop, Mail, Mailbox, STACK};

/// After this much processor time, a first try is interrupted if another step waits for its slot or memory.
/// The time doubles after each such interruption, so that a step which can finish eventually does.
const YIELD_AFTER: Duration = Duration::from_secs(8);
/// After a try is refused memory, the next reserves this multiple of the refused size, since the run would
/// probably have grown further.
const HEADROOM: u64 = 4;
const SPAWN_RETRY: Duration = Duration::from_millis(100);

/// What the host's long runs share.
pub(in crate::runtime) struct LongRuns {
    threads: Arc<Threads>,
    memory: Arc<Memory>,
    positions: AtomicU64,
    lacks_threads: AtomicBool,
    compiling: tokio::sync::Mutex<()>,
    pace: Pace,
}

/// What the step needs, as measured by its tries so far.
#[derive(Clone, Copy)]
struct Needs {
    /// The step's position in the queues for memory and threads. Lower is earlier.
    position: u64,
    time: Duration,
    bytes: u64,
    yield_after: Duration,
}

/// One try, on a new thread.
pub(super) struct Try {
    pub cancel: Arc<AtomicBool>,
    /// The largest memory limit among the step's programs.
    most_bytes: u64,
    held: Mutex<Held>,
}

struct Held {
    slot: ThreadSlot,
    share: Share,
    needs: Needs,
    is_brief: bool,
}

impl LongRuns {
    pub fn new(threads: usize) -> Self {
        let cores = thread::available_parallelism().map_or(1, usize::from);
        let (memory, positions, lacks_threads, compiling, pace) = Default::default();
        Self {
            threads: Arc::new(Threads::new(threads, cores)),
            memory,
            positions,
            lacks_threads,
            compiling,
            pace,
        }
    }

    /// Whether a step's outcomes may be committed now. If so, they are paid for.
    pub(super) fn may_hand_over(&self, large: Option<&Large>) -> bool {
        large.is_none_or(|large| self.pace.try_turn(large).map(|turn| turn.pay(large)).is_some())
    }

    fn next_position(&self) -> u64 {
        self.positions.fetch_add(1, Ordering::Relaxed)
    }
}

impl Supervisor for Try {
    fn may_go_on(&self) -> bool {
        let (Held { slot, share, needs, is_brief }, time) = (&mut *self.held.lock(), thread_time());
        needs.time = needs.time.max(time);
        let is_overdue = time >= needs.yield_after;
        if !slot.keep(time, is_overdue) || (is_overdue && share.is_waited_for()) {
            return false;
        }
        if time >= threads::BRIEF && std::mem::take(is_brief) {
            lower_priority();
        }
        true
    }

    fn may_hold(&self, bytes: u64) -> bool {
        let Held { share, needs, .. } = &mut *self.held.lock();
        let may = share.grow_to(bytes);
        needs.bytes = if may { share.bytes() } else { bytes.saturating_mul(HEADROOM).min(self.most_bytes) };
        may
    }
}

impl Runner {
    /// Dropping the result cancels the step.
    pub(super) fn run_long(mut self, step: Arc<Step>, mailbox: Arc<Mailbox>) -> Box<dyn Send> {
        let (runtime, cancel) = (Arc::clone(&self.runtime), CancelOnDrop::default());
        let cancelled = Arc::clone(&cancel.0);
        let task = runtime.tasks.spawn(async move {
            let runs = match self.load_foreign_code(&step).await {
                Ok(()) => Arc::new(self).run_in_turn(&step, &cancelled).await,
                Err(error) => Some(Err(error)),
            };
            if let Some(runs) = runs.filter(|_| !cancelled.load(Ordering::Acquire)) {
                // Post to this mailbox, not to the session's id. A reloaded session reuses step tickets, and
                // could take this result for that of a new step.
                mailbox.post(Mail::Ran { step, runs });
            }
        });
        Box::new((cancel, AbortOnDropHandle::new(task)))
    }

    async fn load_foreign_code(&mut self, step: &Step) -> Result<()> {
        for program in Vec::from_iter(step.programs().filter(|program| program.foreign.is_some())) {
            let code = self.runtime.deployer.foreign_code.load(&program.digest, &Bytes::of(program)).await?;
            self.foreign.push((program.digest.clone(), code));
        }
        Ok(())
    }

    /// A built-in program is compiled before its first run. Compile it before taking a thread slot, or steps
    /// that wait for the compiler could fill every slot.
    async fn compile(&self, step: &Step) {
        let components = step
            .programs()
            .filter(|it| it.foreign.is_none())
            .map(|program| &self.deployment.components[&program.digest]);
        for component in Vec::from_iter(components.filter(|it| !it.is_compiled()).cloned()) {
            let _one_at_a_time = self.runtime.long_runs.compiling.lock().await;
            let sandbox = Arc::clone(&self.runtime.deployer.sandbox);
            let _reported_by_the_run =
                tokio::task::spawn_blocking(move || component.code(&sandbox).is_ok()).await;
        }
    }

    /// An outcome that must wait is dropped and made again, since many of them would fill the host's memory.
    async fn run_in_turn(
        self: Arc<Self>,
        step: &Arc<Step>,
        cancel: &Arc<AtomicBool>,
    ) -> Option<Result<Vec<Ran>>> {
        let runs = Arc::clone(&self).try_until_done(step, cancel).await?;
        let large = runs.as_ref().ok().and_then(|runs| Large::among(step, runs));
        let Some(large) = large.filter(|large| !self.runtime.long_runs.may_hand_over(Some(large))) else {
            return Some(runs);
        };
        drop(runs);
        let turn = self.runtime.long_runs.pace.turn(&large).await;
        let runs = self.try_until_done(step, cancel).await;
        turn.pay(&large);
        runs
    }

    /// Returns `None` if the step is cancelled.
    async fn try_until_done(
        self: Arc<Self>,
        step: &Arc<Step>,
        cancel: &Arc<AtomicBool>,
    ) -> Option<Result<Vec<Ran>>> {
        self.compile(step).await;
        let shared = &self.runtime.long_runs;
        let total = self.deployment.config.total_memory_mb.saturating_mul(1 << 20);
        let most_bytes = step.programs().map(|program| program.memory_mb).max().unwrap_or(0);
        let most_bytes = most_bytes.saturating_mul(1 << 20);
        let position = shared.next_position();
        let mut needs = Needs { position, time: Duration::ZERO, bytes: 0, yield_after: YIELD_AFTER };
        while !cancel.load(Ordering::Acquire) {
            // No step waits for memory while it has a slot, so the two waits cannot deadlock.
            let share = shared.memory.reserve(needs.position, needs.bytes, total).await?;
            let slot = shared.threads.enter(needs.position, needs.time).await?;
            let held = Mutex::new(Held { slot, share, needs, is_brief: true });
            let this_try = Arc::new(Try { cancel: Arc::clone(cancel), most_bytes, held });
            let (runner, step, (sender, receiver)) =
                (Arc::clone(&self), Arc::clone(step), oneshot::channel());
            let started =
                thread::Builder::new().name("flatrun-run".into()).stack_size(STACK).spawn(move || {
                    let runs = step.run(|input| runner.run(input, Some(&this_try)));
                    let needs = this_try.held.lock().needs;
                    drop((runner, this_try));
                    let _may_be_cancelled = sender.send((runs, needs));
                });
            let lacked_threads = shared.lacks_threads.swap(started.is_err(), Ordering::Relaxed);
            if let Err(error) = started {
                if !lacked_threads {
                    tracing::warn!("long runs wait, since the system gives no thread for one: {error}");
                }
                tokio::time::sleep(SPAWN_RETRY).await;
                continue;
            }
            needs = match receiver.await {
                Ok((Ok(runs), _)) => return Some(Ok(runs)),
                Ok((Err(Unfinished::Failed(error)), _)) => return Some(Err(error)),
                Ok((Err(Unfinished::Interrupted), needs)) => needs,
                Err(_) => return Some(Err(panicked())),
            };
            if needs.time >= needs.yield_after {
                (needs.position, needs.yield_after) = (shared.next_position(), needs.time * 2);
            }
        }
        None
    }
}
