//! An author's function, in the seat that it was written for.

use serde::de::DeserializeOwned;

use crate::{CompactReason, Context, Error, Event, Fold, Outcome, Proposal, Result, fault};

/// A mapper, reducer or strategy. The macros make one; a test may make its own.
pub struct Program(Box<Run>);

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
        Self(Box::new(move |cx, call| match call {
            Call::Mapper(event) => run(cx, event.parse()?),
            other => other.refuse("mapper"),
        }))
    }

    /// See [`reducer!`](crate::reducer). Its event is untyped, since it may be any mapper's.
    pub fn reducer(run: impl Fn(&mut Context, Event, Vec<Proposal>) -> Result + 'static) -> Self {
        Self(Box::new(move |cx, call| match call {
            Call::Reducer(event, proposals) => run(cx, event, proposals),
            other => other.refuse("reducer"),
        }))
    }

    /// See [`strategy!`](crate::strategy).
    pub fn strategy<K: DeserializeOwned, F: DeserializeOwned>(
        compact: impl Fn(&mut Context, Fold<K>) -> Result + 'static,
        forced_compact: impl Fn(&mut Context, Fold<F>) -> Result + 'static,
    ) -> Self {
        Self(Box::new(move |cx, call| match call {
            Call::Compact(fold) if fold.reason == CompactReason::User => forced_compact(cx, fold.parse()?),
            Call::Compact(fold) => compact(cx, fold.parse()?),
            other => other.refuse("compact strategy"),
        }))
    }

    pub(crate) fn run(&self, mut cx: Context, call: Call) -> Outcome {
        (self.0)(&mut cx, call).map_or_else(Error::into_outcome, |()| Outcome::Done(cx.into_effects()))
    }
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
