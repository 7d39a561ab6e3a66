//! Makes a program's next instance, and clears its last, on another thread.
//!
//! A session that is alone on its host would otherwise do both between two syncs, while other cores are idle.
//! A *spare* is as fresh as any instance, and serves one run too.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use wasmtime::{PoolConcurrencyLimitError, Store};

use super::guest::Guest;
use super::instance::{Instance, Linked};

/// The most spares, which is enough for a few mappers and a reducer. As many used instances may wait.
const MOST: usize = 4;
/// The pool's slots that this may hold: those, and one of each that the thread is working on.
pub const SPARE_SLOTS: u32 = 2 * MOST as u32 + 2;
/// Spares are dropped after this long with no run, since they keep their programs loaded.
const KEPT_FOR: Duration = Duration::from_secs(1);
/// A program that needs more than these to start is started within each run, under that run's own bounds.
const START_FUEL: u64 = 1_000_000;
const START_MB: u64 = 32;
const STACK: usize = 2 << 20;

pub(super) struct Spares {
    shared: Arc<Shared>,
    thread: Option<JoinHandle<()>>,
}

#[derive(Default)]
struct Shared {
    lists: Mutex<Lists>,
    has_work: Condvar,
}

#[derive(Default)]
struct Lists {
    /// Oldest first.
    ready: VecDeque<Spare>,
    used: VecDeque<(Arc<Linked>, Store<Guest>)>,
    is_closed: bool,
}

pub(super) struct Spare {
    program: Arc<Linked>,
    pub store: Store<Guest>,
    pub instance: Instance,
    /// What its start cost, which its run is charged.
    pub fuel: u64,
}

impl Spares {
    pub fn start() -> std::io::Result<Self> {
        let shared = Arc::<Shared>::default();
        let (theirs, builder) = (Arc::clone(&shared), thread::Builder::new().name("flatrun-spares".into()));
        let thread = builder.stack_size(STACK).spawn(move || theirs.work())?;
        Ok(Self { shared, thread: Some(thread) })
    }

    pub fn take(&self, program: &Arc<Linked>) -> Option<Spare> {
        let ready = &mut self.shared.lists.lock().ready;
        ready.remove(ready.iter().position(|spare| Arc::ptr_eq(&spare.program, program))?)
    }

    /// Drops the store of a run that is over, and has a spare of its program made.
    pub fn replace(&self, program: &Arc<Linked>, used: Store<Guest>) {
        let mut lists = self.shared.lists.lock();
        if lists.used.len() < MOST {
            lists.used.push_back((Arc::clone(program), used));
            drop(lists);
            self.shared.has_work.notify_one();
        }
    }

    #[cfg(test)]
    pub fn has(&self, program: &Arc<Linked>) -> bool {
        self.shared.lists.lock().has_spare(program)
    }
}

impl Lists {
    fn has_spare(&self, program: &Arc<Linked>) -> bool {
        self.ready.iter().any(|spare| Arc::ptr_eq(&spare.program, program))
    }
}

impl Shared {
    fn work(&self) {
        while let Some((program, used)) = self.next() {
            // The spare comes first, since the next run may be waiting for it.
            let is_wanted = !self.lists.lock().has_spare(&program);
            if let Some(spare) = is_wanted.then(|| make(program)).flatten() {
                let mut lists = self.lists.lock();
                lists.ready.push_back(spare);
                let oldest = (lists.ready.len() > MOST).then(|| lists.ready.pop_front());
                drop((lists, oldest));
            }
            drop(used);
        }
    }

    fn next(&self) -> Option<(Arc<Linked>, Store<Guest>)> {
        let mut lists = self.lists.lock();
        while lists.used.is_empty() && !lists.is_closed {
            if lists.ready.is_empty() {
                self.has_work.wait(&mut lists);
            } else if self.has_work.wait_for(&mut lists, KEPT_FOR).timed_out() {
                lists.ready.clear();
            }
        }
        lists.used.pop_front()
    }
}

/// An instance can be made early only if its start learns nothing from the host, so that it would have come
/// out the same within any run.
fn make(program: Arc<Linked>) -> Option<Spare> {
    if program.must_start_in_its_run.load(Ordering::Relaxed) {
        return None;
    }
    let mut store = Store::new(program.engine(), Guest::outside_a_session(0, START_MB));
    store.limiter(|guest| &mut guest.memory);
    store.set_epoch_deadline(u64::MAX / 2);
    match store.set_fuel(START_FUEL).and_then(|()| program.instantiate(&mut store)) {
        Ok(instance) if !store.data().has_called_host && !store.data().memory.has_heap() => {
            Some(Spare { fuel: START_FUEL - store.get_fuel().ok()?, program, store, instance })
        }
        Err(error) if error.is::<PoolConcurrencyLimitError>() => None,
        _ => {
            program.must_start_in_its_run.store(true, Ordering::Relaxed);
            None
        }
    }
}

impl Drop for Spares {
    fn drop(&mut self) {
        self.shared.lists.lock().is_closed = true;
        self.shared.has_work.notify_one();
        if let Some(thread) = self.thread.take() {
            let _ = thread.join();
        }
    }
}
