//! How the servers that imitate OpenAI differ in what they accept, going by the host and the model's name.

use std::borrow::Cow;

use base64::prelude::{BASE64_STANDARD, Engine};
use flatrun_config::is_under;
use sha2::{Digest, Sha256};

use crate::model::prompt::stand_in_id;

const MISTRAL_MODELS: [&str; 7] =
    ["mistral", "mixtral", "codestral", "devstral", "magistral", "ministral", "pixtral"];
const REASONING_HOSTS: [&str; 5] =
    ["deepseek.com", "moonshot.ai", "moonshot.cn", "kimi.com", "xiaomimimo.com"];
/// The names that the makers use. Other hosts of these models put the maker's name first, and some of them
/// refuse `reasoning_content`.
const REASONING_MODELS: [&str; 3] = ["deepseek-", "kimi-", "mimo-"];

pub(super) struct Dialect {
    pub ids: Ids,
    /// The name of the limit on an answer's length.
    pub limit: &'static str,
    pub takes_stream_options: bool,
    pub takes_user_after_tool: bool,
    /// Whether each of the assistant's messages must have `reasoning_content`.
    pub needs_reasoning: bool,
    pub takes_reasoning: bool,
    pub takes_empty_reasoning: bool,
    /// Whether the first call of each message must have a thought signature.
    pub needs_signatures: bool,
}

/// The call ids that a server takes.
#[derive(Clone, Copy)]
pub(in crate::model) enum Ids {
    /// Any id of at most this many bytes.
    AtMost(usize),
    NineLettersOrDigits,
}

impl Dialect {
    pub fn of(host: &str, model: &str) -> Self {
        let model = model.to_lowercase();
        // Mistral's rules come from its tokenizer, so they hold whoever serves the model.
        let mistral = is_under(host, "mistral.ai") || MISTRAL_MODELS.iter().any(|name| model.contains(name));
        let mistral_api =
            mistral && (is_under(host, "mistral.ai") || is_azure(host) || model.ends_with("-latest"));
        let gemini = model.contains("gemini") && is_under(host, "googleapis.com");
        Self {
            ids: match mistral {
                true => Ids::NineLettersOrDigits,
                // Kimi's ids hold the tool's name, and it calls tools badly after ids of another form.
                false if model.contains("kimi") => Ids::AtMost(usize::MAX),
                false => Ids::AtMost(40),
            },
            // OpenAI's reasoning models refuse the older name, and many other servers ignore the newer.
            limit: if is_openai(host) && !mistral { "max_completion_tokens" } else { "max_tokens" },
            takes_stream_options: !mistral_api,
            takes_user_after_tool: !mistral,
            needs_reasoning: REASONING_HOSTS.iter().any(|domain| is_under(host, domain))
                || REASONING_MODELS.iter().any(|name| model.starts_with(name)),
            takes_reasoning: true,
            takes_empty_reasoning: true,
            needs_signatures: gemini || model.trim_start_matches("models/").starts_with("gemini"),
        }
    }
}

impl Ids {
    /// `id`, or a stand-in for it that is the same each time.
    pub fn fit(self, id: Cow<'_, str>) -> Cow<'_, str> {
        match self {
            Self::AtMost(bytes) if id.len() <= bytes => id,
            Self::AtMost(_) => stand_in_id(&id).into(),
            Self::NineLettersOrDigits if id.len() == 9 && id.bytes().all(|c| c.is_ascii_alphanumeric()) => id,
            Self::NineLettersOrDigits => {
                let text = BASE64_STANDARD.encode(Sha256::digest(id.as_bytes()));
                text.chars().filter(char::is_ascii_alphanumeric).take(9).collect()
            }
        }
    }
}

/// Whether the host runs OpenAI's own API.
pub(in crate::model) fn is_openai(host: &str) -> bool {
    is_under(host, "openai.com") || is_azure(host)
}

fn is_azure(host: &str) -> bool {
    is_under(host, "azure.com")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_model_s_rules_follow_it_to_other_hosts_and_a_host_s_rules_do_not() {
        let (own, hosted) =
            (Dialect::of("api.mistral.ai", "new"), Dialect::of("gpu", "mistralai/Devstral-2"));
        assert!(!own.takes_user_after_tool && !hosted.takes_user_after_tool);
        assert!(!own.takes_stream_options && hosted.takes_stream_options);
        assert!(Dialect::of("api.moonshot.ai", "new").needs_reasoning);
        assert!(!Dialect::of("api.groq.com", "moonshotai/kimi-k2").needs_reasoning);
        assert!(Dialect::of("aiplatform.googleapis.com", "google/gemini-3-pro").needs_signatures);
        assert!(!Dialect::of("openrouter.ai", "google/gemini-3-pro").needs_signatures);
        assert_eq!(Dialect::of("api.openai.com", "o3").limit, "max_completion_tokens");
        assert_eq!(Dialect::of("shop.services.ai.azure.com", "Mistral-Large").limit, "max_tokens");
    }
}
