//! The `model` executor.

use serde::{Deserialize, Serialize};

use crate::{Cell, Json, ToolCall, Utterance};

/// Calls a model, and seals with a [`Completion`].
///
/// Unless it has `cells`, the host adds the transcript and the tools that the program is allowed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Model {
    /// The system prompt.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub system: Option<String>,
    /// Tools that the program answers itself.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tools: Vec<Tool>,
    /// See [`Model::allow`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub allow: Option<Vec<String>>,
    /// Sent in place of the transcript.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cells: Option<Vec<Cell>>,
    /// One of the config's `[models]`, in place of the default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// An object that is merged into the provider's request.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub options: Option<Json>,
    /// See [`Model::output_schema`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output_schema: Option<Json>,
    /// How to work in the session's folder. See [`Model::workspace`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workspace: Option<String>,
}

/// A tool that the program offers the model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Tool {
    /// What the model calls it.
    pub name: String,
    /// When and how to use it.
    #[serde(default)]
    pub description: String,
    /// A JSON Schema of its arguments.
    pub parameters: Json,
    /// See [`Tool::needs`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub needs: Option<String>,
}

/// A model's reply.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Completion {
    /// The text.
    #[serde(default)]
    pub text: String,
    /// The tools that it wants used.
    #[serde(default)]
    pub calls: Vec<Call>,
    /// What the provider wants back unchanged.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub opaque: Option<Json>,
    /// `stop`, `tool-calls`, `length`, `refusal`, or the provider's own word.
    pub finish: String,
    /// The provider's explanation of a refusal, if it gave one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub refusal: Option<String>,
    /// The reply as a value, if it fits the call's [`Model::output_schema`].
    #[serde(default, deserialize_with = "crate::json::present", skip_serializing_if = "Option::is_none")]
    pub output: Option<Json>,
    /// Why the reply does not fit that schema. An answer with tool calls has neither this nor `output`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub invalid_output: Option<String>,
    /// The server's name for the configured model that answered.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// The tokens that it spent.
    #[serde(default)]
    pub usage: Usage,
    /// What those cost in US dollars, if the model has a price.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cost_usd: Option<f64>,
}

/// A tool call in a [`Completion`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Call {
    /// Pairs the call with its result.
    pub id: String,
    /// The tool's name.
    pub name: String,
    /// The tool's input.
    pub arguments: Json,
    /// Why it must not be run. Answer such a call with [`Cell::tool_error`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub invalid: Option<String>,
}

/// The tokens that one call spent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Usage {
    /// Read.
    pub input_tokens: u64,
    /// Written.
    pub output_tokens: u64,
    /// Read from the provider's cache.
    pub cached_tokens: u64,
    /// Written to the provider's cache.
    pub cache_write_tokens: u64,
}

impl Model {
    /// A call of the default model on the transcript.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the system prompt.
    pub fn system(self, system: impl Into<String>) -> Self {
        Self { system: Some(system.into()), ..self }
    }

    /// If the program may use `shell` or read the session's folder, the host adds `guidance` to the system
    /// prompt, and after it the folder, the system, the date, and the repository's instructions and skills.
    pub fn workspace(self, guidance: impl Into<String>) -> Self {
        Self { workspace: Some(guidance.into()), ..self }
    }

    /// Offers tools that the program answers itself.
    pub fn tools(self, tools: impl IntoIterator<Item = Tool>) -> Self {
        Self { tools: tools.into_iter().collect(), ..self }
    }

    /// Of the tools that the program is allowed, offers only those that match one of these patterns, such as
    /// `billing_*`. One of the program's own tools is matched by what it [needs](Tool::needs).
    pub fn allow(self, patterns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { allow: Some(patterns.into_iter().map(Into::into).collect()), ..self }
    }

    /// Sends these cells in place of the transcript and the allowed tools.
    pub fn cells(self, cells: impl IntoIterator<Item = Cell>) -> Self {
        Self { cells: Some(cells.into_iter().collect()), ..self }
    }

    /// Calls one of the config's `[models]`.
    pub fn model(self, name: impl Into<String>) -> Self {
        Self { model: Some(name.into()), ..self }
    }

    /// Merges an object into the provider's request.
    #[track_caller]
    pub fn options(self, options: impl Serialize) -> Self {
        Self { options: Some(Json::new(options)), ..self }
    }

    /// Asks for a reply that fits this JSON Schema. The host checks it: see [`Completion::output`].
    #[track_caller]
    pub fn output_schema(self, schema: impl Serialize) -> Self {
        Self { output_schema: Some(Json::new(schema)), ..self }
    }
}

impl Tool {
    /// A tool whose arguments follow the JSON Schema `parameters`.
    #[track_caller]
    pub fn new(name: impl Into<String>, description: impl Into<String>, parameters: impl Serialize) -> Self {
        let parameters = Json::new(parameters);
        Self { name: name.into(), description: description.into(), parameters, needs: None }
    }

    /// Offers it only if the program is allowed this executor.
    pub fn needs(self, executor: impl Into<String>) -> Self {
        Self { needs: Some(executor.into()), ..self }
    }
}

impl Completion {
    /// The assistant cell to append. The host refuses one with neither text nor calls.
    pub fn cell(&self) -> Cell {
        let calls = self.calls.iter().cloned();
        let calls = calls.map(|Call { id, name, arguments, .. }| ToolCall { id, name, arguments }).collect();
        Cell::Assistant(Utterance { text: self.text.clone(), calls, opaque: self.opaque.clone() })
    }
}
