//! One output item of an answer, as much of it as has come.

use serde_json::{Map, Value, json};

use super::BLANK_LINE;
use crate::model::answer::RawCall;
use crate::model::lenient::{arguments_of, items, text_of};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Message,
    Reasoning,
    Call,
}

pub(super) struct Item {
    pub kind: Kind,
    index: Option<u64>,
    /// The item as the server last sent it. An empty field does not replace a full one.
    json: Value,
    /// The message, the readable reasoning or the arguments, so far.
    pub text: String,
    pub refusal: Option<String>,
    /// Which part of the reasoning the last delta belonged to.
    pub part: Option<u64>,
    pub done: bool,
    /// Whether it has been found in the last event's list.
    pub listed: bool,
}

impl Kind {
    /// Other items come from tools that the server runs itself, and no request offers those.
    pub fn of(json: &Value) -> Option<Self> {
        match text_of(&json["type"]) {
            "message" => Some(Self::Message),
            "reasoning" => Some(Self::Reasoning),
            "function_call" => Some(Self::Call),
            _ => None,
        }
    }

    /// What [`Item::text`] is for a whole item.
    pub fn text_in(self, json: &Value) -> String {
        let texts = |list| items(list).filter_map(|part| part["text"].as_str());
        match self {
            Self::Message => texts(&json["content"]).chain(json["content"].as_str()).collect(),
            Self::Reasoning => {
                let list = if is_empty(&json["content"]) { &json["summary"] } else { &json["content"] };
                texts(list).collect::<Vec<_>>().join(BLANK_LINE)
            }
            Self::Call => arguments_of(&json["arguments"]).into_owned(),
        }
    }
}

impl Item {
    pub fn new(kind: Kind, index: Option<u64>) -> Self {
        let (json, text) = (json!({}), String::new());
        Self { kind, index, json, text, refusal: None, part: None, done: false, listed: false }
    }

    pub fn update(&mut self, json: &Value) {
        for (name, value) in json.as_object().into_iter().flatten().filter(|(_, value)| !is_empty(value)) {
            self.json[name] = value.clone();
        }
    }

    pub fn id(&self) -> &str {
        text_of(&self.json["id"])
    }

    pub fn has_id(&self, id: &str) -> bool {
        !id.is_empty() && (self.id() == id || self.json["call_id"] == id)
    }

    pub fn has_id_of(&self, json: &Value) -> bool {
        self.has_id(text_of(&json["id"])) || self.has_id(text_of(&json["call_id"]))
    }

    pub fn is_at(&self, index: Option<u64>) -> bool {
        index.is_some() && self.index == index
    }

    /// Whether a whole item is this one again. Some servers give all their calls one id.
    pub fn is_repeated_by(&self, json: &Value, index: Option<u64>) -> bool {
        self.has_id_of(json) && self.index == index && self.text == self.kind.text_in(json)
    }

    pub fn phase(&self) -> Option<&str> {
        self.json["phase"].as_str()
    }

    pub fn is_encrypted(&self) -> bool {
        !is_empty(&self.json["encrypted_content"])
    }

    pub fn call(&self) -> RawCall {
        // Some servers give the arguments as they announce the call, and never again.
        let arguments = if self.text.is_empty() { Kind::Call.text_in(&self.json) } else { self.text.clone() };
        let id = text_of(&self.json["call_id"]).to_owned();
        RawCall { id, name: text_of(&self.json["name"]).to_owned(), arguments }
    }

    /// The reasoning item to send back, if it has content. The server would try to look up one with only an
    /// id, and it has stored nothing.
    pub fn reasoning(&self) -> Option<Value> {
        let is_whole = self.done && (self.is_encrypted() || !is_empty(&self.json["content"]));
        let mut fields: Map<_, _> = self.json.as_object().filter(|_| is_whole)?.clone();
        // Some servers refuse the status that they gave, and all insist on a summary.
        fields.remove("status");
        fields.entry("summary").or_insert_with(|| json!([]));
        Some(fields.into())
    }
}

fn is_empty(field: &Value) -> bool {
    field.is_null() || field == "" || field.as_array().is_some_and(Vec::is_empty)
}
