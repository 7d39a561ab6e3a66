//! The ways in which a batch can join, and a condition be settled.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::endings::{WorkEnding, WorkEndings};
use super::samples::{SampleSources, WorkKind, bytes_of, restart_in};
use super::{Arrival, Terms, Ways};
use crate::condition::{Condition, Restart};
use crate::context::result_cell;
use crate::json::Json;
use crate::limits::OUTCOME;
use crate::program::{Control, Event, Join, Joined, Seal, Sealed, Settlement};
use crate::record::Holder;
use crate::replay::Rewind;
use crate::state::{Asked, Item};

/// Up to this many open items each get ways of their own. In a wider batch, one of each kind does.
const NARROW: usize = 16;
/// How many items a join's description names.
const NAMED: usize = 3;

struct OpenItem<'a> {
    item: &'a Item,
    index: u32,
    /// Its executor and topic.
    name: String,
    endings: Rc<WorkEndings>,
}

/// Seals in the order that they come: each an open item, and one of its endings.
type Order = Vec<(usize, usize)>;

/// A batch's open work, in the order that it is likely to seal: timers last, by their times.
struct Remaining<'a> {
    rewind: &'a Rewind,
    terms: &'a Terms,
    pending: Vec<OpenItem<'a>>,
    /// The join as it stands, with the seals that it has already.
    joined: Joined,
}

impl OpenItem<'_> {
    /// When it seals, if it is a timer.
    fn due(&self) -> Option<u64> {
        self.endings.all.first().filter(|ending| ending.is_known)?.at
    }
}

impl Rewind {
    pub(super) fn ways_to_join(&self, id: u64, sources: &SampleSources, terms: &Terms) -> Option<Ways> {
        let batch = self.state.work.batch(id)?;
        let joined = Joined {
            after: batch.terms.after.clone()?,
            seals: batch.filled_seals(&self.tables.values)?,
            remaining: 0,
        };
        let remaining =
            Remaining { rewind: self, terms, pending: self.pending(id, sources, terms.now), joined };
        let leaders = remaining.leaders();
        let unlent = remaining.pending.iter().find(|pending| pending.endings.lacks_result);
        let mut lacking = unlent.map(|it| format!("no result of {} was found to borrow", it.name));
        let wanted = match batch.terms.join {
            Join::Each => return Some(Ways { ways: remaining.one_by_one(&leaders), lacking }),
            Join::First(wanted) => Some(wanted.saturating_sub(batch.ok) as usize),
            Join::All => None,
        };
        if wanted.is_some() && leaders.len() < remaining.pending.len() {
            lacking.get_or_insert_with(|| {
                format!("more than {NARROW} items race, and only one of each kind was made to come first")
            });
        }
        let (mut ways, mut seen) = (Vec::new(), BTreeSet::new());
        for order in remaining.orders(&leaders).filter_map(|order| remaining.until_join(order, wanted)) {
            if order.iter().map(|step| bytes_of(&remaining.ending(*step).seal)).sum::<usize>() > OUTCOME {
                lacking.get_or_insert_with(|| format!("its seals would come to over {} MiB", OUTCOME >> 20));
            } else if seen.insert(BTreeSet::from_iter(order.clone())) {
                ways.push(vec![remaining.last_join(&order)]);
            }
        }
        Some(Ways { ways, lacking })
    }

    fn pending(&self, batch: u64, sources: &SampleSources, now: u64) -> Vec<OpenItem<'_>> {
        // A wide batch's items share their endings, which would otherwise be read once for each.
        let mut shared = BTreeMap::new();
        let pending = self.items(batch).map(|item| {
            let (work_kind, endings) = (self.work_kind(item), || Rc::new(self.endings(item, sources, now)));
            let name = match work_kind.as_ref().and_then(|work_kind| work_kind.topic.as_ref()) {
                Some(topic) => format!("`{}` on `{topic}`", item.minted.executor),
                None => format!("`{}`", item.minted.executor),
            };
            let terms = (item.alarm.map(|alarm| alarm.at()), item.minted.timeout_ms, item.question.is_some());
            let endings = match work_kind {
                Some(work_kind) => Rc::clone(shared.entry((work_kind, terms)).or_insert_with(endings)),
                None => endings(),
            };
            OpenItem { item, index: self.index(item), name, endings }
        });
        let mut pending: Vec<_> = pending.collect();
        pending.sort_by_key(OpenItem::due);
        pending
    }
}

