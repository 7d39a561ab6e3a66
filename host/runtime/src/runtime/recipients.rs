//! Which sessions each session has sent to, so that a short command can wait for all that it has set going.

use std::collections::{BTreeSet, HashMap};
use std::sync::OnceLock;

use flatrun_kernel::error::Result;
use parking_lot::Mutex;

/// By sender. It is kept apart from the senders, since one may be evicted while its recipient works.
#[derive(Default)]
pub(super) struct Recipients(OnceLock<Mutex<HashMap<String, BTreeSet<String>>>>);

impl Recipients {
    pub fn start_tracking(&self) {
        self.0.get_or_init(Mutex::default);
    }

    pub fn note(&self, sender: &str, recipient: &str) {
        if let Some(sent) = self.0.get() {
            sent.lock().entry(sender.to_owned()).or_default().insert(recipient.to_owned());
        }
    }

    /// Waits for the session and then for its recipients, and again for each that is sent to again.
    pub async fn wait_for_each<F>(&self, session: &str, wait: impl Fn(String) -> F) -> Result<()>
    where
        F: Future<Output = Result<()>>,
    {
        let mut unwaited = BTreeSet::from([session.to_owned()]);
        while let Some(session) = unwaited.pop_first() {
            // A wait must follow its last send, so that all it sent has arrived when its recipients are asked.
            loop {
                wait(session.clone()).await?;
                let Some(more) = self.0.get().and_then(|sent| sent.lock().remove(&session)) else { break };
                unwaited.extend(more);
            }
        }
        Ok(())
    }
}
