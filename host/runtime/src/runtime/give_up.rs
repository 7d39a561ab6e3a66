//! Sessions that cannot be driven. Each is dropped as in a crash, and taken up again later.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use flatrun_kernel::error::Error;
use parking_lot::Mutex;

use super::slots::Slot;
use super::{Mail, Runtime, now_ms};

const FIRST_WAIT_MS: u64 = 1000;
const LONGEST_WAIT_MS: u64 = 5 * 60 * 1000;

/// The sessions that were given up lately.
#[derive(Default)]
pub(super) struct BackOffs(Mutex<Recent>);

#[derive(Default)]
struct Recent {
    sessions: HashMap<Arc<str>, BackOff>,
    /// How many there were after the last pruning.
    kept: usize,
}

#[derive(Clone, Copy)]
struct BackOff {
    wait_ms: u64,
    until: u64,
    /// Whether the session has been loaded since it was given up, and so may be well again.
    was_tried: bool,
}

impl BackOffs {
    /// When to take the session up again. Failures before that time, which callers cause, do not move it.
    fn next_try(&self, session: &Arc<str>, now: u64) -> u64 {
        let Recent { sessions, kept } = &mut *self.0.lock();
        let is_recent = |last: &BackOff| now < last.until + LONGEST_WAIT_MS;
        if sessions.len() > 2 * *kept {
            sessions.retain(|_, last| is_recent(last));
            *kept = sessions.len();
        }
        let wait_ms = match sessions.get_mut(session).filter(|last| is_recent(last)) {
            Some(last) if now < last.until => {
                last.was_tried = false;
                return last.until;
            }
            Some(last) => (last.wait_ms * 2).min(LONGEST_WAIT_MS),
            None => FIRST_WAIT_MS,
        };
        sessions.insert(Arc::clone(session), BackOff { wait_ms, until: now + wait_ms, was_tried: false });
        now + wait_ms
    }
}

pub(super) fn panicked() -> Error {
    Error::Store("a fault in flatrun stopped the session; its journal is whole".into())
}

impl Runtime {
    /// Ends a slot that only alarms have made, if its next try is not due. On a shared store they ring each second.
    pub(super) fn put_off(&self, slot: &Slot) -> bool {
        let is_waiting = |last: &BackOff| !last.was_tried && now_ms() < last.until;
        if !self.back_offs.0.lock().sessions.get(&slot.id).is_some_and(is_waiting) {
            return false;
        }
        slot.take_first(usize::MAX, |mail| matches!(mail, Mail::Wake));
        if self.slots.remove_if_empty(slot) {
            return true;
        }
        self.back_offs.0.lock().sessions.entry(Arc::clone(&slot.id)).and_modify(|last| last.was_tried = true);
        false
    }

    /// Its actor has been dropped, if it `was_loaded` at all.
    pub(super) fn give_up(self: &Arc<Self>, slot: &Arc<Slot>, error: &Error, was_loaded: bool) {
        // Then the claim is gone, or goes with the host.
        if self.over.is_cancelled() || matches!(error, Error::Unavailable(_) | Error::Closing) {
            return self.slots.remove(slot).into_iter().for_each(|mail| mail.refuse(error));
        }
        slot.take_mail().into_iter().for_each(|mail| mail.refuse(error));
        let now = now_ms();
        let had_next_try =
            self.back_offs.0.lock().sessions.get(&slot.id).is_some_and(|last| now < last.until);
        let next_try = self.back_offs.next_try(&slot.id, now);
        if !had_next_try && !matches!(self.store.head(&slot.id), Ok(Some(_))) {
            self.spawn(Arc::clone(self).reopen_children_after(Duration::from_millis(next_try - now)));
        }
        tracing::error!(retry_in_ms = next_try - now, "cannot drive the session `{}`: {error}", slot.id);
        let (runtime, slot) = (Arc::clone(self), Arc::clone(slot));
        self.spawn(async move {
            // Nothing will seal their work. The slot is kept meanwhile, so that no new one is ended with them.
            if was_loaded {
                runtime.end_session(&slot.id).await;
            }
            if !runtime.closing.load(Ordering::Acquire) {
                runtime.alarms.set(&slot.id, None, Some(next_try));
            }
            runtime.let_go(slot);
        });
    }

    /// A child that is given up before its first commit loses its opening, which only its parent can send again.
    async fn reopen_children_after(self: Arc<Self>, wait: Duration) {
        tokio::time::sleep(wait).await;
        let may_have_children = self.slots.find(|actor| actor.is_none_or(|it| it.session.has_children()));
        may_have_children.iter().for_each(|slot| slot.post(&self.queue, Mail::Departure));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_wait_doubles_up_to_its_limit_and_is_forgotten_in_time() {
        let (back_offs, session, mut now) = (BackOffs::default(), Arc::from("s"), 0);
        for seconds in [1, 2, 4, 8, 16, 32, 64, 128, 256, 300, 300] {
            let next_try = back_offs.next_try(&session, now);
            assert_eq!(next_try - now, seconds * 1000);
            assert_eq!(back_offs.next_try(&session, now + 500), next_try);
            now = next_try;
        }
        now += LONGEST_WAIT_MS;
        assert_eq!(back_offs.next_try(&session, now), now + FIRST_WAIT_MS);
        for n in 1..100 {
            back_offs.next_try(&n.to_string().into(), now + n * 2 * LONGEST_WAIT_MS);
        }
        assert!(back_offs.0.lock().sessions.len() <= 3);
    }
}
