//! Stopping, retrying or deleting all the sessions that a filter means.

use flatrun_kernel::error::{Error, Result};
use flatrun_kernel::report::ControlStatus;
use futures_util::{StreamExt, TryStreamExt};
use serde::{Deserialize, Serialize};

use super::{Filter, Host, Retried, RetriedStatus, Search, Session, Summary};

const STOPPED_AT_ONCE: usize = 64;

/// What a stop or a deletion by filter did to one session.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Affected {
    /// Its id.
    pub session: String,
    /// What came of it.
    pub status: AffectedStatus,
    /// Why it was skipped, or why that failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

/// See [`Affected`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum AffectedStatus {
    /// In a dry run: the filter means it, and nothing was done.
    Selected,
    /// It was stopped, or deleted.
    Done,
    /// When its turn came, it was gone or did not meet the filter any more.
    Skipped,
    /// It could not be stopped, or deleted.
    Failed,
}

impl Host {
    /// Does [`Session::stop`] for each session that the filter means. The filter must not be empty.
    pub async fn stop_where(&self, filter: Filter, dry_run: bool) -> Result<Vec<Affected>> {
        let stop = |session: Session| async move {
            let outcome = session.stop(None).await?;
            match outcome.status {
                ControlStatus::Accepted => Ok(()),
                _ => Err(Error::Conflict(outcome.reason.unwrap_or(outcome.outcome))),
            }
        };
        self.for_each(filter, dry_run, STOPPED_AT_ONCE, stop).await
    }

    /// Does [`Session::delete`] for each session that the filter means. The filter must not be empty.
    pub async fn delete_where(&self, filter: Filter, dry_run: bool) -> Result<Vec<Affected>> {
        self.for_each(filter, dry_run, 1, |session| async move { session.delete().await.map(drop) }).await
    }

    /// Does [`Session::retry_all`] for each failed session that the filter means.
    pub async fn retry_where(&self, filter: Filter, dry_run: bool) -> Result<Vec<Retried>> {
        let since = filter.failed_since.unwrap_or(0);
        let failed = self.find_all(Filter { failed_since: Some(since), ..filter }).await?;
        if !dry_run {
            return self.retry_each(failed, since).await;
        }
        let selected =
            |(session, _)| Retried { session, status: RetriedStatus::Selected, retries: 0, reason: None };
        Ok(failed.into_iter().map(selected).collect())
    }

    /// Each with its newest record.
    async fn find_all(&self, filter: Filter) -> Result<Vec<(String, u64)>> {
        let (mut search, mut all) = (Search::new(filter), Vec::new());
        loop {
            let page = self.search(search.clone()).await?;
            let Some(last) = page.last() else { return Ok(all) };
            search = search.after(last);
            all.extend(page.into_iter().map(|Summary { session, seq, .. }| (session, seq)));
        }
    }

    async fn for_each<F: Future<Output = Result<()>>>(
        &self,
        filter: Filter,
        dry_run: bool,
        at_once: usize,
        act: impl Fn(Session) -> F,
    ) -> Result<Vec<Affected>> {
        if filter == Filter::new() {
            return Err(Error::Invalid("the filter is empty, and would mean every session".to_owned()));
        }
        let (all, filter, act) = (self.find_all(filter.clone()).await?, &filter, &act);
        let each = all.into_iter().map(|(session, _)| async move {
            let affected = |status, reason| Ok(Affected { session: session.clone(), status, reason });
            if dry_run {
                return affected(AffectedStatus::Selected, None);
            }
            // A long list takes a while, and a session may have changed since it was listed.
            if self.search_among(Search::new(filter.clone()), Some(vec![session.clone()])).await?.is_empty() {
                return affected(
                    AffectedStatus::Skipped,
                    Some("it is gone, or does not meet the filter any more".to_owned()),
                );
            }
            match act(self.session(&session)).await {
                Ok(()) => affected(AffectedStatus::Done, None),
                Err(Error::Closing) => Err(Error::Closing),
                Err(error) => affected(AffectedStatus::Failed, Some(error.to_string())),
            }
        });
        futures_util::stream::iter(each).buffered(at_once).try_collect().await
    }
}
