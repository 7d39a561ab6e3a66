//! Writes a chat completions request.

use std::borrow::Cow;
use std::mem;

use flatrun_kernel::json::Json;
use serde::Serialize;
use serde_json::{Value, json};

use super::dialect::Dialect;
use super::reasoning::{OpaqueData, Reasoning};
use super::requirements::Requirements;
use crate::backend::ToolSpec;
use crate::model::call::{Call, Fields};
use crate::model::prompt::{self, AssistantTurn, Image, Parts, Turn, plain_name};
use crate::model::remote::{Endpoint, request_body};

/// Stands in for the assistant where a user's message may not follow a tool's.
const ACKNOWLEDGEMENT: &str = "Noted.";
/// Stands in for reasoning that a server insists on. Some refuse an empty one.
const NO_REASONING: &str = " ";
/// What Google says to send with a call that Gemini did not make.
const NO_SIGNATURE: &str = "skip_thought_signature_validator";

#[derive(Serialize)]
#[serde(tag = "role", rename_all = "snake_case")]
enum Message<'a> {
    System {
        content: &'a str,
    },
    User {
        content: Content<'a>,
    },
    Assistant {
        content: Option<Content<'a>>,
        #[serde(flatten)]
        reasoning: Reasoning,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        tool_calls: Vec<ToolCall<'a>>,
    },
    Tool {
        tool_call_id: Cow<'a, str>,
        content: Cow<'a, str>,
    },
}

/// Servers without vision often take only a string.
#[derive(Serialize)]
#[serde(untagged)]
pub(in crate::model) enum Content<'a> {
    Text(Cow<'a, str>),
    Parts(Vec<Value>),
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct ToolCall<'a> {
    id: Cow<'a, str>,
    function: FunctionCall<'a>,
    #[serde(skip_serializing_if = "Value::is_null")]
    extra_content: Value,
}

#[derive(Serialize)]
struct FunctionCall<'a> {
    name: Cow<'a, str>,
    arguments: String,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Tool<'a> {
    function: Function<'a>,
}

#[derive(Serialize)]
pub(in crate::model) struct Function<'a> {
    name: Cow<'a, str>,
    description: &'a str,
    parameters: &'a Json,
}

impl<'a> Function<'a> {
    pub fn of(tool: &'a ToolSpec) -> Self {
        Self { name: plain_name(&tool.name), description: &tool.description, parameters: &tool.parameters }
    }
}

/// Builds a request that meets `demands`, after adding to them those that the model's last answer recorded.
pub(super) fn body(call: &Call<'_>, endpoint: &Endpoint, demands: &mut Requirements) -> Json {
    let tools = call.tools.iter().map(|tool| Tool { function: Function::of(tool) });
    let turns = prompt::turns(call, false);
    let last = turns.iter().rev().find_map(|turn| match turn {
        Turn::Assistant(said) => kept_by(said, call, endpoint),
        _ => None,
    });
    demands.extend(last.into_iter().flat_map(|kept| kept.demands));
    let mut dialect = Dialect::of(endpoint.host(), call.config.name.as_deref().unwrap_or_default());
    demands.iter().for_each(|requirement| requirement.apply(&mut dialect));
    let fields = fields(call, &dialect);
    request_body(call, fields, tools.collect(), ("messages", messages(call, endpoint, turns, dialect)))
}

fn fields(call: &Call<'_>, dialect: &Dialect) -> Fields {
    let mut defaults = Fields::new();
    if dialect.takes_stream_options {
        defaults.insert("stream_options".to_owned(), json!({"include_usage": true}).into());
    }
    if let Some(limit) = call.max_tokens()
        && !call.options_set_limit()
    {
        defaults.insert(dialect.limit.to_owned(), Json::of(&limit));
    }
    let mut fields = call.fields_over(defaults);
    if call.tools.is_empty() {
        fields.retain(|name, _| name != "tool_choice" && name != "parallel_tool_calls");
    }
    fields
}

/// The utterance's opaque data, if it came from this model at this host.
fn kept_by(said: &AssistantTurn<'_>, call: &Call<'_>, endpoint: &Endpoint) -> Option<OpaqueData> {
    said.opaque::<OpaqueData>(&endpoint.source)
        .filter(|kept| kept.model.is_none() || kept.model == call.config.name)
}

