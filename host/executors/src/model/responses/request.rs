//! Writes a Responses request.

use std::borrow::Cow;
use std::collections::HashSet;

use flatrun_kernel::digest;
use flatrun_kernel::json::Json;
use serde::Serialize;
use serde_json::{Value, json};

use super::extras::Extras;
use super::fields::fields;
use super::{BLANK_LINE, OpaqueData, Slot, Text};
use crate::model::call::Call;
use crate::model::lenient::text_of;
use crate::model::omissions::model_digest;
use crate::model::openai::dialect::Ids;
use crate::model::openai::request::{Content, Function};
use crate::model::prompt::{AssistantTurn, Image, Parts, Turn, WireCall};
use crate::model::remote::{Endpoint, request_body};

const CALL_IDS: Ids = Ids::AtMost(64);

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Tool<'a> {
    #[serde(flatten)]
    function: Function<'a>,
    /// This defaults to true, with which the server makes every optional argument required.
    strict: bool,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Item<'a> {
    #[serde(rename = "message")]
    User {
        role: &'static str,
        content: Content<'a>,
    },
    FunctionCall {
        #[serde(skip_serializing_if = "String::is_empty")]
        id: String,
        call_id: Cow<'a, str>,
        name: Cow<'a, str>,
        arguments: String,
    },
    FunctionCallOutput {
        call_id: Cow<'a, str>,
        output: Content<'a>,
    },
    /// Reasoning, or the assistant's message.
    #[serde(untagged)]
    Output(Value),
}

pub(super) fn body(call: &Call<'_>, endpoint: &Endpoint, turns: Vec<Turn<'_>>, extras: Extras) -> Json {
    let tools = call.tools.iter().map(|tool| Tool { function: Function::of(tool), strict: false });
    let fields = fields(call, extras, &cache_key(call, &turns));
    let input = input(turns, &endpoint.source, &model_digest(call.config));
    request_body(call, fields, tools.collect(), ("input", input))
}

/// Requests with the same key go to the same cache. The key is a digest of the prompt's start, so a fork
/// shares its parent's cache, and the key tells the server nothing new.
fn cache_key(call: &Call<'_>, turns: &[Turn<'_>]) -> String {
    let first = if let Some(Turn::User(parts)) = turns.first() { &*parts.text } else { "" };
    let start = [call.system.as_deref().unwrap_or_default(), first].join(BLANK_LINE);
    format!("{:.32}", digest(start.as_bytes()))
}

fn input<'a>(turns: Vec<Turn<'a>>, source: &str, reader: &str) -> Vec<Item<'a>> {
    let (mut input, mut item_ids) = (Vec::new(), HashSet::new());
    for turn in turns {
        match turn {
            Turn::User(parts) => add_user(&mut input, parts),
            Turn::Assistant(said) => {
                let kept: OpaqueData = said.opaque(source).unwrap_or_default();
                // The server refuses an item's id without the reasoning that led to it, and any id twice.
                let as_given = kept.reader == reader
                    && kept.slots.iter().any(|slot| matches!(slot, Slot::Reasoning(_)))
                    && kept
                        .slots
                        .iter()
                        .map(Slot::id)
                        .all(|id| id.is_empty() || item_ids.insert(id.to_owned()));
                input.extend(assistant(said, kept.slots, as_given));
            }
            Turn::Result { id, mut parts, failed } => {
                if failed {
                    parts.text = format!("Error: {}", parts.text).into();
                }
                input.push(Item::FunctionCallOutput { call_id: CALL_IDS.fit(id), output: content(parts) });
            }
        }
    }
    input
}

/// Joins a user's messages where it can, since many chat templates insist that roles alternate.
fn add_user<'a>(input: &mut Vec<Item<'a>>, parts: Parts<'a>) {
    match input.last_mut() {
        Some(Item::User { content: Content::Parts(earlier), .. }) => earlier.extend(typed_parts(&parts)),
        Some(Item::User { content: Content::Text(earlier), .. }) if parts.images.is_empty() => {
            earlier.to_mut().extend([BLANK_LINE, &parts.text]);
        }
        _ => input.push(Item::User { role: "user", content: content(parts) }),
    }
}

