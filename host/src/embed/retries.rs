//! Retrying one failure, or all of them.

use std::time::{Duration, Instant};

use flatrun_kernel::condition::Condition;
use flatrun_kernel::error::{Error, Result};
use flatrun_kernel::report::{
    AnswerStatus, ControlOutcome, ControlStatus, FailedKind, OpenWork, SessionState,
};
use flatrun_kernel::session::{AbortFinder, Command};
use flatrun_runtime::history;
use flatrun_runtime::runtime::now_ms;
use flatrun_store::Head;
use futures_util::{StreamExt, TryStreamExt};
use serde::{Deserialize, Serialize};

use super::{Host, Session, time_before};
use crate::limits::RETRIED_AT_ONCE;

/// How long a turn that is at work is waited for.
const LONGEST_WAIT: Duration = Duration::from_secs(30);
/// A timer that is due later than this is not waited for.
const SOON_MS: u64 = 2000;
const FIRST_POLL: Duration = Duration::from_millis(100);
const LONGEST_POLL: Duration = Duration::from_secs(1);
/// How often a retry may find that yet another turn has opened.
const TRIES_WHILE_BUSY: u32 = 3;

/// What came of retrying all the failures of one session.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Retried {
    /// Its id.
    pub session: String,
    /// Whether it was mended.
    pub status: RetriedStatus,
    /// How many retries it took. Each aborted turn takes one.
    pub retries: u64,
    /// Why it was not mended, or what its turn still waits for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

/// How a session stands after all its failures were retried.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum RetriedStatus {
    /// Every failure was retried, and none came back.
    Mended,
    /// It failed again, or could not be retried.
    Failed,
    /// Failures are left, which cannot be retried while its turn is open.
    Busy,
    /// Every failure was retried, and its turn is still at work, so it may yet fail.
    Running,
    /// In a dry run: it has a failure to retry, and nothing was done.
    Selected,
}

/// How the wait for a turn ended.
#[derive(Clone, Copy, PartialEq)]
enum Waited {
    /// It ended, or can go no further by itself.
    Answered,
    /// It came to nothing that counts as mended, for this reason.
    Unfinished(&'static str),
    /// It has only timers and messages to wait for.
    Asleep,
    AtWork,
}

impl Retried {
    /// The result for a session whose retry ended with `error`.
    pub fn error(session: &str, error: &impl ToString) -> Self {
        let (session, reason) = (session.to_owned(), Some(error.to_string()));
        Self { session, status: RetriedStatus::Failed, retries: 0, reason }
    }
}

impl Host {
    /// Does [`Session::retry_all`] for each session that [`Host::failed`] lists, in that order.
    pub async fn retry_all(&self, since: Option<Duration>) -> Result<Vec<Retried>> {
        self.retry_from(time_before(since)).await
    }

    /// As [`Host::retry_all`], with `since` as a time in Unix milliseconds.
    pub async fn retry_from(&self, since: u64) -> Result<Vec<Retried>> {
        // All are listed first, since one that fails again moves to the top.
        let mut failed = Vec::new();
        loop {
            let page = self.failed_from(since, failed.last()).await?;
            if page.is_empty() {
                break;
            }
            failed.extend(page);
        }
        self.retry_each(failed.into_iter().map(|summary| (summary.session, summary.seq)).collect(), since)
            .await
    }

    /// Each session comes with the last record whose failure is to be retried.
    pub(super) async fn retry_each(&self, failed: Vec<(String, u64)>, since: u64) -> Result<Vec<Retried>> {
        let retries = failed.into_iter().map(|(session, through)| {
            let session = self.session(session);
            async move {
                match session.retry_from(since, Some(through)).await {
                    Err(error @ (Error::Closing | Error::Unavailable(_))) => Err(error),
                    retried => Ok(retried.unwrap_or_else(|error| Retried::error(session.id(), &error))),
                }
            }
        });
        futures_util::stream::iter(retries).buffered(RETRIED_AT_ONCE).try_collect().await
    }
}

impl Session {
    /// Runs the event that a `need-fix` holds. With none open, it takes rejected messages in again, and
    /// brings back in a new turn all that the Abort took in `turn`, or in the newest that is not retried.
    ///
    /// It returns once that has begun. The outcome's `turn` is for [`Session::turn`], and its `id` for
    /// [`Session::answer`]. To learn whether the session is mended, use [`Session::retry_all`].
    pub async fn retry(&self, turn: Option<u64>) -> Result<ControlOutcome> {
        Ok(self.retry_found(AbortFinder::new(turn)).await?.0)
    }

    /// Retries each of its failures that is no older than `since`, oldest first, and waits for each.
    /// It does not wait for a timer that is far off, nor over 30 s for a turn that is at work.
    pub async fn retry_all(&self, since: Option<Duration>) -> Result<Retried> {
        self.retry_from(time_before(since), None).await
    }

