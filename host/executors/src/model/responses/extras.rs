//! What a request asks for beside the answer, unless the server has refused it.
//!
//! There is no way to know in advance whether OpenAI has verified the organization, which summaries require,
//! or whether a custom model name stands for a model that reasons.

use flatrun_kernel::attempt::Attempt;
use serde::{Deserialize, Serialize};

/// Families that are known not to reason.
const PLAIN_MODELS: [&str; 3] = ["gpt-3", "gpt-4", "-chat"];

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) struct Extras {
    pub encrypted_reasoning: bool,
    pub summaries: bool,
}

impl Extras {
    pub fn usual(model: &str) -> Self {
        let model = model.to_lowercase();
        let may_reason = !PLAIN_MODELS.iter().any(|family| model.contains(family));
        Self { encrypted_reasoning: may_reason, summaries: may_reason }
    }

    /// These extras without the one that `refusal` mentions, if it mentions one.
    pub fn without(self, refusal: &Attempt) -> Option<Self> {
        let Attempt::Failed(failure) = refusal else { return None };
        let words = failure.message.to_lowercase();
        let says = |phrases: [&str; 2]| phrases.iter().any(|phrase| words.contains(phrase));
        if self.encrypted_reasoning && says(["encrypted content is not supported", "include"]) {
            Some(Self { encrypted_reasoning: false, ..self })
        } else if self.summaries && says(["summar", "reasoning"]) {
            Some(Self { summaries: false, ..self })
        } else {
            None
        }
    }
}
