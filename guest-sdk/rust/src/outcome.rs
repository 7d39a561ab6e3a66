//! What a run returns. A reducer reads these; other programs build them through their context.

use serde::{Deserialize, Serialize};

use crate::steps::Next;
use crate::{Batch, Cell, Continuation, Json};

/// How a run ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Outcome {
    /// With effects, which are applied whole or not at all.
    Done(Vec<Effect>),
    /// With a condition.
    Control(Control),
    /// With the reason why it gave up.
    Abort(String),
    /// With a bug, and what it is. A reducer sees a mapper's fault on a message as an `Abort`.
    Fault(String),
}

/// One mapper's outcome, put to the reducer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Proposal {
    /// The mapper's name.
    pub program: String,
    /// What it returned.
    pub outcome: Outcome,
}

/// One change that a run asks for. The [`Context`](crate::Context) method of the same name explains each.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Effect {
    Spawn(Batch),
    Cancel(String),
    Set { key: String, value: Json },
    Delete(String),
    Post { session: String, topic: String, body: Json },
    Emit { name: String, payload: Json },
    Append(Cell),
    NeedContext(ContextNeed),
    Reply(Json),
    Card(String),
    Accept(u32),
    OnBehalfOf(String),
}

/// A request for a fold. What it leaves out comes from the config.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ContextNeed {
    /// How many of the newest turns stay as they are.
    pub keep_turns: Option<u32>,
    /// What the strategy should take care to keep.
    pub focus: Option<String>,
}

/// A condition to [`raise`](crate::Context::raise).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
#[must_use = "a control does nothing until it is raised"]
pub struct Control {
    /// What the program needs.
    pub condition: Condition,
    /// Shown to whoever settles it.
    pub meta: Json,
    /// See [`Control::then`].
    pub after: Option<Continuation>,
}

/// What a program can stop for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Condition {
    /// The host folds the transcript, then runs the program on the same event.
    NeedCompact,
    /// Waits until a secret exists. Its meta is `{"secret": NAME}`.
    NeedCredential,
    /// Waits until a model is ready. Its meta is `{}` or `{"model": NAME}`.
    NeedAttach,
    /// Waits for a person to `confirm`, `reject` or `answer`.
    NeedElicit,
    /// Cancels the program's open work. With a continuation, the restart `drained` follows.
    NeedInterruptSettle,
}

impl Proposal {
    /// A proposal for a test to [`propose`](crate::testing::Session::propose).
    pub fn new(program: impl Into<String>, outcome: Outcome) -> Self {
        Self { program: program.into(), outcome }
    }

    /// The effects proposed: none, unless the outcome is Done.
    pub fn effects(&self) -> &[Effect] {
        match &self.outcome {
            Outcome::Done(effects) => effects,
            _ => &[],
        }
    }
}

impl ContextNeed {
    /// Keeps this many of the newest turns as they are.
    pub fn keep_turns(self, turns: u32) -> Self {
        Self { keep_turns: Some(turns), ..self }
    }

    /// Tells the strategy what to keep.
    pub fn focus(self, focus: impl Into<String>) -> Self {
        Self { focus: Some(focus.into()), ..self }
    }
}

impl Control {
    /// A condition, with what whoever settles it is shown.
    #[track_caller]
    pub fn new(condition: Condition, meta: impl Serialize) -> Self {
        Self { condition, meta: Json::new(meta), after: None }
    }

    /// Names what follows the settlement: a step that takes an [`Answer`](crate::executor::Answer) or the
    /// whole [`Settlement`](crate::Settlement), or a value of the program's enum.
    #[track_caller]
    pub fn then<How>(self, next: impl Next<Self, How>) -> Self {
        Self { after: Some(next.stored()), ..self }
    }
}
