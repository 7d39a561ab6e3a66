//! What a short command has set going, so that it can see that through before it exits.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, OnceLock};

use flatrun_kernel::error::Result;
use parking_lot::Mutex;

use super::{Mail, Runtime};

/// Whom each session has sent to. It is kept here, as a sender may sleep while its target works.
#[derive(Default)]
pub(super) struct Reach(OnceLock<Mutex<HashMap<String, BTreeSet<String>>>>);

impl Reach {
    pub fn note(&self, sender: &str, target: String) {
        if let Some(sent) = self.0.get() {
            sent.lock().entry(sender.to_owned()).or_default().insert(target);
        }
    }

    fn take(&self, sender: &str) -> BTreeSet<String> {
        self.0.get().and_then(|sent| sent.lock().remove(sender)).unwrap_or_default()
    }
}

impl Runtime {
    /// Starts to keep what [`Runtime::quiesce`] needs. A host that drives every session has no use for it.
    pub fn track_reach(&self) {
        self.reach.0.get_or_init(Mutex::default);
    }

    /// Waits until nothing is under way in the session, or in any that it has set going. A session
    /// is waited for again each time that it is sent to again.
    pub async fn quiesce(self: &Arc<Self>, session: &str) -> Result<()> {
        let mut stirred = BTreeSet::from([session.to_owned()]);
        while let Some(session) = stirred.pop_first() {
            // Until a wait follows its last send, so that all it sent has arrived when its targets are asked.
            loop {
                if !self.slots.is_asleep(&session) {
                    self.ask(&session, Mail::AwaitQuiet).await?;
                }
                let targets = self.reach.take(&session);
                if targets.is_empty() {
                    break;
                }
                stirred.extend(targets);
            }
        }
        Ok(())
    }
}
