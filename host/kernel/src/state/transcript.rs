//! What the state knows of the transcript and its one fold slot. The cells are in the store.

use serde::{Deserialize, Serialize};

use crate::cell::Cell;
use crate::context::Cutoff;
use crate::program::{ContextNeed, Joined};
use crate::record::{FoldRequest, FoldTerms};

/// Why a fold ended with the host. What it was for then gets another.
pub(crate) const SHUTTING_DOWN: &str = "shutting-down";
pub(crate) const HOST_DIED: &str = "host-died";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Transcript {
    pub cells: u64,
    /// The projection's size by the estimator.
    pub estimate: u64,
    /// What the provider last counted beyond that: the system prompt, tools, and our error.
    pub overhead: u64,
    /// Model calls on the transcript that have completed.
    pub calls: u64,
    pub unanswered: Vec<String>,
    /// Whether the next cell is the host's own result for the work just sealed.
    pub result_follows: bool,
    /// How many tool calls the newest round has.
    pub round_width: usize,
    /// Whether a model has anything new to see since the last fold.
    pub fresh: bool,
    pub cutoff: Option<Cutoff>,
    pub need: ContextNeed,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct FoldJob {
    pub id: u64,
    pub terms: FoldTerms,
    pub requests: Vec<FoldRequest>,
    pub started: bool,
    pub runs: u32,
    /// The results of the strategy's work, until it is run on them.
    pub joined: Option<Joined>,
}

impl Transcript {
    pub fn append(&mut self, cell: &Cell) {
        self.cells += 1;
        self.estimate = self.estimate.saturating_add(cell.tokens());
        self.fresh |= !matches!(cell, Cell::Notice(_));
        match cell {
            Cell::Assistant(said) => {
                self.unanswered = said.calls.iter().map(|call| call.id.clone()).collect();
                self.round_width = said.calls.len();
            }
            Cell::ToolResult(result) => self.unanswered.retain(|id| *id != result.call_id),
            _ => {}
        }
    }

    pub fn tokens(&self) -> u64 {
        self.estimate.saturating_add(self.overhead)
    }
}
