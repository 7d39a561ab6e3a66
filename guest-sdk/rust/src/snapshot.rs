//! The session as it stood when the run began, and the run's own writes on top of it.

use std::collections::BTreeMap;
use std::iter;
use std::ops::Bound;

// The host's reads in wasm, and a test's natively. Behind a trait object, every program would import all four.
#[cfg(not(target_family = "wasm"))]
pub(crate) use crate::testing::Store as Snapshot;
#[cfg(target_family = "wasm")]
pub(crate) use crate::wasm::Host as Snapshot;
use crate::{Cell, Json};

/// Entries asked of the host at once.
const ENTRIES_PER_PAGE: u32 = 128;
/// Cells asked of the host at once. They can be large.
const CELLS_PER_PAGE: u64 = 32;

/// The keys that a run has set, or deleted (`None`).
pub(crate) type Writes = BTreeMap<String, Option<Json>>;

/// Stored entries merged with `writes`, in key order.
pub(crate) fn entries<'a>(
    snapshot: &'a Snapshot,
    writes: &'a Writes,
    prefix: &'a str,
    after: Option<&'a str>,
) -> impl Iterator<Item = (String, Json)> + 'a {
    let mut cursor = after.map(str::to_owned);
    let pages = iter::from_fn(move || {
        let page = snapshot.scan(prefix, cursor.as_deref(), ENTRIES_PER_PAGE);
        cursor = Some(page.last()?.0.clone());
        Some(page)
    });
    let mut stored = pages.flatten().filter(|(key, _)| !writes.contains_key(key)).peekable();
    let start = after.filter(|after| *after >= prefix).map_or(Bound::Included(prefix), Bound::Excluded);
    let mut written = writes
        .range::<str, _>((start, Bound::Unbounded))
        .take_while(move |(key, _)| key.starts_with(prefix))
        .filter_map(|(key, value)| Some((key.clone(), value.clone()?)))
        .peekable();
    iter::from_fn(move || {
        let before_stored = |(key, _): &(String, Json)| stored.peek().is_none_or(|(next, _)| key < next);
        written.next_if(before_stored).or_else(|| stored.next())
    })
}

/// The stored cells from `start` up to `end`.
pub(crate) fn cells(snapshot: &Snapshot, mut start: u64, end: u64) -> impl Iterator<Item = Cell> {
    let pages = iter::from_fn(move || {
        let page = snapshot
            .cells(start, end.checked_sub(start).filter(|left| *left > 0)?.min(CELLS_PER_PAGE) as u32);
        start += page.len() as u64;
        (!page.is_empty()).then_some(page)
    });
    pages.flatten()
}
