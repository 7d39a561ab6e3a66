//! Rewrites one proposal by what a guardrail's functions let through.

use std::collections::BTreeMap;

use super::View;
use super::checker::Checker;
use crate::{Batch, Cell, Effect, Json, Result, Work, json};

/// No executor has this name, so its work fails at once. It holds a refused call's place in the batch, which
/// keeps the other items' indexes and the count in `Join::First` right.
const REFUSED: &str = "refused-by-guardrail";

pub(super) struct Rewrite<'a, 'run> {
    /// Why a model call was refused.
    pub refusal: Option<String>,
    check: &'a mut Checker<'run>,
    view: View<'a>,
    /// Each changed tool call's input before and after, by its id.
    changed: BTreeMap<String, (Json, Json)>,
}

impl<'a, 'run> Rewrite<'a, 'run> {
    pub fn new(check: &'a mut Checker<'run>, view: View<'a>) -> Self {
        Self { refusal: None, check, view, changed: BTreeMap::new() }
    }

    /// The error is a refusal if a user's message is refused.
    pub fn effects(&mut self, proposed: &[Effect]) -> Result<Vec<Effect>> {
        // Cells go first, so that no function sees the calls that follow from a refused message.
        let mut kept = Vec::new();
        for effect in proposed {
            kept.extend(match effect {
                Effect::Append(cell) => self.cell(cell.clone())?.map(Effect::Append),
                Effect::Reply(value) => Some(Effect::Reply(self.check.value(value)?)),
                other => Some(other.clone()),
            });
        }
        let mut effects = Vec::new();
        for effect in kept {
            match effect {
                Effect::Spawn(batch) => self.spawn(batch, &mut effects)?,
                other => effects.push(other),
            }
        }
        effects.iter_mut().for_each(|effect| self.show_calls_as_made(effect));
        Ok(effects)
    }

    fn cell(&mut self, mut cell: Cell) -> Result<Option<Cell>> {
        match &mut cell {
            Cell::User(content) => content.text = self.check.user_message(content)?,
            Cell::ToolResult(result) => match self.check.tool_result(self.view.named(result)) {
                Ok(text) => result.content.text = text,
                Err(error) => return Ok(Some(Cell::tool_error(&result.call_id, error.into_refusal()?))),
            },
            Cell::Assistant(said) => {
                let text = self.check.text(&said.text)?;
                // The host takes no empty cell.
                if text != said.text && text.trim().is_empty() && said.calls.is_empty() {
                    return Ok(None);
                }
                said.text = text;
            }
            Cell::Notice(notice) => {
                let text = self.check.text(notice)?;
                if text != *notice {
                    return Ok((!text.trim().is_empty()).then_some(Cell::Notice(text)));
                }
            }
            Cell::Card(_) => {}
        }
        Ok(Some(cell))
    }

    fn spawn(&mut self, mut batch: Batch, effects: &mut Vec<Effect>) -> Result {
        for work in &mut batch.work {
            let (before, call) = (work.input.clone(), self.view.tool_call(work));
            let is_tool_call = call.is_some();
            match (self.check.work(work, call), work.call_id.clone()) {
                (Ok(()), Some(id)) if work.input != before => {
                    self.changed.insert(id, (before, work.input.clone()));
                }
                (Ok(()), _) => {}
                (Err(error), id) if is_tool_call => {
                    let reason = error.into_refusal()?;
                    *work = Work::new(REFUSED, json!({"executor": work.executor, "reason": reason}));
                    effects.extend(id.map(|id| Effect::Append(Cell::tool_error(id, reason))));
                }
                (Err(error), _) => {
                    self.refusal = Some(error.into_refusal()?);
                    return Ok(());
                }
            }
        }
        effects.push(Effect::Spawn(batch));
        Ok(())
    }

    /// So that the model is shown the arguments that its result belongs to.
    fn show_calls_as_made(&self, effect: &mut Effect) {
        let Effect::Append(Cell::Assistant(said)) = effect else { return };
        for call in &mut said.calls {
            if let Some((before, after)) = self.changed.get(&call.id)
                && *before == call.arguments
            {
                call.arguments = after.clone();
            }
        }
    }
}
