//! The conditions, their classes, and the restarts that belong to each.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Condition {
    NeedCompact,
    NeedFix,
    NeedCredential,
    NeedAttach,
    NeedElicit,
    NeedInterruptSettle,
    NeedFuelPause,
}

/// What runs next once a condition is raised.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Class {
    /// Once the fault is mended, the host runs the same event again.
    FaultRestart,
    /// A new run on a `settled` event.
    SyscallBlock,
    /// Open work is cancelled and drained; the step is not run again.
    SignalCancel,
    /// Nothing, until a person resumes.
    SchedStop,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Restart {
    CompactThenReenter,
    Retry,
    AbortTurn,
    Resolved,
    Attached,
    Abort,
    Confirm,
    Reject,
    Answer,
    ManualResume,
    /// The cancelled work has ended. Only the host uses this restart.
    Drained,
}

impl Condition {
    pub fn class(self) -> Class {
        match self {
            Self::NeedCompact | Self::NeedFix => Class::FaultRestart,
            Self::NeedCredential | Self::NeedAttach | Self::NeedElicit => Class::SyscallBlock,
            Self::NeedInterruptSettle => Class::SignalCancel,
            Self::NeedFuelPause => Class::SchedStop,
        }
    }

    /// All that a person or a policy may pick.
    pub fn restarts(self) -> &'static [Restart] {
        match self {
            Self::NeedCompact => &[Restart::CompactThenReenter, Restart::AbortTurn],
            Self::NeedFix => &[Restart::Retry, Restart::AbortTurn],
            Self::NeedCredential => &[Restart::Resolved, Restart::Abort],
            Self::NeedAttach => &[Restart::Attached, Restart::Abort],
            Self::NeedElicit => &[Restart::Confirm, Restart::Reject, Restart::Answer],
            Self::NeedInterruptSettle => &[],
            Self::NeedFuelPause => &[Restart::ManualResume],
        }
    }

    /// What `[restarts]` may pick: no restart that claims a fact, needs a payload or lifts a pause.
    pub fn unattended(self) -> &'static [Restart] {
        match self {
            Self::NeedCompact => self.restarts(),
            // The same code would fault again, for ever.
            Self::NeedFix => &[Restart::AbortTurn],
            Self::NeedCredential | Self::NeedAttach => &[Restart::Abort],
            Self::NeedElicit => &[Restart::Confirm, Restart::Reject],
            Self::NeedInterruptSettle | Self::NeedFuelPause => &[],
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::NeedCompact => "need-compact",
            Self::NeedFix => "need-fix",
            Self::NeedCredential => "need-credential",
            Self::NeedAttach => "need-attach",
            Self::NeedElicit => "need-elicit",
            Self::NeedInterruptSettle => "need-interrupt-settle",
            Self::NeedFuelPause => "need-fuel-pause",
        }
    }
}

impl Restart {
    pub fn name(self) -> &'static str {
        match self {
            Self::CompactThenReenter => "compact-then-reenter",
            Self::Retry => "retry",
            Self::AbortTurn => "abort-turn",
            Self::Resolved => "resolved",
            Self::Attached => "attached",
            Self::Abort => "abort",
            Self::Confirm => "confirm",
            Self::Reject => "reject",
            Self::Answer => "answer",
            Self::ManualResume => "manual-resume",
            Self::Drained => "drained",
        }
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl fmt::Display for Restart {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
