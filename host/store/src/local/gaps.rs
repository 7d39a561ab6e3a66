//! Remembers the ranges of the table of queued work that hold only deleted rows.
//!
//! fjall walks over each deleted row until it has rewritten its files. A queue deletes a row for every start and is read
//! from its front, so without this each start would cost more than the one before.

use std::collections::BTreeMap;
use std::ops::{Bound, Range};
use std::time::{Duration, Instant};

use flatrun_kernel::error::Result;
use parking_lot::Mutex;

/// A step from one row to the next that takes longer has passed over many deleted ones.
const SLOW: Duration = Duration::from_micros(50);
/// Past either of these all is forgotten, and is found again by the reads that follow.
const MOST_GAPS: usize = 16_384;
const MOST_ADDED: usize = 16_384;

#[derive(Default)]
pub(super) struct Gaps {
    /// The end of each, by its start. None overlaps another.
    known: Mutex<BTreeMap<Vec<u8>, Vec<u8>>>,
    /// The rows that have been committed since the last read. It has a lock of its own, so that no commit waits for a read.
    added: Mutex<Vec<Vec<u8>>>,
}

impl Gaps {
    /// To be called after the rows are committed, and before anyone is told so.
    pub fn note_added(&self, rows: impl Iterator<Item = Vec<u8>>) {
        let mut added = self.added.lock();
        let room = MOST_ADDED - added.len();
        added.extend(rows.take(room));
    }

    /// The first rows of `range`. `scan` must give the rows that are stored at the time of its call.
    pub fn read<I: Iterator<Item = Result<Vec<u8>>>>(
        &self,
        range: &Range<Vec<u8>>,
        limit: usize,
        scan: impl Fn(Range<Vec<u8>>) -> I,
    ) -> Result<Vec<Vec<u8>>> {
        let known = &mut *self.known.lock();
        let added = std::mem::take(&mut *self.added.lock());
        if added.len() == MOST_ADDED || known.len() > MOST_GAPS {
            known.clear();
        }
        added.into_iter().for_each(|row| split(known, row));

        let (mut rows, mut at) = (Vec::new(), range.start.clone());
        // No row lies from `empty_from` up to `at`. That is remembered if it was slow to walk, now or before.
        let (mut empty_from, mut was_slow) = (at.clone(), false);
        while at < range.end && rows.len() < limit {
            if let Some(gap) = take_around(known, &at) {
                (empty_from, at, was_slow) = (empty_from.min(gap.start), gap.end, true);
                continue;
            }
            let next_gap = known.range(at.clone()..range.end.clone()).next();
            let (until, mut began) =
                (next_gap.map_or(&range.end, |(start, _)| start).clone(), Instant::now());
            for row in scan(at..until.clone()) {
                let row = row?;
                let start = std::mem::replace(&mut empty_from, after(&row));
                if std::mem::take(&mut was_slow) || began.elapsed() > SLOW {
                    remember(known, start..row.clone());
                }
                rows.push(row);
                if rows.len() == limit {
                    return Ok(rows);
                }
                began = Instant::now();
            }
            (at, was_slow) = (until, was_slow || began.elapsed() > SLOW);
        }
        if was_slow {
            remember(known, empty_from..at);
        }
        Ok(rows)
    }
}

fn after(row: &[u8]) -> Vec<u8> {
    [row, &[0]].concat()
}

fn remember(known: &mut BTreeMap<Vec<u8>, Vec<u8>>, gap: Range<Vec<u8>>) {
    if !gap.is_empty() {
        known.insert(gap.start, gap.end);
    }
}

/// Removes the gap that holds `key`.
fn take_around(known: &mut BTreeMap<Vec<u8>, Vec<u8>>, key: &[u8]) -> Option<Range<Vec<u8>>> {
    let before = known.range::<[u8], _>((Bound::Unbounded, Bound::Included(key))).next_back();
    let start = before.filter(|(_, end)| key < &end[..])?.0.clone();
    known.remove(&start).map(|end| start..end)
}

fn split(known: &mut BTreeMap<Vec<u8>, Vec<u8>>, row: Vec<u8>) {
    if let Some(gap) = take_around(known, &row) {
        remember(known, after(&row)..gap.end);
        remember(known, gap.start..row);
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    /// Whether each row is still there. A deleted one is slow to pass, and is counted.
    fn read(
        gaps: &Gaps,
        table: &BTreeMap<Vec<u8>, bool>,
        range: Range<Vec<u8>>,
        limit: usize,
        passed: &Cell<usize>,
    ) -> Vec<Vec<u8>> {
        let is_there = |(_, is_there): &(_, &bool)| {
            if !**is_there {
                passed.set(passed.get() + 1);
                std::thread::sleep(2 * SLOW);
            }
            **is_there
        };
        gaps.read(&range, limit, |range| {
            table.range(range).filter(is_there).map(|(row, _)| Ok(Vec::clone(row)))
        })
        .unwrap()
    }

    #[test]
    fn a_read_gives_what_a_plain_scan_would() {
        let (mut rng, gaps, mut table) = (fastrand::Rng::with_seed(1), Gaps::default(), BTreeMap::new());
        let key = |rng: &mut fastrand::Rng| Vec::from_iter((0..rng.usize(1..4)).map(|_| rng.u8(..4)));
        for _ in 0..5000 {
            let (row, is_there) = (key(&mut rng), rng.u8(..4) == 0);
            table.insert(row.clone(), is_there);
            gaps.note_added(is_there.then_some(row).into_iter());
            let (range, limit) = (key(&mut rng)..key(&mut rng), rng.usize(..6));
            let plain = table.iter().filter(|(row, is_there)| **is_there && range.contains(*row));
            let plain = Vec::from_iter(plain.map(|(row, _)| row.clone()).take(limit));
            assert_eq!(read(&gaps, &table, range, limit, &Cell::new(0)), plain);
        }
    }

    #[test]
    fn a_queue_passes_each_deleted_row_once() {
        let (gaps, mut table, passed) = (Gaps::default(), BTreeMap::new(), Cell::new(0));
        for n in 0..200 {
            table.insert(vec![n], true);
            gaps.note_added([vec![n]].into_iter());
            assert_eq!(read(&gaps, &table, vec![0]..vec![255], 8, &passed), [[n]]);
            table.insert(vec![n], false);
        }
        assert_eq!(passed.get(), 199);
    }

    #[test]
    fn rows_beyond_those_that_are_noted_are_found() {
        let (gaps, mut table) = (Gaps::default(), BTreeMap::from([(vec![1], false)]));
        assert!(read(&gaps, &table, vec![0]..vec![9], 1, &Cell::new(0)).is_empty());
        table.insert(vec![1], true);
        gaps.note_added(std::iter::repeat_n(vec![10], MOST_ADDED).chain([vec![1]]));
        assert_eq!(read(&gaps, &table, vec![0]..vec![9], 1, &Cell::new(0)), [[1]]);
    }
}