fn messages<'a>(
    call: &'a Call<'a>,
    endpoint: &Endpoint,
    turns: Vec<Turn<'a>>,
    mut dialect: Dialect,
) -> Vec<Message<'a>> {
    let mut messages: Vec<_> =
        call.system.as_deref().map(|content| Message::System { content }).into_iter().collect();
    // A tool message holds only text, and nothing may come between two tool messages, so their images follow
    // the last one.
    let mut pictures = Vec::new();
    let mut turns = turns.into_iter().peekable();
    while let Some(turn) = turns.next() {
        match turn {
            Turn::User(parts) => {
                acknowledge(&mut messages, &dialect);
                add_user(&mut messages, parts);
            }
            Turn::Assistant(said) => {
                let kept = kept_by(&said, call, endpoint).unwrap_or_default();
                // A model that gives the field may insist on it. Earlier messages stay as they were sent.
                dialect.needs_reasoning |= kept.model.is_some() && kept.message.reasoning_content.is_some();
                messages.push(assistant(said, kept, &dialect));
            }
            Turn::Result { id, parts: Parts { text, images }, failed } => {
                let id = dialect.ids.fit(id);
                if !images.is_empty() {
                    pictures.extend(typed_parts(&format!("From the result of call {id}:"), &images));
                }
                let text = if text.is_empty() { "(the image follows)".into() } else { text };
                let content = if failed { format!("Error: {text}").into() } else { text };
                messages.push(Message::Tool { tool_call_id: id, content });
            }
        }
        if !pictures.is_empty() && !matches!(turns.peek(), Some(Turn::Result { .. })) {
            acknowledge(&mut messages, &dialect);
            messages.push(Message::User { content: Content::Parts(mem::take(&mut pictures)) });
        }
    }
    messages
}

/// Inserts an assistant's message if the server does not accept a user's message right after a tool's.
fn acknowledge(messages: &mut Vec<Message<'_>>, dialect: &Dialect) {
    if !dialect.takes_user_after_tool && matches!(messages.last(), Some(Message::Tool { .. })) {
        let (content, reasoning) = (Some(Content::Text(ACKNOWLEDGEMENT.into())), Reasoning::default());
        messages.push(Message::Assistant { content, reasoning, tool_calls: Vec::new() });
    }
}

/// Joins a user's messages where it can, since many chat templates insist that roles alternate.
fn add_user<'a>(messages: &mut Vec<Message<'a>>, Parts { text, images }: Parts<'a>) {
    match messages.last_mut() {
        Some(Message::User { content: Content::Parts(parts) }) => parts.extend(typed_parts(&text, &images)),
        Some(Message::User { content: Content::Text(earlier) }) if images.is_empty() => {
            earlier.to_mut().extend(["\n\n", &text]);
        }
        _ if images.is_empty() => messages.push(Message::User { content: Content::Text(text) }),
        _ => messages.push(Message::User { content: Content::Parts(typed_parts(&text, &images)) }),
    }
}

fn typed_parts(text: &str, images: &[Image<'_>]) -> Vec<Value> {
    let text = (!text.is_empty()).then(|| json!({"type": "text", "text": text}));
    let images = images.iter().map(|Image { media_type, base64 }| {
        json!({"type": "image_url", "image_url": {"url": format!("data:{media_type};base64,{base64}")}})
    });
    text.into_iter().chain(images).collect()
}

fn assistant<'a>(said: AssistantTurn<'a>, kept: OpaqueData, dialect: &Dialect) -> Message<'a> {
    let OpaqueData { message: mut reasoning, mut thinking, calls: mut extras, .. } = kept;
    reasoning
        .reasoning_content
        .take_if(|text| !dialect.takes_reasoning || (text.is_empty() && !dialect.takes_empty_reasoning));
    if dialect.needs_reasoning && dialect.takes_reasoning {
        reasoning.reasoning_content.get_or_insert_with(|| NO_REASONING.to_owned());
    }
    if dialect.needs_signatures && extras.is_empty() {
        extras.push(json!({"google": {"thought_signature": NO_SIGNATURE}}));
    }
    let mut extras = extras.into_iter();
    let tool_calls = said.calls.into_iter().map(|call| ToolCall {
        id: dialect.ids.fit(call.id),
        function: FunctionCall { name: call.name, arguments: call.arguments.to_string() },
        extra_content: extras.next().unwrap_or_default(),
    });
    let content = if thinking.is_empty() {
        (!said.text.is_empty()).then_some(Content::Text(said.text))
    } else {
        thinking.extend(typed_parts(&said.text, &[]));
        Some(Content::Parts(thinking))
    };
    Message::Assistant { content, reasoning, tool_calls: tool_calls.collect() }
}
