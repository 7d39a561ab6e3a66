//! Turns cells into a conversation that any provider accepts.
//!
//! A turn depends only on its own cell and earlier ones, which keeps a request's prefix stable for the prompt
//! cache.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use base64::prelude::{BASE64_STANDARD, Engine};
use flatrun_kernel::cell::{Attachment, Cell, Content, ToolCall, ToolResult, Utterance};
use flatrun_kernel::digest;
use flatrun_kernel::json::Json;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::call::{Call, Fields};
use crate::backend::is_tool_name;
use crate::input::is_object;

/// Stands in for the user where the model must speak first, or twice in a row.
const NUDGE: &str = "Continue.";
const NO_OUTPUT: &str = "(no output)";

pub(super) enum Turn<'a> {
    User(Parts<'a>),
    Assistant(AssistantTurn<'a>),
    Result { id: Cow<'a, str>, parts: Parts<'a>, failed: bool },
}

/// The text is empty only beside an image, and never blank.
pub(super) struct Parts<'a> {
    pub text: Cow<'a, str>,
    pub images: Vec<Image<'a>>,
}

pub(super) struct Image<'a> {
    pub media_type: &'a str,
    pub base64: String,
}

/// The text is empty only beside a call, and never blank.
pub(super) struct AssistantTurn<'a> {
    pub text: Cow<'a, str>,
    pub calls: Vec<WireCall<'a>>,
    opaque: Option<&'a Json>,
}

pub(super) struct WireCall<'a> {
    pub id: Cow<'a, str>,
    pub name: Cow<'a, str>,
    /// Always an object.
    pub arguments: Json,
}

/// An utterance's `opaque`: data that a server wants sent back, and which server that is.
#[derive(Serialize, Deserialize)]
pub(super) struct Opaque<T> {
    pub source: String,
    pub data: T,
}

impl AssistantTurn<'_> {
    /// The opaque data, if it came from `source`. A server would refuse another's data.
    pub fn opaque<T: DeserializeOwned>(&self, source: &str) -> Option<T> {
        let opaque: Opaque<T> = self.opaque?.read().ok()?;
        (opaque.source == source).then_some(opaque.data)
    }
}

/// The turns start with the user, do not end with the assistant, and never have the assistant speak twice in
/// a row. With `plain_ids`, call ids are limited to the characters of tool names.
pub(super) fn turns<'a>(call: &'a Call<'a>, plain_ids: bool) -> Vec<Turn<'a>> {
    let mut writer = Writer { call, plain_ids, wire_ids: HashMap::new(), taken: HashSet::new() };
    let mut turns = Vec::with_capacity(call.context.cells.len() + 1);
    for turn in call.context.cells.iter().filter_map(|cell| writer.turn(cell)) {
        if matches!(turn, Turn::Assistant(_)) {
            nudge(&mut turns);
        }
        turns.push(turn);
    }
    nudge(&mut turns);
    turns
}

fn nudge(turns: &mut Vec<Turn<'_>>) {
    if matches!(turns.last(), None | Some(Turn::Assistant(_))) {
        turns.push(Turn::User(Parts { text: NUDGE.into(), images: Vec::new() }));
    }
}

struct Writer<'a> {
    call: &'a Call<'a>,
    plain_ids: bool,
    /// For each id in the cells, the one that its latest call was sent with.
    wire_ids: HashMap<&'a str, Cow<'a, str>>,
    taken: HashSet<Cow<'a, str>>,
}

