//! Batches that know the type of their results.

use std::marker::PhantomData;

use super::{Fits, Follows, Gives, List, Pair, Quorum, Race};
use crate::{Batch, Join, Work};

/// Work that runs at the same time, before it is given a step. `W` says what it gives.
#[must_use = "work does nothing until it is spawned"]
pub struct Group<W>(Batch, PhantomData<W>);

/// See [`all`].
pub struct All<W>(PhantomData<W>);
/// See [`Group::first`].
pub struct First<W, const N: usize>(PhantomData<W>);
/// See [`both`].
pub struct Both<A, B>(PhantomData<(A, B)>);
/// See [`race`].
pub struct Either<A, B>(PhantomData<(A, B)>);

impl<W: Gives<T>, T> Fits<List<T>> for All<W> {}
impl<W: Gives<T>, T, const N: usize> Fits<Quorum<T, N>> for First<W, N> {}
impl<A: Gives<T>, B: Gives<U>, T, U> Fits<Pair<T, U>> for Both<A, B> {}
impl<A: Gives<T>, B: Gives<U>, T, U> Fits<Race<T, U>> for Either<A, B> {}

/// One piece of work, for an input type of your own that implements [`Gives`]. The inputs in
/// [`executor`](crate::executor) have `then` themselves.
pub fn one<W: Into<Work>>(work: W) -> Group<W> {
    Group(Batch::one(work), PhantomData)
}

/// Runs the step once, with a `Vec` of every result in item order.
pub fn all<W: Into<Work>>(items: impl IntoIterator<Item = W>) -> Group<All<W>> {
    Group(Batch::all(items), PhantomData)
}

/// Runs the step for each item as it ends, with its result or an [`Item`](crate::Item).
pub fn each<W: Into<Work>>(items: impl IntoIterator<Item = W>) -> Group<W> {
    Group(Batch::each(items), PhantomData)
}

/// Runs the step once, with the first result or an [`Item`](crate::Item), and cancels the rest. It fails
/// only if every item does.
pub fn first<W: Into<Work>>(items: impl IntoIterator<Item = W>) -> Group<W> {
    Group(Batch::first(1, items), PhantomData)
}

/// As [`all`], for two kinds of work. The step takes a pair.
pub fn both<A: Into<Work>, B: Into<Work>>(a: A, b: B) -> Group<Both<A, B>> {
    Group(Batch::all([a.into(), b.into()]), PhantomData)
}

/// As [`first`], for two kinds of work, such as a message and a timer. The step takes a
/// [`Winner`](crate::Winner).
pub fn race<A: Into<Work>, B: Into<Work>>(a: A, b: B) -> Group<Either<A, B>> {
    Group(Batch::first(1, [a.into(), b.into()]), PhantomData)
}

impl<W> Group<W> {
    /// Names the step that follows, with its captured values.
    #[track_caller]
    pub fn then<How>(self, step: impl Follows<W, How>) -> Batch {
        Batch { after: Some(step.into_continuation()), ..self.0 }
    }

    /// As [`Batch::limit`].
    pub fn limit(self, limit: u32) -> Self {
        Self(self.0.limit(limit), PhantomData)
    }

    /// As [`Batch::background`].
    pub fn background(self) -> Self {
        Self(self.0.background(), PhantomData)
    }
}

impl<W> Group<All<W>> {
    /// Runs the step once `N` items are ok, with an array of their results in item order, and cancels the
    /// rest. It fails once so many no longer can be.
    pub fn first<const N: usize>(self) -> Group<First<W, N>> {
        let join = Join::First(u32::try_from(N).unwrap_or(u32::MAX));
        Group(Batch { join, ..self.0 }, PhantomData)
    }
}
