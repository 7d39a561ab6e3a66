//! How long each session that was given up waits before it is loaded again.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

const FIRST_WAIT_MS: u64 = 1000;
const LONGEST_WAIT_MS: u64 = 5 * 60 * 1000;

#[derive(Default)]
pub(super) struct BackOffs(Mutex<Recent>);

#[derive(Default)]
struct Recent {
    sessions: HashMap<Arc<str>, BackOff>,
    /// How many there were after the last pruning.
    kept: usize,
}

struct BackOff {
    wait_ms: u64,
    until: u64,
    /// Whether the session has been loaded since it was given up, and so may be well again.
    was_tried: bool,
}

impl BackOffs {
    /// When to load the session again. A failure during a wait, which only a caller can cause, does not
    /// lengthen it.
    pub fn next_try(&self, session: &Arc<str>, now: u64) -> u64 {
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

    pub fn waits_until(&self, session: &str, now: u64) -> Option<u64> {
        self.0
            .lock()
            .sessions
            .get(session)
            .filter(|last| !last.was_tried && now < last.until)
            .map(|last| last.until)
    }

    pub fn note_try(&self, session: &str) {
        self.0.lock().sessions.get_mut(session).into_iter().for_each(|last| last.was_tried = true);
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
