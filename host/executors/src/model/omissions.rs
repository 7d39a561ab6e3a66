//! The cells, images, reasoning and tools that are left out of a request because a model refuses them.

use std::collections::BTreeMap;
use std::ops::Range;

use flatrun_config::ModelConfig;
use flatrun_kernel::cell::Cell;
use flatrun_kernel::context::{Trim, Trimmed};
use flatrun_kernel::digest;
use flatrun_kernel::json::Json;

use super::ModelContext;
use crate::backend::ToolSpec;

pub(super) const WHOLE: Trim = Trim { refused: true, ..Trim::of(0) };
pub(super) const IMAGES: Trim = Trim { images: Some(0), ..Trim::of(0) };
pub(super) const REASONING: Trim = Trim { no_reasoning: true, ..Trim::of(0) };

#[derive(Clone, Default)]
pub(super) struct Omissions {
    /// By position in the context.
    cells: BTreeMap<usize, Trim>,
    /// By name.
    pub tools: Vec<String>,
    pub notices: Vec<String>,
}

impl Omissions {
    /// The omissions that earlier calls recorded for this model.
    pub fn known(context: &ModelContext, config: &ModelConfig) -> Self {
        let (model, mut omissions) = (Some(model_digest(config)), Self::default());
        for refused in context.refusals.iter().filter(|refused| refused.model == model) {
            let cells = refused.cells.iter().map(|trim| (Some(trim.cell), *trim));
            for (index, trim) in cells.chain(refused.card.then_some((None, WHOLE))) {
                if let Ok(at) = context.indexes.binary_search(&index) {
                    omissions.add(at, trim);
                }
            }
            let tools = context.tools.iter().filter(|tool| refused.tools.contains(&tool_digest(tool)));
            omissions.tools.extend(tools.map(|tool| tool.name.clone()));
        }
        omissions
    }

    pub fn is_empty(&self) -> bool {
        self.cells.is_empty() && self.tools.is_empty()
    }

    pub fn leaves_out_images(&self) -> bool {
        self.cells.values().any(|trim| trim.images.is_some())
    }

    pub fn with(&self, cells: Range<usize>, trim: Trim) -> Self {
        let mut more = self.clone();
        cells.for_each(|at| more.add(at, trim));
        more
    }

    fn add(&mut self, at: usize, trim: Trim) {
        self.cells.entry(at).and_modify(|earlier| *earlier = earlier.and(trim)).or_insert(trim);
    }

    /// The trim for each affected cell. Leaving out an answer removes its tool calls, so their results must
    /// go too.
    fn trims(&self, context: &ModelContext) -> Vec<(usize, Trim)> {
        let mut has_lost_call = false;
        let trims = context.cells.iter().enumerate().filter_map(|(at, cell)| {
            let trim = self.cells.get(&at).copied();
            match cell {
                Cell::ToolResult(_) if has_lost_call => return Some((at, Trim { no_call: true, ..WHOLE })),
                Cell::ToolResult(_) => {}
                _ => has_lost_call = trim.is_some_and(|trim| trim.refused),
            }
            Some((at, trim?))
        });
        trims.collect()
    }

    pub fn apply(&self, context: &ModelContext) -> ModelContext {
        let mut repaired = context.clone();
        self.trims(context).iter().for_each(|(at, trim)| trim.apply(&mut repaired.cells[*at]));
        repaired.tools.retain(|tool| !self.tools.contains(&tool.name));
        repaired
    }

    /// The record that makes the session leave the same things out of later calls to this model.
    pub fn record(&self, context: &ModelContext, config: &ModelConfig) -> Trimmed {
        let repaired = self.apply(context).cells;
        let changed = self.cells.iter().filter(|(at, _)| repaired[**at] != context.cells[**at]);
        let stored = |(at, trim): (&usize, &Trim)| Some(Trim { cell: context.indexes[*at]?, ..*trim });
        let tools = context.tools.iter().filter(|tool| self.tools.contains(&tool.name));
        Trimmed {
            model: Some(model_digest(config)),
            cells: changed.clone().filter_map(stored).collect(),
            card: changed.clone().any(|(at, _)| context.indexes[*at].is_none()),
            tools: tools.map(tool_digest).collect(),
            saved_tokens: 0,
        }
    }
}

/// Leaves out the cells that a model has just refused to answer. Otherwise it would refuse every later call
/// too.
pub(super) fn leave_out_unanswered(context: &ModelContext) -> Trimmed {
    let mut trimmed = Trimmed::default();
    for at in unanswered(context) {
        let (cell, mut note) = (&context.cells[at], context.cells[at].clone());
        WHOLE.apply(&mut note);
        trimmed.cells.extend(context.indexes[at].map(|cell| Trim { cell, ..WHOLE }));
        trimmed.saved_tokens += cell.tokens().saturating_sub(note.tokens());
    }
    trimmed
}

/// Identifies a model by its URL and name. The host alone would not do, since it may lead to many accounts.
pub(super) fn model_digest(config: &ModelConfig) -> String {
    short_digest(&Json::of(&(&config.base_url, &config.name)))
}

/// The digest covers the whole spec, so that a corrected tool gets another chance.
fn tool_digest(tool: &ToolSpec) -> String {
    short_digest(&Json::of(tool))
}

fn short_digest(json: &Json) -> String {
    digest(json.as_str().as_bytes())[..16].to_owned()
}

/// The positions of the messages and results that have come since the model last spoke.
pub(super) fn unanswered(context: &ModelContext) -> Range<usize> {
    let is_new = |cell: &&Cell| matches!(cell, Cell::User(_) | Cell::ToolResult(_));
    let all = context.cells.len();
    all - context.cells.iter().rev().take_while(is_new).count()..all
}
