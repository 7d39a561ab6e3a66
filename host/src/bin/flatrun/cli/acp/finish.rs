//! Maps the way that a model call finished to a prompt's stop reason.

use agent_client_protocol_schema::StopReason;
use serde::Deserialize;

/// The fields of a model call's seal that say how it finished.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Finish {
    finish: String,
    refusal: String,
}

impl Finish {
    /// Returns `None` for a complete answer.
    pub fn stop_reason(&self) -> Option<StopReason> {
        match self.finish.as_str() {
            "length" => Some(StopReason::MaxTokens),
            "refusal" => Some(StopReason::Refusal),
            _ => None,
        }
    }

    /// The explanation of a refusal, which may be empty.
    pub fn refusal(&self) -> Option<String> {
        (self.finish == "refusal").then(|| self.refusal.clone())
    }
}
