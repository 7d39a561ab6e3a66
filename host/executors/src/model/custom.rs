//! The `custom` provider: code that an embedder registers.

use std::collections::BTreeMap;
use std::sync::Arc;

use flatrun_kernel::attempt::Attempt;
use flatrun_kernel::cell::{Cell, ToolCall};
use flatrun_kernel::json::Json;
use futures_util::future::BoxFuture;

use super::Fallible;
use super::answer::{Completion, Finish, RawCall, check_room};
use super::call::Call;
use super::usage::ReportedUsage;
use crate::backend::ToolSpec;

pub type CustomProvider =
    Arc<dyn for<'a> Fn(ModelRequest<'a>) -> BoxFuture<'a, Fallible<ModelAnswer>> + Send + Sync>;
/// By the `name` that a model's table gives.
pub type CustomProviders = BTreeMap<String, CustomProvider>;

/// One call of a model, with the context that the host has prepared for it.
#[derive(Clone, Copy)]
pub struct ModelRequest<'a>(&'a Call<'a>);

impl<'a> ModelRequest<'a> {
    /// The system prompt.
    pub fn system(self) -> Option<&'a str> {
        self.0.system.as_deref()
    }

    /// The conversation. Every tool call has its result, and a card is text to pass on as the user's.
    pub fn cells(self) -> &'a [Cell] {
        &self.0.context.cells
    }

    /// The tools that the model may call.
    pub fn tools(self) -> &'a [ToolSpec] {
        self.0.tools
    }

    /// The JSON Schema that the reply must fit. The host checks that it does.
    pub fn output_schema(self) -> Option<&'a Json> {
        self.0.output_schema
    }

    /// The config's `options`, overridden by those of the work.
    pub fn options(self) -> &'a BTreeMap<String, Json> {
        &self.0.options
    }

    /// The config's `max_tokens`.
    pub fn max_tokens(self) -> Option<u64> {
        self.0.max_tokens()
    }

    /// The bytes of an attachment that a cell names.
    pub fn attachment(self, digest: &str) -> Option<Vec<u8>> {
        (self.0.context.blob)(digest)
    }

    /// The session that makes the call.
    pub fn session(self) -> &'a str {
        &self.0.cx.session
    }

    /// Who sent the message that led to the call.
    pub fn sender(self) -> &'a str {
        &self.0.cx.sender
    }

    /// Streams the next piece of the answer's text.
    pub fn show(self, text: &str) {
        self.0.show(text);
    }

    /// Streams the next piece of the model's reasoning.
    pub fn show_reasoning(self, text: &str) {
        self.0.show_reasoning(text);
    }
}

/// What a model answered.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct ModelAnswer {
    text: String,
    calls: Vec<ToolCall>,
    opaque: Option<Json>,
    usage: Option<(u64, u64)>,
    is_cut: bool,
    refusal: Option<String>,
}

impl ModelAnswer {
    /// An answer with this text, which is all of it and may be empty.
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    /// Adds a tool call. The host makes up an id if this one is empty or taken.
    pub fn call(mut self, id: &str, name: &str, arguments: impl Into<Json>) -> Self {
        self.calls.push(ToolCall { id: id.to_owned(), name: name.to_owned(), arguments: arguments.into() });
        self
    }

    /// The tokens that the call took. Without this, the host estimates them.
    pub fn usage(self, input_tokens: u64, output_tokens: u64) -> Self {
        Self { usage: Some((input_tokens, output_tokens)), ..self }
    }

    /// A value that later calls get back in this answer's cell, such as signed reasoning.
    pub fn opaque(self, opaque: impl Into<Json>) -> Self {
        Self { opaque: Some(opaque.into()), ..self }
    }

    /// The answer reached the limit on its length.
    pub fn cut_off(self) -> Self {
        Self { is_cut: true, ..self }
    }

    /// The model refused, with this explanation.
    pub fn refused(self, why: impl Into<String>) -> Self {
        Self { refusal: Some(why.into()), ..self }
    }
}

pub(super) async fn complete(providers: &CustomProviders, call: &Call<'_>) -> Fallible<Completion> {
    let name = call.config.name.as_deref().unwrap_or_default();
    // The work waits, since the program that has the provider may open the store next.
    let provider = providers.get(name).ok_or_else(|| Attempt::NeedAttach {
        model: call.model.map(str::to_owned),
        why: format!("this host has no model provider `{name}`, which `Builder::model_provider` adds"),
    })?;
    let ModelAnswer { text, calls, opaque, usage, is_cut, refusal } = provider(ModelRequest(call)).await?;
    check_room(calls.get(1..).unwrap_or_default())?;
    let calls =
        calls.into_iter().map(|it| RawCall { id: it.id, name: it.name, arguments: it.arguments.to_string() });
    let finish = refusal.map_or(if is_cut { Finish::Length } else { Finish::Complete }, Finish::Refusal);
    let (input_tokens, output_tokens) = usage.unzip();
    let usage = ReportedUsage { input_tokens, output_tokens, ..ReportedUsage::default() };
    Ok(Completion { text, calls: calls.collect(), opaque, finish, usage })
}
