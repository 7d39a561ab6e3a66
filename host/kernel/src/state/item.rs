//! One piece of unsealed work.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::program::is_default;
use crate::record::{Alarm, Minted};
use crate::report::{ChildReport, SessionState};
use crate::setup::executor::{ASK, INBOX, PROGRAM, TIMER};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Item {
    pub minted: Minted,
    pub minted_at: u64,
    pub phase: Phase,
    pub attempts: u32,
    pub failures: u32,
    pub started_at: u64,
    pub alarm: Option<Alarm>,
    /// The id under which a worker has the attempt that is under way.
    #[serde(default, skip_serializing_if = "is_default")]
    pub lease: Option<String>,
    /// Whether it waits for a rate or a queue.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_queued: bool,
    pub approved: bool,
    pub question: Option<u64>,
    /// Whether `question` is an approval.
    #[serde(default, skip_serializing_if = "is_default")]
    pub awaits_approval: bool,
    /// Whether this model call has asked for a fold.
    pub folded: bool,
    /// Whether the provider has refused it as too long.
    pub overflowed: bool,
    /// How many times the provider has refused it after the first.
    #[serde(default, skip_serializing_if = "is_default")]
    pub overflows_again: u32,
    pub child: Option<ChildReport>,
    /// For a child that runs a program of its own: the source that has replaced the input's.
    #[serde(default, skip_serializing_if = "is_default")]
    pub source: Option<Arc<str>>,
    /// The newest of that child's records whose news has been taken.
    #[serde(default, skip_serializing_if = "is_default")]
    pub heard: u64,
    /// The fault that holds that child.
    #[serde(default, skip_serializing_if = "is_default")]
    pub fault: Option<String>,
    /// For `program` work: the work whose child it waits for.
    #[serde(default, skip_serializing_if = "is_default")]
    pub awaits: Option<u64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Phase {
    #[default]
    Ready,
    /// It waits for an approval or a condition.
    Held,
    Backoff,
    Started,
}

/// What a piece of work means for its session's state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Activity {
    /// A timer that has started, `program` work, or a child that waits for its source to be replaced.
    Passive,
    /// A model call that waits for a boundary, which other work may be holding up.
    Queued,
    /// It waits for other work to make room.
    Parked,
    Busy,
    Waiting,
    Blocked,
    Paused,
}

impl Item {
    pub fn activity(&self) -> Activity {
        match (self.phase, self.minted.executor.as_str()) {
            (Phase::Ready, _) if !self.minted.transcript => Activity::Parked,
            (Phase::Ready, _) => Activity::Queued,
            (Phase::Started, TIMER | PROGRAM) => Activity::Passive,
            (Phase::Held, _) | (Phase::Started, ASK) => Activity::Blocked,
            (Phase::Started, INBOX) => Activity::Waiting,
            _ => match self.child.as_ref().map(|child| child.state) {
                Some(SessionState::Waiting) => Activity::Waiting,
                Some(SessionState::Blocked) => Activity::Blocked,
                Some(SessionState::Paused) => Activity::Paused,
                _ if self.fault.is_some() => Activity::Passive,
                _ => Activity::Busy,
            },
        }
    }

    /// Whether nothing has come of it yet. An attempt that only asked for approval does not count.
    pub fn is_unstarted(&self) -> bool {
        self.attempts == 0 || self.awaits_approval
    }

    /// What started `inbox` work listens to.
    pub fn topic(&self) -> Option<String> {
        (self.phase == Phase::Started && self.minted.executor == INBOX)
            .then(|| self.minted.input.read::<crate::shapes::InboxInput>().ok())?
            .map(|input| input.topic)
    }
}
