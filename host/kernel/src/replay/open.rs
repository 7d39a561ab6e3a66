//! A session's open continuations, and the events that each may yet be run on.

mod collector;
mod endings;
mod runs;
mod samples;
#[cfg(test)]
mod tests;
mod ways;

use std::collections::BTreeSet;

pub use self::collector::SampleCollector;
pub use self::runs::{Judged, Terms, setup_of};
pub use self::samples::{SampleSources, Samples, WorkKind};
use super::Rewind;
use crate::cell::Cell;
use crate::condition::Condition;
use crate::program::{Event, Joined};
use crate::record::Holder;
use crate::setup::STRATEGY;
use crate::state::Queued;

/// A run that the session has yet to make.
#[derive(Clone, Debug)]
pub struct Open {
    /// The record that made its event, batch or condition.
    pub seq: u64,
    /// With none, it is for every mapper that takes its event.
    pub program: Option<String>,
    /// What it will be run on, as [`subject`] gives it.
    pub subject: (&'static str, String),
    source: Source,
}

#[derive(Clone, Debug)]
enum Source {
    Queued {
        queued: Box<Queued>,
        opens_turn: bool,
    },
    Batch {
        background: bool,
    },
    Condition,
    /// The join of a strategy's work.
    Fold(Joined),
}

/// The ways in which a continuation can be reached.
#[derive(Debug, Default)]
pub struct Ways {
    /// Each has one arrival, but for an `each` batch, whose joins come one after another.
    pub ways: Vec<Vec<Arrival>>,
    /// Why `ways` is incomplete, if it is.
    pub lacking: Option<String>,
}

/// One event, and the moment at which it comes.
#[derive(Clone, Debug)]
pub struct Arrival {
    pub event: Event,
    /// A description for people: how the event comes about, and which sessions its seals are borrowed from.
    pub words: String,
    /// Whether nothing in it is borrowed or supposed.
    pub is_known: bool,
    /// Digests that its borrowed seals bring.
    pub attached: Vec<String>,
    at: u64,
    /// How much of its program's open work is sealed by then.
    sealed: u32,
    /// The results of the tool calls that its seals answer.
    results: Vec<Cell>,
}

/// The kind of an event, with its label, topic or name.
pub fn subject(event: &Event) -> (&'static str, String) {
    match event {
        Event::Message(message) => ("message", message.topic.clone()),
        Event::Joined(joined) => ("join", joined.after.label.clone()),
        Event::Settled(settled) => {
            let label = settled.control.after.as_ref().map(|after| after.label.as_str());
            ("settlement", label.unwrap_or(settled.control.condition.name()).to_owned())
        }
        Event::Signal(signal) => ("signal", signal.name.clone()),
    }
}

impl Open {
    /// Whether its event exists already. Such events run first, in the order that `Rewind::open` gives.
    pub fn is_queued(&self) -> bool {
        matches!(self.source, Source::Queued { .. })
    }
}

impl Arrival {
    fn known(event: Event, at: u64) -> Self {
        let (attached, results) = Default::default();
        Self { event, words: "it waits to run".to_owned(), is_known: true, attached, at, sealed: 0, results }
    }
}

impl Rewind {
    /// The open continuations after the records so far: events that wait to run, then batches, then
    /// conditions.
    pub fn open(&self) -> Vec<Open> {
        let state = &self.state;
        // The reducer's run on a tool's result is no continuation of a program's.
        let in_turn = state
            .held
            .events()
            .chain(&state.lane)
            .filter(|it| it.result.is_none())
            .map(|queued| (queued, false));
        let queued = in_turn.chain(state.later.iter().map(|queued| (queued, true)));
        let queued = queued.map(|(queued, opens_turn)| Open {
            seq: queued.id,
            program: queued.program.clone(),
            subject: subject(&queued.event),
            source: Source::Queued { queued: Box::new(queued.clone()), opens_turn },
        });
        let fold = state.fold.iter().filter_map(|job| {
            let joined = job.joined.clone()?;
            let subject = ("join", joined.after.label.clone());
            Some(Open { seq: job.id, program: Some(STRATEGY.into()), subject, source: Source::Fold(joined) })
        });
        let batches = state.work.batches_where(true, |_| true).into_iter().filter_map(|seq| {
            let terms = &state.work.batch(seq)?.terms;
            let subject = ("join", terms.after.as_ref()?.label.clone());
            let source = Source::Batch { background: terms.background };
            Some(Open { seq, program: Some(terms.program.clone()), subject, source })
        });
        let conditions = state.questions.iter().filter_map(|(seq, asked)| {
            let (program, label) = settles_for(asked.condition?, &asked.holder)?;
            let subject = ("settlement", label);
            Some(Open { seq, program: Some(program), subject, source: Source::Condition })
        });
        queued.chain(fold).chain(batches).chain(conditions).collect()
    }

    /// The open turn, or the last one.
    pub fn turn(&self) -> u64 {
        self.state.turns
    }

    /// Whether a mapper's fault on `event` holds it, so that the reducer is not run.
    pub fn holds_on_fault(&self, event: &Event) -> bool {
        !matches!(event, Event::Message(message) if self.state.parents_message().as_ref() != Some(&message.id))
    }

    /// The recorded work that `open` would borrow seals from.
    pub fn wants(&self, open: &Open) -> BTreeSet<WorkKind> {
        match open.source {
            Source::Batch { .. } => self.items(open.seq).filter_map(|item| self.work_kind(item)).collect(),
            Source::Condition => {
                let asked = self.state.questions.get(open.seq);
                BTreeSet::from_iter(asked.and_then(|it| WorkKind::of_question(it.condition?, &it.holder)))
            }
            Source::Queued { .. } | Source::Fold(_) => BTreeSet::new(),
        }
    }

    pub fn ways(&self, open: &Open, sources: &SampleSources, terms: &Terms) -> Ways {
        let only = |event, at| Ways { ways: vec![vec![Arrival::known(event, at)]], lacking: None };
        let ways = match &open.source {
            Source::Queued { queued, .. } => {
                queued.filled(&self.tables.values).map(|event| only(event, queued.at))
            }
            Source::Fold(joined) => Some(only(Event::Joined(joined.clone()), terms.now)),
            Source::Batch { .. } => self.ways_to_join(open.seq, sources, terms),
            Source::Condition => {
                let asked = self.state.questions.get(open.seq);
                asked.and_then(|asked| ways::ways_to_settle(asked, sources, terms.now))
            }
        };
        ways.unwrap_or_else(|| Ways { ways: Vec::new(), lacking: Some("its records are not whole".into()) })
    }
}

/// The program and label of the run that a condition's settlement leads to, if it leads to one.
fn settles_for(condition: Condition, holder: &Holder) -> Option<(String, String)> {
    let Holder::Program { name, after, .. } = holder else { return None };
    let label = match (condition, after) {
        (Condition::NeedCompact, _) | (Condition::NeedInterruptSettle, None) => return None,
        (_, Some(after)) => &after.label,
        (_, None) => condition.name(),
    };
    Some((name.clone(), label.to_owned()))
}
