//! The transcript, tools and instructions that the runtime adds to a model call when it starts.

use std::sync::Arc;

use flatrun_kernel::cell::Cell;
use flatrun_kernel::context::Trimmed;

use super::ToolSpec;

#[derive(Clone)]
pub struct ModelContext {
    /// The transcript as the model is to see it, or the input's own `cells`. Every tool call has its result.
    pub cells: Vec<Cell>,
    /// For each cell of the transcript, the index of the stored cell that it comes from. The card has no
    /// index.
    pub indexes: Vec<Option<u64>>,
    /// The allowed tools and then the input's own, in an order that does not change between calls.
    pub tools: Vec<ToolSpec>,
    /// If one of the input's own tools writes programs, the names of all its own, which no program can call.
    pub beside_programs: Option<Vec<String>>,
    /// The cells and tools that particular models have refused in earlier calls.
    pub refusals: Vec<Trimmed>,
    /// Paragraphs that follow the program's system prompt.
    pub instructions: Vec<String>,
    /// Notices for people, such as why a tool was left out. A notice that every call repeats is stored only
    /// once.
    pub notices: Vec<String>,
    /// The notices that are in the transcript since its last fold, and so need not be given again.
    pub told: Vec<String>,
    /// The name under `[models]` of the model that the transcript was last sent to.
    pub session_model: Option<String>,
    /// How many model calls on the transcript the session has completed, including those that were folded.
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
            beside_programs: None,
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
