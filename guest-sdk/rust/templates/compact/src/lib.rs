//! A compact strategy. Its card keeps what the person said, and stands in for the folded cells.

use flatrun_guest::{Cell, Context, Fold, Result};

fn compact(cx: &mut Context, fold: Fold) -> Result {
    let mut room = fold.target_tokens;
    let mut kept = Vec::new();
    let newest_first = fold.cells.iter().rev();
    for cell in newest_first.filter(|cell| matches!(cell, Cell::User(_) | Cell::Card(_))) {
        if cell.tokens() > room && !kept.is_empty() {
            break;
        }
        room = room.saturating_sub(cell.tokens());
        kept.insert(0, cell.to_string());
    }
    cx.card(kept.join("\n"));
    Ok(())
}

flatrun_guest::strategy!(compact);
