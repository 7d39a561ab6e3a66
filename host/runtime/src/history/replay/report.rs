//! What a replay tells its caller.

use flatrun_kernel::json::Json;
use serde::{Deserialize, Serialize};

/// What a replay found.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Replayed {
    /// All that was found, in groups, the worst first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<Finding>,
    /// The results for open continuations, which are tried only on new code.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub open: Option<Continuations>,
    /// How many sessions were read.
    pub sessions: u64,
    /// How many recorded runs were run again.
    pub runs: u64,
    /// How many recorded runs the trial before an adoption had no time for.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub skipped_runs: u64,
    /// How many of those that were run had a different outcome.
    pub changed: u64,
    /// The first runs that had a different outcome: up to 1,000, and about 16 MiB.
    pub differences: Vec<Difference>,
}

/// A run that did not end as recorded.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Difference {
    /// The session's id.
    pub session: String,
    /// The `seq` of the `run` record.
    pub seq: u64,
    /// The turn that was open, or the last one.
    pub turn: u64,
    /// The mapper's name, `reducer` or `compact`.
    pub program: String,
    /// The event that the program ran on, or `null` for a strategy.
    pub event: Json,
    /// The outcome as the journal has it, or `"out-of-fuel"`.
    pub recorded: Json,
    /// The outcome now.
    pub replayed: Json,
}

/// Counts of the batches, conditions and waiting events that the new code has yet to be run on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Continuations {
    /// How many open continuations there are.
    pub found: u64,
    /// How many would fault, spend their fuel, or newly abort.
    pub failing: u64,
    /// How many could not be tried in each way that they can end.
    pub untried: u64,
}

/// Recorded runs, or open continuations, that have the same thing to report.
///
/// Where their labels or words differ only in numbers and ids, `#` stands for each.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Finding {
    /// What the finding means for a swap.
    pub kind: FindingKind,
    /// Whether these are open continuations, and not recorded runs.
    pub open: bool,
    /// The mapper's name, `reducer` or `compact`.
    pub program: String,
    /// `message`, `join`, `settlement`, `signal` or `fold`. Empty for the group that collects everything past
    /// the first 100 groups of a kind.
    pub on: String,
    /// The continuation's label, the message's topic or the signal's name.
    pub label: String,
    /// The reason for a failure, the effects that changed, or why the continuation was not tried.
    pub what: String,
    /// How many runs or continuations the group has.
    pub count: u64,
    /// How many sessions have such a run or continuation.
    pub session_count: u64,
    /// The ids of the first 1,000 of those sessions.
    pub sessions: Vec<String>,
    /// The first member that was found. It is absent if nothing could be run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub example: Option<Example>,
}

/// The kinds of finding, the worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum FindingKind {
    /// The new code faults where the old code did not.
    Fault,
    /// The new code spends its fuel where the old code did not.
    OutOfFuel,
    /// The new code aborts where the old code did not.
    Abort,
    /// Both the new code and the code in force fail on an event that is known to come.
    Unmended,
    /// The new code runs where the old code faults or spends its fuel.
    Mended,
    /// The new code has a different outcome.
    Changed,
    /// A way in which a continuation can end could not be tried.
    Untried,
    /// The new code differs from a run of earlier code, just as the code in force does.
    InForce,
}

/// One member of a finding.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Example {
    /// The session's id.
    pub session: String,
    /// The `run` record, or the record that made the open batch, condition or event.
    pub seq: u64,
    /// The turn that was open, or the last one.
    pub turn: u64,
    /// For an open continuation, how its event was made, and from which session a seal was borrowed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub way: Option<String>,
    /// The event that the program ran on, or `null` for a strategy's recorded run.
    pub event: Json,
    /// The recorded outcome, or that of the code in force. It is `null` where there is no such code.
    pub before: Json,
    /// The outcome now. Here and in `before`, a series that the host would refuse is a fault.
    pub after: Json,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

impl Replayed {
    /// Whether every change that the new code makes is harmless. With no new code, whether no run differs.
    pub fn is_clean(&self) -> bool {
        let is_harmless = |it: &Finding| {
            matches!(it.kind, FindingKind::Mended | FindingKind::Untried | FindingKind::InForce)
        };
        (self.open.is_some() || self.changed == 0) && self.findings.iter().all(is_harmless)
    }
}

impl FindingKind {
    /// Whether the new code would meet a bug. An Abort is an end that it means.
    pub(crate) fn is_fault(self) -> bool {
        matches!(self, Self::Fault | Self::OutOfFuel | Self::Unmended)
    }

    /// Whether the new code would fault, spend its fuel, or newly abort.
    pub fn is_failure(self) -> bool {
        matches!(self, Self::Fault | Self::OutOfFuel | Self::Abort | Self::Unmended)
    }
}
