//! `then` and the options of [`Work`], on each executor's input.

use std::marker::PhantomData;
use std::time::Duration;

use serde::Serialize;

use super::{Follows, Gives};
use crate::executor::{Ask, Child, Cron, Echo, Http, Inbox, Model, Shell, Timer};
use crate::{Batch, Queue, Retry, Work, one};

/// The input `W` with options such as a time-out. It gives what `W` gives.
#[must_use = "work does nothing until it is spawned"]
pub struct Configured<W>(Work, PhantomData<W>);

impl<W: Gives<T>, T> Gives<T> for Configured<W> {}

impl<W> From<Configured<W>> for Work {
    fn from(configured: Configured<W>) -> Self {
        configured.0
    }
}

impl Work {
    /// Names the step that follows, with its captured values. The step says what type the result has.
    #[track_caller]
    pub fn then<How>(self, step: impl Follows<Self, How>) -> Batch {
        one(self).then(step)
    }
}

/// They are not a trait's methods, so that a program has nothing to import.
macro_rules! methods {
    ($([$($generics:tt)*] $input:ty => $gives:ty,)*) => {$(
        impl<$($generics)*> $input {
            /// Names the step that follows, with its captured values.
            #[track_caller]
            pub fn then<How>(self, step: impl Follows<$gives, How>) -> Batch {
                Batch { after: Some(step.into_continuation()), ..Batch::one(self) }
            }

            /// As [`Work::answers`].
            pub fn answers(self, call_id: impl Into<String>) -> Configured<$gives> {
                Configured(Work::from(self).answers(call_id), PhantomData)
            }

            /// As [`Work::timeout`].
            pub fn timeout(self, timeout: Duration) -> Configured<$gives> {
                Configured(Work::from(self).timeout(timeout), PhantomData)
            }

            /// As [`Work::timeout_ms`].
            pub fn timeout_ms(self, ms: u64) -> Configured<$gives> {
                Configured(Work::from(self).timeout_ms(ms), PhantomData)
            }

            /// As [`Work::retries`].
            pub fn retries(self, retries: u32) -> Configured<$gives> {
                Configured(Work::from(self).retries(retries), PhantomData)
            }

            /// As [`Work::retry`].
            #[track_caller]
            pub fn retry(self, policy: Retry) -> Configured<$gives> {
                Configured(Work::from(self).retry(policy), PhantomData)
            }

            /// As [`Work::queue`].
            #[track_caller]
            pub fn queue(self, queue: impl Into<Queue>) -> Configured<$gives> {
                Configured(Work::from(self).queue(queue), PhantomData)
            }
        }
    )*};
}

methods! {
    [] Ask => Self,
    [] Child => Self,
    [] Cron => Self,
    [T: Serialize] Echo<T> => Self,
    [] Http => Self,
    [] Inbox => Self,
    [] Model => Self,
    [] Shell => Self,
    [] Timer => Self,
    [W] Configured<W> => W,
}
