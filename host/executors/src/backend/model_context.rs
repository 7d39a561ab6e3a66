//! What the host adds to a model call as it starts.

use std::sync::Arc;

use flatrun_kernel::cell::Cell;
use flatrun_kernel::context::Trimmed;

use super::ToolSpec;

#[derive(Clone)]
pub struct ModelContext {
    /// The projected transcript, or the input's own `cells`. No call or result is unpaired.
    pub cells: Vec<Cell>,
    /// For each cell of the transcript, the index of the stored one that it comes from. The card has none.
    pub indexes: Vec<Option<u64>>,
    /// The allowed tools and then the input's own, in an order that does not change between calls.
    pub tools: Vec<ToolSpec>,
    /// What single models have refused of those cells and tools.
    pub refusals: Vec<Trimmed>,
    /// Paragraphs that follow the program's system prompt.
    pub instructions: Vec<String>,
    /// For people, such as why a tool was left out. One that each call repeats is stored once.
    pub notices: Vec<String>,
    /// The notices that the transcript has had since its last fold.
    pub told: Vec<String>,
    /// The one of the config's `[models]` that the transcript was last sent to.
    pub session_model: Option<String>,
    /// How many transcript calls the session has completed, folded ones too.
    pub calls_before: u64,
    /// Whether `cells` came from the input.
    pub own_cells: bool,
    /// Reads one of the session's attachments.
    pub blob: BlobReader,
}

pub type BlobReader = Arc<dyn Fn(&str) -> Option<Vec<u8>> + Send + Sync>;

impl Default for ModelContext {
    fn default() -> Self {
        Self {
            cells: Vec::new(),
            indexes: Vec::new(),
            tools: Vec::new(),
            refusals: Vec::new(),
            instructions: Vec::new(),
            notices: Vec::new(),
            told: Vec::new(),
            session_model: None,
            calls_before: 0,
            own_cells: false,
            blob: Arc::new(|_| None),
        }
    }
}
