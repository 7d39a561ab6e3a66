//! Lists of sessions: all of them by id, and the failed ones by time.

use std::collections::BTreeMap;
use std::time::Duration;

use flatrun_kernel::error::{Error, Result};
use flatrun_kernel::json::Json;
use flatrun_kernel::limits::SESSION_ID;
use flatrun_kernel::line::{self, Line};
use flatrun_kernel::record::Record;
use flatrun_kernel::report::{Failed, LastTurn, SessionState};
use flatrun_runtime::runtime::{Runtime, now_ms};
use flatrun_store::{HOST, Head};
use serde::{Deserialize, Serialize};

use super::{Host, Permission};

/// Sessions in one page of a list.
pub(super) const PAGE: usize = 1000;

/// A session in a list.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Summary {
    /// Its id.
    pub session: String,
    /// What it is doing.
    pub state: SessionState,
    /// The open turn, or the last one.
    pub turn: u64,
    /// Its newest record.
    pub seq: u64,
    /// That record's time, in Unix milliseconds.
    pub at: u64,
    /// Its folder.
    pub cwd: String,
    /// How its newest finished turn ended.
    #[serde(default)]
    #[cfg_attr(feature = "openapi", schema(required = true))]
    pub last_turn: Option<LastTurn>,
    /// What `retry` would mend.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failed: Option<Failed>,
    /// In a search, the values of its indexed keys.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub keys: BTreeMap<String, Json>,
    /// In a search, what asks for the page after this session.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cursor: Option<String>,
}

/// Which list [`Host::find_sessions`] reads, and where its last page ended.
#[derive(Clone, Debug)]
pub enum SessionList {
    /// Every session, in order of id.
    All {
        /// Start after this id. The empty id comes before all others.
        after: String,
    },
    /// The failed sessions, newest failure first.
    Failed {
        /// Leave out failures before this time, in Unix milliseconds.
        since: u64,
        /// Start after the session with this time of failure and this id.
        after: Option<(u64, String)>,
    },
}

/// The time that lies `age` back, in Unix milliseconds. With no age, it is 0.
pub fn time_before(age: Option<Duration>) -> u64 {
    age.map_or(0, |age| now_ms().saturating_sub(u64::try_from(age.as_millis()).unwrap_or(u64::MAX)))
}

impl Host {
    /// A page of the sessions whose ids come after `after`, in order. An empty page is the end.
    ///
    /// ```
    #[doc = include_str!("example.md")]
    /// # for id in ["bo", "ada"] {
    /// #     host.session(id).send(flatrun::Message::new("hello")).await?;
    /// # }
    /// let mut ids: Vec<String> = Vec::new();
    /// loop {
    ///     let page = host.sessions(ids.last().map(String::as_str)).await?;
    ///     if page.is_empty() {
    ///         break;
    ///     }
    ///     ids.extend(page.into_iter().map(|summary| summary.session));
    /// }
    /// assert_eq!(ids, ["ada", "bo"]);
    /// # Ok(host.close().await?)
    /// # }
    /// ```
    pub async fn sessions(&self, after: Option<&str>) -> Result<Vec<Summary>> {
        self.find_sessions(SessionList::All { after: after.unwrap_or(HOST).to_owned() }, PAGE, |_, _| true)
            .await
    }

    /// A page of the sessions that wait on a `need-fix`, or have an aborted turn or a rejected message
    /// that nobody has retried. The newest failure comes first, and none is older than `since`.
    ///
    /// `after` is the last session of the page before. An empty page is the end.
    pub async fn failed(&self, since: Option<Duration>, after: Option<&Summary>) -> Result<Vec<Summary>> {
        self.failed_from(time_before(since), after).await
    }

    pub(super) async fn failed_from(&self, since: u64, after: Option<&Summary>) -> Result<Vec<Summary>> {
        let place = |last: &Summary| match &last.failed {
            Some(failed) => Ok((failed.at, last.session.clone())),
            None => Err(Error::Invalid(format!("`{}` is from no list of failed sessions", last.session))),
        };
        let list = SessionList::Failed { since, after: after.map(place).transpose()? };
        self.find_sessions(list, PAGE, |_, _| true).await
    }

