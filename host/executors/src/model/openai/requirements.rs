//! Requirements that a server reveals only by refusing a request, because an alias or a gateway hides which
//! model it is.

use std::collections::BTreeSet;

use flatrun_kernel::attempt::Attempt;
use serde::{Deserialize, Serialize};

use super::dialect::{Dialect, Ids};

pub(super) type Requirements = BTreeSet<Requirement>;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Requirement {
    Reasoning,
    NoReasoning,
    Signatures,
    ShortIds,
    NoUserAfterTool,
    NoStreamOptions,
}

/// A refusal states the first requirement whose words it all contains.
const WORDS: [(&[&str], Requirement); 8] = [
    (&["reasoning_content", "passed back"], Requirement::Reasoning),
    (&["reasoning_content", "missing"], Requirement::Reasoning),
    (&["reasoning_content", "required"], Requirement::Reasoning),
    (&["reasoning_content"], Requirement::NoReasoning),
    (&["thought_signature", "missing"], Requirement::Signatures),
    (&["call id", "length of 9"], Requirement::ShortIds),
    (&["role 'user' after role 'tool'"], Requirement::NoUserAfterTool),
    (&["stream_options"], Requirement::NoStreamOptions),
];

impl Requirement {
    pub fn of(refusal: &Attempt) -> Option<Self> {
        let (Attempt::Failed(failure) | Attempt::Transient { failure, .. }) = refusal else { return None };
        let message = failure.message.to_lowercase();
        let found = WORDS.iter().find(|(words, _)| words.iter().all(|word| message.contains(word)));
        found.map(|(_, requirement)| *requirement)
    }

    pub fn apply(self, dialect: &mut Dialect) {
        match self {
            Self::Reasoning => (dialect.needs_reasoning, dialect.takes_empty_reasoning) = (true, false),
            Self::NoReasoning => dialect.takes_reasoning = false,
            Self::Signatures => dialect.needs_signatures = true,
            Self::ShortIds => dialect.ids = Ids::NineLettersOrDigits,
            Self::NoUserAfterTool => dialect.takes_user_after_tool = false,
            Self::NoStreamOptions => dialect.takes_stream_options = false,
        }
    }
}
