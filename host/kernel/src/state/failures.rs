//! How the last turn ended, and the failures that nobody has retried.
//!
//! Only the newest failure and a count are kept, so the state does not grow with them. A retry
//! finds the others in the journal.

use super::State;
use crate::condition::Condition;
use crate::program::Ending;
use crate::record::Record;
use crate::report::{Failed, FailedKind, LastTurn};

/// How the reason starts for which a message is rejected when nothing takes its topic.
pub(crate) const NO_MAPPER: &str = "no mapper takes the topic";
/// Bytes of a reason that a list of sessions shows.
const HEADLINE: usize = 300;

impl State {
    pub fn last_turn(&self) -> Option<&LastTurn> {
        self.last_turn.as_ref()
    }

    /// Whether a `need-fix` of its own is open.
    pub fn needs_fix(&self) -> bool {
        self.questions.holding(Condition::NeedFix).is_some()
    }

    pub fn failed(&self) -> Option<Failed> {
        self.unretried.clone()
    }

    /// The failure that `record` would add. The state is the one before it.
    pub(crate) fn failure_in(&self, record: &Record, at: u64) -> Option<Failed> {
        // A child's parent is told of its failure, and decides what follows.
        if self.parents_message().is_some_and(|id| self.answered_by(record).contains(&id)) {
            return None;
        }
        let (kind, reason) = match record {
            Record::MessageRejected { reason, .. } if reason.starts_with(NO_MAPPER) => {
                (FailedKind::Rejected, reason)
            }
            Record::TurnEnded(terminal) => {
                let own = terminal.reason.as_ref().filter(|_| terminal.status == Ending::Aborted);
                (FailedKind::Aborted, own.or(terminal.aborts.last().map(|abort| &abort.reason))?)
            }
            _ => return None,
        };
        let count = self.unretried.as_ref().map_or(0, |failed| failed.count) + 1;
        Some(Failed { kind, reason: headline(reason), at, count })
    }
}

pub(crate) fn headline(reason: &str) -> String {
    let line = reason.lines().next().unwrap_or_default();
    line[..line.floor_char_boundary(HEADLINE)].to_owned()
}
