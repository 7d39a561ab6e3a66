//! How a run ends other than with Done.

use std::fmt;

use crate::{Control, Outcome};

/// What a program's function returns. `Ok` is Done, with the effects asked for.
pub type Result<T = (), E = Error> = std::result::Result<T, E>;

/// Ends a run early and drops its effects.
///
/// Any error converts into one with `?`, and becomes a fault with its message and its causes.
/// [`abort!`](crate::abort) makes one that becomes an Abort, and [`Context::raise`](crate::Context::raise)
/// one that becomes a Control.
#[derive(Debug)]
pub struct Error(Box<Exit>);

#[derive(Debug)]
enum Exit {
    Abort(String),
    Fault(String),
    Control(Control),
    Refusal(String),
}

impl Error {
    /// An Abort with this reason: the program gives up, and its foreground work is cancelled.
    pub fn new(reason: impl Into<String>) -> Self {
        Self(Box::new(Exit::Abort(reason.into())))
    }

    /// A fault with this reason: the program has a bug, and nothing is cancelled.
    pub fn fault(reason: impl Into<String>) -> Self {
        Self(Box::new(Exit::Fault(reason.into())))
    }

    /// What [`refuse!`](crate::refuse) returns. Outside a guardrail's function it is a fault.
    pub fn refusal(reason: impl Into<String>) -> Self {
        Self(Box::new(Exit::Refusal(reason.into())))
    }

    /// The reason of a refusal. Any other error is given back.
    pub(crate) fn into_refusal(self) -> Result<String> {
        match *self.0 {
            Exit::Refusal(reason) => Ok(reason),
            _ => Err(self),
        }
    }

    pub(crate) fn raise(control: Control) -> Self {
        Self(Box::new(Exit::Control(control)))
    }

    pub(crate) fn into_outcome(self) -> Outcome {
        match *self.0 {
            Exit::Abort(reason) => Outcome::Abort(reason),
            Exit::Fault(reason) | Exit::Refusal(reason) => Outcome::Fault(reason),
            Exit::Control(control) => Outcome::Control(control),
        }
    }
}

impl<E: std::error::Error> From<E> for Error {
    fn from(error: E) -> Self {
        let mut reason = error.to_string();
        for cause in std::iter::successors(error.source(), |cause| cause.source()) {
            reason = format!("{reason}: {cause}");
        }
        Self::fault(reason)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &*self.0 {
            Exit::Abort(reason) | Exit::Fault(reason) | Exit::Refusal(reason) => f.write_str(reason),
            Exit::Control(control) => write!(f, "raised {:?}", control.condition),
        }
    }
}
