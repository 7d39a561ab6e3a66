//! Aborts, faults and refusals, which fail a step unless the step expects them.

use flatrun_kernel::condition::Condition;
use flatrun_kernel::record::Record;
use flatrun_kernel::report::ControlStatus;
use serde_json::Value;

use super::case::CaseStep;
use super::normal::normalized;

pub(super) struct Trouble {
    pub kind: Kind,
    pub text: String,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Abort,
    /// A fault on a message or in a fold.
    Fault,
    /// A fault whose event is held.
    NeedFix,
    /// A refusal, a pause, or a failed fold or call.
    Other,
}

impl Trouble {
    pub fn other(text: String) -> Self {
        Self { kind: Kind::Other, text }
    }

    pub fn of(record: &Record) -> Option<Self> {
        let (kind, text) = match record {
            Record::ProgramAborted { program, reason, fault: true, .. } => {
                (Kind::Fault, format!("`{program}` faulted: {reason}"))
            }
            Record::ProgramAborted { program, reason, .. } => {
                (Kind::Abort, format!("`{program}` aborted: {reason}"))
            }
            Record::ConditionRaised { condition: Condition::NeedFix, meta, .. } => {
                let meta = normalized(meta);
                let [program, reason] =
                    ["program", "reason"].map(|key| meta[key].as_str().unwrap_or_default());
                (Kind::NeedFix, format!("`{program}` faulted: {reason}"))
            }
            Record::MessageRejected { reason, .. } => {
                (Kind::Other, format!("the message was rejected: {reason}"))
            }
            Record::CompactionRejected { reason, .. } => {
                (Kind::Other, format!("the fold was rejected: {reason}"))
            }
            Record::CompactionFailed { reason, detail, .. } => {
                let kind = match reason.as_str() {
                    "aborted" => Kind::Abort,
                    "fault" | "bad-outcome" => Kind::Fault,
                    _ => Kind::Other,
                };
                (kind, format!("the fold failed ({reason}): {detail}"))
            }
            Record::ControlOutcome(control) if control.status == ControlStatus::Rejected => {
                let why = control.reason.as_ref().unwrap_or(&control.outcome);
                (Kind::Other, format!("`{}` was rejected: {why}", control.method))
            }
            _ => return None,
        };
        Some(Self { kind, text })
    }

    pub fn is_fault(&self) -> bool {
        matches!(self.kind, Kind::Fault | Kind::NeedFix)
    }

    pub fn is_expected_by(&self, step: &CaseStep) -> bool {
        step.expected.iter().any(|(what, expected)| match (what.as_str(), expected.shown()) {
            ("fault", expected) => self.is_fault() && expected != false,
            ("abort", expected) => self.kind == Kind::Abort && expected != false,
            // A `reason` excuses a fault only if it matches, so that expecting some other trouble cannot hide
            // a bug.
            ("reason", Value::String(part)) if self.is_fault() => self.text.contains(&part),
            ("status", status) if self.is_fault() => self.kind == Kind::Fault && status == "aborted",
            ("status", status) => ["aborted", "rejected", "paused"].iter().any(|it| status == *it),
            (what, _) => ["reason", "failure"].contains(&what),
        })
    }

    /// The text for the report of a failed step.
    pub fn explain(self, step: &CaseStep) -> String {
        if self.kind != Kind::NeedFix || self.is_expected_by(step) {
            return self.text;
        }
        let advice = "A fault is no Abort: its event is held under `need-fix`, and the session is `blocked`. \
                      If that is what the step should do, say so with `expect.fault`.";
        format!("{}\n{advice}", self.text)
    }
}
