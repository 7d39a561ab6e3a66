//! Finds which cells or tools get a request refused, and the least that must be left out.
//!
//! A provider's error seldom says which part it means, and each provider words it differently. So the search
//! bisects: it sends the request again with parts left out, and looks only at whether that is accepted.

use std::ops::Range;
use std::time::Duration;

use flatrun_kernel::attempt::{Attempt, kind};
use flatrun_kernel::cell::{self, Cell};
use flatrun_kernel::context::Trim;
use flatrun_kernel::program::Failure;

use super::complete::Completer;
use super::omissions::{IMAGES, Omissions, REASONING, WHOLE, unanswered};
use super::{Fallible, ModelContext};

/// After this many refused cells, the next one and all that follow it are left out together.
const MAX_CELLS: usize = 8;
/// After this many refused tools, the provider is assumed to refuse all tools.
const MAX_TOOLS: usize = 4;
/// A context this small cannot be overflowing the window, and may be too small to fold.
const FEW_TOKENS: u64 = 512;
/// The search waits out rate limits itself. It sends many requests quickly, so a fresh attempt would hit the
/// same limit again.
const MAX_WAITS: u32 = 5;
const MAX_WAIT_MS: u64 = 60_000;

/// Whose refusal is searched for.
#[derive(Clone, Copy)]
pub(super) enum Refuser {
    /// The request gets an error.
    Provider,
    /// The answer is a refusal.
    Model,
}

pub(super) struct RefusalSearch<'a> {
    pub completer: Completer<'a>,
    pub context: &'a ModelContext,
    pub refuser: Refuser,
}

