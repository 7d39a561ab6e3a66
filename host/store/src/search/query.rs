//! Runs a search.
//!
//! There are two ways. One walks the sessions in the order of the results, and checks each. The other reads all that one
//! condition's index lists, and sorts those. Which is quicker depends on the data, so both are tried, each for longer
//! and longer, until one is done. Every session is checked against its KV, so an index only says where to look.

use std::collections::BTreeMap;

use flatrun_kernel::error::{Error, Result};
use flatrun_kernel::json::Json;

use super::condition::{Ranges, every_value, intersection};
use super::indexes::session_in;
use super::value::{MISSING, session_of, shown, sortable};
use super::{Condition, Index};
use crate::keys::Table;
use crate::{Head, Store};

const FIRST_STEP: usize = 128;
const LARGEST_STEP: usize = 8192;
/// The most sessions that are sorted in memory.
const MOST_SORTED: usize = 65_536;

pub struct Query<'a> {
    /// Every index whose values are checked or shown. The other fields name one by its position here.
    pub indexes: &'a [Index],
    pub conditions: Vec<(usize, Condition)>,
    /// With none, the order is that of the first key which a condition compares, or else that of the ids.
    pub sort: Option<usize>,
    pub descending: bool,
    /// The place of the last session of the page before.
    pub after: Option<Vec<u8>>,
    pub limit: usize,
    /// If it is given, no other session is looked at.
    pub among: Option<&'a [String]>,
    pub wanted: &'a dyn Fn(&str, &Head) -> bool,
}

pub struct Found {
    pub session: String,
    pub head: Head,
    /// One for each of the query's indexes.
    pub values: Vec<Option<Json>>,
    /// Where it stands in the order: the value that it is sorted by, and its id.
    pub place: Vec<u8>,
}

struct Search<'a> {
    store: &'a dyn Store,
    query: Query<'a>,
    /// By index, the values that meet all of its conditions.
    ranges: BTreeMap<usize, Ranges>,
    /// An index that a condition holds to single values.
    equality: Option<usize>,
}

impl Condition {
    /// The index whose order the results have, unless another is asked for.
    pub fn first_compared(conditions: &[(usize, Self)]) -> Option<usize> {
        conditions.iter().find(|it| !it.1.is_equality).map(|it| it.0)
    }
}

impl dyn Store + '_ {
    pub fn search(&self, mut query: Query) -> Result<Vec<Found>> {
        let mut ranges = BTreeMap::new();
        for (index, condition) in &query.conditions {
            let met = ranges.entry(*index).or_insert_with(every_value);
            *met = intersection(met, &condition.ranges);
        }
        let equality = query.conditions.iter().find(|it| it.1.is_equality).map(|it| it.0);
        query.sort = query.sort.or(Condition::first_compared(&query.conditions));
        if query.after.as_deref().is_some_and(|place| session_of(place).is_none_or(|id| id.contains('\0'))) {
            return Err(Error::Invalid("the cursor is not one that a search has given".to_owned()));
        }
        Search { store: self, query, ranges, equality }.run()
    }
}

