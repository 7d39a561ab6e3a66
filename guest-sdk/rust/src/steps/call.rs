//! What the attributes expand to: reading a function's arguments, and calling it with them.

use std::marker::PhantomData;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::take::{NotTaken, Takes};
use crate::{Context, Continuation, Failed, Json, Message, Result, Seals, Signal, fault};

/// Reads an event as the `T` that a handler takes.
///
/// An inherent method goes before a trait's, so [`ReadContent`] serves only where `T` is not a whole event.
pub struct Reader<T>(PhantomData<T>);

impl<T> Reader<T> {
    /// The only value.
    pub const NEW: Self = Self(PhantomData);
}

impl<M: DeserializeOwned> Reader<Message<M>> {
    /// The whole message.
    pub fn read(self, message: Message) -> Result<Message<M>> {
        message.parse()
    }
}

impl<P: DeserializeOwned> Reader<Signal<P>> {
    /// The whole signal.
    pub fn read(self, signal: Signal) -> Result<Signal<P>> {
        signal.parse()
    }
}

/// Reads what the event `E` carries.
pub trait ReadContent<E, T> {
    /// A message's body, or a signal's payload.
    fn read(self, event: E) -> Result<T>
    where
        T: DeserializeOwned;
}

impl<M> ReadContent<Message, M> for Reader<M> {
    fn read(self, message: Message) -> Result<M>
    where
        M: DeserializeOwned,
    {
        Ok(message.parse()?.body)
    }
}

impl<P> ReadContent<Signal, P> for Reader<P> {
    fn read(self, signal: Signal) -> Result<P>
    where
        P: DeserializeOwned,
    {
        Ok(signal.parse()?.payload)
    }
}

/// A step's stored form.
#[track_caller]
pub fn continuation(label: &str, captured: impl Serialize) -> Continuation {
    Continuation { label: label.to_owned(), captured: Json::new(captured) }
}

/// Reads an object of named values. `null` has none, so a step that captured nothing can gain optional ones.
pub fn read_named<C: DeserializeOwned>(after: &Continuation) -> Result<C> {
    match after.captured.as_str().trim() {
        "null" => read(after, "{}"),
        // Serde would also read a struct from an array, by position.
        object if object.starts_with('{') => read(after, object),
        _ => fault!("cannot read the continuation `{}`: its captured values have no names", after.label),
    }
}

/// Reads one value that was stored with no name.
pub fn read_transparent<C: DeserializeOwned>(after: &Continuation) -> Result<C> {
    read(after, after.captured.as_str())
}

fn read<C: DeserializeOwned>(after: &Continuation, text: &str) -> Result<C> {
    serde_json::from_str(text).or_else(|why| fault!("cannot read the continuation `{}`: {why}", after.label))
}

/// Calls the step with the join's result, or its other function with the failure.
pub fn run_step<R: Takes<How>, How, C>(
    cx: &mut Context,
    seals: Seals,
    captured: C,
    step: impl FnOnce(&mut Context, R, C) -> Result,
    failed: impl FnOnce(&mut Context, Failed, C) -> Result,
) -> Result {
    match R::take(seals) {
        Ok(result) => step(cx, result, captured),
        Err(NotTaken::Failed(failure)) => failed(cx, failure, captured),
        Err(NotTaken::Fault(error)) => Err(error),
        Err(NotTaken::NoItems) => Ok(()),
    }
}
