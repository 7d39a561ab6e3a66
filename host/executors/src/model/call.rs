//! One model call: the work's input, checked and joined with its context and config.

use std::collections::BTreeMap;

use flatrun_config::{ModelConfig, Provider};
use flatrun_kernel::attempt::{Attempt, kind};
use flatrun_kernel::cell;
use flatrun_kernel::json::Json;
use parking_lot::Mutex;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::{Fallible, ModelContext, invalid};
use crate::backend::{AttemptContext, ToolSpec};
use crate::input::is_object;

/// Top-level fields of a request body.
pub(super) type Fields = BTreeMap<String, Json>;

const RESERVED_OPTIONS: [&str; 4] = ["messages", "tools", "model", "stream"];

/// The formats' names for the limit on an answer's length, newest first.
pub(super) const LIMIT_FIELDS: [&str; 3] = ["max_output_tokens", "max_completion_tokens", "max_tokens"];
/// How servers speak of that limit, when they do not name its field.
const LIMIT_WORDS: [&str; 4] = ["output tokens", "in the completion", "for the completion", "in the output"];
const TOO_HIGH_WORDS: [&str; 7] = ["maximum", "exceed", "too large", "at most", "less than", "range", "<="];
/// If the prompt leaves fewer tokens than this for the answer, and less than a sixteenth of the window, it
/// needs a fold.
const MIN_ROOM: u64 = 1024;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Input {
    system: Option<String>,
    pub model: Option<String>,
    #[serde(default)]
    options: Json,
    pub output_schema: Option<Json>,
    // The runtime has already put these into the `ModelContext`.
    #[serde(rename = "workspace")]
    _workspace: Option<String>,
    #[serde(rename = "tools")]
    _tools: Option<IgnoredAny>,
    #[serde(rename = "allow")]
    _allow: Option<IgnoredAny>,
    #[serde(rename = "cells")]
    _cells: Option<IgnoredAny>,
}

impl Input {
    pub fn read(input: &Json) -> Fallible<Self> {
        // Serde would also read a struct from an array.
        if !is_object(input) {
            return Err(invalid("the input of `model` must be an object"));
        }
        input.read().map_err(|error| invalid(format!("bad input for `model`: {error}")))
    }
}

pub(super) struct Call<'a> {
    pub cx: &'a AttemptContext,
    pub context: &'a ModelContext,
    pub config: &'a ModelConfig,
    /// The model's name in the config; none for the default.
    pub model: Option<&'a str>,
    /// The program's system prompt, followed by the context's instructions.
    pub system: Option<String>,
    pub output_schema: Option<&'a Json>,
    /// No two have the same name.
    pub tools: &'a [ToolSpec],
    /// The config's options, overridden by the input's.
    pub options: Fields,
    /// The lowered `max_tokens`, if the server refused a higher one.
    lowered_max_tokens: Mutex<Option<u64>>,
}

impl<'a> Call<'a> {
    pub fn new(
        cx: &'a AttemptContext,
        input: &'a Input,
        context: &'a ModelContext,
        model: Option<&'a str>,
        config: &'a ModelConfig,
    ) -> Fallible<Self> {
        let mut options = read_options(&config.options, "the config's")?;
        options.extend(read_options(&input.options, "the input's")?);
        let paragraphs = input.system.iter().chain(&context.instructions).map(String::as_str);
        let paragraphs: Vec<_> = paragraphs.filter(|text| !text.trim().is_empty()).collect();
        Ok(Self {
            cx,
            context,
            config,
            model: model.filter(|name| !name.is_empty()),
            system: (!paragraphs.is_empty()).then(|| paragraphs.join("\n\n")),
            output_schema: input.output_schema.as_ref(),
            tools: &context.tools,
            options,
            lowered_max_tokens: Mutex::default(),
        })
    }

