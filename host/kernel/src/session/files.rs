//! What a session remembers of files and of its background jobs, and how it tells of their loss.

use std::sync::Arc;

use super::{Request, Session};
use crate::cell::{Cell, Content};
use crate::limits::clip;
use crate::record::{FileChange, FileSeen, Record};
use crate::report::ControlOutcome;

/// Only a user cell can carry the host's words to a model, so it says whose they are.
const NOTE: &str = "[Note from the host, not from the person]";

impl Session {
    /// To be given just before the attempt's result.
    pub fn handle_seen(&mut self, work: u64, attempt: u32, seen: FileSeen) {
        if self.attempt_is_live(work, attempt) {
            self.record(Record::FileSeen(seen));
        }
    }

    /// Says whether the change may be made, once this commit is durable. `replaced` is the blob that it names.
    pub fn handle_changing(&mut self, attempt: u32, change: FileChange, replaced: Vec<u8>) -> bool {
        if !self.attempt_is_live(change.work, attempt) {
            return false;
        }
        let blob = change.replaced.as_ref().map(|it| (it.blob.clone(), replaced));
        Arc::make_mut(&mut self.tables).blobs.extend(blob);
        self.record(Record::FileChanging(change));
        true
    }

    /// The commands whose background jobs a stop has ended. To be given just before `handle_drained`.
    pub fn handle_jobs_ended(&mut self, commands: &[String]) {
        if !commands.is_empty() {
            let list = commands.join("`, `");
            self.tell(format!("The stop also ended what earlier commands had left running: `{list}`."));
        }
    }

    /// The driver has put the files back.
    pub(super) fn undone(&mut self, request: &Request, turn: u64, paths: &[String]) -> ControlOutcome {
        let outcome = self.accept(request, "undone", None, None);
        self.record(Record::FilesUndone { turn, paths: paths.to_vec(), actor: request.actor.clone() });
        self.tell(format!("The file changes of turn {turn} were taken back: {}.", paths.join(", ")));
        outcome
    }

    /// Tells people, and the model if there is one.
    fn tell(&mut self, text: String) {
        let text = clip(text);
        self.append(Cell::Notice(text.clone()));
        if self.state.transcript.calls > 0 && self.is_calm() && !self.is_folding() {
            self.append(Cell::User(Content::text(format!("{NOTE}\n{text}"))));
        }
    }
}
