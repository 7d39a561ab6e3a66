//! Decides what else to fold or cut when a fold's floors would keep more than the window has room for.

use super::trim::largest_share;
use super::{Cutoff, Floors, SMALLEST_CAP, StoredCell, Trim, project_with_indexes, zones};
use crate::cell::{self, Cell};

pub(crate) struct Fit {
    pub floors: Floors,
    /// For cells that the fold keeps.
    pub trims: Vec<Trim>,
}

/// Makes what a fold keeps fit in `room` tokens. Older rounds are folded before anything is cut, since
/// the newest message or round is the one that the model has yet to answer.
pub(crate) fn fit(last: Option<&Cutoff>, live: &[StoredCell], floors: Floors, room: u64) -> Fit {
    let with_rounds = |rounds: u32| Floors {
        keep_turns: floors.keep_turns.min(1),
        keep_rounds: floors.keep_rounds.min(rounds),
        ..floors
    };
    let newest = live.iter().rfind(|each| !matches!(each.cell, Cell::Notice(_)));
    let ends_with_message = newest.is_some_and(|each| matches!(each.cell, Cell::User(_)));
    let lowest = with_rounds(u32::from(!ends_with_message));

    let fits = |live: &[StoredCell], floors| {
        kept(last, live, floors).iter().map(|(_, cell)| cell.tokens()).sum::<u64>() <= room
    };
    if let Some(floors) = [floors, with_rounds(1), lowest].into_iter().find(|floors| fits(live, *floors)) {
        return Fit { floors, trims: Vec::new() };
    }
    let trims = cuts(&kept(last, live, lowest), room);
    let mut trimmed = live.to_vec();
    apply_trims(&trims, &mut trimmed);
    if fits(&trimmed, lowest) {
        return Fit { floors: lowest, trims };
    }
    // A round of very many calls cannot be cut small enough.
    let floors = with_rounds(0);
    Fit { floors, trims: cuts(&kept(last, live, floors), room) }
}

/// `live` is in the order of its indexes.
pub(crate) fn apply_trims<'a>(trims: impl IntoIterator<Item = &'a Trim>, live: &mut [StoredCell]) {
    for trim in trims {
        if let Ok(at) = live.binary_search_by_key(&trim.cell, |each| each.index) {
            trim.apply(&mut live[at].cell);
        }
    }
}

/// What a model would see after a fold with these floors, but for the new card.
fn kept(last: Option<&Cutoff>, live: &[StoredCell], floors: Floors) -> Vec<(Option<u64>, Cell)> {
    match zones(last, live, floors) {
        Some(zones) => project_with_indexes(Some(&zones.cutoff), live),
        None => project_with_indexes(last, live),
    }
}

/// Cuts the largest cells to one size, and leaves the others whole.
fn cuts(kept: &[(Option<u64>, Cell)], room: u64) -> Vec<Trim> {
    let Some(share) = largest_share(kept.iter().map(|(_, cell)| cell.tokens()), room) else {
        return Vec::new();
    };
    let share = share.max(cell::text_tokens(SMALLEST_CAP));
    kept.iter().filter_map(|(index, cell)| Trim::to_fit((*index)?, cell, share)).collect()
}
