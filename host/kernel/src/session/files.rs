//! Records the files that a session has seen and changed. Tells the model of undone changes and ended jobs.

use std::sync::Arc;

use super::{Request, Session};
use crate::cell::{Cell, Content};
use crate::limits::clip;
use crate::record::{FileChange, FileSeen, Record};
use crate::report::ControlOutcome;

/// The host can speak to a model only through a user cell, so this marks the cell as the host's.
const NOTE: &str = "[Note from the host, not from the person]";

impl Session {
    /// Call it just before `handle_attempt` for the same attempt.
    pub fn handle_seen(&mut self, work: u64, attempt: u32, seen: FileSeen) {
        if self.attempt_is_live(work, attempt) {
            self.record(Record::FileSeen(seen));
        }
    }

    /// Returns whether the change may be made, once this commit is durable. `replaced` is the content of the
    /// blob that `change` names.
    pub fn handle_changing(&mut self, attempt: u32, change: FileChange, replaced: Vec<u8>) -> bool {
        if !self.attempt_is_live(change.work, attempt) {
            return false;
        }
        let blob = change.replaced.as_ref().map(|it| (it.blob.clone(), replaced));
        Arc::make_mut(&mut self.tables).blobs.extend(blob);
        self.record(Record::FileChanging(change));
        true
    }

    /// Notes the commands whose background jobs a stop has ended. Call it just before `handle_drained`.
    pub fn handle_jobs_ended(&mut self, commands: &[String]) {
        if !commands.is_empty() {
            let list = commands.join("`, `");
            self.notify(format!("The stop also ended what earlier commands had left running: `{list}`."));
        }
    }

    /// The driver has put the files back.
    pub(super) fn undone(&mut self, request: &Request, turn: u64, paths: &[String]) -> ControlOutcome {
        let outcome = self.accept(request, "undone", None, None);
        self.record(Record::FilesUndone { turn, paths: paths.to_vec(), actor: request.actor.clone() });
        self.notify(format!("The file changes of turn {turn} were taken back: {}.", paths.join(", ")));
        outcome
    }

    /// Tells people, and the model if there is one.
    pub(super) fn notify(&mut self, text: String) {
        let text = clip(text);
        self.append(Cell::Notice(text.clone()));
        if self.state.transcript.calls > 0 && self.is_between_rounds() && !self.is_folding() {
            self.append(Cell::User(Content::text(format!("{NOTE}\n{text}"))));
        }
    }
}
