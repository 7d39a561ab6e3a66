//! Spaces out the large outcomes of foreign code. Every session's commit waits behind a large one.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use flatrun_kernel::json::Json;
use flatrun_kernel::program::{Effect, Outcome};
use flatrun_kernel::session::{Ran, Step};
use parking_lot::Mutex;
use tokio::sync::OwnedMutexGuard;
use tokio::time::{Instant, sleep_until};

/// A smaller outcome adds little to a sync, and never waits.
const LARGE: usize = 4 * 1024;
/// The first bytes of an outcome count for a sixteenth, since only their sum loads the store.
const CHEAP: usize = 16 * 1024;
/// What the records of a piece of work add to its input.
const WORK_BYTES: usize = 128;
const BYTES_A_SECOND: f64 = 256.0 * 1024.0;
/// An owner that has been quiet may hand over this many seconds' worth with no wait.
const BURST: Duration = Duration::from_secs(2);

/// By owner, or for code that has none by digest: when all that it has handed over will be paid for.
#[derive(Default)]
pub(super) struct Pace(Mutex<HashMap<String, Arc<tokio::sync::Mutex<Instant>>>>);

/// The right to hand over a large outcome.
pub(super) struct Turn(OwnedMutexGuard<Instant>);

/// The foreign programs' large outcomes in a step.
pub(super) struct Large {
    payer: String,
    bytes: usize,
}

fn bytes_to_store(ran: &Ran) -> usize {
    let effects = if let Some(Outcome::Done(effects)) = &ran.outcome { &effects[..] } else { &[] };
    let work =
        effects.iter().map(|effect| if let Effect::Spawn(batch) = effect { batch.work.len() } else { 0 });
    Json::of(&ran.outcome).as_str().len() + WORK_BYTES * work.sum::<usize>()
}

impl Large {
    pub fn among(step: &Step, runs: &[Ran]) -> Option<Self> {
        let foreign = step.programs().zip(runs).filter(|(program, _)| program.foreign.is_some());
        let (program, bytes) =
            foreign.map(|(program, ran)| (program, bytes_to_store(ran))).max_by_key(|(_, bytes)| *bytes)?;
        (bytes > LARGE).then(|| Self { payer: program.owner().unwrap_or(&program.digest).to_owned(), bytes })
    }
}

impl Pace {
    fn paid_at(&self, payer: &str) -> Arc<tokio::sync::Mutex<Instant>> {
        let (mut payers, now) = (self.0.lock(), Instant::now());
        if payers.len() == payers.capacity() {
            payers.retain(|_, it| {
                Arc::strong_count(it) > 1 || it.try_lock().is_ok_and(|paid_at| *paid_at > now)
            });
        }
        Arc::clone(payers.entry(payer.to_owned()).or_insert_with(|| Arc::new(now.into())))
    }

    /// There is none if the outcome must wait.
    pub fn try_turn(&self, large: &Large) -> Option<Turn> {
        let paid_at = self.paid_at(&large.payer).try_lock_owned().ok()?;
        (*paid_at <= Instant::now() + BURST).then_some(Turn(paid_at))
    }

    /// Turns come in the order in which they were asked for.
    pub async fn turn(&self, large: &Large) -> Turn {
        let paid_at = self.paid_at(&large.payer).lock_owned().await;
        if let Some(due) = paid_at.checked_sub(BURST) {
            sleep_until(due).await;
        }
        Turn(paid_at)
    }
}

impl Turn {
    pub fn pay(mut self, large: &Large) {
        let counted = large.bytes.min(CHEAP) / 16 + large.bytes.saturating_sub(CHEAP);
        *self.0 = Instant::now().max(*self.0) + Duration::from_secs_f64(counted as f64 / BYTES_A_SECOND);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_payer_that_has_spent_its_burst_waits_and_holds_up_no_other() {
        let pace = Pace::default();
        let large = |payer: &str, bytes| Large { payer: payer.to_owned(), bytes };
        let (small, huge) = (large("acme", LARGE), large("acme", 1 << 30));
        pace.try_turn(&small).unwrap().pay(&small);
        pace.try_turn(&huge).unwrap().pay(&huge);
        // So many that the map forgets those which owe nothing.
        assert!((0..100).all(|n| pace.try_turn(&large(&n.to_string(), LARGE)).is_some()));
        assert!(pace.try_turn(&small).is_none());
    }
}
