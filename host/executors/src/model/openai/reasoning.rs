//! The reasoning of a chat completion, in each of the forms in which servers send it and want it back.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::requirements::Requirements;
use crate::model::call::Call;
use crate::model::lenient::{items, text_of};

/// This format's opaque data.
#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct OpaqueData {
    /// The data is sent back only to this model. Data that was stored without a model goes to any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    pub message: Reasoning,
    /// Mistral's parts, which go back in the message's content.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub thinking: Vec<Value>,
    /// The `extra_content` of each call, by position.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<Value>,
    /// Everything that the server has required in this session, so that no later request is refused for it
    /// again.
    #[serde(skip_serializing_if = "Requirements::is_empty")]
    pub demands: Requirements,
}

/// The fields of an assistant message that go back as they came.
#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Reasoning {
    /// This must be sent back even if it is empty.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reasoning_content: Option<String>,
    #[serde(skip_serializing_if = "String::is_empty")]
    reasoning: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    reasoning_details: Vec<Value>,
    #[serde(skip_serializing_if = "Value::is_null")]
    extra_content: Value,
}

impl OpaqueData {
    pub fn read(&mut self, delta: &Value, call: &Call<'_>) {
        self.message.read(delta, call);
        for part in items(&delta["content"]).filter(|part| part["type"] == "thinking") {
            self.read_thinking(part, call);
        }
    }

    /// Everything that was read, with the calls' `extras`. Returns `None` if there is nothing to send back.
    pub fn finish(mut self, extras: Vec<Value>, model: Option<String>) -> Option<Self> {
        if !extras.iter().all(Value::is_null) {
            self.calls = extras;
        }
        // If either of the other fields is present, `reasoning` only repeats it.
        let Reasoning { reasoning_content, reasoning, reasoning_details, .. } = &mut self.message;
        if !reasoning_details.is_empty() || reasoning_content.as_ref().is_some_and(|text| !text.is_empty()) {
            reasoning.clear();
        }
        (self != Self::default()).then_some(Self { model, ..self })
    }

    /// Each delta arrives as a separate part. They are sent back joined, up to the signature that covers
    /// them.
    fn read_thinking(&mut self, part: &Value, call: &Call<'_>) {
        let pieces = items(&part["thinking"]).map(|piece| text_of(&piece["text"]));
        let text: String = pieces.chain(part["thinking"].as_str()).collect();
        call.show_reasoning(&text);
        if !text.is_empty() && self.thinking.last().is_none_or(|block| !block["signature"].is_null()) {
            self.thinking.push(json!({"type": "thinking", "thinking": [{"type": "text", "text": ""}]}));
        }
        let signature = text_of(&part["signature"]);
        if self.thinking.is_empty() && !signature.is_empty() {
            self.thinking.push(json!({"type": "thinking", "thinking": []}));
        }
        let Some(block) = self.thinking.last_mut() else { return };
        if let Some(Value::String(so_far)) = block.pointer_mut("/thinking/0/text") {
            so_far.push_str(&text);
        }
        if !signature.is_empty() {
            block["signature"] = signature.into();
        }
    }
}

impl Reasoning {
    fn read(&mut self, delta: &Value, call: &Call<'_>) {
        let details = items(&delta["reasoning_details"]);
        let details: String =
            details.flat_map(|piece| [&piece["text"], &piece["summary"]]).map(text_of).collect();
        // A server that fills more than one of these says the same in each.
        let forms = [text_of(&delta["reasoning_content"]), text_of(&delta["reasoning"]), &details];
        call.show_reasoning(forms.into_iter().find(|text| !text.is_empty()).unwrap_or_default());

        if let Some(text) = delta["reasoning_content"].as_str() {
            self.reasoning_content.get_or_insert_default().push_str(text);
        }
        self.reasoning.push_str(text_of(&delta["reasoning"]));
        if !delta["extra_content"].is_null() {
            self.extra_content = delta["extra_content"].clone();
        }
        for piece in items(&delta["reasoning_details"]) {
            match self.reasoning_details.last_mut() {
                Some(block) if continues(block, piece) => join(block, piece),
                _ => self.reasoning_details.push(piece.clone()),
            }
        }
    }
}

/// Whether `piece` continues `block`. A signature covers a whole block and ends it, so the pieces must be
/// sent back joined.
fn continues(block: &Value, piece: &Value) -> bool {
    matches!(text_of(&piece["type"]), "reasoning.text" | "reasoning.summary")
        && block["type"] == piece["type"]
        && (piece["index"].is_null() || block["index"] == piece["index"])
        && text_of(&block["signature"]).is_empty()
}

fn join(block: &mut Value, piece: &Value) {
    for (name, value) in piece.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null()) {
        match &mut block[name] {
            Value::String(text) if name == "text" || name == "summary" => text.push_str(text_of(value)),
            field => *field = value.clone(),
        }
    }
}