impl Search<'_> {
    fn run(&self) -> Result<Vec<Found>> {
        if let Some(sessions) = self.query.among {
            return self.sorted(sessions);
        }
        let (limit, mut found, mut after) = (self.query.limit, Vec::new(), self.query.after.clone());
        let (mut step, mut walked) = (FIRST_STEP.max(limit), 0);
        while found.len() < limit {
            if walked < MOST_SORTED
                && let Some(sessions) = self.few_candidates((2 * (walked + step)).min(MOST_SORTED))?
            {
                return self.sorted(&sessions);
            }
            let places = self.places_after(after.as_deref(), step)?;
            let Some(last) = places.last() else { break };
            for some in places.chunks(FIRST_STEP.max(limit)) {
                if found.len() < limit {
                    let sessions =
                        Vec::from_iter(some.iter().filter_map(|place| session_of(place)).map(str::to_owned));
                    // One whose value has just changed has another place.
                    found.extend(self.check(&sessions)?.into_iter().filter(|it| some.contains(&it.place)));
                }
            }
            (after, walked, step) = (Some(last.clone()), walked + step, (step * 4).min(LARGEST_STEP));
        }
        found.truncate(limit);
        Ok(found)
    }

    /// All that some condition's index lists, if that is fewer than `most`. The index that is walked is not asked.
    fn few_candidates(&self, most: usize) -> Result<Option<Vec<String>>> {
        for (index, ranges) in
            self.ranges.iter().filter(|(index, _)| self.query.sort.or(self.equality) != Some(**index))
        {
            let rows = self.rows(*index, ranges, false, most)?.concat();
            if rows.len() < most {
                return rows
                    .iter()
                    .map(|row| session_in(row).map(str::to_owned))
                    .collect::<Result<_>>()
                    .map(Some);
            }
        }
        Ok(None)
    }

    fn sorted(&self, sessions: &[String]) -> Result<Vec<Found>> {
        let order = |one: &[u8], other: &[u8]| match self.query.descending
            && one[0] != MISSING
            && other[0] != MISSING
        {
            true => other.cmp(one),
            false => one.cmp(other),
        };
        let mut found = Vec::new();
        for some in sessions.chunks(LARGEST_STEP / 8) {
            found.extend(self.check(some)?);
            found.retain(|it| self.query.after.as_ref().is_none_or(|after| order(after, &it.place).is_lt()));
            found.sort_by(|one, other| order(&one.place, &other.place));
            found.dedup_by(|one, other| one.session == other.session);
            found.truncate(self.query.limit);
        }
        Ok(found)
    }

    /// Up to `most` places that may hold a result. The sessions that lack the sort key come last, in order of id.
    fn places_after(&self, after: Option<&[u8]>, most: usize) -> Result<Vec<Vec<u8>>> {
        let after_id = after.filter(|after| after[0] == MISSING).and_then(session_of);
        if let Some(index) = self.query.sort {
            if after_id.is_none() {
                let (every, descending) = (every_value(), self.query.descending);
                let rest = after.map(|at| {
                    if descending { Vec::new()..at.to_vec() } else { [at, &[0]].concat()..vec![MISSING] }
                });
                let ranges = self.ranges.get(&index).unwrap_or(&every);
                let ranges = rest.map_or_else(|| ranges.clone(), |rest| intersection(ranges, &[rest]));
                let mut rows = self.rows(index, &ranges, descending, most)?;
                if descending {
                    rows.reverse();
                }
                let places = Vec::from_iter(rows.iter().flatten().take(most).map(|row| row[4..].to_vec()));
                if !places.is_empty() {
                    return Ok(places);
                }
            }
            if self.ranges.contains_key(&index) {
                return Ok(Vec::new());
            }
        }
        let ids = self.ids_after(after_id.unwrap_or_default(), most)?;
        Ok(ids.iter().map(|id| [&[MISSING], id.as_bytes()].concat()).collect())
    }

    fn ids_after(&self, after: &str, most: usize) -> Result<Vec<String>> {
        let Some(index) = self.equality else {
            return Ok(self.store.heads(after, most)?.into_iter().map(|(id, _)| id).collect());
        };
        let rest =
            self.ranges[&index].iter().map(|it| [&it.start, after.as_bytes(), &[0]].concat()..it.end.clone());
        let rows = self.rows(index, &rest.collect(), false, most)?.concat();
        let mut ids =
            rows.iter().map(|row| session_in(row).map(str::to_owned)).collect::<Result<Vec<_>>>()?;
        ids.sort();
        ids.dedup();
        ids.truncate(most);
        Ok(ids)
    }

    fn rows(&self, index: usize, ranges: &Ranges, reverse: bool, most: usize) -> Result<Vec<Vec<Vec<u8>>>> {
        let within = |value: &[u8]| [&self.query.indexes[index].row_key(), value].concat();
        let ranges = Vec::from_iter(ranges.iter().map(|range| within(&range.start)..within(&range.end)));
        self.store.ordered(Table::Indexed, &ranges, reverse, most)
    }

    /// Those of the sessions that are results.
    fn check(&self, sessions: &[String]) -> Result<Vec<Found>> {
        let keys = Vec::from_iter(self.query.indexes.iter().map(Index::kv_key));
        let found =
            sessions.iter().zip(self.store.look_up(sessions, &keys)?).filter_map(|(session, stored)| {
                let (head, values) = stored?;
                let value = |index: usize| values[index].as_deref().map(sortable);
                let meets = |(index, ranges): (&usize, &Ranges)| {
                    value(*index).is_some_and(|it| ranges.iter().any(|range| range.contains(&it)))
                };
                if !self.ranges.iter().all(meets) || !(self.query.wanted)(session, &head) {
                    return None;
                }
                let place =
                    [&self.query.sort.and_then(value).unwrap_or(vec![MISSING]), session.as_bytes()].concat();
                let values = values.iter().map(|json| shown(json.as_deref()?)).collect();
                Some(Found { session: session.clone(), head, values, place })
            });
        Ok(found.collect())
    }
}
