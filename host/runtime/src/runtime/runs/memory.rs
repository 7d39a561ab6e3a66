//! Divides `total_memory_mb` among large runs.
//!
//! A run never waits while it holds memory. A run that cannot grow is interrupted, frees its memory and waits
//! for a larger share. Shares go to the oldest run first, and a run may not grow while an older run waits.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};
use tokio::sync::oneshot;

/// A run that holds at most this much is not counted, and never waits for memory. An interpreter fits in
/// this.
pub(super) const SMALL: u64 = 32 << 20;

#[derive(Default)]
pub(super) struct Memory(Mutex<Shares>);

#[derive(Default)]
struct Shares {
    total: u64,
    held: u64,
    /// The waiting runs by queue position, with the bytes that each wants.
    waiting: BTreeMap<u64, (u64, oneshot::Sender<Share>)>,
}

/// The memory reserved for one run. Dropping the share frees the memory.
pub(super) struct Share {
    memory: Arc<Memory>,
    position: u64,
    bytes: u64,
}

impl Shares {
    /// The queue position of the oldest waiting run, and the bytes that it wants.
    fn first(&mut self) -> Option<(u64, u64)> {
        while let Some(cancelled) = self.waiting.first_entry().filter(|first| first.get().1.is_closed()) {
            cancelled.remove();
        }
        self.waiting.first_key_value().map(|(position, (bytes, _))| (*position, *bytes))
    }

    /// A run that is alone always fits, so that only its own limit can fail it.
    fn fits(&self, others: u64, bytes: u64) -> bool {
        others == 0 || others.saturating_add(bytes) <= self.total
    }
}

impl Memory {
    /// Waits for a share of `bytes`. `total` is the limit in the current config.
    pub fn reserve(
        self: &Arc<Self>,
        position: u64,
        bytes: u64,
        total: u64,
    ) -> impl Future<Output = Option<Share>> + use<> {
        let ((waiter, share), mut shares) = (oneshot::channel(), self.0.lock());
        shares.total = total;
        let small = (bytes <= SMALL).then(|| Share { memory: Arc::clone(self), position, bytes: 0 });
        if small.is_none() {
            shares.waiting.insert(position, (bytes, waiter));
        }
        self.hand_out(shares);
        async { if small.is_some() { small } else { share.await.ok() } }
    }

    fn hand_out(self: &Arc<Self>, mut shares: MutexGuard<'_, Shares>) {
        let mut given = Vec::new();
        while shares.first().is_some_and(|(_, bytes)| shares.fits(shares.held, bytes))
            && let Some((position, (bytes, waiter))) = shares.waiting.pop_first()
        {
            shares.held += bytes;
            given.push((waiter, Share { memory: Arc::clone(self), position, bytes }));
        }
        // Unlock before sending: if a waiter is gone, its share is dropped here, and that takes the lock.
        drop(shares);
        given.into_iter().for_each(|(waiter, share)| drop(waiter.send(share)));
    }
}

impl Share {
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// Grows the share to `bytes` if that is allowed, and returns whether it was.
    pub fn grow_to(&mut self, bytes: u64) -> bool {
        if bytes <= self.bytes.max(SMALL) {
            return true;
        }
        let mut shares = self.memory.0.lock();
        let others = shares.held - self.bytes;
        let may =
            shares.fits(others, bytes) && shares.first().is_none_or(|(oldest, _)| self.position < oldest);
        if may {
            (shares.held, self.bytes) = (others + bytes, bytes);
        }
        may
    }

    /// Whether this share holds memory while another run waits for memory.
    pub fn is_waited_for(&self) -> bool {
        self.bytes > 0 && self.memory.0.lock().first().is_some()
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        if self.bytes > 0 {
            let mut shares = self.memory.0.lock();
            shares.held -= self.bytes;
            self.memory.hand_out(shares);
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    const MIB: u64 = 1 << 20;
    const TOTAL: u64 = 300 * MIB;

    fn at_once(memory: &Arc<Memory>, position: u64, mib: u64) -> Share {
        memory.reserve(position, mib * MIB, TOTAL).now_or_never().flatten().unwrap()
    }

    #[test]
    fn shares_stay_within_the_total_and_go_to_the_oldest() {
        let memory = Arc::default();
        let mut first = at_once(&memory, 1, 100);
        let mut large = memory.reserve(2, 250 * MIB, TOTAL).boxed();
        let mut later = memory.reserve(3, 100 * MIB, TOTAL).boxed();
        let mut small = at_once(&memory, 4, 0);
        assert!(small.grow_to(SMALL) && !small.grow_to(SMALL + 1) && !small.is_waited_for());
        assert!(first.grow_to(200 * MIB) && first.is_waited_for());
        assert!((&mut large).now_or_never().is_none() && (&mut later).now_or_never().is_none());
        drop(first);
        let large = large.now_or_never().flatten().unwrap();
        assert!((&mut later).now_or_never().is_none());
        drop(large);
        let _later = later.now_or_never().flatten().unwrap();
        assert!(small.grow_to(200 * MIB) && !small.grow_to(200 * MIB + 1));
    }

    #[test]
    fn a_run_alone_may_pass_the_total_and_a_cancelled_wait_holds_nobody_up() {
        let memory = Arc::default();
        let mut alone = at_once(&memory, 2, 400);
        drop(memory.reserve(1, TOTAL, TOTAL));
        assert!(alone.grow_to(500 * MIB) && !alone.is_waited_for());
        drop(alone);
        assert_eq!(memory.0.lock().held, 0);
    }
}
