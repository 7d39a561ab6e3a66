//! The traits by which the compiler checks that a step fits its work. A program seldom names them.
//!
//! Implement [`Gives`] to have the input of your own executor checked too.

pub(crate) mod call;
pub(crate) mod dispatch;
mod fit;
pub(crate) mod group;
pub(crate) mod result;
mod single;
mod take;

use serde::Serialize;

pub use fit::{Fits, Gives, List, One, Pair, Quorum, Race};
pub use group::{All, Both, Either, First, Group};
pub use single::Configured;
pub use take::{FromSeal, Several, Takes};

use crate::{Continuation, Result};

/// A step with its captured values. [`#[step]`](macro@crate::step) implements it.
pub trait Step {
    /// The type of its result parameter.
    type Takes;

    /// The form in which the host stores it.
    fn into_continuation(self) -> Continuation;
}

/// A step that takes what the work `W` gives. The compiler infers `How`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a step with its captured values",
    note = "mark the function with `#[step]`, and name it with braces: `name {{ value }}`, or `name {{}}`"
)]
pub trait Follows<W, How>: Step {}

impl<S: Step, W, How> Follows<W, How> for S
where
    S::Takes: Takes<How>,
    W: Fits<<S::Takes as Takes<How>>::Shape>,
{
}

/// What may follow a [`Batch`](crate::Batch) or a [`Control`](crate::Control): a step that fits, or any
/// value of an enum. The compiler infers `How`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is neither a step that fits a `{W}` nor a value that can be serialized",
    note = "a `Batch` has no result type, so its step takes `Seals`; for typed results, write \
            `work.then(…)` or `all(items).then(…)`",
    note = "the step of a `Control` takes `Answer` or `Settlement`"
)]
pub trait Next<W, How> {
    /// The form in which the host stores it.
    fn stored(self) -> Continuation;
}

#[diagnostic::do_not_recommend]
impl<W, T: Serialize> Next<W, ()> for T {
    #[track_caller]
    fn stored(self) -> Continuation {
        Continuation::new(self)
    }
}

#[diagnostic::do_not_recommend]
impl<W, S: Follows<W, How>, How> Next<W, (How,)> for S {
    #[track_caller]
    fn stored(self) -> Continuation {
        self.into_continuation()
    }
}

/// What a handler, a step or a failure's function may return.
#[diagnostic::on_unimplemented(message = "this function must return `flatrun_guest::Result` or nothing")]
pub trait Returned {
    /// How the run ends.
    fn into_result(self) -> Result;
}

impl Returned for () {
    fn into_result(self) -> Result {
        Ok(())
    }
}

impl Returned for Result {
    fn into_result(self) -> Result {
        self
    }
}
