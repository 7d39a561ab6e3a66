//! The executor against a strict server on loopback, in every wire format.

mod anthropic;
mod binding;
mod bodies;
mod calls;
mod causes;
mod endings;
mod fallback;
mod faults;
mod fuzz;
mod images;
mod output;
#[path = "../../../../../tests/support/provider/mod.rs"]
mod provider;
#[path = "../../../../../tests/support/provider/tests/mod.rs"]
mod provider_rules;
mod reasoning;
mod requests;
mod responses;
mod script;
mod streams;
mod tools;
mod usage;
#[path = "../../../../../tests/vendors/answers.rs"]
mod vendors;

use std::collections::BTreeMap;
use std::sync::Arc;

use flatrun_config::secrets::Secrets;
use flatrun_config::{self as config, ModelConfig};
use flatrun_kernel::attempt::Attempt;
use flatrun_kernel::json::Json;
use parking_lot::Mutex;
use serde_json::{Value, json};

use self::provider::{Answer, Format, Provider, Refusal, Request, Role};
use super::{ModelContext, Models};
use crate::backend::{AttemptContext, ExecutorBackend, ToolSpec};
use crate::fixture::{assert_failed, ok, record};

const FORMATS: [Format; 3] = [Format::OpenAi, Format::Anthropic, Format::Responses];

/// One piece of model work, and what it has streamed.
#[derive(Clone, Default)]
struct Work {
    input: Value,
    cells: Vec<Value>,
    tools: Vec<&'static str>,

    /// By digest. Any other digest but `gone` is [`png_of`] it.
    blobs: BTreeMap<String, Vec<u8>>,

    key: &'static str,
    calls_before: u64,
    own_cells: bool,
    shown: Arc<Mutex<Vec<String>>>,
    thought: Arc<Mutex<Vec<String>>>,
}

impl Work {
    fn new(cells: impl Into<Vec<Value>>) -> Self {
        Self {
            input: json!({}),
            cells: cells.into(),
            tools: vec!["read", "write"],
            key: "0",
            ..Self::default()
        }
    }

    fn hello() -> Self {
        Self::new([user("Hello")])
    }

    fn with(input: Value) -> Self {
        Self { input, ..Self::hello() }
    }

    fn with_options(options: Value) -> Self {
        Self::with(json!({"options": options}))
    }

    async fn on(&self, models: &Models) -> Attempt {
        models.run(self.cx()).await
    }

    fn cx(&self) -> AttemptContext {
        let tool = |name: &&str| ToolSpec {
            name: (*name).to_owned(),
            description: String::new(),
            parameters: json!({"type": "object", "properties": {}}).into(),
        };
        let blobs = self.blobs.clone();
        let context = ModelContext {
            cells: Json::of(&self.cells).read().unwrap(),
            tools: self.tools.iter().map(tool).collect(),

            calls_before: self.calls_before,
            own_cells: self.own_cells,
            blob: Arc::new(move |digest| {
                blobs.get(digest).cloned().or_else(|| (digest != "gone").then(|| png_of(digest)))
            }),
            ..ModelContext::default()
        };
        let (shown, thought) = (self.shown.clone(), self.thought.clone());
        AttemptContext {
            key: self.key.repeat(32),
            progress: Arc::new(move |text| shown.lock().push(text.to_owned())),
            reasoning: Arc::new(move |text| thought.lock().push(text.to_owned())),
            ..model_cx(self.input.clone(), context)
        }
    }

    async fn given(&self, format: Format, answer: Answer) -> Attempt {
        let provider = always(answer);
        self.on(&models(config(format, &provider))).await
    }

    async fn request(&self, format: Format) -> Request {
        accepted(format, self.cx()).await
    }

    /// Calls the model, and appends its seal.
    async fn round(&mut self, models: &Models) {
        self.append(&ok(self.on(models).await));
    }

