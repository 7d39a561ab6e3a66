//! What real providers refuse. Where servers of one format differ, the strictest sets the rule.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::answer::Answer;
use super::request::{Format, Request, Role, items};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Refusal {
    /// A call with no result right after it, or a result with no call.
    Unpaired,
    /// A message or a text block with nothing in it.
    Empty,
    /// Arguments that are not a JSON object.
    BadArguments,
    /// More tokens than the window.
    Overflow,
    /// A missing or wrong API key.
    BadKey,
    /// Any other break of the format.
    Malformed,
}

type Verdict = Result<(), (Refusal, String)>;

pub(super) fn check(
    request: &Request,
    window: Option<u64>,
    key: Option<&str>,
) -> Result<(), (Refusal, Answer)> {
    let verdict = authorised(request, key)
        .and_then(|()| paired(request))
        .and_then(|()| filled(request))
        .and_then(|()| calls_are_sound(request))
        .and_then(|()| well_formed(request))
        .and_then(|()| fits(request, window));
    verdict.map_err(|(kind, message)| {
        let (status, label, code) = match kind {
            Refusal::BadKey => (401, "authentication_error", Some("invalid_api_key")),
            Refusal::Overflow => (400, "invalid_request_error", Some("context_length_exceeded")),
            _ => (400, "invalid_request_error", None),
        };
        let body = match request.format {
            Format::OpenAi => json!({"error": {"message": message, "type": label, "code": code}}),
            Format::Anthropic => json!({"type": "error", "error": {"type": label, "message": message}}),
        };
        (kind, Answer::status(status, body))
    })
}

fn require(holds: bool, kind: Refusal, message: &str) -> Verdict {
    if holds { Ok(()) } else { Err((kind, message.to_owned())) }
}

fn authorised(request: &Request, key: Option<&str>) -> Verdict {
    let header = |name| request.headers.get(name).map(String::as_str);
    let given = match request.format {
        Format::OpenAi => header("authorization").and_then(|value| value.strip_prefix("Bearer ")),
        Format::Anthropic => header("x-api-key"),
    };
    require(key.is_none() || given == key, Refusal::BadKey, "Incorrect API key provided")
}

fn paired(request: &Request) -> Verdict {
    const UNANSWERED: &str = "tool calls were found without results immediately after";
    let mut open = HashSet::new();
    for message in &request.messages {
        if message.role == Role::Tool {
            require(
                open.remove(&message.call_id),
                Refusal::Unpaired,
                "a tool result answers no preceding call",
            )?;
        } else {
            require(open.is_empty(), Refusal::Unpaired, UNANSWERED)?;
            open.extend(message.calls.iter().map(|call| &call.id));
        }
    }
    require(open.is_empty(), Refusal::Unpaired, UNANSWERED)
}

fn filled(request: &Request) -> Verdict {
    let is_empty = request.messages.iter().any(|message| message.role != Role::Tool && message.is_empty());
    require(
        !is_empty && !request.messages.is_empty(),
        Refusal::Empty,
        "all messages must have non-empty content",
    )?;
    let nested = blocks(request).flat_map(|block| items(&block["content"]));
    let mut texts = blocks(request).chain(nested).filter_map(|block| block["text"].as_str());
    require(
        texts.all(|text| !text.trim().is_empty()),
        Refusal::Empty,
        "text content blocks must be non-empty",
    )
}

fn calls_are_sound(request: &Request) -> Verdict {
    let mut ids = HashSet::new();
    for call in request.messages.iter().flat_map(|message| &message.calls) {
        let is_object = serde_json::from_str(&call.arguments).is_ok_and(|json: Value| json.is_object());
        require(is_object, Refusal::BadArguments, "tool call arguments must be a valid JSON object")?;
        require(
            !call.id.is_empty() && ids.insert(&call.id),
            Refusal::Malformed,
            "tool call ids must be unique",
        )?;
        let plain = is_plain(&call.name) && (request.format == Format::OpenAi || is_plain(&call.id));
        require(plain, Refusal::Malformed, "String should match pattern '^[a-zA-Z0-9_-]+$'")?;
        require(
            !request.tools.is_empty(),
            Refusal::Malformed,
            "a request with tool calls must define `tools`",
        )?;
    }
    Ok(())
}

fn well_formed(request: &Request) -> Verdict {
    let must = |holds, message| require(holds, Refusal::Malformed, message);
    let body = &request.body;
    must(body["model"].is_string() && body["stream"] == true, "`model` and `stream` are required")?;
    must(body["tools"] != json!([]), "`tools` must not be empty")?;
    must(body["tool_choice"].is_null() || !request.tools.is_empty(), "`tool_choice` needs `tools`")?;
    let mut names = HashSet::new();
    must(
        request.tools.iter().all(|name| is_plain(name) && names.insert(name)),
        "tool names must be plain and unique",
    )?;
    if request.format == Format::OpenAi {
        let is_text = |message: &Value| message["role"] != "tool" || message["content"].is_string();
        return must(items(&body["messages"]).all(is_text), "a tool message can hold only text");
    }
    must(request.headers.contains_key("anthropic-version"), "anthropic-version: header is required")?;
    must(body["max_tokens"].is_u64(), "max_tokens: Field required")?;
    must(
        items(&body["tools"]).all(|tool| tool["input_schema"]["type"] == "object"),
        "input_schema.type: Field required",
    )?;
    let mut roles = items(&body["messages"]).zip(["user", "assistant"].iter().cycle());
    must(
        roles.all(|(message, role)| message["role"] == *role),
        "roles must alternate, starting with \"user\"",
    )?;
    must(request.last().role != Role::Assistant, "the conversation must end with a user message")?;
    let mut thoughts = blocks(request).filter(|block| block["type"] == "thinking");
    must(
        thoughts.all(|block| block["signature"].as_str() > Some("")),
        "Invalid `signature` in `thinking` block",
    )
}

fn fits(request: &Request, window: Option<u64>) -> Verdict {
    let Some(window) = window else { return Ok(()) };
    let tokens = request.tokens;
    let message = match request.format {
        Format::OpenAi => format!(
            "This model's maximum context length is {window} tokens. However, your messages resulted in \
             {tokens} tokens. Please reduce the length of the messages."
        ),
        Format::Anthropic => format!("prompt is too long: {tokens} tokens > {window} maximum"),
    };
    require(tokens <= window, Refusal::Overflow, &message)
}

fn blocks(request: &Request) -> impl Iterator<Item = &Value> {
    items(&request.body["messages"]).flat_map(|message| items(&message["content"]))
}

fn is_plain(name: &str) -> bool {
    (1..=64).contains(&name.len()) && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
}
