//! Decides which thinking blocks are sent back to the server.
//!
//! Claude signs a block together with all that precedes it: the system prompt, the tools and the
//! messages. It refuses a request in which any of that has changed. So an utterance keeps a digest
//! of the conversation up to the end of its last thinking block, and its blocks go back only in a
//! request that has the same digest there.

use flatrun_kernel::json::Json;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::content::Content;
use super::family::Family;
use crate::model::lenient::text_of;

/// The model and the conversation in which an utterance's thinking blocks were written.
#[derive(PartialEq, Serialize, Deserialize)]
pub(super) struct Origin {
    model: String,
    digest: String,
}

/// A running digest of the conversation as it is sent.
#[derive(Default)]
pub(super) struct Conversation {
    family: Family,
    model: String,
    hash: Sha256,
}

impl Conversation {
    pub fn new(family: Family, model: &str) -> Self {
        // Claude's models read each other's blocks, or skip them with no error.
        let model = if family == Family::Claude { "claude" } else { model };
        Self { family, model: model.to_owned(), hash: Sha256::new() }
    }

    /// `part` must hold no `cache_control`, since that may change without invalidating a signature.
    pub fn add(&mut self, part: &impl Serialize) {
        self.hash.update(Json::of(part).as_str());
    }

    /// The origin of the thinking in `message`, if that is the next message and has any.
    pub fn origin_of(&self, message: &[Content<'_>]) -> Option<Origin> {
        let last = message.iter().rposition(Content::is_thinking)?;
        let hash = self.hash.clone().chain_update(Json::of(&message[..=last]).as_str());
        Some(Origin { model: self.model.clone(), digest: format!("{:.32x}", hash.finalize()) })
    }

    /// Whether the next message may keep its thinking blocks. It keeps all or none, because a
    /// message that has lost some counts as changed.
    pub fn takes(&self, message: &[Content<'_>], origin: Option<&Origin>) -> bool {
        let signed = message.iter().all(|block| match block {
            Content::Thinking(block) => {
                ["signature", "data"].iter().any(|it| !text_of(&block[it]).is_empty())
            }
            _ => true,
        });
        match (self.family, signed) {
            _ if message.last().is_some_and(Content::is_thinking) => false,
            (Family::Claude, false) => false,
            (Family::Claude | Family::Unknown, true) => self.origin_of(message).as_ref() == origin,
            (Family::Other | Family::Unknown, _) => origin.is_none_or(|origin| origin.model == self.model),
        }
    }
}
