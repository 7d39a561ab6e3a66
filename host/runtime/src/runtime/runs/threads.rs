//! Slots for runs on threads of their own, shared so that a short run never waits for a long one.
//!
//! Nobody knows how long a run will take. So the slots are in classes, each for runs up to some
//! length, and every run starts in the first. One that outlasts its class moves to a free slot of a
//! later one. With none free it goes on where it is, and is interrupted only if another run waits there.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use tokio::sync::oneshot;

/// Enough for a trivial run of an interpreter.
pub(super) const BRIEF: Duration = Duration::from_millis(10);
/// The processor time that each class is for. The last class has no limit.
const LIMITS: [Duration; 3] = [BRIEF, Duration::from_millis(200), Duration::from_secs(2)];
const CLASSES: usize = LIMITS.len() + 1;

pub(super) struct Threads(Mutex<[Class; CLASSES]>);

#[derive(Default)]
struct Class {
    free: usize,
    /// By ticket.
    waiting: BTreeMap<u64, oneshot::Sender<ThreadSlot>>,
    newest_is_next: bool,
}

/// Dropping it frees the slot.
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

    /// The newest and the oldest take turns: one that comes after a burst need not wait it out, and none starves.
    fn next(&mut self) -> Option<oneshot::Sender<ThreadSlot>> {
        let is_newest = self.newest_is_next;
        let pop = || if is_newest { self.waiting.pop_last() } else { self.waiting.pop_first() };
        let (_, next) = std::iter::from_fn(pop).find(|(_, waiter)| !waiter.is_closed())?;
        self.newest_is_next = !is_newest;
        Some(next)
    }
}

impl Threads {
    /// Most slots that are not for brief runs are in the last class, where the least work is interrupted.
    pub fn new(slots: usize, cores: usize) -> Self {
        let (brief, middle) = (cores.max(2), (cores / 2).max(2));
        let sizes = [brief, middle, middle, slots.saturating_sub(brief + 2 * middle).max(1)];
        Self(Mutex::new(sizes.map(|free| Class { free, ..Class::default() })))
    }

    /// Waits for a slot for a run that is known to take at least `time`.
    pub fn enter(
        self: &Arc<Self>,
        ticket: u64,
        time: Duration,
    ) -> impl Future<Output = Option<ThreadSlot>> + use<> {
        let ((waiter, slot), mut classes) = (oneshot::channel(), self.0.lock());
        classes[class_for(time)].waiting.insert(ticket, waiter);
        self.hand_out(classes);
        async { slot.await.ok() }
    }

    /// A free slot goes to a run of its own class, or else of an earlier one.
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
        // A slot that is not taken is freed, which needs the lock.
        drop(classes);
        given.into_iter().for_each(|(waiter, slot)| drop(waiter.send(slot)));
    }
}

impl ThreadSlot {
    /// Whether a run that has had `time` may go on. One that `is_overdue` makes way even in the last class.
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

    /// With every slot taken by a new run, in order of class.
    fn full() -> (Arc<Threads>, Vec<ThreadSlot>) {
        let threads = Arc::new(Threads::new(16, 2));
        let slots =
            (0..16).map(|ticket| threads.enter(ticket, NEW).now_or_never().flatten().unwrap()).collect();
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
        let mut waiting = Vec::from_iter((16..22).map(|ticket| (ticket, threads.enter(ticket, NEW).boxed())));
        let (mut slot, mut order) = (Some(slots.remove(0)), Vec::new());
        while slot.take().is_some() {
            waiting.retain_mut(|(ticket, entering)| {
                let Some(given) = entering.now_or_never() else { return true };
                order.push(*ticket);
                slot = given;
                false
            });
        }
        assert_eq!(order, [16, 21, 17, 20, 18, 19]);
    }
}
