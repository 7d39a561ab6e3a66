//! Limits the runs that have their own threads, in such a way that a short run never waits for a long one.
//!
//! A run's length is not known in advance. So the thread slots are divided into classes by processor time,
//! and every run starts in the first class. A run that outlasts its class moves to a free slot in a later
//! class. If no such slot is free, the run keeps its slot until another run waits for that class.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use tokio::sync::oneshot;

/// Enough for a trivial run of an interpreter.
pub(super) const BRIEF: Duration = Duration::from_millis(10);
/// The limit on processor time for each class. The last class has no limit.
const LIMITS: [Duration; 3] = [BRIEF, Duration::from_millis(200), Duration::from_secs(2)];
const CLASSES: usize = LIMITS.len() + 1;

pub(super) struct Threads(Mutex<[Class; CLASSES]>);

#[derive(Default)]
struct Class {
    free: usize,
    /// The waiting runs by queue position.
    waiting: BTreeMap<u64, oneshot::Sender<ThreadSlot>>,
    newest_is_next: bool,
}

/// The right to run on one thread. Dropping this value frees the slot.
pub(super) struct ThreadSlot {
    threads: Arc<Threads>,
    class: usize,
}

fn class_for(time: Duration) -> usize {
    LIMITS.partition_point(|limit| *limit <= time)
}

impl Class {
    fn is_waited_for(&mut self) -> bool {
        while let Some(cancelled) = self.waiting.first_entry().filter(|first| first.get().is_closed()) {
            cancelled.remove();
        }
        !self.waiting.is_empty()
    }

    /// Alternates between the oldest and the newest waiter, so that no run starves, and a run that arrives
    /// after a burst need not wait for the whole burst.
    fn next(&mut self) -> Option<oneshot::Sender<ThreadSlot>> {
        let is_newest = self.newest_is_next;
        let pop = || if is_newest { self.waiting.pop_last() } else { self.waiting.pop_first() };
        let (_, next) = std::iter::from_fn(pop).find(|(_, waiter)| !waiter.is_closed())?;
        self.newest_is_next = !is_newest;
        Some(next)
    }
}

impl Threads {
    /// The last class gets all remaining slots, since runs there are interrupted least.
    pub fn new(slots: usize, cores: usize) -> Self {
        let (brief, middle) = (cores.max(2), (cores / 2).max(2));
        let sizes = [brief, middle, middle, slots.saturating_sub(brief + 2 * middle).max(1)];
        Self(Mutex::new(sizes.map(|free| Class { free, ..Class::default() })))
    }

    /// Waits for a slot for a run that is known to take at least `time`.
    pub fn enter(
        self: &Arc<Self>,
        position: u64,
        time: Duration,
    ) -> impl Future<Output = Option<ThreadSlot>> + use<> {
        let ((waiter, slot), mut classes) = (oneshot::channel(), self.0.lock());
        classes[class_for(time)].waiting.insert(position, waiter);
        self.hand_out(classes);
        async { slot.await.ok() }
    }

    /// A free slot goes to a run that waits for its class, or else to a run that waits for an earlier class.
    fn hand_out(self: &Arc<Self>, mut classes: MutexGuard<'_, [Class; CLASSES]>) {
        let mut given = Vec::new();
        for class in 0..CLASSES {
            while classes[class].free > 0
                && let Some(waiter) = classes[..=class].iter_mut().rev().find_map(Class::next)
            {
                classes[class].free -= 1;
                given.push((waiter, ThreadSlot { threads: Arc::clone(self), class }));
            }
        }
        // Unlock before sending: if a waiter is gone, its slot is dropped here, and that takes the lock.
        drop(classes);
        given.into_iter().for_each(|(waiter, slot)| drop(waiter.send(slot)));
    }
}

impl ThreadSlot {
    /// Whether a run that has used `time` may continue. A run that `is_overdue` yields to waiting runs even
    /// in the last class.
    pub fn keep(&mut self, time: Duration, is_overdue: bool) -> bool {
        let needed = class_for(time);
        if needed <= self.class && !is_overdue {
            return true;
        }
        let mut classes = self.threads.0.lock();
        match (needed..CLASSES).find(|class| needed > self.class && classes[*class].free > 0) {
            Some(later) => {
                classes[later].free -= 1;
                classes[std::mem::replace(&mut self.class, later)].free += 1;
                self.threads.hand_out(classes);
                true
            }
            None => !classes[self.class].is_waited_for(),
        }
    }
}

impl Drop for ThreadSlot {
    fn drop(&mut self) {
        let mut classes = self.threads.0.lock();
        classes[self.class].free += 1;
        self.threads.hand_out(classes);
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    const NEW: Duration = Duration::ZERO;
    const ENDLESS: Duration = Duration::MAX;

    /// Fills every slot with a new run. The slots are returned in order of class.
    fn full() -> (Arc<Threads>, Vec<ThreadSlot>) {
        let threads = Arc::new(Threads::new(16, 2));
        let slots =
            (0..16).map(|position| threads.enter(position, NEW).now_or_never().flatten().unwrap()).collect();
        (threads, slots)
    }

    #[test]
    fn a_run_is_interrupted_only_for_one_that_waits_for_its_class() {
        let (threads, mut slots) = full();
        assert!(slots.iter_mut().all(|slot| slot.keep(ENDLESS, true)));
        let mut kept = |time, is_overdue| {
            slots.iter_mut().filter_map(|it| it.keep(time, is_overdue).then_some(())).count()
        };
        let cancelled = threads.enter(16, NEW);
        assert_eq!([kept(NEW, false), kept(BRIEF, false), kept(ENDLESS, true)], [16, 14, 14]);
        drop(cancelled);
        assert_eq!(kept(ENDLESS, true), 16);
        let _long = threads.enter(17, ENDLESS);
        assert_eq!([kept(ENDLESS, false), kept(ENDLESS, true)], [16, 6]);
    }

    #[test]
    fn a_run_that_outlasts_its_class_moves_on_and_leaves_its_slot_to_brief_ones() {
        let (threads, mut slots) = full();
        slots.pop();
        assert!(slots[0].keep(BRIEF, false));
        let long = threads.enter(16, BRIEF);
        assert_eq!(threads.enter(17, NEW).now_or_never().flatten().unwrap().class, 0);
        assert!(long.now_or_never().is_none());
    }

    #[test]
    fn the_oldest_and_the_newest_take_turns() {
        let (threads, mut slots) = full();
        let mut waiting =
            Vec::from_iter((16..22).map(|position| (position, threads.enter(position, NEW).boxed())));
        let (mut slot, mut order) = (Some(slots.remove(0)), Vec::new());
        while slot.take().is_some() {
            waiting.retain_mut(|(position, entering)| {
                let Some(given) = entering.now_or_never() else { return true };
                order.push(*position);
                slot = given;
                false
            });
        }
        assert_eq!(order, [16, 21, 17, 20, 18, 19]);
    }
}
