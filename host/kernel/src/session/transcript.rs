//! Appends cells, and records how much of each a model is shown.

use super::Session;
use crate::cell::{self, Cell};
use crate::context::{StoredCell, Trim, Trimmed, project, result_trim, window_trim};
use crate::record::Record;
use crate::shapes::Remarks;

/// The agent's `recall` looks for this, so that its search does not bring the same text back.
const LEFT_OUT: &str = "The model refused to answer, so what led to that is left out of later requests.";

impl Session {
    pub(super) fn append(&mut self, cell: Cell) {
        self.append_marked(cell, false);
    }

    pub(super) fn append_marked(&mut self, cell: Cell, unscreened: bool) {
        if matches!(cell, Cell::Assistant(_)) {
            self.volatile.unrecorded = None;
        }
        self.volatile.appended_since_fold |= !matches!(cell, Cell::Notice(_));
        let (index, siblings) = (self.state.transcript.cells, self.state.transcript.round_width);
        // Any model may read the cell, so cap it for the widest window. It is cut further if a smaller one
        // overflows.
        let widest = self.setup.windows.values().max();
        let caps = [
            result_trim(index, &cell, self.window(), siblings),
            widest.and_then(|window| window_trim(index, &cell, *window)),
        ];
        let trimmed = caps.into_iter().flatten().reduce(Trim::and).map(|trim| {
            let mut shown = cell.clone();
            trim.apply(&mut shown);
            let saved_tokens = cell.tokens().saturating_sub(shown.tokens());
            Trimmed { cells: vec![trim], saved_tokens, ..Trimmed::default() }
        });
        self.record(Record::CellAppended { index, cell, unscreened });
        if let Some(trimmed) = trimmed {
            self.record(Record::ContextTrimmed(trimmed));
        }
    }

    /// Records `trims`, and gives the cells of `stored` as a model is now shown them.
    pub(super) fn trim(&mut self, trims: Vec<Trim>, stored: &[StoredCell]) -> Vec<StoredCell> {
        let mut transcript = self.state.transcript.clone();
        let mut trimmed = Trimmed { cells: trims, ..Trimmed::default() };
        transcript.trim(trimmed.clone());
        let live = transcript.trimmed(stored.to_vec());
        if !trimmed.cells.is_empty() {
            let tokens = cell::tokens(&project(self.state.cutoff(), &live));
            trimmed.saved_tokens = transcript.estimate.saturating_sub(tokens);
            self.record(Record::ContextTrimmed(trimmed));
        }
        live
    }

    /// Records what a model call on the transcript reports about its context: parts that were refused, and
    /// notices.
    pub(super) fn record_remarks(&mut self, Remarks { trimmed, notices }: Remarks) {
        for mut trimmed in trimmed {
            trimmed.cells.retain(|trim| trim.cell < self.state.transcript.cells);
            let is_for_all = trimmed.model.is_none();
            self.record(Record::ContextTrimmed(trimmed));
            if is_for_all {
                self.append(Cell::Notice(LEFT_OUT.to_owned()));
            }
        }
        for notice in notices {
            self.append(Cell::Notice(crate::limits::clip(notice)));
        }
    }
}
