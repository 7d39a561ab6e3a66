//! A request, read into one shape from either wire format.

use std::collections::BTreeMap;

use serde_json::Value;

use super::http::Incoming;

const TOKENS_PER_IMAGE: u64 = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    OpenAi,
    Anthropic,
}

#[derive(Clone, Debug)]
pub struct Request {
    pub format: Format,
    /// Counts the requests that were not refused, from 0.
    pub number: usize,
    /// Names are in lower case.
    pub headers: BTreeMap<String, String>,
    /// The body, byte for byte.
    pub raw: String,
    pub body: Value,
    pub system: String,
    /// Each tool result is a message of its own, in both formats.
    pub messages: Vec<Message>,
    /// The names of the tools on offer.
    pub tools: Vec<String>,
    /// A quarter of the bytes of the system prompt, tools, text and calls, and 1,000 for each image.
    pub tokens: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    User,
    Assistant,
    Tool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Message {
    pub role: Role,
    /// Text blocks are joined by a blank line.
    pub text: String,
    /// As `data:` URLs.
    pub images: Vec<String>,
    pub calls: Vec<Call>,
    /// The call that a tool result answers.
    pub call_id: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    pub id: String,
    pub name: String,
    /// Meant to be JSON.
    pub arguments: String,
}

impl Request {
    pub(super) fn parse(format: Format, incoming: Incoming) -> Self {
        let body: Value = serde_json::from_str(&incoming.body).unwrap_or_default();
        let (system, wire): (Vec<_>, Vec<_>) =
            items(&body["messages"]).partition(|each| each["role"] == "system");
        let system =
            Message::new(Role::User, system.first().map_or(&body["system"], |each| &each["content"])).text;
        let messages: Vec<_> = wire.into_iter().flat_map(Message::split).collect();
        let tools =
            items(&body["tools"]).map(|tool| text(&tool.get("function").unwrap_or(tool)["name"])).collect();

        let bytes = system.len()
            + items(&body["tools"]).map(|tool| tool.to_string().len()).sum::<usize>()
            + messages.iter().map(Message::bytes).sum::<usize>();
        let images: usize = messages.iter().map(|message| message.images.len()).sum();
        let tokens = bytes.div_ceil(4) as u64 + images as u64 * TOKENS_PER_IMAGE;
        let Incoming { headers, body: raw, .. } = incoming;
        Self { format, number: 0, headers, raw, body, system, messages, tools, tokens }
    }

    pub fn last(&self) -> &Message {
        self.messages.last().unwrap()
    }

    /// The text of every message, one after another.
    pub fn text(&self) -> String {
        self.messages.iter().map(|message| message.text.as_str()).collect::<Vec<_>>().join("\n")
    }

    /// Whether this starts with every byte of `earlier`, up to the marks that close its last message.
    pub fn extends(&self, earlier: &Self) -> bool {
        self.raw.starts_with(earlier.raw.trim_end_matches(['"', ']', '}']))
    }
}

impl Message {
    fn new(role: Role, content: &Value) -> Self {
        let of_type = |name: &'static str| items(content).filter(move |block| block["type"] == name);
        let texts: Vec<_> = content.as_str().map(str::to_owned).into_iter().collect();
        let texts = [texts, of_type("text").map(|block| text(&block["text"])).collect()].concat();
        let linked = of_type("image_url").map(|block| text(&block["image_url"]["url"]));
        let inline = of_type("image").map(|block| &block["source"]);
        let inline = inline
            .map(|image| format!("data:{};base64,{}", text(&image["media_type"]), text(&image["data"])));
        let calls = of_type("tool_use").map(|block| Call {
            id: text(&block["id"]),
            name: text(&block["name"]),
            arguments: block["input"].to_string(),
        });
        let images = linked.chain(inline).collect();
        Self { role, text: texts.join("\n\n"), images, calls: calls.collect(), call_id: String::new() }
    }

    fn split(wire: &Value) -> Vec<Self> {
        let result = |content, id| Self { call_id: text(id), ..Self::new(Role::Tool, content) };
        let content = &wire["content"];
        if wire["role"] == "tool" {
            return vec![result(content, &wire["tool_call_id"])];
        }
        if wire["role"] == "assistant" {
            let mut message = Self::new(Role::Assistant, content);
            message.calls.extend(items(&wire["tool_calls"]).map(|call| Call {
                id: text(&call["id"]),
                name: text(&call["function"]["name"]),
                arguments: text(&call["function"]["arguments"]),
            }));
            return vec![message];
        }
        let is_result = |block: &&Value| block["type"] == "tool_result";
        let results = items(content).filter(is_result);
        let mut messages: Vec<_> =
            results.map(|block| result(&block["content"], &block["tool_use_id"])).collect();
        let rest = Self::new(Role::User, content);
        if messages.is_empty() || !rest.is_empty() {
            // It keeps its place, since a result that comes after text answers nothing.
            messages.insert(items(content).take_while(is_result).count(), rest);
        }
        messages
    }

    pub(super) fn is_empty(&self) -> bool {
        self.text.trim().is_empty() && self.images.is_empty() && self.calls.is_empty()
    }

    fn bytes(&self) -> usize {
        self.text.len() + self.calls.iter().map(|call| call.name.len() + call.arguments.len()).sum::<usize>()
    }
}

pub(super) fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn text(field: &Value) -> String {
    field.as_str().unwrap_or_default().to_owned()
}
