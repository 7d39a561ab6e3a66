//! What a schedule of the config sends, and what becomes of firings that are late or find the last run still open.

use serde::{Deserialize, Serialize};

use crate::cron::Cron;
use crate::json::Json;
use crate::names::SCHEDULE;
use crate::program::Delivery;
use crate::session::{Command, Incoming};
use crate::state::State;

/// A firing that is noticed later than this was missed.
const LATE_MS: u64 = 60_000;
/// Firings that one step sends or counts.
const AT_ONCE: usize = 1000;

#[derive(Clone, Debug)]
pub struct Schedule {
    pub name: String,
    pub cron: Cron,
    pub session: String,
    pub topic: String,
    /// With none, the body is the firing's time.
    pub body: Option<Json>,
    pub missed: Missed,
    pub overlap: Overlap,
}

/// What becomes of the firings that were due while no host ran.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Missed {
    /// The latest is sent.
    Once,
    All,
    Skip,
}

/// What becomes of a firing while the message of an earlier one has no answer yet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Overlap {
    /// It waits in the inbox, unless an earlier one is waiting there.
    Wait,
    /// It waits in the inbox.
    Queue,
    Skip,
    /// The earlier one's turn is stopped.
    Stop,
}

/// How far a schedule has come. The store keeps it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    /// The expression and zone that `through` is about.
    pub timing: String,
    /// Every firing up to this time has been sent or skipped.
    pub through: u64,
    pub last_sent: Option<u64>,
    pub last_skipped: Option<Skipped>,
}

/// A firing that was not sent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Skipped {
    /// When it was due, in Unix milliseconds.
    pub at: u64,
    /// Why, in words.
    pub reason: String,
}

/// What a host must do before it stores `progress`. Any of it is safe to do again after a crash.
#[derive(Default)]
pub struct Firings {
    /// What ends the last run, ahead of the messages.
    pub first: Option<Command>,
    pub messages: Vec<Incoming>,
    pub progress: Progress,
}

impl Schedule {
    /// The sender of its messages, and the actor of its stops.
    pub fn sender(&self) -> String {
        format!("{SCHEDULE}{}", self.name)
    }

    /// A schedule that is new, or whose timing has changed, has missed nothing. Nor has one that a wrong clock took
    /// far ahead, and which would otherwise be silent until that time.
    pub fn resume(&self, stored: Option<Progress>, now: u64) -> Progress {
        let timing = format!("{} in {}", self.cron.text(), self.cron.zone().name());
        match stored {
            Some(stored) if stored.timing == timing && stored.through <= now + LATE_MS => stored,
            other => Progress { timing, through: now, ..other.unwrap_or_default() },
        }
    }

    pub fn next(&self, progress: &Progress) -> Option<u64> {
        self.cron.next_after(progress.through)
    }

    /// Decides on firings that are due by `now`. More may be due afterwards. `session` is the state of its session.
    pub fn fire(&self, progress: &Progress, now: u64, session: &State) -> Firings {
        let mut firings = Firings { progress: progress.clone(), ..Firings::default() };
        let Firings { first, messages, progress } = &mut firings;
        let mut skip =
            |at, reason: &str| progress.last_skipped = Some(Skipped { at, reason: reason.to_owned() });
        let mut due = Vec::from_iter(self.between(progress.through, now).take(AT_ONCE));
        let is_only_slow = due.first().is_some_and(|first| first + LATE_MS >= now);
        if due.len() == AT_ONCE && self.missed != Missed::All {
            due = self.last_firings(progress.through, now);
        }
        let Some(&last) = due.last() else { return firings };
        let missed = match self.missed {
            Missed::All => 0,
            Missed::Skip => due.partition_point(|at| at + LATE_MS < now),
            Missed::Once => due.len() - 1,
        };
        // A host that is only slow must not drop what a queue is meant to keep.
        let missed = match self.overlap {
            Overlap::Queue if is_only_slow => 0,
            Overlap::Queue => missed,
            _ => missed.max(due.len() - 1),
        };
        due.drain(..missed).for_each(|at| skip(at, "no host was running"));

        let earlier = progress.last_sent.map(|at| self.message_id(at)).filter(|id| session.holds_message(id));
        // A host may have died after it sent this firing.
        let is_sent = session.holds_message(&self.message_id(last));
        if let Some(earlier) = earlier.filter(|_| !due.is_empty() && !is_sent) {
            match (self.overlap, session.has_pending(&earlier)) {
                (Overlap::Queue, _) | (Overlap::Wait, false) => {}
                (Overlap::Wait, true) => {
                    due.drain(..).for_each(|at| skip(at, "an earlier firing was waiting for its turn"))
                }
                (Overlap::Skip, _) => due.drain(..).for_each(|at| skip(at, "the last run was still open")),
                (Overlap::Stop, true) => *first = Some(Command::Withdraw { id: earlier }),
                (Overlap::Stop, false) => {
                    let reason = Some("its schedule has fired again".to_owned());
                    *first = session.open_turn().map(|turn| Command::Stop {
                        turn: Some(turn),
                        reason,
                        hold: false,
                    });
                }
            }
        }
        (progress.through, progress.last_sent) = (last, due.last().copied().or(progress.last_sent));
        messages.extend(due.into_iter().map(|at| self.message(at)));
        firings
    }

    fn between(&self, after: u64, now: u64) -> impl Iterator<Item = u64> {
        std::iter::successors(self.cron.next_after(after), |at| self.cron.next_after(*at))
            .take_while(move |at| *at <= now)
    }

    /// The firings in a span that ends at `now` and holds at least two, found without a walk over all that were missed.
    fn last_firings(&self, after: u64, now: u64) -> Vec<u64> {
        let starts =
            (0..40).map(|doublings| now.saturating_sub(LATE_MS << doublings).saturating_sub(2000).max(after));
        starts
            .map(|start| Vec::from_iter(self.between(start, now)))
            .find(|due| due.len() >= 2)
            .unwrap_or_default()
    }

    /// A session takes each id once, so a firing that is sent again, or by two hosts, happens once.
    fn message_id(&self, at: u64) -> String {
        let time = i64::try_from(at).ok().and_then(|ms| jiff::Timestamp::from_millisecond(ms).ok());
        format!("{}:{}", self.sender(), time.unwrap_or_default())
    }

    fn message(&self, at: u64) -> Incoming {
        Incoming {
            id: self.message_id(at),
            sender: self.sender(),
            topic: self.topic.clone(),
            body: self.body.clone().unwrap_or_else(|| serde_json::json!({ "at": at }).into()),
            attachments: Vec::new(),
            delivery: Some(Delivery::Queue.name().to_owned()),
            depth: 0,
        }
    }
}
