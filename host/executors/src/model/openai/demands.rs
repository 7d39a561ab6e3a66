//! Rules that a server states by refusing a request. An alias or a gateway hides them until then.

use std::collections::BTreeSet;

use flatrun_kernel::attempt::Attempt;
use serde::{Deserialize, Serialize};

use super::dialect::{Dialect, Ids};

pub(super) type Demands = BTreeSet<Demand>;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Demand {
    Reasoning,
    NoReasoning,
    Signatures,
    ShortIds,
    NoUserAfterTool,
    NoStreamOptions,
}

/// A refusal makes the first demand whose words it holds all of.
const WORDS: [(&[&str], Demand); 8] = [
    (&["reasoning_content", "passed back"], Demand::Reasoning),
    (&["reasoning_content", "missing"], Demand::Reasoning),
    (&["reasoning_content", "required"], Demand::Reasoning),
    (&["reasoning_content"], Demand::NoReasoning),
    (&["thought_signature", "missing"], Demand::Signatures),
    (&["call id", "length of 9"], Demand::ShortIds),
    (&["role 'user' after role 'tool'"], Demand::NoUserAfterTool),
    (&["stream_options"], Demand::NoStreamOptions),
];

impl Demand {
    pub fn of(refusal: &Attempt) -> Option<Self> {
        let (Attempt::Failed(failure) | Attempt::Transient { failure, .. }) = refusal else { return None };
        let message = failure.message.to_lowercase();
        let found = WORDS.iter().find(|(words, _)| words.iter().all(|word| message.contains(word)));
        found.map(|(_, demand)| *demand)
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
