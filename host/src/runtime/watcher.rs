//! The host's own seat: it settles `need-credential` and `need-attach` once what they wait for is there.

use std::sync::Arc;
use std::time::Duration;

use flatrun_kernel::condition::Condition;

use super::actor::Actor;
use super::{Mail, Runtime};

const LOOK_EVERY: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Watcher {
    /// The session has just been loaded.
    #[default]
    Fresh,
    /// It is looking at once, since much may have changed while nothing drove the session.
    /// Until it has, the session is not said to be blocked.
    FirstLook,
    Waiting,
    Idle,
}

impl Actor {
    pub(super) fn watch(&mut self, runtime: &Arc<Runtime>) {
        let delay = match self.watcher {
            Watcher::FirstLook | Watcher::Waiting => return,
            Watcher::Fresh => Duration::ZERO,
            Watcher::Idle => LOOK_EVERY,
        };
        let awaited = self.session.awaited();
        self.watcher = match delay {
            _ if awaited.is_empty() => return self.watcher = Watcher::Idle,
            Duration::ZERO => Watcher::FirstLook,
            _ => Watcher::Waiting,
        };
        let (host, slot) = (Arc::clone(runtime), Arc::clone(&self.slot));
        runtime.spawn(async move {
            tokio::time::sleep(delay).await;
            let Ok(deployment) = host.deployer.current() else { return };
            let mut ready = Vec::new();
            for (id, condition, awaited) in awaited {
                let is_there = match condition {
                    Condition::NeedCredential => {
                        awaited.secret.is_some_and(|secret| deployment.config.secrets.get(&secret).is_some())
                    }
                    _ => deployment.models.is_ready(awaited.model.as_deref()).await,
                };
                ready.extend(is_there.then_some(id));
            }
            slot.post(&host.queue, Mail::Ready(ready));
        });
    }

    pub(super) fn take_ready(&mut self, questions: Vec<u64>) {
        self.watcher = Watcher::Idle;
        questions.into_iter().for_each(|id| self.session.handle_ready(id));
    }
}
