//! An author's functions, in the seat that they were written for.

use std::sync::Arc;

use serde::de::DeserializeOwned;

use crate::steps::dispatch::Handlers;
use crate::{CompactReason, Context, Error, Event, Fold, Outcome, Proposal, Result, Settlement, fault};

/// A mapper, reducer or strategy. The macros make one; a test may make its own.
pub struct Program {
    run: Box<Run>,
    /// What its export macro lists, unless it is a single function.
    listed: Option<Handlers>,
}

type Run = dyn Fn(&mut Context, Call) -> Result;

pub(crate) enum Call {
    Mapper(Event),
    Reducer(Event, Vec<Proposal>),
    Compact(Fold),
}

impl Program {
    /// See [`mapper!`](crate::mapper).
    pub fn mapper<M: DeserializeOwned, K: DeserializeOwned>(
        run: impl Fn(&mut Context, Event<M, K>) -> Result + 'static,
    ) -> Self {
        Self::new(None, move |cx, call| match call {
            Call::Mapper(event) => run(cx, event.parse()?),
            other => other.refuse("mapper"),
        })
    }

    /// See [`reducer!`](crate::reducer). Its event is untyped, since it may be any mapper's.
    pub fn reducer(run: impl Fn(&mut Context, Event, Vec<Proposal>) -> Result + 'static) -> Self {
        Self::new(None, move |cx, call| match call {
            Call::Reducer(event, proposals) => run(cx, event, proposals),
            other => other.refuse("reducer"),
        })
    }

    /// See [`strategy!`](crate::strategy).
    pub fn strategy<K: DeserializeOwned, F: DeserializeOwned>(
        compact: impl Fn(&mut Context, Fold<K>) -> Result + 'static,
        forced_compact: impl Fn(&mut Context, Fold<F>) -> Result + 'static,
    ) -> Self {
        Self::new(None, move |cx, call| match call {
            Call::Compact(fold) if fold.reason == CompactReason::User => forced_compact(cx, fold.parse()?),
            Call::Compact(fold) => compact(cx, fold.parse()?),
            other => other.refuse("compact strategy"),
        })
    }

    fn new(listed: Option<Handlers>, run: impl Fn(&mut Context, Call) -> Result + 'static) -> Self {
        Self { run: Box::new(run), listed }
    }

    pub(crate) fn run(&self, mut cx: Context, call: Call) -> Outcome {
        let ended = (self.run)(&mut cx, call);
        let outcome = ended.map_or_else(Error::into_outcome, |()| Outcome::Done(cx.into_effects()));
        match self.listed {
            Some(listed) => listed.check(outcome),
            None => outcome,
        }
    }
}

/// What the export macros make of a list.
#[doc(hidden)]
impl Program {
    pub fn __mapper(handlers: Handlers) -> Self {
        Self::new(Some(handlers), move |cx, call| match call {
            Call::Mapper(event) => handlers.run(cx, event),
            other => other.refuse("mapper"),
        })
    }

    pub fn __with_steps(self, steps: Handlers) -> Self {
        Self::new(Some(steps), move |cx, call| match call {
            // A mapper's join or settlement comes with that mapper's proposal.
            Call::Reducer(event, proposals) if proposals.is_empty() && has_step(&event) => {
                steps.run(cx, event)
            }
            Call::Compact(mut fold) => match fold.joined.take() {
                Some(joined) => {
                    cx.fold = Some(Arc::new(fold));
                    steps.run(cx, Event::Joined(joined))
                }
                None => (self.run)(cx, Call::Compact(fold)),
            },
            other => (self.run)(cx, other),
        })
    }
}

fn has_step(event: &Event) -> bool {
    matches!(event, Event::Joined(_) | Event::Settled(Settlement { after: Some(_), .. }))
}

impl Call {
    fn refuse(&self, written_as: &str) -> Result {
        let seat = match self {
            Self::Mapper(_) => "mapper",
            Self::Reducer(..) => "reducer",
            Self::Compact(_) => "compact strategy",
        };
        fault!("this program is a {written_as}, but the config runs it as a {seat}")
    }
}
