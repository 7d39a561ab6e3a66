//! Anthropic's messages format.

mod binding;
mod content;
mod family;
mod fields;
mod request;

use std::ops::ControlFlow;

use flatrun_kernel::json::Json;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use self::binding::{Conversation, Origin};
use self::content::Content;
use super::Fallible;
use super::answer::{Completion, Finish, RawCall, check_room};
use super::call::Call;
use super::lenient::{count_of, items, text_of};
use super::prompt::Opaque;
use super::remote::{Endpoint, WireFormat};
use super::usage::ReportedUsage;

#[derive(Default)]
pub(super) struct Anthropic {
    /// The digest of the request, which the answer's thinking is bound to.
    conversation: Conversation,
    /// Each with the `index` that its deltas name.
    blocks: Vec<(Option<u64>, Block)>,
    finish: Option<Finish>,
    /// As this format counts: `input_tokens` leaves out what was read from the cache or written to it.
    usage: ReportedUsage,
}

enum Block {
    Text(String),
    /// `whole` is the input that the block started with, for servers that stream none.
    ToolUse {
        call: RawCall,
        whole: String,
    },
    Thinking(Value),
    Unknown,
}

/// This format's opaque data is a list of these: the thinking blocks, and their places among the rest.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Slot {
    Thinking(Value),
    /// The next this many bytes of the utterance's text.
    Text(usize),
    Call,
    /// The last slot. Data from release 0.1.0 lacks it.
    Origin(Origin),
}

impl WireFormat for Anthropic {
    const NAME: &str = "anthropic";
    const DEFAULT_URL: &str = "https://api.anthropic.com";
    const COMPLETION_PATH: &str = "messages";
    const HEADERS: &[(&str, &str)] = &[("anthropic-version", "2023-06-01")];
    const KEY_HEADER: (&str, &str) = ("x-api-key", "");

    fn root(path: &str) -> String {
        format!("{}/v1", path.trim_end_matches("/v1"))
    }

    fn body(&mut self, call: &Call<'_>, endpoint: &Endpoint) -> Json {
        let body;
        (body, self.conversation) = request::body(call, endpoint);
        body
    }

    fn read(&mut self, event: &Value, call: &Call<'_>) -> Fallible<ControlFlow<()>> {
        let index = event["index"].as_u64();
        match text_of(&event["type"]) {
            "message_start" => self.read_input_usage(&event["message"]["usage"]),
            "content_block_start" => self.start_block(index, &event["content_block"], call)?,
            "content_block_delta" => self.read_delta(index, &event["delta"], call),
            "message_delta" => self.read_end(&event["delta"], &event["usage"]),
            "message_stop" => return Ok(ControlFlow::Break(())),
            _ => {}
        }
        Ok(ControlFlow::Continue(()))
    }

    fn read_whole(&mut self, answer: &Value, call: &Call<'_>) -> Fallible<()> {
        for block in items(&answer["content"]) {
            self.start_block(None, block, call)?;
        }
        self.read_end(answer, &answer["usage"]);
        Ok(())
    }

    fn finish(mut self, _: &Call<'_>, endpoint: &Endpoint) -> Option<Completion> {
        // Drop thinking at the end of the answer. It was cut off, and a message cannot end with it.
        let said = self.blocks.iter().rposition(|(_, block)| block.says_something()).unwrap_or(0);
        let mut positions = 0..;
        self.blocks
            .retain(|(_, block)| positions.next() < Some(said) || !matches!(block, Block::Thinking(_)));
        let inputs = [self.usage.input_tokens, self.usage.cache_write_tokens, self.usage.cached_tokens];
        let input_tokens = inputs.into_iter().flatten().reduce(u64::saturating_add);
        let usage = ReportedUsage { input_tokens, ..self.usage };
        let mut completion =
            Completion { text: String::new(), calls: Vec::new(), opaque: None, finish: self.finish?, usage };
        // Build the message as it came. If it differs when it is sent back, its digest will differ too.
        let (mut slots, mut message) = (Vec::new(), Vec::new());
        for (_, block) in self.blocks {
            match block {
                Block::Text(text) if text.is_empty() => {}
                Block::Text(text) => {
                    slots.push(Slot::Text(text.len()));
                    completion.text.push_str(&text);
                    message.push(Content::Text { text: text.into() });
                }
                Block::ToolUse { mut call, whole } => {
                    slots.push(Slot::Call);
                    if call.arguments.is_empty() {
                        call.arguments = whole;
                    }
                    let (id, name) = (call.id.clone().into(), call.name.clone().into());
                    let input = call.read_arguments().unwrap_or_default();
                    message.push(Content::ToolUse { id, name, input });
                    completion.calls.push(call);
                }
                Block::Thinking(block) => {
                    slots.push(Slot::Thinking(block.clone()));
                    message.push(Content::Thinking(block));
                }
                // An unknown block is not sent back, so the thinking after it cannot be either. Empty text,
                // which no request has, makes sure that the digests differ.
                Block::Unknown => message.push(Content::Text { text: "".into() }),
            }
        }
        if let Some(origin) = self.conversation.origin_of(&message) {
            slots.push(Slot::Origin(origin));
            completion.opaque = Some(Json::of(&Opaque { source: endpoint.source.clone(), data: slots }));
        }
        Some(completion)
    }
}

