//! Divides the live cells into the fold, squeeze and keep zones.

use super::{Cutoff, StoredCell};
use crate::cell::Cell;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Floors {
    pub keep_turns: u32,
    pub keep_rounds: u32,
    pub window: Option<u64>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Zones {
    /// What the card will replace, an earlier card first.
    pub fold: Vec<Cell>,
    /// The cutoff that a card would make. It has no card or tool names yet.
    pub cutoff: Cutoff,
}

/// `live` is the last cutoff's pinned cells, then all from its squeeze zone on. `None` means that
/// the floors leave nothing to fold.
pub fn zones(last: Option<&Cutoff>, live: &[StoredCell], floors: Floors) -> Option<Zones> {
    let end = live.last()?.index + 1;
    let cells: Vec<_> = live.iter().filter(|each| !matches!(each.cell, Cell::Notice(_))).collect();
    let rounds = round_starts(&cells);
    let keep_rounds = (floors.keep_rounds as usize).max(usize::from(ends_unanswered(&cells)));
    let by_rounds = match rounds.len().checked_sub(keep_rounds) {
        Some(first_kept) => rounds.get(first_kept).copied().unwrap_or(cells.len()),
        None => 0,
    };
    let by_turns = turns_start(&cells, floors.keep_turns);
    let turn_tokens: u64 = cells[by_turns..].iter().map(|each| each.cell.tokens()).sum();
    let turns_fit = floors.window.is_none_or(|window| turn_tokens <= window / 2);
    let keep = if turns_fit { by_rounds.min(by_turns) } else { by_rounds };

    let older = rounds.partition_point(|&start| start < keep);
    let squeezed = (floors.keep_rounds as usize).min(older.saturating_sub(1));
    let squeeze = if squeezed == 0 { keep } else { rounds[older - squeezed] };

    // Cells pinned before now lie apart from the rest, so to keep one is to pin it again.
    let contiguous_from = last.map_or(0, |last| last.squeeze);
    let (mut fold, mut pinned) = (Vec::new(), Vec::new());
    for (at, each) in cells.iter().enumerate() {
        if at >= squeeze {
            pinned.extend((each.index < contiguous_from).then_some(each.index));
        } else if at >= by_turns && matches!(each.cell, Cell::User(_)) {
            pinned.push(each.index);
        } else {
            fold.push(each.cell.clone());
        }
    }
    if fold.is_empty() {
        return None;
    }
    if let Some(last) = last {
        fold.insert(0, Cell::Card(last.card.clone()));
    }
    let index = |at: usize| cells.get(at).map_or(end, |each| each.index).max(contiguous_from);
    let cutoff = Cutoff { pinned, squeeze: index(squeeze), keep: index(keep), ..Cutoff::default() };
    Some(Zones { fold, cutoff })
}

/// Where each round starts, counting in the user cells of its turn that lead up to it.
fn round_starts(cells: &[&StoredCell]) -> Vec<usize> {
    let said = cells.iter().enumerate().filter(|(_, each)| matches!(each.cell, Cell::Assistant(_)));
    said.map(|(at, assistant)| {
        let prompts = cells[..at].iter().rev();
        at - prompts
            .take_while(|each| matches!(each.cell, Cell::User(_)) && each.turn == assistant.turn)
            .count()
    })
    .collect()
}

/// Where the newest `turns` turns start.
fn turns_start(cells: &[&StoredCell], turns: u32) -> usize {
    let newest = cells.chunk_by(|a, b| a.turn == b.turn).rev().take(turns as usize);
    cells.len() - newest.map(<[_]>::len).sum::<usize>()
}

/// A round whose results are still to come must stay, or they would have no calls.
fn ends_unanswered(cells: &[&StoredCell]) -> bool {
    let results = cells.iter().rev().take_while(|each| matches!(each.cell, Cell::ToolResult(_))).count();
    matches!(cells.iter().rev().nth(results).map(|each| &each.cell),
        Some(Cell::Assistant(said)) if said.calls.len() > results)
}