    /// Appends a seal as an agent does, with a result for each call.
    fn append(&mut self, seal: &Value) {
        let said = seal.as_object().unwrap().iter().filter(|(name, _)| *name != "finish" && *name != "usage");
        self.cells.push(json!({"assistant": said.collect::<BTreeMap<_, _>>()}));
        let calls = seal["calls"].as_array().unwrap();
        self.cells.extend(calls.iter().map(|call| result(call["id"].as_str().unwrap(), "done")));
    }
}

/// How a plain greeting ends, given this answer.
async fn given(format: Format, answer: Answer) -> Attempt {
    Work::hello().given(format, answer).await
}

/// The request that this attempt makes, which the server must accept.
async fn accepted(format: Format, cx: AttemptContext) -> Request {
    let provider = always(Answer::text("Fine."));
    ok(models(config(format, &provider)).run(cx).await);
    provider.requests().remove(0)
}

fn model_cx(input: Value, context: ModelContext) -> AttemptContext {
    let cx = AttemptContext::unwatched("test", "model", input.into(), ".".into());
    AttemptContext { context: Some(context), ..cx }
}

fn hello_context() -> ModelContext {
    ModelContext { cells: Json::of(&[user("Hello")]).read().unwrap(), ..ModelContext::default() }
}

fn always(answer: Answer) -> Provider {
    Provider::start(move |_| answer.clone())
}

fn model_at(provider: config::Provider, url: Option<&str>) -> ModelConfig {
    let base_url = url.map(str::to_owned);
    ModelConfig { provider, base_url, context_window: 100_000, ..ModelConfig::default() }
}

fn anthropic() -> ModelConfig {
    model_at(config::Provider::Anthropic, None)
}

fn llama() -> ModelConfig {
    model_at(config::Provider::OpenAi, Some("http://127.0.0.1:8080/v1"))
}

fn config(format: Format, provider: &Provider) -> ModelConfig {
    let kind = match format {
        Format::OpenAi => config::Provider::OpenAi,
        Format::Anthropic => config::Provider::Anthropic,
        Format::Responses => config::Provider::Responses,
    };
    ModelConfig { name: Some("test-model".to_owned()), ..model_at(kind, Some(&provider.base_url())) }
}

fn models(default: ModelConfig) -> Models {
    Models::new(BTreeMap::from([(String::new(), default)]), Secrets::default())
}

/// A small PNG, whose width depends on the digest.
fn png_of(digest: &str) -> Vec<u8> {
    provider::picture(32 + digest.bytes().map(u32::from).sum::<u32>() % 256, 32, image::ImageFormat::Png)
}

fn user(text: &str) -> Value {
    json!({"user": {"text": text}})
}

fn said(text: &str) -> Value {
    json!({"assistant": {"text": text}})
}

fn called(ids: &[&str]) -> Value {
    let calls: Vec<_> = ids.iter().map(|id| json!({"id": id, "name": "read", "arguments": {}})).collect();
    json!({"assistant": {"text": "", "calls": calls}})
}

fn result(id: &str, text: &str) -> Value {
    json!({"tool-result": {"call_id": id, "content": {"text": text}}})
}

/// An answer that starts with these events, and then finishes in good order.
fn events(events: impl IntoIterator<Item = Value>) -> Answer {
    events.into_iter().fold(Answer::default(), |answer, event| answer.and_raw(format!("data: {event}\n\n")))
}

fn deltas(deltas: impl IntoIterator<Item = Value>) -> Answer {
    events(deltas.into_iter().map(|delta| json!({"choices": [{"delta": delta}]})))
}

/// Gives the wait that the attempt asks for.
#[track_caller]
fn assert_transient(attempt: Attempt, words: &str) -> Option<u64> {
    let Attempt::Transient { failure, wait_ms } = attempt else { panic!("not transient: {attempt:?}") };
    assert!(failure.message.contains(words), "expected {words}: {failure:?}");
    wait_ms
}
