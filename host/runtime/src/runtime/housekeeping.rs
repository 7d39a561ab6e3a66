//! What the host does by the clock: it follows the config, lets idle sessions sleep, and tidies the store.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::sleep;

use super::Runtime;

const ROUND: Duration = Duration::from_millis(100);
const SWEEP: Duration = Duration::from_secs(1);
/// Sessions are put to sleep sooner once this many more are awake, so that memory does not follow
/// the rate at which they come.
const CROWD: usize = 2048;

impl Runtime {
    pub(super) async fn follow_config(self: Arc<Self>) {
        loop {
            sleep(ROUND).await;
            if self.deployer.current().is_ok() {
                let _the_host_has_been_told = self.refresh().await;
            }
        }
    }

    pub(super) async fn lull_sessions(self: Arc<Self>) {
        let (mut since, mut awake) = (Duration::ZERO, 0);
        loop {
            sleep(ROUND).await;
            since += ROUND;
            if since >= SWEEP || self.slots.len() > awake + CROWD {
                let drives_all = self.alarms.reads_store();
                for actor in self.slots.take_parked(|actor| actor.is_drowsy(drives_all)) {
                    actor
                        .stored_alarm()
                        .into_iter()
                        .for_each(|at| self.alarms.leave_to_store(&actor.slot.id, at));
                    self.let_go(Arc::clone(&actor.slot));
                }
                self.feeds.sweep();
                (since, awake) = (Duration::ZERO, self.slots.len());
            }
        }
    }

    pub(super) async fn tidy_store(self: Arc<Self>) {
        loop {
            sleep(SWEEP).await;
            if let Err(error) = self.blocking(|runtime| runtime.store.tidy()).await {
                return self.fail(error);
            }
        }
    }
}
