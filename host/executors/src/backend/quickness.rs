//! Whether an executor's attempts end so soon that a hand-over to another thread would cost more than they do.

use std::pin::Pin;
use std::sync::atomic::{AtomicU8, Ordering};
use std::time::{Duration, Instant};

/// About what two hand-overs between threads cost.
const QUICK: Duration = Duration::from_micros(100);
/// So many attempts in a row must have been quick.
const ENOUGH: u8 = 8;

/// Counts the attempts in a row that ended quickly, and without waiting for anything.
#[derive(Default)]
pub struct Quickness(AtomicU8);

impl Quickness {
    pub fn is_quick(&self) -> bool {
        self.0.load(Ordering::Relaxed) >= ENOUGH
    }

    /// Awaits an attempt, and counts it as soon as its first poll has returned.
    pub fn watch<F: Future + Unpin>(&self, mut attempt: F) -> impl Future<Output = F::Output> {
        let mut is_first = true;
        std::future::poll_fn(move |cx| {
            let began = std::mem::take(&mut is_first).then(Instant::now);
            let polled = Pin::new(&mut attempt).poll(cx);
            match began.map(|began| polled.is_ready() && began.elapsed() < QUICK) {
                Some(false) => self.0.store(0, Ordering::Relaxed),
                Some(true) if !self.is_quick() => drop(self.0.fetch_add(1, Ordering::Relaxed)),
                _ => {}
            }
            polled
        })
    }
}
