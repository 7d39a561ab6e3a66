//! Sums what each owner of foreign code has stored and keeps open.
//!
//! The sum is read from the store once, and this host's sessions then keep it up to date. It is read again after a
//! deletion, and on a shared store every few seconds, since other hosts add to it too.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use flatrun_kernel::error::{Error, Result};
use flatrun_kernel::foreign::{Charge, OwnerBounds, Reached};
use flatrun_store::Store;
use parking_lot::Mutex;

use crate::deploy::adoptions::owned_code_bytes;

const FORGET_AFTER: Duration = Duration::from_secs(60);
/// On a shared store, how long a sum holds: this long, and a little longer for each of the owner's sessions.
const SHARED_AGE: Duration = Duration::from_secs(2);
const SHARED_AGE_PER_SESSION: Duration = Duration::from_micros(500);

#[derive(Default)]
pub struct Owners(Mutex<HashMap<String, Sum>>);

struct Sum {
    sessions: HashMap<String, Charge>,
    /// Of `sessions`, and of the code that the owner has brought.
    total: Charge,
    /// Present while the store is read again, with what sessions have been charged meanwhile.
    newer: Option<HashMap<String, Charge>>,
    read_at: Instant,
    used_at: Instant,
    is_stale: bool,
    /// Whether some session was told that a bound is reached, and so may be held.
    has_held: bool,
}

impl Sum {
    fn read(store: &dyn Store, owner: &str) -> Result<Self> {
        let (rows, now) =
            (store.queued(&[Charge::rows_of(owner)], u32::MAX as usize)?.concat(), Instant::now());
        let read = |row: &Vec<u8>| Charge::read(row).map(|(session, charge)| (session.to_owned(), charge));
        let sessions: HashMap<_, _> = rows
            .iter()
            .map(read)
            .collect::<Option<_>>()
            .ok_or_else(|| Error::damaged("an owner's row cannot be read"))?;
        let code = Charge { bytes: owned_code_bytes(store, owner)?, open: 0 };
        let total = sessions.values().fold(code, |total, charge| total + *charge);
        Ok(Self {
            sessions,
            total,
            newer: None,
            read_at: now,
            used_at: now,
            is_stale: false,
            has_held: false,
        })
    }

    fn set(&mut self, session: &str, charge: Charge) {
        let before = self.sessions.insert(session.to_owned(), charge).unwrap_or_default();
        self.total =
            Charge { bytes: self.total.bytes - before.bytes, open: self.total.open - before.open } + charge;
        if let Some(newer) = &mut self.newer {
            newer.insert(session.to_owned(), charge);
        }
    }
}

impl Owners {
    /// It may read the store.
    pub fn total(&self, store: &dyn Store, owner: &str) -> Result<Charge> {
        self.with_sum(store, owner, |sum| sum.total)
    }

    pub(super) fn reached(&self, store: &dyn Store, owner: &str, bounds: OwnerBounds) -> Result<Reached> {
        self.with_sum(store, owner, |sum| {
            let reached = bounds.reached_by(sum.total);
            sum.has_held |= reached != Reached::default();
            reached
        })
    }

    fn with_sum<T>(&self, store: &dyn Store, owner: &str, look: impl FnOnce(&mut Sum) -> T) -> Result<T> {
        if let Some(sum) = self.0.lock().get_mut(owner) {
            sum.used_at = Instant::now();
            return Ok(look(sum));
        }
        let read = Sum::read(store, owner)?;
        Ok(look(self.0.lock().entry(owner.to_owned()).or_insert(read)))
    }

    pub(super) fn set(&self, owner: &str, session: &str, charge: Charge) {
        self.0.lock().get_mut(owner).into_iter().for_each(|sum| sum.set(session, charge));
    }

    pub fn add_code(&self, owner: &str, bytes: u64) {
        self.0.lock().get_mut(owner).into_iter().for_each(|sum| sum.total.bytes += bytes);
    }

    /// Sessions or code have been stored or erased by other means than a pass.
    pub fn mark_stale(&self) {
        self.0.lock().values_mut().for_each(|sum| sum.is_stale = true);
    }

    /// Reads one sum again. It blocks.
    pub fn read_again(&self, store: &dyn Store, owner: &str) -> Result<()> {
        if let Some(sum) = self.0.lock().get_mut(owner) {
            (sum.newer, sum.is_stale) = (Some(sum.newer.take().unwrap_or_default()), false);
        }
        let mut read = Sum::read(store, owner)?;
        if let Some(sum) = self.0.lock().get_mut(owner) {
            sum.newer.take().into_iter().flatten().for_each(|(session, charge)| read.set(&session, charge));
            *sum = Sum { used_at: sum.used_at, is_stale: sum.is_stale, has_held: sum.has_held, ..read };
        }
        Ok(())
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.lock().is_empty()
    }

    /// Called about once a second. Says whether an owner whose sessions may be held is under its bounds again.
    pub(super) fn refresh(&self, store: &dyn Store, is_shared: bool, bounds: OwnerBounds) -> Result<bool> {
        let mut sums = self.0.lock();
        sums.retain(|_, sum| sum.has_held || sum.used_at.elapsed() < FORGET_AFTER);
        let is_old = |sum: &Sum| {
            sum.read_at.elapsed() > SHARED_AGE + SHARED_AGE_PER_SESSION * sum.sessions.len() as u32
        };
        let is_due = |sum: &Sum| {
            sum.is_stale || (is_shared && is_old(sum) && (sum.has_held || sum.used_at > sum.read_at))
        };
        let due = Vec::from_iter(sums.iter().filter(|(_, sum)| is_due(sum)).map(|(owner, _)| owner.clone()));
        drop(sums);
        due.iter().try_for_each(|owner| self.read_again(store, owner))?;
        let mut sums = self.0.lock();
        let freed = sums
            .values_mut()
            .filter(|sum| sum.has_held && bounds.reached_by(sum.total) == Reached::default());
        Ok(freed.map(|sum| sum.has_held = false).count() > 0)
    }
}