    /// As [`Session::retry_all`], with `since` as a time in Unix milliseconds.
    ///
    /// Only failures up to record `through` are retried, so a repeated call retries nothing twice.
    /// By default that is the newest record.
    pub async fn retry_from(&self, since: u64, through: Option<u64>) -> Result<Retried> {
        let mut head = self.head().await?;
        let through = through.unwrap_or(head.seq);
        // One finder serves every retry, so that the journal is read once however many turns have failed.
        let mut finder = AbortFinder::oldest(since, through);
        let (mut retries, mut busy, mut waited) = (0, 0, None);
        let (status, reason) = loop {
            let turn = head.turn;
            // However old a `need-fix` is, nothing else can be retried while it is open.
            match head.failed.filter(|failed| failed.at >= since || failed.kind == FailedKind::NeedFix) {
                // An earlier call may have started a retry and then lost its host, so wait for the open turn.
                None if waited.is_none() && head.state != SessionState::Idle => {
                    waited = Some(self.wait_a_while(Some(turn), None).await?);
                }
                None => break verdict(waited, turn),
                Some(failed) if failed.kind == FailedKind::NeedFix && (retries > 0 || failed.at < since) => {
                    break (RetriedStatus::Failed, Some(format!("need-fix: {}", failed.reason)));
                }
                Some(failed) => {
                    let outcome;
                    (outcome, finder) = self.retry_found(finder).await?;
                    if outcome.status == ControlStatus::Accepted {
                        (retries, busy) = (retries + 1, 0);
                        waited = Some(self.wait_a_while(outcome.turn, outcome.id.as_deref()).await?);
                    } else if outcome.outcome != "busy" {
                        // New code runs a held event by itself, as soon as the session is loaded.
                        if self.head().await?.failed.as_ref() == Some(&failed) {
                            let why = format!("{}: {}", failed.kind.name(), failed.reason);
                            break (RetriedStatus::Failed, Some(why));
                        }
                    } else if busy == TRIES_WHILE_BUSY
                        || waited.is_some_and(|it| matches!(it, Waited::Asleep | Waited::AtWork))
                    {
                        let advice = format!("turn {turn} is still open, so retry again when it is over");
                        let why = format!("{advice}; failures left: {}", failed.count);
                        break (RetriedStatus::Busy, Some(why));
                    } else {
                        (busy, waited) = (busy + 1, Some(self.wait_a_while(Some(turn), None).await?));
                    }
                }
            }
            head = self.head().await?;
        };
        Ok(Retried { session: self.id.clone(), status, retries, reason })
    }

    async fn retry_found(&self, finder: AbortFinder) -> Result<(ControlOutcome, AbortFinder)> {
        let finder = self.task(move |task, id| history::find_aborts(task, id, finder)).await?;
        Ok((self.control(Command::Retry(Box::new(finder.found()))).await?, finder))
    }

    async fn head(&self) -> Result<Head> {
        self.read(|store, id| store.head(id)?.ok_or_else(|| Error::UnknownSession(id.to_owned()))).await
    }

    /// Waits for the turn and then the message, for as long as an answer can be expected soon.
    async fn wait_a_while(&self, turn: Option<u64>, message: Option<&str>) -> Result<Waited> {
        let answered = async {
            let mut answers = Vec::new();
            if let Some(turn) = turn.filter(|&turn| turn > 0) {
                answers.push(self.turn(turn).await?);
            }
            if let Some(message) = message {
                answers.push(self.answer(message).await?);
            }
            let why = answers.iter().find_map(|answer| match answer.status {
                AnswerStatus::Stopped => Some("was stopped"),
                AnswerStatus::Paused => Some("is paused"),
                _ => (answer.condition.as_deref() == Some(Condition::NeedFix.name()))
                    .then_some("waits on need-fix"),
            });
            Ok(why.map_or(Waited::Answered, Waited::Unfinished))
        };
        let given_up = async {
            let (began, mut poll) = (Instant::now(), FIRST_POLL);
            while began.elapsed() < LONGEST_WAIT {
                tokio::time::sleep(poll).await;
                poll = (poll * 2).min(LONGEST_POLL);
                if self.is_asleep().await? {
                    return Ok(Waited::Asleep);
                }
            }
            Ok(Waited::AtWork)
        };
        tokio::select! {
            biased;
            waited = answered => waited,
            waited = given_up => waited,
        }
    }

    async fn is_asleep(&self) -> Result<bool> {
        let is_far_off = |work: &OpenWork| {
            let is_timed = work.executor == "timer" || work.phase == "backoff";
            work.executor == "inbox" || (is_timed && work.due.is_some_and(|due| due > now_ms() + SOON_MS))
        };
        self.read(move |store, id| {
            let status = store.load(id)?.0.status();
            // A session with an event still to run has a due time of 0.
            let rests = store.head(id)?.is_some_and(|head| head.seq == status.seq && head.due != Some(0));
            let mut foreground = status.open_work.iter().filter(|work| !work.background).peekable();
            Ok(rests && foreground.peek().is_some() && foreground.all(is_far_off))
        })
        .await
    }
}

/// The result for a session that has no failure left.
fn verdict(waited: Option<Waited>, turn: u64) -> (RetriedStatus, Option<String>) {
    match waited {
        Some(Waited::AtWork) => (RetriedStatus::Running, Some(format!("turn {turn} is still at work"))),
        Some(Waited::Unfinished(why)) => (RetriedStatus::Failed, Some(format!("turn {turn} {why}"))),
        Some(Waited::Asleep) => {
            (RetriedStatus::Mended, Some(format!("turn {turn} waits for a timer or a message")))
        }
        Some(Waited::Answered) | None => (RetriedStatus::Mended, None),
    }
}
