//! Which results each kind of work gives.

use std::marker::PhantomData;

use crate::executor::{
    Answer, Ask, Child, Completion, Cron, Echo, Http, HttpResponse, Inbox, Model, Received, Shell,
    ShellOutput, Timer,
};
use crate::{Control, Seals, Settlement, Work};

/// Work whose result can be read as a `T`.
#[diagnostic::on_unimplemented(
    message = "the step takes a result of type `{T}`, which `{Self}` does not give",
    label = "this step does not fit the work",
    note = "after `all` a step takes `Vec<T>`, after `both` `(A, B)`, and after `race` `Winner<A, B>`",
    note = "`Work::from(input)` has no result type, and fits a step that takes any"
)]
pub trait Gives<T> {}

impl Gives<Answer> for Ask {}
impl Gives<Completion> for Model {}
impl Gives<HttpResponse> for Http {}
impl Gives<ShellOutput> for Shell {}
impl Gives<u64> for Timer {}
impl Gives<u64> for Cron {}
impl<M> Gives<Received<M>> for Inbox {}
impl<T> Gives<T> for Echo<T> {}
impl<T> Gives<T> for Echo<&T> {}
impl Gives<String> for Echo<&str> {}
impl<T> Gives<T> for Child {}
impl<T> Gives<T> for Work {}
impl Gives<Answer> for Control {}
impl Gives<Settlement> for Control {}

/// One result.
pub struct One<T>(PhantomData<T>);
/// A result for each item of a list.
pub struct List<T>(PhantomData<T>);
/// The results of `N` items of a list.
pub struct Quorum<T, const N: usize>(PhantomData<T>);
/// A result for each of two items.
pub struct Pair<A, B>(PhantomData<(A, B)>);
/// The result of one of two items.
pub struct Race<A, B>(PhantomData<(A, B)>);

/// Work whose join has this shape.
#[diagnostic::on_unimplemented(
    message = "the step takes `{Shape}`, which `{Self}` does not give",
    label = "this step does not fit the work",
    note = "after `all` a step takes `Vec<T>`, after `both` `(A, B)`, and after `race` `Winner<A, B>`",
    note = "after `all(items).first::<N>()` it takes `[T; N]`",
    note = "for one result that is itself a `Vec`, an array or a pair, write `#[step(one)]`"
)]
pub trait Fits<Shape> {}

impl<W> Fits<Seals> for W {}
impl<W: Gives<T>, T> Fits<One<T>> for W {}
