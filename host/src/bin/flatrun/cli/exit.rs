//! Exit codes, and how an error is reported.

use std::io;

use flatrun::{AnswerStatus, Error};

use super::output::Output;
use flatrun::http::wire::Fault;

/// Of several outcomes, the greatest is the command's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Exit {
    Done,
    /// The session is waiting, blocked or paused.
    Held,
    Failed,
    Usage,
    Signal(u8),
}

impl Exit {
    pub fn code(self) -> u8 {
        match self {
            Self::Done => 0,
            Self::Failed => 1,
            Self::Usage => 2,
            Self::Held => 3,
            Self::Signal(number) => 128 + number,
        }
    }
}

impl From<AnswerStatus> for Exit {
    fn from(status: AnswerStatus) -> Self {
        match status {
            AnswerStatus::Done => Self::Done,
            AnswerStatus::Waiting | AnswerStatus::Blocked | AnswerStatus::Paused => Self::Held,
            _ => Self::Failed,
        }
    }
}

/// The name that callers match on, whether the error is this process's own or the holder's.
pub(super) fn error_name(error: &anyhow::Error) -> &str {
    match (error.downcast_ref::<Fault>(), error.downcast_ref::<Error>()) {
        (Some(fault), _) => &fault.error,
        (_, Some(error)) => flatrun::http::classify(error).1,
        _ => "error",
    }
}

pub(super) fn report(error: &anyhow::Error, out: Output) -> Exit {
    const SIGPIPE: u8 = 13;
    if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
        return Exit::Signal(SIGPIPE);
    }
    let name = error_name(error);
    let fault = Fault { error: name.to_owned(), message: format!("{error:#}") };
    out.complain("error", &fault.message);
    if out.json {
        let _stdout_may_be_the_trouble = out.value(&fault);
    }
    if matches!(name, "config" | "invalid" | "malformed" | "unknown-delivery") {
        Exit::Usage
    } else {
        Exit::Failed
    }
}
