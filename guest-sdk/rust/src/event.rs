//! What a run is told has happened.

use std::fmt;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Attachment, Condition, Continuation, Error, Json, Result, abort, fault};

/// Why a program runs. `M` is the type of its messages' bodies, and `K` its enum of continuations.
///
/// A body or continuation that is not of its type is a fault, and the reason says why.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Event<M = Json, K = Continuation> {
    /// A message left the inbox.
    Message(Message<M>),
    /// A batch met its join rule.
    Joined(Joined<K>),
    /// A condition was settled.
    Settled(Settlement<K>),
    /// This program emitted a signal, or another emitted one that this one hears.
    Signal(Signal),
}

/// A message to the session.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Message<M = Json> {
    /// Unique in the session.
    pub id: String,
    /// Who sent it.
    pub sender: String,
    /// `chat`, unless the sender named another.
    pub topic: String,
    /// What it says.
    pub body: M,
    /// Files sent with it.
    pub attachments: Vec<Attachment>,
    /// How it asked to be delivered during a turn.
    pub delivery: Delivery,
    /// False when it joins a turn that is already running.
    pub opens_turn: bool,
}

/// What becomes of a message that arrives during a turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Delivery {
    /// It joins the turn at the next boundary.
    Steer,
    /// As `Steer`, and the model call and any tool not yet started are cancelled.
    InterruptImmediate,
    /// It opens a turn of its own.
    Queue,
}

/// The results of a batch.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Joined<K = Continuation> {
    /// The value given to [`Batch::then`](crate::Batch::then).
    pub after: K,
    /// In item order: every item's, or only one item's for [`Batch::each`](crate::Batch::each).
    pub seals: Vec<Sealed>,
    /// How many of the batch's items are still open.
    pub remaining: u32,
}

/// One item's result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Sealed {
    /// The item's place in its batch.
    pub index: u32,
    /// How it ended.
    pub seal: Seal,
}

/// How a piece of work ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Seal {
    /// With the executor's result.
    Ok(Json),
    /// With an error.
    Failed(Failure),
    /// It was cancelled, for this reason.
    Cancelled(String),
    /// The host died while it ran, and it was not safe to run again.
    Abandoned,
}

/// Why work failed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Failure {
    /// An open set: `error`, `timeout`, `denied`, `not-allowed`, `invalid-input`, `context-overflow`, …
    pub kind: String,
    /// For people.
    pub message: String,
}

/// The answer to a [`Control`](crate::Control).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Settlement<K = Continuation> {
    /// What was raised.
    pub condition: Condition,
    /// What was shown to whoever settled it.
    pub meta: Json,
    /// The value given to [`Control::then`](crate::Control::then).
    pub after: Option<K>,
    /// The restart that was picked, such as `confirm`.
    pub restart: String,
    /// What came with the restart.
    pub payload: Json,
}

/// What [`Context::emit`](crate::Context::emit) sent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Signal<P = Json> {
    /// The program that emitted it.
    pub source: String,
    /// Its name.
    pub name: String,
    /// Its data.
    pub payload: P,
}

impl Event {
    /// Gives the body and the continuation their types. A reducer does this for the events that are its own.
    pub fn parse<M: DeserializeOwned, K: DeserializeOwned>(self) -> Result<Event<M, K>> {
        Ok(match self {
            Self::Message(message) => Event::Message(message.parse()?),
            Self::Joined(joined) => Event::Joined(joined.parse()?),
            Self::Settled(Settlement { condition, meta, after, restart, payload }) => {
                let after = after.map(|after| after.parse()).transpose()?;
                Event::Settled(Settlement { condition, meta, after, restart, payload })
            }
            Self::Signal(signal) => Event::Signal(signal),
        })
    }
}

impl Message {
    /// A message for a test to [`deliver`](crate::testing::Session::deliver).
    pub fn new(topic: impl Into<String>, body: impl Serialize) -> Self {
        Self {
            id: "message".to_owned(),
            sender: "test".to_owned(),
            topic: topic.into(),
            body: Json::new(body),
            attachments: Vec::new(),
            delivery: Delivery::Queue,
            opens_turn: true,
        }
    }

    /// Gives the body its type. A body that is no `M` is a fault.
    pub fn parse<M: DeserializeOwned>(self) -> Result<Message<M>> {
        let Self { id, sender, topic, body, attachments, delivery, opens_turn } = self;
        match body.parse() {
            Ok(body) => Ok(Message { id, sender, topic, body, attachments, delivery, opens_turn }),
            Err(why) => fault!("cannot read the message on topic `{topic}`: {why}"),
        }
    }
}

impl Signal {
    /// Gives the payload its type. A payload that is no `P` is a fault.
    pub fn parse<P: DeserializeOwned>(self) -> Result<Signal<P>> {
        let Self { source, name, payload } = self;
        match payload.parse() {
            Ok(payload) => Ok(Signal { source, name, payload }),
            Err(why) => fault!("cannot read the signal `{name}`: {why}"),
        }
    }
}

impl Joined {
    pub(crate) fn parse<K: DeserializeOwned>(self) -> Result<Joined<K>> {
        Ok(Joined { after: self.after.parse()?, seals: self.seals, remaining: self.remaining })
    }
}

impl<K> Joined<K> {
    /// The result of the first item that is ok: the only item, or the winner of a race.
    /// With none, the error says how the first item ended.
    pub fn value<T: DeserializeOwned>(&self) -> Result<T> {
        let winner = self.seals.iter().find(|sealed| matches!(sealed.seal, Seal::Ok(_)));
        winner.or(self.seals.first()).ok_or_else(|| Error::fault("the batch was empty"))?.seal.value()
    }

    /// Every item's result, or an error for the first that is not ok.
    pub fn values<T: DeserializeOwned>(&self) -> Result<Vec<T>> {
        self.seals.iter().map(|sealed| sealed.seal.value()).collect()
    }
}

impl Seal {
    /// Work that ended with this result.
    pub fn ok(value: impl Serialize) -> Self {
        Self::Ok(Json::new(value))
    }

    /// Work that failed.
    pub fn failed(kind: impl Into<String>, message: impl Into<String>) -> Self {
        Self::Failed(Failure { kind: kind.into(), message: message.into() })
    }

    /// The result as a `T`, or an Abort that says how the work ended instead. A result that is no `T` is
    /// a fault.
    pub fn value<T: DeserializeOwned>(&self) -> Result<T> {
        match self {
            Self::Ok(value) => value.parse().or_else(|why| fault!("cannot read the work's result: {why}")),
            other => abort!("the work {other}"),
        }
    }
}

/// Completes a sentence such as "the work …".
impl fmt::Display for Seal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ok(value) => write!(f, "gave {value}"),
            Self::Failed(Failure { kind, message }) => write!(f, "failed ({kind}): {message}"),
            Self::Cancelled(why) => write!(f, "was cancelled: {why}"),
            Self::Abandoned => f.write_str("was abandoned when the host died"),
        }
    }
}