impl<'a> Writer<'a> {
    fn turn(&mut self, cell: &'a Cell) -> Option<Turn<'a>> {
        let user = |parts: Parts<'a>| (!parts.is_empty()).then_some(Turn::User(parts));
        match cell {
            Cell::User(content) => user(self.parts(content, |_| true)),
            Cell::Card(text) => user(Parts { text: unless_blank(text), images: Vec::new() }),
            Cell::Assistant(said) => self.assistant(said),
            Cell::ToolResult(result) => Some(self.result(result)),
            Cell::Notice(_) => None,
        }
    }

    /// Some servers refuse calls and results in a request that offers no tools.
    fn calls_as_text(&self) -> bool {
        self.call.tools.is_empty()
    }

    fn assistant(&mut self, utterance: &'a Utterance) -> Option<Turn<'a>> {
        let (text, opaque) = (unless_blank(&utterance.text), utterance.opaque.as_ref());
        let mut said = AssistantTurn { text, calls: Vec::new(), opaque };
        for call in &utterance.calls {
            if self.calls_as_text() {
                let line = format!("[call {}: {} {}]", call.id, call.name, call.arguments);
                add_line(said.text.to_mut(), &line);
                said.opaque = None;
            } else {
                said.calls.push(self.wire_call(call));
            }
        }
        (!said.text.is_empty() || !said.calls.is_empty()).then_some(Turn::Assistant(said))
    }

    fn wire_call(&mut self, call: &'a ToolCall) -> WireCall<'a> {
        let mut id = if self.plain_ids { plain_name(&call.id) } else { call.id.as_str().into() };
        while id.is_empty() || !self.taken.insert(id.clone()) {
            id = stand_in_id(&format!("{id} {}", self.taken.len())).into();
        }
        self.wire_ids.insert(&call.id, id.clone());
        let arguments = if is_object(&call.arguments) {
            call.arguments.clone()
        } else {
            Json::of(&Fields::from([("input".to_owned(), call.arguments.clone())]))
        };
        WireCall { id, name: plain_name(&call.name), arguments }
    }

    fn result(&self, result: &'a ToolResult) -> Turn<'a> {
        // The marker in a capped result already names its text attachment.
        let mut parts = self.parts(&result.content, Attachment::is_image);
        if parts.is_empty() {
            parts.text = NO_OUTPUT.into();
        }
        if self.calls_as_text() {
            let outcome = if result.failed { "failure" } else { "result" };
            parts.text = format!("[{outcome} of call {}]\n{}", result.call_id, parts.text).into();
            return Turn::User(parts);
        }
        let id = self.wire_ids.get(result.call_id.as_str()).cloned();
        Turn::Result { id: id.unwrap_or(result.call_id.as_str().into()), parts, failed: result.failed }
    }

    /// An attachment that cannot be shown becomes a line of text, if it is `worth_a_line`.
    fn parts(&self, content: &'a Content, worth_a_line: fn(&Attachment) -> bool) -> Parts<'a> {
        let mut parts = Parts { text: unless_blank(&content.text), images: Vec::new() };
        for attachment in &content.attachments {
            if let Some(image) = self.image(attachment) {
                parts.images.push(image);
            } else if worth_a_line(attachment) {
                let Attachment { media_type, digest, .. } = attachment;
                let can_recall = self.call.tools.iter().any(|tool| tool.name == "recall");
                let hint = if can_recall { "; if it is text, `recall` reads it" } else { "" };
                let line = format!("[attachment: {media_type}, digest {digest}{hint}]");
                add_line(parts.text.to_mut(), &line);
            }
        }
        parts
    }

    /// The context's images have been fitted to the provider already.
    fn image(&self, attachment: &'a Attachment) -> Option<Image<'a>> {
        let bytes = attachment.is_image().then(|| (self.call.context.blob)(&attachment.digest))??;
        Some(Image { media_type: &attachment.media_type, base64: BASE64_STANDARD.encode(bytes) })
    }
}

impl Parts<'_> {
    fn is_empty(&self) -> bool {
        self.text.is_empty() && self.images.is_empty()
    }
}

/// `name`, or a stand-in for it if it has characters or a length that providers refuse.
pub(super) fn plain_name(name: &str) -> Cow<'_, str> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    if !name.is_empty() && is_tool_name(name) {
        return name.into();
    }
    let readable: String = name.chars().take(48).map(|c| if is_plain(c) { c } else { '_' }).collect();
    format!("{readable}_{:.8}", digest(name.as_bytes())).into()
}

/// A call id that every provider takes. The same `seed` gives the same id.
pub(super) fn stand_in_id(seed: &str) -> String {
    format!("call_{:.24}", digest(seed.as_bytes()))
}

fn unless_blank(text: &str) -> Cow<'_, str> {
    if text.trim().is_empty() { "" } else { text }.into()
}

pub(super) fn add_line(text: &mut String, line: &str) {
    if !text.is_empty() {
        text.push('\n');
    }
    text.push_str(line);
}