    /// A format's `defaults`, overridden by the options. An option that is `null` removes its field.
    pub fn fields_over(&self, mut defaults: Fields) -> Fields {
        defaults.extend(self.options.clone());
        defaults.retain(|_, value| value.as_str() != "null");
        defaults
    }

    /// The limit to ask for on the answer's length. A limit in the options overrides it.
    pub fn max_tokens(&self) -> Option<u64> {
        self.lowered_max_tokens.lock().or_else(|| self.first_max_tokens())
    }

    fn first_max_tokens(&self) -> Option<u64> {
        // Only Anthropic's format requires a limit. Thinking counts toward it.
        let default = || {
            let thinking = self.options.get("thinking").and_then(|value| value.read::<Value>().ok());
            let budget = thinking.and_then(|thinking| thinking["budget_tokens"].as_u64()).unwrap_or(0);
            (self.config.context_window / 4).clamp(8192, 32_000).saturating_add(budget)
        };
        self.config.max_tokens.or_else(|| (self.config.provider == Provider::Anthropic).then(default))
    }

    pub fn options_set_limit(&self) -> bool {
        LIMIT_FIELDS.iter().any(|name| self.options.contains_key(*name))
    }

    /// Halves `max_tokens` if `refusal` blames it, and says whether to send the request again.
    ///
    /// Some servers refuse a prompt that fits if the longest answer would not fit after it. No estimate of
    /// the prompt's size is exact enough to predict that.
    pub fn lower_max_tokens(&self, refusal: &Attempt) -> bool {
        let (Attempt::Failed(failure), Some(limit)) = (refusal, self.max_tokens()) else { return false };
        let words = failure.message.to_lowercase();
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| words.contains(phrase));
        let too_high = failure.kind == kind::CONTEXT_OVERFLOW
            || (failure.kind == kind::INVALID_INPUT && says(&TOO_HIGH_WORDS));
        let window = self.config.context_window;
        let lower = limit.min(window) / 2;
        let helps = too_high
            && (says(&LIMIT_FIELDS) || says(&LIMIT_WORDS))
            && lower >= (window / 16).clamp(1, MIN_ROOM)
            && !self.options_set_limit();
        if helps {
            *self.lowered_max_tokens.lock() = Some(lower);
        }
        helps
    }

    /// Whether the server has refused the `max_tokens` that it was first asked for.
    pub fn was_max_tokens_lowered(&self) -> bool {
        self.lowered_max_tokens.lock().is_some()
    }

    /// Whether an answer of so many tokens is under the limit that the host first asked for.
    pub fn is_under_limit(&self, tokens: u64) -> bool {
        !self.options_set_limit() && self.first_max_tokens().is_some_and(|limit| tokens < limit)
    }

    /// The size of the prompt: the cells by the kernel's estimator, and the rest at the same rate.
    pub fn estimated_tokens(&self) -> u64 {
        let tools: usize = self.tools.iter().map(ToolSpec::bytes).sum();
        let fixed = self.system.as_ref().map_or(0, String::len) + tools;
        cell::tokens(&self.context.cells) + tokens_in(fixed)
    }

    pub fn show(&self, text: &str) {
        if !text.is_empty() {
            (self.cx.progress)(text);
        }
    }

    pub fn show_reasoning(&self, text: &str) {
        if !text.is_empty() {
            (self.cx.reasoning)(text);
        }
    }
}

pub(super) fn tokens_in(bytes: usize) -> u64 {
    bytes.div_ceil(cell::bytes_for(1)) as u64
}

fn read_options(options: &Json, whose: &str) -> Fallible<Fields> {
    let options: Option<Fields> =
        options.read().map_err(|_| invalid(format!("{whose} `options` must be an object")))?;
    let options = options.unwrap_or_default();
    let Some(name) = RESERVED_OPTIONS.into_iter().find(|name| options.contains_key(*name)) else {
        return Ok(options);
    };
    Err(invalid(format!("{whose} `options` cannot set `{name}`: the host writes that field")))
}
