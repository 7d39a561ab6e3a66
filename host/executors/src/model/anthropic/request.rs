//! Writes a messages request.

use std::borrow::Cow;

use flatrun_kernel::json::Json;
use serde::Serialize;

use super::Slot;
use super::binding::Conversation;
use super::content::Content;
use super::family::Family;
use super::fields::fields;
use crate::model::call::Call;
use crate::model::prompt::{self, AssistantTurn, Turn, WireCall, plain_name};
use crate::model::remote::{Endpoint, request_body};

#[derive(Serialize)]
struct Message<'a> {
    role: &'static str,
    content: Vec<Content<'a>>,
}

#[derive(Serialize)]
struct Tool<'a> {
    name: Cow<'a, str>,
    description: &'a str,
    input_schema: Json,
    #[serde(skip_serializing_if = "Option::is_none")]
    cache_control: Option<Json>,
}

/// The body, and the conversation that the answer's thinking will be bound to.
pub(super) fn body(call: &Call<'_>, endpoint: &Endpoint) -> (Json, Conversation) {
    let model = call.config.name.as_deref().unwrap_or_default();
    let family = Family::of(endpoint.host(), model);
    let tools = call.tools.iter().map(|tool| Tool {
        name: plain_name(&tool.name),
        description: &tool.description,
        input_schema: tool.parameters.clone(),
        cache_control: None,
    });
    let mut tools: Vec<_> = tools.collect();
    let mut conversation = Conversation::new(family, model);
    conversation.add(&(&call.system, call.options.get("system"), &tools));
    let messages = messages(call, &endpoint.source, &mut conversation);
    let fields = fields(call, family, !loop_lacks_thinking(&messages));
    // With no system prompt to carry it, the mark that outlasts a fold goes on the tools.
    if let Some(last) = tools.last_mut().filter(|_| !fields.contains_key("system")) {
        last.cache_control = fields.get("cache_control").cloned();
    }
    (request_body(call, fields, tools, ("messages", messages)), conversation)
}

fn messages<'a>(call: &'a Call<'a>, source: &str, conversation: &mut Conversation) -> Vec<Message<'a>> {
    let mut messages: Vec<Message<'a>> = Vec::new();
    for turn in prompt::turns(call, true) {
        let (role, content) = match turn {
            Turn::User(parts) => ("user", Content::of(parts)),
            Turn::Assistant(said) => ("assistant", assistant(said, source, conversation)),
            Turn::Result { id, parts, failed } => {
                let content = Content::of(parts);
                ("user", vec![Content::ToolResult { tool_use_id: id, is_error: failed, content }])
            }
        };
        content.iter().for_each(|block| conversation.add(&(role, block)));
        match messages.last_mut() {
            Some(last) if last.role == role => last.content.extend(content),
            _ => messages.push(Message { role, content }),
        }
    }
    messages
}

/// Lays the text and calls out among the thinking blocks, in the order that they came.
fn assistant<'a>(said: AssistantTurn<'a>, source: &str, conversation: &Conversation) -> Vec<Content<'a>> {
    let slots: Vec<Slot> = said.opaque(source).unwrap_or_default();
    let tool_use = |WireCall { id, name, arguments }| Content::ToolUse { id, name, input: arguments };
    let mut calls = said.calls.into_iter().map(tool_use);
    let (mut blocks, mut origin) = (Vec::new(), None);
    let mut text = &*said.text;
    for slot in slots {
        match slot {
            Slot::Thinking(block) => blocks.push(Content::Thinking(block)),
            Slot::Call => blocks.extend(calls.next()),
            Slot::Text(bytes) => {
                // The program may have changed the text.
                let piece;
                (piece, text) = text.split_at_checked(bytes).unwrap_or((text, ""));
                blocks.extend(Content::text(piece.to_owned().into()));
            }
            Slot::Origin(kept) => origin = Some(kept),
        }
    }
    blocks.extend(Content::text(text.to_owned().into()));
    blocks.extend(calls);
    if !conversation.takes(&blocks, origin.as_ref()) {
        blocks.retain(|block| !block.is_thinking());
    }
    blocks
}

/// Whether the messages end in a run of calls and results that did not start with thinking.
/// Thinking of the type `enabled` cannot be on until such a run is over.
fn loop_lacks_thinking(messages: &[Message<'_>]) -> bool {
    let has_result =
        |message: &Message<'_>| message.content.iter().any(|it| matches!(it, Content::ToolResult { .. }));
    let in_loop = messages.iter().rev().take_while(|it| it.role == "assistant" || has_result(it));
    in_loop.last().is_some_and(|first| !first.content.first().is_some_and(Content::is_thinking))
}
