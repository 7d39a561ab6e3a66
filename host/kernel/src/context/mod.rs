//! What a model sees of the transcript, and how a fold divides it.

mod cap;
mod fit;
mod project;
mod trim;
mod zones;

pub(crate) use cap::{SMALLEST_CAP, result_cap, result_cell, result_trim, whole_result_cell, window_trim};
pub(crate) use fit::{Fit, apply_trims, fit};
pub use project::unpaired;
pub(crate) use project::{project, project_with_indexes};
use serde::{Deserialize, Serialize};
pub use trim::{Trim, Trimmed};
pub use zones::{Floors, Zones, zones};

use crate::cell::Cell;

/// A cell as the store has it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoredCell {
    pub index: u64,
    pub turn: u64,
    pub cell: Cell,
}

/// What the last committed fold left. Stored cells are never rewritten; this is laid over them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Cutoff {
    pub card: String,
    /// User cells from before `squeeze` that stay verbatim.
    pub pinned: Vec<u64>,
    /// The index at which the squeeze zone starts.
    pub squeeze: u64,
    /// The index from which cells are verbatim.
    pub keep: u64,
    /// Tools that the squeeze zone leaves out. Fixed here, so that a change of config cannot
    /// change a request's prefix between folds.
    pub regeneratable: Vec<String>,
}
