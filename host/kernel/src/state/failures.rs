//! How the last turn ended, and the failures that nobody has retried.
//!
//! Only the newest failure and a count are kept, so the state does not grow with them. A retry
//! finds the others in the journal.

use super::State;
use crate::condition::Condition;
use crate::program::Ending;
use crate::record::Record;
use crate::report::{Failed, FailedKind, LastTurn};
use crate::shapes::FaultMeta;

/// The start of the reason for rejecting a message whose topic nothing takes.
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
        let Some((id, _)) = self.questions.faults().last() else { return self.unretried.clone() };
        let asked = self.questions.get(id)?;
        let reason = headline(&asked.meta.read::<FaultMeta>().ok()?.reason);
        let count = self.questions.faults().count() as u64 + self.unretried.as_ref().map_or(0, |it| it.count);
        Some(Failed { kind: FailedKind::NeedFix, reason, at: asked.at, count })
    }

    /// 0.1 wrote no `failures-retried`, so a turn that runs events again counts as one failure less.
    pub(super) fn count_retry(&mut self) -> Option<()> {
        if self.turn.as_mut()?.last_retried.replace(self.seq).is_none() {
            self.unretried.take_if(|failed| {
                failed.count = failed.count.saturating_sub(1);
                failed.count == 0
            });
        }
        Some(())
    }

    /// The failure that `record` would add. The state is the one before it.
    pub(crate) fn failure_in(&self, record: &Record, at: u64) -> Option<Failed> {
        let (kind, reason) = match record {
            Record::MessageRejected { reason, .. } if reason.starts_with(NO_MAPPER) => {
                (FailedKind::Rejected, reason)
            }
            Record::TurnEnded(terminal) if terminal.status != Ending::Stopped => {
                let own = terminal.reason.as_ref().filter(|_| terminal.status == Ending::Aborted);
                (FailedKind::Aborted, own.or(terminal.aborts.last().map(|abort| &abort.reason))?)
            }
            _ => return None,
        };
        // A child's parent is told of its failure, and decides what follows.
        let is_done = matches!(record, Record::TurnEnded(terminal) if terminal.status == Ending::Done);
        if !is_done && self.parents_message().is_some_and(|id| self.answered_by(record).contains(&id)) {
            return None;
        }
        let count = self.unretried.as_ref().map_or(0, |failed| failed.count).saturating_add(1);
        Some(Failed { kind, reason: headline(reason), at, count })
    }
}

pub fn headline(reason: &str) -> String {
    let line = reason.lines().next().unwrap_or_default();
    line[..line.floor_char_boundary(HEADLINE)].to_owned()
}