fn content(parts: Parts<'_>) -> Content<'_> {
    if parts.images.is_empty() { Content::Text(parts.text) } else { Content::Parts(typed_parts(&parts)) }
}

fn typed_parts(Parts { text, images }: &Parts<'_>) -> Vec<Value> {
    let text = (!text.is_empty()).then(|| json!({"type": "input_text", "text": text}));
    let images = images.iter().map(|Image { media_type, base64 }| {
        let url = format!("data:{media_type};base64,{base64}");
        json!({"type": "input_image", "detail": "auto", "image_url": url})
    });
    text.into_iter().chain(images).collect()
}

/// Lays out the text and calls in the order that they came. Reasoning and item ids are sent only if
/// `as_given`.
fn assistant<'a>(said: AssistantTurn<'a>, slots: Vec<Slot>, as_given: bool) -> Vec<Item<'a>> {
    let (mut text, mut calls) = (&*said.text, said.calls.into_iter());
    let given = |id: String| if as_given { id } else { String::new() };
    let mut items = Vec::new();
    let last =
        slots.iter().rposition(|slot| matches!(slot, Slot::Message { text, .. } if !text.is_omitted()));
    for (at, slot) in slots.into_iter().enumerate() {
        match slot {
            Slot::Reasoning(item) => items.extend(as_given.then_some(Item::Output(item))),
            Slot::Call { id } => items.extend(calls.next().map(|call| function_call(given(id), call))),
            Slot::Message { id, phase, text: piece } => {
                items.extend(message(&given(id), phase, piece.take_from(&mut text, Some(at) == last)));
            }
        }
    }
    items.extend(message("", None, text));
    items.extend(calls.map(|call| function_call(String::new(), call)));
    // Drop reasoning at the end. It was cut off, and the server refuses it.
    while matches!(items.last(), Some(Item::Output(item)) if item["type"] == "reasoning") {
        items.pop();
    }
    items
}

fn message(id: &str, phase: Option<String>, text: &str) -> Option<Item<'static>> {
    let mut message = json!({"type": "message", "role": "assistant", "content": text});
    if !id.is_empty() {
        message["id"] = id.into();
        message["status"] = "completed".into();
        message["content"] = json!([{"type": "output_text", "text": text, "annotations": []}]);
    }
    if let Some(phase) = phase {
        message["phase"] = phase.into();
    }
    (!text.trim().is_empty()).then_some(Item::Output(message))
}

fn function_call(id: String, call: WireCall<'_>) -> Item<'_> {
    let (call_id, arguments) = (CALL_IDS.fit(call.id), call.arguments.to_string());
    Item::FunctionCall { id, call_id, name: call.name, arguments }
}

impl Slot {
    fn id(&self) -> &str {
        match self {
            Self::Reasoning(item) => text_of(&item["id"]),
            Self::Message { id, .. } | Self::Call { id } => id,
        }
    }
}

impl Text {
    fn is_omitted(&self) -> bool {
        matches!(self, Self::Omitted(_))
    }

    /// Takes this message's text off the front of `rest`. The program may have changed that, so the
    /// last message takes all that is left.
    fn take_from<'r, 'a: 'r>(&'r self, rest: &mut &'a str, is_last: bool) -> &'r str {
        let (text, bytes) = match self {
            Self::Omitted(text) => return text,
            Self::Bytes(bytes) => (*rest, *bytes),
            Self::BytesAfterBlankLine(bytes) => (rest.strip_prefix(BLANK_LINE).unwrap_or(rest), *bytes),
        };
        let piece;
        (piece, *rest) = text.split_at_checked(bytes).filter(|_| !is_last).unwrap_or((text, ""));
        piece
    }
}