impl Remaining<'_> {
    fn ending(&self, (at, ending): (usize, usize)) -> &WorkEnding {
        &self.pending[at].endings.all[ending]
    }

    /// The items that get ways of their own.
    fn leaders(&self) -> Vec<usize> {
        let mut kinds = BTreeSet::new();
        let leads = |at: &usize| kinds.insert(&self.pending[*at].name) || self.pending.len() <= NARROW;
        (0..self.pending.len()).filter(leads).take(NARROW).collect()
    }

    /// Each item with its likeliest ending.
    fn likeliest(&self) -> impl Iterator<Item = (usize, usize)> {
        (0..self.pending.len()).filter(|at| !self.pending[*at].endings.all.is_empty()).map(|at| (at, 0))
    }

    /// Each leader comes first with each of its endings. Then all fail that can.
    fn orders(&self, leaders: &[usize]) -> impl Iterator<Item = Order> {
        let firsts =
            leaders.iter().flat_map(|&at| (0..self.pending[at].endings.all.len()).map(move |it| (at, it)));
        let led = firsts.map(|first| {
            let is_timer = |at: usize| self.pending[at].due().is_some();
            // No timer can beat one that is due before it.
            let is_ahead = |&(at, _): &(usize, usize)| at < first.0 && is_timer(at) && is_timer(first.0);
            let (ahead, behind): (Order, Order) =
                self.likeliest().filter(|it| it.0 != first.0).partition(is_ahead);
            [ahead, vec![first], behind].concat()
        });
        let failure =
            |at: usize| self.pending[at].endings.all.iter().position(|it| !matches!(it.seal, Seal::Ok(_)));
        led.chain([self.likeliest().map(|(at, _)| (at, failure(at).unwrap_or(0))).collect()])
    }

    /// As much of `order` as it takes to join. `wanted` is the results that a `first` still needs.
    fn until_join(&self, mut order: Order, wanted: Option<usize>) -> Option<Order> {
        let (mut ok, mut open) = (0, self.pending.len());
        let last = order.iter().position(|step| {
            ok += usize::from(matches!(self.ending(*step).seal, Seal::Ok(_)));
            open -= 1;
            open == 0 || wanted.is_some_and(|wanted| ok >= wanted || ok + open < wanted)
        })?;
        order.truncate(last + 1);
        Some(order)
    }

    /// All the joins of an `each` batch, and then a single join for each other ending.
    fn one_by_one(&self, leaders: &[usize]) -> Vec<Vec<Arrival>> {
        let join = |before: usize, step| self.arrival(&[step], &[], self.pending.len() - before - 1);
        let mut ways = vec![self.likeliest().enumerate().map(|(before, step)| join(before, step)).collect()];
        for &at in leaders {
            ways.extend((1..self.pending[at].endings.all.len()).map(|ending| vec![join(0, (at, ending))]));
        }
        ways.retain(|way: &Vec<_>| !way.is_empty());
        ways
    }

    fn last_join(&self, order: &Order) -> Arrival {
        let ended = BTreeSet::from_iter(order.iter().map(|step| step.0));
        self.arrival(order, &Vec::from_iter((0..self.pending.len()).filter(|at| !ended.contains(at))), 0)
    }

    fn arrival(&self, order: &[(usize, usize)], losers: &[usize], remaining: usize) -> Arrival {
        let endings = || order.iter().map(|step| self.ending(*step));
        let cancelled = losers.iter().map(|&at| (at, Seal::Cancelled("its batch has joined".to_owned())));
        let (mut joined, mut results) = (self.joined.clone(), Vec::new());
        for (at, seal) in order.iter().map(|step| (step.0, self.ending(*step).seal.clone())).chain(cancelled)
        {
            let OpenItem { item, index, .. } = &self.pending[at];
            let siblings = self.rewind.state.transcript.round_width;
            let result = |call: &String| result_cell(call, &seal, self.terms.window, siblings).0;
            results.extend(item.minted.call_id.as_ref().map(result));
            joined.seals.push(Sealed { index: *index, seal });
        }
        joined.seals.sort_by_key(|sealed| sealed.index);
        joined.remaining = remaining as u32;
        let told =
            |step: &(usize, usize)| format!("{} {}", self.pending[step.0].name, self.ending(*step).words);
        let mut words: Vec<_> = order.iter().take(NAMED).map(told).collect();
        words.extend((order.len() > NAMED).then(|| format!("and {} more", order.len() - NAMED)));
        let attached = BTreeSet::from_iter(endings().flat_map(|ending| &ending.attached));
        Arrival {
            event: Event::Joined(joined),
            words: words.join(", "),
            is_known: endings().all(|ending| ending.is_known),
            attached: attached.into_iter().cloned().collect(),
            at: endings().filter_map(|ending| ending.at).fold(self.terms.now, u64::max),
            sealed: (self.pending.len() - remaining) as u32,
            results,
        }
    }
}

pub(super) fn ways_to_settle(asked: &Asked, sources: &SampleSources, now: u64) -> Option<Ways> {
    let (condition, Holder::Program { after, .. }) = (asked.condition?, &asked.holder) else { return None };
    let control = Control { condition, meta: asked.meta.clone(), after: after.clone() };
    let way = |restart: Restart, payload, words| {
        let settlement = Settlement { control: control.clone(), restart: restart.name().to_owned(), payload };
        let is_known = restart == Restart::Drained;
        vec![Arrival { words, is_known, ..Arrival::known(Event::Settled(settlement), now) }]
    };
    let Some(work_kind) = WorkKind::of_question(condition, &asked.holder) else {
        let is_barrier = condition == Condition::NeedInterruptSettle;
        let restarts = if is_barrier { &[Restart::Drained] } else { asked.restarts() };
        let ways =
            restarts.iter().map(|it| way(*it, Json::null(), format!("`{condition}` is settled with `{it}`")));
        return Some(Ways { ways: ways.collect(), lacking: None });
    };
    let WorkEndings { all, lacks_result } = WorkEndings::borrowed(&work_kind, sources);
    let ways = all.into_iter().filter_map(|ending| {
        let Seal::Ok(value) = &ending.seal else { return None };
        let (restart, payload) = restart_in(value)?;
        Some(way(restart, payload, format!("`{condition}` {}", ending.words)))
    });
    let lacking = lacks_result.then(|| format!("no answer to its `{condition}` was found to borrow"));
    Some(Ways { ways: ways.collect(), lacking })
}