impl Anthropic {
    fn start_block(&mut self, index: Option<u64>, block: &Value, call: &Call<'_>) -> Fallible<()> {
        check_room(&self.blocks)?;
        // One model refused, and the server has another model continue from its text.
        if block["type"] == "fallback" {
            self.blocks.retain(|(_, block)| matches!(block, Block::Text(_)));
        }
        self.blocks.push((index, Block::start(block, call)));
        Ok(())
    }

    fn read_delta(&mut self, index: Option<u64>, delta: &Value, call: &Call<'_>) {
        let kind = text_of(&delta["type"]);
        // Gateways get `index` wrong, so it only chooses among the blocks that accept this kind of delta.
        let takers = self.blocks.iter_mut().filter(|(_, block)| block.takes(kind));
        match takers.max_by_key(|(at, _)| index.is_some() && *at == index) {
            Some((_, Block::Text(text))) => {
                text.push_str(text_of(&delta["text"]));
                call.show(text_of(&delta["text"]));
            }
            Some((_, Block::ToolUse { call, .. })) => {
                call.arguments.push_str(text_of(&delta["partial_json"]))
            }
            Some((_, Block::Thinking(block))) => {
                call.show_reasoning(text_of(&delta["thinking"]));
                let field = kind.trim_end_matches("_delta");
                match &mut block[field] {
                    Value::String(text) => text.push_str(text_of(&delta[field])),
                    missing => *missing = delta[field].clone(),
                }
            }
            None if kind == "text_delta" => self.blocks.push((index, Block::text(delta, call))),
            Some((_, Block::Unknown)) | None => {}
        }
    }

    fn read_end(&mut self, end: &Value, usage: &Value) {
        self.read_input_usage(usage);
        self.usage.output_tokens = count_of(&usage["output_tokens"]).or(self.usage.output_tokens);
        self.finish = Some(match text_of(&end["stop_reason"]) {
            "" => return,
            "end_turn" | "stop_sequence" | "tool_use" => Finish::Complete,
            "max_tokens" | "server_timeout" => Finish::Length,
            "model_context_window_exceeded" => Finish::WindowFull,
            "refusal" => {
                let details = &end["stop_details"];
                let category = details["category"].as_str().map(|name| format!("The category is {name}."));
                let explanation = details["explanation"].as_str().map(str::to_owned);
                Finish::Refusal(explanation.or(category).unwrap_or_default())
            }
            // Such as `pause_turn` and `schema_enforcement_failed`.
            other => Finish::Other(other.to_owned()),
        });
    }

    /// The counts are totals so far, and an event may leave any of them out.
    fn read_input_usage(&mut self, usage: &Value) {
        for (total, name) in [
            (&mut self.usage.input_tokens, "input_tokens"),
            (&mut self.usage.cache_write_tokens, "cache_creation_input_tokens"),
            (&mut self.usage.cached_tokens, "cache_read_input_tokens"),
        ] {
            *total = count_of(&usage[name]).or(*total);
        }
    }
}

impl Block {
    fn start(block: &Value, call: &Call<'_>) -> Self {
        match text_of(&block["type"]) {
            "text" => Self::text(block, call),
            "tool_use" => {
                let (id, name) = (text_of(&block["id"]).to_owned(), text_of(&block["name"]).to_owned());
                let input = &block["input"];
                let given = !input.is_null() && input.as_object().is_none_or(|fields| !fields.is_empty());
                let whole = if given { input.to_string() } else { String::new() };
                Self::ToolUse { call: RawCall { id, name, arguments: String::new() }, whole }
            }
            "thinking" | "redacted_thinking" => {
                call.show_reasoning(text_of(&block["thinking"]));
                Self::Thinking(block.clone())
            }
            _ => Self::Unknown,
        }
    }

    fn text(json: &Value, call: &Call<'_>) -> Self {
        call.show(text_of(&json["text"]));
        Self::Text(text_of(&json["text"]).to_owned())
    }

    fn says_something(&self) -> bool {
        match self {
            Self::Text(text) => !text.trim().is_empty(),
            Self::ToolUse { .. } => true,
            Self::Thinking(_) | Self::Unknown => false,
        }
    }

    fn takes(&self, delta: &str) -> bool {
        match self {
            Self::Text(_) => delta == "text_delta",
            // A tool that the server runs itself streams its input in the same way.
            Self::ToolUse { .. } | Self::Unknown => delta == "input_json_delta",
            Self::Thinking(_) => delta == "thinking_delta" || delta == "signature_delta",
        }
    }
}