    /// A page of the sessions in `list` whose id and state are `wanted`. It holds up to `limit` of them,
    /// and never over 1,000. An empty page is the end.
    pub async fn find_sessions(
        &self,
        mut list: SessionList,
        limit: usize,
        wanted: impl Fn(&str, SessionState) -> bool + Send + 'static,
    ) -> Result<Vec<Summary>> {
        let (limit, host) = (limit.min(PAGE), self.clone());
        if matches!(list, SessionList::Failed { .. }) {
            self.check(&Permission::Inspect)?;
        }
        let mut find = move |runtime: &Runtime| {
            let mut found = Vec::<Summary>::new();
            while found.len() < limit && host.token().is_none_or(|token| list.skip_to(&token.sessions)) {
                let heads = list.next(runtime)?;
                if heads.is_empty() {
                    break;
                }
                let heads =
                    heads.into_iter().filter(|(id, head)| host.reaches(id, true) && wanted(id, head.state));
                found.extend(summaries(runtime, heads.take(limit - found.len()).collect())?);
            }
            if !host.may(&Permission::Inspect) {
                for summary in &mut found {
                    (summary.cwd, summary.failed) = Default::default();
                    summary.last_turn.iter_mut().for_each(|turn| turn.reason = None);
                }
            }
            Ok(found)
        };
        self.runtime().read(move |runtime| find(runtime)).await
    }
}

impl SessionList {
    /// Skips the ids that none of `patterns` can match, so that a token's list does not cost more in a larger
    /// store. Says whether any is left.
    fn skip_to(&mut self, patterns: &[String]) -> bool {
        let Self::All { after } = self else { return true };
        let starts = patterns.iter().map(|pattern| pattern.split('*').next().unwrap_or_default());
        let Some(start) = starts.filter(|start| **after < **start || after.starts_with(start)).min() else {
            return false;
        };
        let mut letters = start.chars();
        let before = letters.next_back().and_then(|last| ('\0'..last).next_back());
        let just_before = before.map(|before| format!("{}{before}{}", letters.as_str(), char::MAX));
        *after = just_before.unwrap_or_default().max(std::mem::take(after));
        true
    }

    fn next(&mut self, runtime: &Runtime) -> Result<Vec<(String, Head)>> {
        // The store limits the length of a key. No id is this long, so the cut changes no result.
        let cut = |id: &str| id[..id.ceil_char_boundary(2 * SESSION_ID)].to_owned();
        match self {
            Self::All { after } => {
                let heads = runtime.store.heads(&cut(after), PAGE)?;
                heads.last().into_iter().for_each(|(last, _)| after.clone_from(last));
                Ok(heads)
            }
            Self::Failed { since, after } => {
                let before = after.as_ref().map_or((u64::MAX, String::new()), |(at, id)| (*at, cut(id)));
                let heads = runtime.store.failed(*since, &before, PAGE)?;
                if let Some((last, head)) = heads.last() {
                    *after = Some((head.failed_at().unwrap_or(0), last.clone()));
                }
                Ok(heads)
            }
        }
    }
}

pub(super) fn summaries(runtime: &Runtime, heads: Vec<(String, Head)>) -> Result<Vec<Summary>> {
    let firsts =
        runtime.store.first_lines(&Vec::from_iter(heads.iter().map(|(session, _)| session.clone())))?;
    let summary = |((session, head), first): ((String, Head), Option<String>)| {
        // It has none if it has been deleted since its head was read.
        let cwd = match first.map(|first| line::read(&first)).transpose().map_err(Error::damaged)? {
            Some(Line { record: Record::SessionOpened(origin), .. }) => origin.cwd,
            _ => String::new(),
        };
        let cwd = runtime.deployer.session_folder(&cwd).display().to_string();
        let Head { seq, at, state, turn, last_turn, failed, .. } = head;
        Ok(Summary {
            session,
            state,
            turn,
            seq,
            at,
            cwd,
            last_turn,
            failed,
            keys: BTreeMap::new(),
            cursor: None,
        })
    };
    heads.into_iter().zip(firsts).map(summary).collect()
}
