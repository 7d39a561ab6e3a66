//! The default strategy: the card is the first cell of the fold, which is most often the task.
//!
//! In a later fold that cell is the earlier card, so the same text is carried on.

use flatrun_guest::{Cell, Context, Fold, Result};

fn compact(cx: &mut Context, fold: Fold) -> Result {
    let first = fold.cells.iter().find(|cell| !matches!(cell, Cell::Notice(_)));
    cx.card(first.map(Cell::to_string).unwrap_or_default());
    Ok(())
}

flatrun_guest::strategy!(compact);

#[cfg(test)]
mod tests;
