//! The endings of turns in all sessions, as one stream.
//!
//! Nothing is stored for it. Hosts announce each ending, and whatever a reader may have missed is found from the
//! sessions' heads.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use flatrun_kernel::error::{Error, Result};
use flatrun_kernel::json::{Json, present};
use flatrun_kernel::line::{self, Line};
use flatrun_kernel::record::{Record, Terminal};
use flatrun_kernel::report::AnswerStatus;
use flatrun_kernel::state::Id;
use flatrun_runtime::runtime::{EVERY_SESSION, FeedUpdate, Runtime, now_ms};
use flatrun_store::Store;
use serde::{Deserialize, Serialize};
use tokio::sync::broadcast::Receiver;

use super::Host;

/// An ending's time is taken before its commit, and by its own host's clock. So they arrive out of order, by less than this.
const DISORDER_MS: u64 = 60_000;
const PAGE: usize = 1000;

/// How one turn ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct TurnEnding {
    /// The session's id.
    pub session: String,
    /// The turn's number.
    pub turn: u64,
    /// `done`, `aborted` or `stopped`.
    pub status: AnswerStatus,
    /// In Unix milliseconds.
    pub at: u64,
    /// The lead program's last reply.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "openapi", schema(nullable = false))]
    pub reply: Option<Json>,
    /// Why it is not `done`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

/// The endings of turns on every host. It skips and repeats none.
pub struct TurnEndings {
    host: Host,
    live: Receiver<FeedUpdate>,
    /// No ending before this time is wanted.
    since: u64,
    /// Every ending that is older than this by `DISORDER_MS` has been given.
    position: u64,
    search: Option<Search>,
    /// The turns that are still to be read, each with its session.
    unread: VecDeque<(String, u64)>,
    /// The recent endings that it has given, by time.
    given: BTreeSet<(u64, String, u64)>,
}

/// A walk over all heads.
struct Search {
    began: u64,
    after: String,
}

impl Host {
    /// The turns that end from now on, or from the time `since` in Unix milliseconds.
    pub fn turn_endings(&self, since: Option<u64>) -> Result<TurnEndings> {
        self.reachable()?;
        let (live, now) = (self.runtime().feeds.subscribe(EVERY_SESSION), now_ms());
        let search = since.map(|_| Search { began: now, after: String::new() });
        let ((unread, given), since) = (Default::default(), since.unwrap_or(now));
        Ok(TurnEndings { host: self.clone(), live, since, position: since, search, unread, given })
    }

    /// Goes on from a [`TurnEndings::position`]. It loses no ending, and repeats those of the minute before that.
    pub fn resume_turn_endings(&self, position: &str) -> Result<TurnEndings> {
        let times =
            position.split_once('.').and_then(|(since, at)| since.parse().ok().zip(at.parse::<u64>().ok()));
        let wrong = || Error::Invalid("a stream resumes only after the id of one of its events".to_owned());
        let (since, position) = times.ok_or_else(wrong)?;
        Ok(TurnEndings { position: position.min(now_ms()), ..self.turn_endings(Some(since))? })
    }
}

impl TurnEndings {
    /// Where another stream can resume.
    pub fn position(&self) -> String {
        format!("{}.{}", self.since, self.position)
    }

    /// Waits for the next ending. The future may be dropped at any time with none lost.
    pub async fn next(&mut self) -> Result<TurnEnding> {
        loop {
            let runtime = Arc::clone(self.host.runtime());
            if let Some((session, turn)) = self.unread.front().cloned() {
                let ending = runtime.read(move |runtime| ending(&*runtime.store, session, turn)).await?;
                self.unread.pop_front();
                if let Some(ending) = ending.filter(|ending| self.note(ending)) {
                    return Ok(ending);
                }
            } else if let Some(Search { began, after }) = &mut self.search {
                let (host, from, since) = (
                    self.host.clone(),
                    after.clone(),
                    self.position.saturating_sub(DISORDER_MS).max(self.since),
                );
                let (last, found) = runtime.read(move |runtime| search(runtime, &host, &from, since)).await?;
                self.unread = found;
                match last {
                    Some(last) => *after = last,
                    None => (self.position, self.search) = (*began, None),
                }
            } else {
                let update = runtime.over().run_until_cancelled(self.live.recv()).await;
                match update.ok_or_else(|| runtime.why_over())? {
                    Ok(FeedUpdate::TurnEnded { session, turn }) if self.host.reaches(&session, true) => {
                        self.unread.push_back((session, turn))
                    }
                    Ok(FeedUpdate::Missed) | Err(_) => {
                        self.live = runtime.feeds.subscribe(EVERY_SESSION);
                        self.search = Some(Search { began: now_ms(), after: String::new() });
                    }
                    Ok(_) => {}
                }
            }
        }
    }

    /// Says whether the ending is new to the reader.
    fn note(&mut self, TurnEnding { session, turn, at, .. }: &TurnEnding) -> bool {
        let key = (*at, session.clone(), *turn);
        let is_new = !self.given.contains(&key);
        match &self.search {
            // No later search goes back this far.
            Some(search) if at + DISORDER_MS < search.began => {}
            Some(_) => drop(self.given.insert(key)),
            None => {
                self.given.insert(key);
                self.position = self.position.max(now_ms().min(*at));
                while self.given.first().is_some_and(|(at, ..)| at + DISORDER_MS < self.position) {
                    self.given.pop_first();
                }
            }
        }
        is_new
    }
}

/// There is none if the turn is open, or its session is gone.
fn ending(store: &(dyn Store + 'static), session: String, turn: u64) -> Result<Option<TurnEnding>> {
    let Some(seq) = store.ended(&session, &Id::Turn(turn))? else { return Ok(None) };
    let Some(text) = store.journal(&session, seq - 1, 0)?.into_iter().next() else { return Ok(None) };
    Ok(match line::read(&text).map_err(Error::damaged)? {
        Line { at, record: Record::TurnEnded(Terminal { status, reply, reason, .. }), .. } => {
            Some(TurnEnding { session, turn, status: status.into(), at, reply, reason })
        }
        _ => None,
    })
}

/// Each is a session and the number of one of its turns.
type Turns = VecDeque<(String, u64)>;

/// The last session in one page of heads, and the turns of that page that have ended since the time `since`.
fn search(runtime: &Runtime, host: &Host, after: &str, since: u64) -> Result<(Option<String>, Turns)> {
    let (heads, mut found) = (runtime.store.heads(after, PAGE)?, VecDeque::new());
    for (session, head) in &heads {
        if head.last_turn.as_ref().is_none_or(|last| last.at < since) || !host.reaches(session, true) {
            continue;
        }
        for turn in (1..=head.turn).rev() {
            match ending(&*runtime.store, session.clone(), turn)? {
                Some(ending) if ending.at < since => break,
                Some(_) => found.push_front((session.clone(), turn)),
                None => {}
            }
        }
    }
    Ok((heads.last().map(|(last, _)| last.clone()), found))
}
