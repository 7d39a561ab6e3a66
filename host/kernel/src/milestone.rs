//! What telemetry is told of a record. It holds no body, input, result or reason.

use crate::attempt::kind;
use crate::program::{Ending, Seal};
use crate::record::{Deferral, Holder, Record};
use crate::report::{FailedKind, Usage};
use crate::spending::Charge;
use crate::state::{Phase, State};

#[derive(Clone, Debug, PartialEq)]
pub enum Milestone {
    MessageAdmitted,
    TurnStarted {
        turn: u64,
    },
    TurnEnded {
        turn: u64,
        status: Ending,
        took_ms: u64,
    },
    WorkStarted(AttemptInfo),
    /// An attempt ended, or work that had none under way was sealed.
    WorkEnded(AttemptInfo, AttemptResult),
    /// A condition's name, or `approval`.
    Asked(&'static str),
    /// `committed`, `rejected` or `failed`.
    FoldEnded(&'static str),
    /// Something that `sessions --failed` lists. A rejected message has no program.
    Failed {
        kind: FailedKind,
        program: Option<String>,
    },
}

/// One attempt at a piece of work.
#[derive(Clone, Debug, PartialEq)]
pub struct AttemptInfo {
    pub work: u64,
    /// As the program wrote it, so it need not exist.
    pub executor: String,
    /// 0 for work that never started.
    pub attempt: u32,
    pub background: bool,
    /// The turn that is open.
    pub turn: Option<u64>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct AttemptResult {
    /// The seal's name, or `deferred`.
    pub status: &'static str,
    /// What went wrong, in the host's own words.
    pub error: Option<&'static str>,
    /// Absent where no attempt was under way.
    pub took_ms: Option<u64>,
    pub usage: Option<Usage>,
    pub charge: Option<Charge>,
}

impl Milestone {
    /// `state` is the one before the record.
    pub(crate) fn of(state: &State, record: &Record, now: u64) -> Option<Self> {
        let ended = |work, status, error, usage, charge| {
            let item = state.work.item(work)?;
            let took_ms = (item.phase == Phase::Started).then(|| now.saturating_sub(item.started_at));
            let result = AttemptResult { status, error, took_ms, usage, charge };
            Some(Self::WorkEnded(AttemptInfo::of(state, work)?, result))
        };
        Some(match record {
            Record::MessageAdmitted(_) => Self::MessageAdmitted,
            Record::TurnStarted { turn, .. } => Self::TurnStarted { turn: *turn },
            Record::TurnEnded(terminal) => {
                let took_ms = now.saturating_sub(state.turn.as_ref()?.started_at);
                Self::TurnEnded { turn: terminal.turn, status: terminal.status, took_ms }
            }
            Record::WorkStarted { work, attempt, .. } => {
                Self::WorkStarted(AttemptInfo { attempt: *attempt, ..AttemptInfo::of(state, *work)? })
            }
            Record::WorkDeferred { work, cause, .. } => ended(*work, "deferred", fault(*cause), None, None)?,
            Record::WorkSealed { work, seal, usage, charge, .. } => {
                let (status, error) = match seal {
                    Seal::Ok(_) => ("ok", None),
                    Seal::Failed(failure) => ("failed", Some(own_kind(&failure.kind))),
                    Seal::Cancelled(_) => ("cancelled", None),
                    Seal::Abandoned => ("abandoned", Some(CRASH)),
                };
                ended(*work, status, error, *usage, charge.clone())?
            }
            Record::ApprovalRequested { .. } => Self::Asked("approval"),
            Record::ConditionRaised { holder: Holder::Fault { program, .. }, .. } => {
                Self::Failed { kind: FailedKind::NeedFix, program: Some(program.clone()) }
            }
            Record::ProgramAborted { program, .. } => {
                Self::Failed { kind: FailedKind::Aborted, program: Some(program.clone()) }
            }
            Record::MessageRejected { .. } => {
                Self::Failed { kind: state.failure_in(record, now)?.kind, program: None }
            }
            Record::ConditionRaised { condition, .. } => Self::Asked(condition.name()),
            Record::CompactionCommitted { .. } => Self::FoldEnded("committed"),
            Record::CompactionRejected { .. } => Self::FoldEnded("rejected"),
            Record::CompactionFailed { .. } => Self::FoldEnded("failed"),
            _ => return None,
        })
    }
}

impl AttemptInfo {
    fn of(state: &State, work: u64) -> Option<Self> {
        let item = state.work.item(work)?;
        Some(Self {
            work,
            executor: item.minted.executor.clone(),
            attempt: item.attempts,
            background: state.work.terms_of(item).background,
            turn: state.open_turn(),
        })
    }
}

const CRASH: &str = "crash";

fn fault(cause: Deferral) -> Option<&'static str> {
    match cause {
        Deferral::Failure => Some(kind::ERROR),
        Deferral::Crash => Some(CRASH),
        Deferral::Overflow => Some(kind::CONTEXT_OVERFLOW),
        Deferral::Condition => None,
    }
}

/// Maps a failure's kind to one of the host's own, since a tool can put any text there.
fn own_kind(given: &str) -> &'static str {
    use kind::{CONTEXT_OVERFLOW, DENIED, ERROR, INVALID_INPUT, NOT_ALLOWED, TIMEOUT, TOO_LARGE};
    let own = [TIMEOUT, DENIED, NOT_ALLOWED, INVALID_INPUT, CONTEXT_OVERFLOW, TOO_LARGE];
    own.into_iter().find(|own| *own == given).unwrap_or(ERROR)
}
