//! What a step can receive, other than a plain result.

use std::fmt;

use crate::{Error, Seal, Sealed};

/// Work that ended with no result. With `?` or `into()` it becomes an Abort that says how.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Failed {
    /// The [kind of failure](crate::Failure::kind), such as `timeout`, or else `cancelled` or `abandoned`.
    pub kind: String,
    /// For people.
    pub message: String,
    /// The item's place in its batch.
    pub index: usize,
    /// How many of the batch's items are still open.
    pub remaining: usize,
    /// How it ended. It is never `Ok`.
    pub seal: Seal,
}

/// One result of [`each`](crate::each) or [`first`](crate::first), with its place.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Item<T> {
    /// The item's place in its batch.
    pub index: usize,
    /// How many of the batch's items are still open.
    pub remaining: usize,
    /// Its result.
    pub value: T,
}

/// The result of a [`race`](crate::race). `B` is a timer's result unless it is given.
#[derive(Clone, Debug, PartialEq)]
pub enum Winner<A, B = u64> {
    /// The first argument won.
    First(A),
    /// The second argument won.
    Second(B),
}

/// A join as the host gives it, failures included. A step that takes it fits any work.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Seals {
    /// In item order: every item's, or only one item's for [`each`](crate::each).
    pub items: Vec<Sealed>,
    /// How many of the batch's items are still open.
    pub remaining: usize,
}

impl Failed {
    pub(crate) fn new(seal: &Seal, index: usize, remaining: usize) -> Self {
        let (kind, message) = match seal {
            Seal::Ok(_) => unreachable!("work that is ok has not failed"),
            Seal::Failed(failure) => (&*failure.kind, &*failure.message),
            Seal::Cancelled(why) => ("cancelled", &**why),
            Seal::Abandoned => ("abandoned", "the host died while it ran"),
        };
        Self { kind: kind.to_owned(), message: message.to_owned(), index, remaining, seal: seal.clone() }
    }
}

impl fmt::Display for Failed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the work {}", self.seal)
    }
}

impl From<Failed> for Error {
    fn from(failed: Failed) -> Self {
        Self::new(failed.to_string())
    }
}
