//! The tokens that a model call used, and their cost.

use flatrun_kernel::spending::Tokens;
use serde::Serialize;

use super::answer::Completion;
use super::call::{Call, tokens_in};

/// The token counts that the provider gave, if any.
#[derive(Clone, Copy, Default, serde::Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ReportedUsage {
    /// Includes the cached tokens.
    pub input_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
    pub cached_tokens: Option<u64>,
    /// Input that was written to the prompt cache.
    pub cache_write_tokens: Option<u64>,
}

/// The seal's fields that say what the call used.
#[derive(Serialize)]
pub(super) struct CallUsage {
    model: String,
    usage: Tokens,
    /// Stored with the call, so that a later change of price does not rewrite it.
    #[serde(skip_serializing_if = "Option::is_none")]
    cost_usd: Option<f64>,
}

impl CallUsage {
    pub fn on(completion: &Completion, call: &Call<'_>) -> Self {
        let calls: usize = completion.calls.iter().map(|call| call.name.len() + call.arguments.len()).sum();
        let opaque = completion.opaque.as_ref().map_or(0, |opaque| opaque.as_str().len());
        let written = tokens_in(completion.text.len() + calls + opaque);
        let usage = Tokens {
            input_tokens: completion.usage.input_tokens.unwrap_or_else(|| call.estimated_tokens()),
            output_tokens: completion.usage.output_tokens.unwrap_or(written),
            cached_tokens: completion.usage.cached_tokens.unwrap_or(0),
            cache_write_tokens: completion.usage.cache_write_tokens.unwrap_or(0),
        };
        // Only a script needs no `name`.
        let model = call.config.name.as_deref().or(call.model).unwrap_or("script").to_owned();
        Self { model, usage, cost_usd: call.config.price.map(|price| price.of(usage)) }
    }
}
