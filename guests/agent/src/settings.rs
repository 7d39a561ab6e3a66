//! The agent's `settings` table.

use flatrun_guest::{Context, Json, Result, fault};
use serde::Deserialize;

use crate::child;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    pub system: Option<String>,
    /// Tokens that the session may spend, with its folds and child sessions.
    pub budget_tokens: Option<u64>,
    /// It asks each time that they have cost this much more.
    pub budget_usd: Option<f64>,
    /// It asks after this many rounds of tool calls with no word from the person. 0 is never.
    #[serde(default = "usual::<200>")]
    pub max_rounds: u32,
    /// It asks when the same calls have had the same results this many times in a row. 0 is never.
    #[serde(default = "usual::<4>")]
    pub max_repeats: u32,
    /// Whether the model is told of the session's folder.
    #[serde(default = "yes")]
    pub workspace: bool,
    /// One of the config's `[models]`.
    pub model: Option<String>,
    /// Merged into each request to the provider.
    pub options: Option<Json>,
    /// A JSON Schema that this session's replies must fit.
    pub output_schema: Option<Json>,
}

fn usual<const COUNT: u32>() -> u32 {
    COUNT
}

fn yes() -> bool {
    true
}

impl Settings {
    pub fn read(cx: &Context) -> Result<Self> {
        let mut settings: Self = cx.settings()?;
        settings.output_schema = match settings.output_schema {
            Some(schema) if !child::is_delegate(cx)? => Some(from_text(schema)?),
            _ => None,
        };
        Ok(settings)
    }
}

/// TOML has no null, so a schema may also be written as a string of JSON.
fn from_text(schema: Json) -> Result<Json> {
    let Ok(text) = schema.parse::<String>() else { return Ok(schema) };
    text.parse().or_else(|why| fault!("the setting `output_schema` is a string, but not JSON: {why}"))
}
