//! Identifies the provider whose limits apply to a request.

use flatrun_config::{ModelConfig, Provider, is_under};
use reqwest::Url;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Server {
    /// Any server that speaks Anthropic's format.
    Anthropic,
    OpenAi,
    Azure,
    Mistral,
    Groq,
    /// Any other that speaks one of OpenAI's formats, such as llama.cpp, vLLM or a gateway.
    Other,
}

const DOMAINS: [(&str, Server); 4] = [
    ("openai.com", Server::OpenAi),
    ("azure.com", Server::Azure),
    ("mistral.ai", Server::Mistral),
    ("groq.com", Server::Groq),
];

impl Server {
    /// Returns `None` for a script, and for an embedder's provider.
    pub fn of(config: &ModelConfig) -> Option<Self> {
        Some(match (config.provider, &config.base_url) {
            (Provider::Script | Provider::Custom, _) => return None,
            (Provider::Anthropic, _) => Self::Anthropic,
            (_, None) => Self::OpenAi,
            (_, Some(url)) => {
                let url = Url::parse(url).ok();
                let host = url.as_ref().and_then(Url::host_str).unwrap_or_default();
                let known = DOMAINS.into_iter().find(|(domain, _)| is_under(host, domain));
                known.map_or(Self::Other, |(_, server)| server)
            }
        })
    }
}
