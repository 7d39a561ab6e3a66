//! What a store keeps of a session besides its journal and tables, and what one commit gives it.

use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};

use crate::report::{Failed, FailedKind, LastTurn, SessionState};
use crate::state::{State, Tables};

/// Journal bytes that a load may have to apply, however small the state.
const LEAST_TAIL: usize = 32 * 1024;

/// The time at which a session must be loaded, and its id.
pub type Due = (u64, String);

/// A session's summary, which is stored with each commit. Lists of sessions and alarms are read from it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Head {
    pub seq: u64,
    pub at: u64,
    pub state: SessionState,
    pub turn: u64,
    pub due: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_turn: Option<LastTurn>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failed: Option<Failed>,
}

impl Head {
    pub fn of(state: &State, due: Option<u64>) -> Self {
        Self {
            seq: state.seq(),
            at: state.at(),
            state: state.session_state(),
            turn: state.turns(),
            due,
            last_turn: state.last_turn().cloned(),
            failed: state.failed(),
        }
    }

    pub fn failed_at(&self) -> Option<u64> {
        self.failed.as_ref().map(|failed| failed.at)
    }

    /// Whether it waits on a `need-fix`.
    pub fn is_held(&self) -> bool {
        self.failed.as_ref().is_some_and(|failed| failed.kind == FailedKind::NeedFix)
    }
}

/// One session's part of a commit.
#[derive(Debug, Default)]
pub struct Write {
    pub session: String,
    pub after: u64,
    pub head: Head,
    /// The lines of records `after + 1` to `head.seq`.
    pub journal: Vec<u8>,
    pub tables: Arc<Tables>,
    pub checkpoint: Option<Vec<u8>>,
    /// `journal` in the store's own form, once the store has made that: rows, each with its last record's number.
    pub packed: OnceLock<Vec<(u64, Vec<u8>)>>,
}

impl Write {
    /// Its bytes, about.
    pub fn size(&self) -> usize {
        let blobs: usize = self.tables.blobs.values().map(Vec::len).sum();
        self.journal.len() + blobs + self.checkpoint.as_ref().map_or(0, Vec::len)
    }
}

/// Decides when a checkpoint pays. Each is written once the journal has grown by its size, so
/// they cost no more than the journal does, and a load costs in step with the open state alone.
#[derive(Default)]
pub struct Checkpoints {
    /// The size of the newest checkpoint.
    pub last: usize,
    /// The bytes of journal after it.
    pub tail: usize,
}

impl Checkpoints {
    /// `written` is the bytes of journal in this commit. `emptied` says that nothing is open any
    /// more, so that a large checkpoint can give way to a small one.
    pub fn take_if_due(&mut self, state: &State, written: usize, emptied: bool) -> Option<Vec<u8>> {
        self.tail += written;
        let due = self.tail > self.last.max(LEAST_TAIL)
            || (emptied && self.last > 4 * LEAST_TAIL && self.tail > self.last / 16);
        let checkpoint = due.then(|| state.checkpoint())?;
        *self = Self { last: checkpoint.len(), tail: 0 };
        Some(checkpoint)
    }
}
