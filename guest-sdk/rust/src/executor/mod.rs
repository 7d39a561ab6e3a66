//! The inputs and results of the host's own executors.
//!
//! Each input converts into [`Work`], and its `then` names the step that receives the result.

mod http;
mod model;
mod shell;

use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

pub use http::{Http, HttpResponse};
pub use model::{Call, Completion, Model, Tool, Usage};
pub use shell::{Shell, ShellOutput};

use crate::{Attachment, Json, Work, time};

/// Seals with its input.
#[derive(Clone, Debug, Serialize)]
pub struct Echo<T>(pub T);

/// Seals with the time when it fired, a `u64` of Unix milliseconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Timer {
    /// After this many milliseconds.
    Ms(u64),
    /// At this time, in Unix milliseconds.
    At(u64),
}

/// A timer that fires once, at the next time that a cron expression names. It seals as a [`Timer`] does.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cron {
    cron: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    zone: Option<String>,
}

/// Takes the oldest message on a topic, and seals with it as [`Received`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Inbox {
    pub(crate) topic: String,
}

/// The message that [`Inbox`] took.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Received<M = Json> {
    /// Unique in the session.
    pub id: String,
    /// Who sent it.
    pub sender: String,
    /// Its topic.
    pub topic: String,
    /// What it says.
    pub body: M,
    /// Files sent with it.
    #[serde(default)]
    pub attachments: Vec<Attachment>,
}

/// Sends a message to a new child session, and seals with its reply, or `null` if it gives none.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Child {
    body: Json,
    #[serde(skip_serializing_if = "Option::is_none")]
    topic: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    program: Option<ChildProgram>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
struct ChildProgram {
    source: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    allow: Vec<String>,
}

/// Puts a question to a person, and seals with an [`Answer`].
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Ask {
    question: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    schema: Option<Json>,
}

/// What the person said to [`Ask`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Answer {
    /// `confirm`, `reject` or `answer`.
    pub restart: String,
    /// The answer itself.
    #[serde(default)]
    pub payload: Json,
}

impl Timer {
    /// After this long.
    pub fn after(wait: Duration) -> Self {
        Self::Ms(time::ms(wait))
    }

    /// At this time, or at once if it is past.
    pub fn until(time: SystemTime) -> Self {
        Self::At(time::unix_ms(time))
    }
}

impl Cron {
    /// Follows `expression`, such as `0 0 1 * *`, in UTC.
    pub fn new(expression: impl Into<String>) -> Self {
        Self { cron: expression.into(), zone: None }
    }

    /// Follows it in another time zone, such as `Europe/Berlin`.
    pub fn zone(self, zone: impl Into<String>) -> Self {
        Self { zone: Some(zone.into()), ..self }
    }
}

impl Inbox {
    /// Waits on `topic`.
    pub fn new(topic: impl Into<String>) -> Self {
        Self { topic: topic.into() }
    }
}

impl Child {
    /// Sends `body` on the topic `chat`.
    #[track_caller]
    pub fn new(body: impl Serialize) -> Self {
        Self { body: Json::new(body), topic: None, program: None }
    }

    /// Sends it on another topic.
    pub fn topic(self, topic: impl Into<String>) -> Self {
        Self { topic: Some(topic.into()), ..self }
    }

    /// Has the child run this TypeScript in place of the config's mappers, with only the grants in `allow`.
    /// The parent needs `program` in its own `allow`.
    pub fn program(self, source: impl Into<String>, allow: &[&str]) -> Self {
        let allow = allow.iter().map(|&name| name.to_owned()).collect();
        Self { program: Some(ChildProgram { source: source.into(), allow }), ..self }
    }
}

impl Ask {
    /// Asks `question`.
    pub fn new(question: impl Into<String>) -> Self {
        Self { question: question.into(), schema: None }
    }

    /// Describes the answer wanted, as a JSON Schema.
    #[track_caller]
    pub fn schema(self, schema: impl Serialize) -> Self {
        Self { schema: Some(Json::new(schema)), ..self }
    }
}

impl<T: Serialize> From<Echo<T>> for Work {
    fn from(input: Echo<T>) -> Self {
        Self::new("echo", input)
    }
}

macro_rules! inputs {
    ($($input:ty => $executor:literal,)*) => {$(
        impl From<$input> for Work {
            fn from(input: $input) -> Self {
                Self::new($executor, input)
            }
        }
    )*};
}

inputs! {
    Timer => "timer",
    Cron => "timer",
    Inbox => "inbox",
    Child => "session",
    Ask => "ask",
    Shell => "shell",
    Http => "http",
    Model => "model",
}
