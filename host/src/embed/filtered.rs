//! Stopping, retrying or deleting all the sessions that a filter means.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use flatrun_kernel::error::{Error, Result};
use flatrun_kernel::names::CHILD_MARK;
use flatrun_kernel::report::ControlStatus;
use futures_util::{StreamExt, TryStreamExt};
use serde::{Deserialize, Serialize};

use super::{Filter, Host, Retried, RetriedStatus, Search, Session, Summary};

const STOPPED_AT_ONCE: usize = 64;

/// Says whether a session still meets the filter. It blocks.
type Check = Box<dyn Fn() -> Result<bool> + Send>;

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
        let stop = |session: Session, is_meant: Check| async move {
            if !self.runtime().read(move |_| is_meant()).await? {
                return Ok(false);
            }
            let outcome = session.stop(None).await?;
            match outcome.status {
                ControlStatus::Accepted => Ok(true),
                _ => Err(Error::Conflict(outcome.reason.unwrap_or(outcome.outcome))),
            }
        };
        self.for_each(filter, dry_run, STOPPED_AT_ONCE, stop).await
    }

    /// Does [`Session::delete`] for each session that the filter means. The filter must not be empty.
    pub async fn delete_where(&self, filter: Filter, dry_run: bool) -> Result<Vec<Affected>> {
        let delete = |session: Session, is_meant| async move { Ok(session.delete_if(is_meant).await? > 0) };
        self.for_each(filter, dry_run, 1, delete).await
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

    /// Each once, with its newest record.
    async fn find_all(&self, filter: Filter) -> Result<Vec<(String, u64)>> {
        let (mut search, mut all, mut seen) = (Search::new(filter), Vec::new(), BTreeSet::new());
        loop {
            let page = self.search(search.clone()).await?;
            let Some(last) = page.last() else { return Ok(all) };
            search = search.after(last);
            let unseen = page.into_iter().filter(|it| seen.insert(it.session.clone()));
            all.extend(unseen.map(|Summary { session, seq, .. }| (session, seq)));
        }
    }

    /// A long list takes a while, so `act` must check the session first. It says whether that passed.
    async fn for_each<F: Future<Output = Result<bool>>>(
        &self,
        filter: Filter,
        dry_run: bool,
        at_once: usize,
        act: impl Fn(Session, Check) -> F,
    ) -> Result<Vec<Affected>> {
        if filter == Filter::new() {
            return Err(Error::Invalid("the filter is empty, and would mean every session".to_owned()));
        }
        // Parents go first. One that saw its child stop would run its join and start more work.
        let mut generations = BTreeMap::<usize, Vec<String>>::new();
        for (session, _) in self.find_all(filter.clone()).await? {
            generations.entry(session.matches(CHILD_MARK).count()).or_default().push(session);
        }
        let (search, act) = (&Arc::new(self.prepare_search(Search::new(filter)).await?), &act);
        let each = |session: String| async move {
            let affected = |status, reason| Ok(Affected { session: session.clone(), status, reason });
            if dry_run {
                return affected(AffectedStatus::Selected, None);
            }
            let (search, among) = (Arc::clone(search), [session.clone()]);
            match act(self.session(&session), Box::new(move || Ok(!search(Some(&among))?.is_empty()))).await {
                Ok(true) => affected(AffectedStatus::Done, None),
                Ok(false) => affected(
                    AffectedStatus::Skipped,
                    Some("it is gone, or does not meet the filter any more".to_owned()),
                ),
                Err(Error::Closing) => Err(Error::Closing),
                Err(error) => affected(AffectedStatus::Failed, Some(error.to_string())),
            }
        };
        let mut all = Vec::new();
        for sessions in generations.into_values() {
            all.extend(
                futures_util::stream::iter(sessions)
                    .map(each)
                    .buffered(at_once)
                    .try_collect::<Vec<_>>()
                    .await?,
            );
        }
        Ok(all)
    }
}
