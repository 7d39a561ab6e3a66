//! Tells from the host and the model's name whether Claude or another maker's model answers in this format.

use flatrun_config::is_under;

/// Makers whose thinking is not tied to the conversation. Some refuse a tool call that is sent back without
/// its thinking.
const OTHER_MAKERS: [&str; 7] = ["deepseek", "kimi", "moonshot", "minimax", "glm", "mimo", "qwen"];
/// These hosts serve their own models under Claude's names too.
const OTHER_HOSTS: [&str; 4] = ["deepseek.com", "moonshot.ai", "moonshot.cn", "kimi.com"];

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Family {
    Claude,
    Other,
    /// It may be Claude, under a gateway's name for it.
    #[default]
    Unknown,
}

impl Family {
    pub fn of(host: &str, model: &str) -> Self {
        let model = model.to_lowercase();
        if OTHER_HOSTS.iter().any(|domain| is_under(host, domain))
            || OTHER_MAKERS.iter().any(|name| model.contains(name))
        {
            Self::Other
        } else if is_under(host, "anthropic.com") || model.contains("claude") {
            Self::Claude
        } else {
            Self::Unknown
        }
    }
}

/// Whether a Claude model thinks when a request has no `thinking`: they do from version 5 on.
pub(super) fn thinks_unasked(model: &str) -> bool {
    let Some((_, name)) = model.split_once("claude-") else { return false };
    let mut words = name.split(|c: char| !c.is_ascii_alphanumeric());
    // Older names start with the version, as in `claude-3-7-sonnet`.
    words.next().is_some_and(|line| line.parse::<u8>().is_err())
        && words.next().is_some_and(|version| version.parse::<u8>().is_ok_and(|version| version >= 5))
}
