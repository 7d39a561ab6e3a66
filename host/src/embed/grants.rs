//! What "always" has approved in a session, and in the child sessions that work for it.

use flatrun_kernel::error::{Error, Result};
use flatrun_kernel::grants::is_named;
use flatrun_kernel::names::child_id;
use flatrun_kernel::report::{ControlOutcome, ControlStatus, Status};
use flatrun_kernel::session::Command;
use flatrun_kernel::setup::executor::SESSION;
use serde::{Deserialize, Serialize};

use super::Session;

/// Work that starts with no question.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Grant {
    /// The session that has it.
    pub session: String,
    /// An executor's name, `shell: PREFIX` or `shell exactly: COMMAND`. The last two may start with `sandboxed`.
    pub grant: String,
}

impl Session {
    /// Its own, then those of the child sessions that are at work below it.
    pub async fn grants(&self) -> Result<Vec<Grant>> {
        let (mut grants, mut ahead) = (Vec::new(), vec![self.stored_status().await?]);
        while let Some(status) = ahead.pop() {
            ahead.extend(self.working_children(&status).await?);
            let session = status.session;
            grants.extend(status.approved.into_iter().map(|grant| Grant { session: session.clone(), grant }));
        }
        Ok(grants)
    }

    /// Removes one grant, or with none all of them, from it and from those child sessions.
    ///
    /// The grant for a command may be named by the command alone, as in `cargo test`.
    pub async fn revoke(&self, grant: Option<&str>) -> Result<ControlOutcome> {
        let command = || Command::Revoke { grant: grant.map(str::to_owned) };
        let mut outcome = self.control(command()).await?;
        if outcome.outcome == "unknown-session" {
            return Ok(outcome);
        }
        // Each parent first, so that no child which opens meanwhile inherits the grant.
        let mut ahead = self.working_children(&self.stored_status().await?).await?;
        while let Some(status) = ahead.pop() {
            let child = Self { id: status.session, ..self.clone() };
            if status.approved.iter().any(|each| grant.is_none_or(|words| is_named(each, words))) {
                let below = child.control(command()).await?;
                outcome = if outcome.status == ControlStatus::Accepted { outcome } else { below };
            }
            ahead.extend(self.working_children(&child.stored_status().await?).await?);
        }
        Ok(outcome)
    }

    pub(super) async fn stored_status(&self) -> Result<Status> {
        self.read(|store, id| Ok(store.load(id)?.0.status())).await
    }

    async fn working_children(&self, parent: &Status) -> Result<Vec<Status>> {
        let mut children = Vec::new();
        for work in parent.open_work.iter().filter(|work| work.executor == SESSION && work.phase == "started")
        {
            let child = Self { id: child_id(&parent.session, work.work, work.attempts), ..self.clone() };
            // The child may be opening just now, with its parent's grants, so wait a second for it.
            let mut status = child.stored_status().await;
            for _ in 0..OPENING_POLLS {
                if matches!(status, Err(Error::UnknownSession(_))) {
                    tokio::time::sleep(std::time::Duration::from_millis(20)).await;
                    status = child.stored_status().await;
                }
            }
            match status {
                Err(Error::UnknownSession(_)) => {}
                status => children.push(status?),
            }
        }
        Ok(children)
    }
}

const OPENING_POLLS: u32 = 50;
