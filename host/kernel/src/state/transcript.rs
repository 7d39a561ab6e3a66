//! What the state knows of the transcript and of its fold, if one is queued. The cells are in the store.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::cell::Cell;
use crate::context::{Cutoff, StoredCell, Trim, Trimmed, apply_trims};
use crate::program::{ContextNeed, Joined, is_default};
use crate::record::{FoldRequest, FoldTerms};

/// The reasons for a fold that ended because its host did. The call or event that needed it may ask for
/// another.
pub(crate) const SHUTTING_DOWN: &str = "shutting-down";
pub(crate) const HOST_DIED: &str = "host-died";

/// How many `refusals` a session keeps. An older one is found again if a model refuses the same thing.
const REFUSALS: usize = 256;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Transcript {
    pub cells: u64,
    /// The projection's size by the estimator.
    pub estimate: u64,
    /// What the provider last counted beyond that: the system prompt, tools, and our error.
    pub overhead: u64,
    /// Model calls on the transcript that have completed.
    pub calls: u64,
    /// The ids of the tool calls that have no result yet.
    pub unanswered: Vec<String>,
    /// Those of them that have ended, and whose result the reducer has not passed.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub unchecked: BTreeSet<String>,
    /// Whether the next cell is the host's own result for the work just sealed.
    pub result_follows: bool,
    /// How many tool calls the newest round has.
    pub round_width: usize,
    /// Whether a model has anything new to see since the last fold.
    pub fresh: bool,
    pub cutoff: Option<Cutoff>,
    pub need: ContextNeed,
    /// The name of the model that it was last sent to, unless that is the default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// By index, for the cells that no fold has taken.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub trims: BTreeMap<u64, Trim>,
    /// The trims that apply to one model only, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub refusals: Vec<Trimmed>,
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
    /// Whether cells have been cut since it was queued, which makes room even if it fails.
    #[serde(default, skip_serializing_if = "is_default")]
    pub has_cut: bool,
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
                self.unchecked.clear();
            }
            Cell::ToolResult(result) => {
                self.unanswered.retain(|id| *id != result.call_id);
                self.unchecked.remove(&result.call_id);
            }
            _ => {}
        }
    }

    pub fn trim(&mut self, trimmed: Trimmed) {
        if trimmed.model.is_some() {
            self.refusals.push(trimmed);
            self.refusals.drain(..self.refusals.len().saturating_sub(REFUSALS));
            return;
        }
        self.estimate = self.estimate.saturating_sub(trimmed.saved_tokens);
        for trim in trimmed.cells {
            self.trims.entry(trim.cell).and_modify(|earlier| *earlier = earlier.and(trim)).or_insert(trim);
        }
    }

    pub fn cut_off(&mut self, cutoff: Cutoff, tokens: u64) {
        (self.estimate, self.overhead, self.fresh) = (tokens, 0, false);
        let is_live = |index: &u64| *index >= cutoff.squeeze || cutoff.pinned.binary_search(index).is_ok();
        self.trims.retain(|index, _| is_live(index));
        self.refusals.retain_mut(|refused| {
            refused.card = false;
            refused.cells.retain(|trim| is_live(&trim.cell));
            !refused.cells.is_empty() || !refused.tools.is_empty()
        });
        self.cutoff = Some(cutoff);
    }

    /// Stored cells, as much of each as a model is shown.
    pub fn trimmed(&self, mut live: Vec<StoredCell>) -> Vec<StoredCell> {
        apply_trims(self.trims.values(), &mut live);
        live
    }

    pub fn tokens(&self) -> u64 {
        self.estimate.saturating_add(self.overhead)
    }
}