impl RefusalSearch<'_> {
    /// Finds the omissions with which the provider accepts a request that it refused with `failure`. They are
    /// empty if it now accepts the request as it is. If the config or the options are at fault, this returns
    /// `failure`.
    pub async fn find_omissions(&self, failure: &Failure) -> Fallible<Omissions> {
        let mut omissions = Omissions::default();
        if !self.omit_tools(&mut omissions, &failure.message).await? {
            return Err(Attempt::Failed(failure.clone()));
        }
        if !self.omit_cells(&mut omissions, self.context.cells.len(), &failure.message).await? {
            // No single cell is at fault, so this is an overflow in words that we do not recognize. A fold
            // will fix it.
            return Err(Attempt::failed(kind::CONTEXT_OVERFLOW, failure.message.clone()));
        }
        Ok(omissions)
    }

    /// After two refusals in a row, looks for an older cell that makes the model refuse whatever follows it.
    pub async fn omit_older_cells(&self) -> Omissions {
        let new = unanswered(self.context);
        let was_refused = |cell: &Cell| {
            let mut note = cell.clone();
            WHOLE.apply(&mut note);
            note == *cell
        };
        let mut omissions = Omissions::default();
        if !self.context.cells[new.clone()].iter().any(was_refused) {
            return omissions;
        }
        // No cell is at fault if the model refuses the system prompt or a tool.
        let bare = ModelContext { cells: Vec::new(), ..self.context.clone() };
        let why = "the model refused to answer";
        let is_found = matches!(self.passes(&bare).await, Ok(true))
            && matches!(self.omit_cells(&mut omissions, new.start, why).await, Ok(true));
        if is_found { omissions } else { Omissions::default() }
    }

    /// Leaves out tools until a request with no cells is accepted, and says whether that worked.
    async fn omit_tools(&self, omissions: &mut Omissions, why: &str) -> Fallible<bool> {
        let mut bare = ModelContext { cells: Vec::new(), ..self.context.clone() };
        while !self.passes(&bare).await? {
            let with_first =
                |count: usize| ModelContext { tools: bare.tools[..count].to_vec(), ..bare.clone() };
            let has_others = bare.tools.len() > 1 && omissions.tools.len() < MAX_TOOLS;
            if !has_others || !self.passes(&with_first(0)).await? {
                return Ok(false);
            }
            let Some(at) = self.first_refused(0..bare.tools.len(), None, with_first).await? else { break };
            let tool = bare.tools.remove(at);
            let notice = format!("The tool `{}` is left out, because it was refused: {why}", tool.name);
            omissions.notices.push(notice);
            omissions.tools.push(tool.name);
        }
        Ok(true)
    }

    /// Leaves out cells until the first `end` are accepted, with the rest replaced by notes, and says whether
    /// that worked.
    async fn omit_cells(&self, omissions: &mut Omissions, end: usize, why: &str) -> Fallible<bool> {
        let all = self.context.cells.len();
        let mut start = 0;
        for found in 0.. {
            let with_first = |count: usize| omissions.with(count..all, WHOLE).apply(self.context);
            if self.passes(&with_first(end)).await? {
                break;
            }
            let likely = unanswered(self.context).start;
            let Some(at) = self.first_refused(start..end, Some(likely), with_first).await? else { break };
            let Some((mut cells, trim)) = self.remedy(omissions, at).await? else { return Ok(false) };
            if found >= MAX_CELLS {
                // Spare the newest message, which is tested on its own.
                let spared =
                    usize::from(matches!(self.context.cells[end - 1], Cell::User(_)) && at + 1 < end);
                cells.end = end - spared;
            }
            start = at + 1;
            omissions.notices.push(notice(self.context, at, (&cells, trim), why));
            *omissions = omissions.with(cells, trim);
            if start >= end {
                break;
            }
        }
        Ok(true)
    }

    /// The least to leave out so that the cells up to and including `at` are accepted. Returns `None` if that
    /// cell is not at fault.
    async fn remedy(&self, omissions: &Omissions, at: usize) -> Fallible<Option<(Range<usize>, Trim)>> {
        let (cells, all) = (&self.context.cells, self.context.cells.len());
        let up_to_it = omissions.with(at + 1..all, WHOLE);
        let mut remedies = Vec::new();
        if matches!(&cells[at], Cell::Assistant(said) if said.opaque.is_some()) {
            remedies.push((at..all, REASONING));
        }
        let has_images = cells[at].images() > 0;
        // A result cannot be sent without its call.
        let round = cells[..=at].iter().rposition(|cell| !matches!(cell, Cell::ToolResult(_))).unwrap_or(0);
        let alone = up_to_it.with(0..round, WHOLE).with(round + 1..at, WHOLE);
        if self.passes(&alone.apply(self.context)).await? {
            // Some servers take only a few images in one request.
            remedies.extend(has_images.then_some((0..at, IMAGES)));
            remedies.extend((cell::tokens(cells) < FEW_TOKENS).then_some((0..round, WHOLE)));
        } else {
            // If a second cell's images are refused, assume that the model accepts no images.
            let is_blind = omissions.leaves_out_images();
            remedies.extend(has_images.then_some((at..if is_blind { all } else { at + 1 }, IMAGES)));
            remedies.push((at..at + 1, WHOLE));
            remedies.extend((round < at).then_some((round..round + 1, WHOLE)));
        }
        for (cells, trim) in remedies {
            if self.passes(&up_to_it.with(cells.clone(), trim).apply(self.context)).await? {
                return Ok(Some((cells, trim)));
            }
        }
        Ok(None)
    }

    /// Bisects for the first refused part, given that the request is accepted with the first `within.start`
    /// parts and refused with the first `within.end`. `likely` is tried first. Returns `None` if the refusal
    /// does not repeat, so that a temporary fault gets nothing blamed.
    async fn first_refused(
        &self,
        mut within: Range<usize>,
        mut likely: Option<usize>,
        with_first: impl Fn(usize) -> ModelContext,
    ) -> Fallible<Option<usize>> {
        while within.len() > 1 {
            let inside = likely.take().filter(|count| within.start < *count && *count < within.end);
            let count = inside.unwrap_or(within.start + within.len() / 2);
            match self.passes(&with_first(count)).await? {
                true => within.start = count,
                false => within.end = count,
            }
        }
        let is_refused = !within.is_empty() && !self.passes(&with_first(within.end)).await?;
        Ok(is_refused.then_some(within.start))
    }

    async fn passes(&self, context: &ModelContext) -> Fallible<bool> {
        let mut waits = 0;
        loop {
            let outcome = match self.refuser {
                Refuser::Provider => self.completer.is_accepted(context).await,
                Refuser::Model => self.completer.is_answered(context).await,
            };
            let wait_ms = match &outcome {
                Err(Attempt::Transient { wait_ms, .. }) => wait_ms.unwrap_or(1000 << waits),
                _ => return outcome,
            };
            if waits == MAX_WAITS || wait_ms > MAX_WAIT_MS {
                return outcome;
            }
            tokio::time::sleep(Duration::from_millis(wait_ms)).await;
            waits += 1;
        }
    }
}

fn notice(context: &ModelContext, at: usize, (cells, trim): (&Range<usize>, Trim), why: &str) -> String {
    let name = |at: usize| {
        context.indexes[at].map_or_else(|| "the card".to_owned(), |index| format!("cell {index}"))
    };
    let part = match trim {
        IMAGES => "the images of ",
        REASONING => "the reasoning of ",
        _ => "",
    };
    let cells = match cells.len() {
        0 | 1 => name(cells.start),
        _ => format!("all from {} to {}", name(cells.start), name(cells.end - 1)),
    };
    format!("The request was refused at {}, so this model is not shown {part}{cells}: {why}", name(at))
}
