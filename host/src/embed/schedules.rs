//! The config's schedules, and when they fire.

use flatrun_kernel::error::Result;
use flatrun_kernel::schedule::Skipped;
use flatrun_runtime::runtime::{now_ms, schedule_progress};
use serde::{Deserialize, Serialize};

use super::Host;

const FIRINGS_SHOWN: usize = 5;

/// One `[schedule.NAME]` of the config.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct ScheduleSummary {
    /// Its name.
    pub schedule: String,
    /// Its expression.
    pub cron: String,
    /// Its time zone.
    pub zone: String,
    /// The session that its messages go to.
    pub session: String,
    /// Their topic.
    pub topic: String,
    /// Its next five firings.
    pub next: Vec<Firing>,
    /// The last firing that was sent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last: Option<Firing>,
    /// The last firing that was not.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_skipped: Option<Skipped>,
}

/// A time at which a schedule fires.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Firing {
    /// In Unix milliseconds.
    pub at: u64,
    /// In the schedule's zone, such as `2027-02-01T00:00:00+01:00`.
    pub local: String,
}

impl Host {
    /// The config's schedules, in its order.
    pub async fn schedules(&self) -> Result<Vec<ScheduleSummary>> {
        self.deployed(true).await?;
        let mut stored = self.runtime().read(|runtime| schedule_progress(&*runtime.store)).await?;
        let (deployment, now) = (self.runtime().deployer.current()?, now_ms());
        let summaries = deployment.config.schedules.iter().map(|schedule| {
            let (progress, cron) = (schedule.resume(stored.remove(&schedule.name), now), &schedule.cron);
            let firing = |at| Firing { at, local: cron.zone().show(at) };
            let next =
                std::iter::successors(cron.next_after(now.max(progress.through)), |at| cron.next_after(*at));
            ScheduleSummary {
                schedule: schedule.name.clone(),
                cron: cron.text().to_owned(),
                zone: cron.zone().name().to_owned(),
                session: schedule.session.clone(),
                topic: schedule.topic.clone(),
                next: next.take(FIRINGS_SHOWN).map(firing).collect(),
                last: progress.last_sent.map(firing),
                last_skipped: progress.last_skipped,
            }
        });
        Ok(summaries.collect())
    }
}
