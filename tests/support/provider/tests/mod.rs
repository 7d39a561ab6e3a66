//! The provider's own rules. Each is shown a request that it takes, and changes to it that it refuses.

mod content;
mod reasoning;

use serde_json::{Value, json};

use super::provider::Format::{Anthropic, OpenAi, Responses};
use super::provider::Refusal::*;
use super::provider::{Answer, Builder, Format, Provider, Refusal, picture};

const FORMATS: [Format; 3] = [OpenAi, Anthropic, Responses];

/// A provider, and a request for it.
struct Trial {
    provider: Provider,
    format: Format,
    body: Value,
    beta: &'static str,
}

impl Trial {
    fn new(format: Format) -> Self {
        Self::on(Provider::builder(), format, Answer::text("Fine."))
    }

    /// A question, a call and its result. The call is at index 1.
    fn on(builder: Builder, format: Format, answer: Answer) -> Self {
        let (user, id) = (json!({"role": "user", "content": "Go"}), "call12345");
        let schema = json!({"type": "object", "properties": {}});
        let mut body = match format {
            OpenAi => json!({
                "tools": [{"type": "function", "function": {"name": "read", "parameters": schema}}],
                "messages": [
                    user,
                    {"role": "assistant", "tool_calls": [{"id": id, "function": {"name": "read", "arguments": "{}"}}]},
                    {"role": "tool", "tool_call_id": id, "content": "done"},
                ],
            }),
            Anthropic => json!({
                "max_tokens": 2000,
                "tools": [{"name": "read", "input_schema": schema}],
                "messages": [
                    user,
                    {"role": "assistant", "content": [{"type": "tool_use", "id": id, "name": "read", "input": {}}]},
                    {"role": "user", "content": [{"type": "tool_result", "tool_use_id": id, "content": "done"}]},
                ],
            }),
            Responses => json!({
                "store": false,
                "tools": [{"type": "function", "name": "read", "parameters": schema}],
                "input": [
                    user,
                    {"type": "function_call", "call_id": id, "name": "read", "arguments": "{}"},
                    {"type": "function_call_output", "call_id": id, "output": "done"},
                ],
            }),
        };
        (body["model"], body["stream"]) = (json!("m"), json!(true));
        let provider = builder.wrong_on_purpose().start(move |_| answer.clone().whole());
        Self { provider, format, body, beta: "none" }
    }

    fn list(&self) -> &'static str {
        if self.format == Responses { "input" } else { "messages" }
    }

    /// Gives the status and the body.
    async fn send(&self, body: String) -> (u16, String) {
        let path = match self.format {
            OpenAi => "chat/completions",
            Anthropic => "messages",
            Responses => "responses",
        };
        let client = crate::web::client().tls_certs_only([]).build().unwrap();
        let request = client.post(format!("{}/{path}", self.provider.base_url())).body(body);
        let request = request.header("anthropic-version", "2023-06-01").header("anthropic-beta", self.beta);
        let response = request.send().await.unwrap();
        (response.status().as_u16(), response.text().await.unwrap())
    }

    fn changed(&self, change: impl FnOnce(&mut Value)) -> String {
        let mut body = self.body.clone();
        change(&mut body);
        body.to_string()
    }

    async fn takes(&self, change: impl FnOnce(&mut Value)) -> Value {
        let (status, answer) = self.send(self.changed(change)).await;
        assert_eq!(status, 200, "{:?}: {answer}", self.format);
        serde_json::from_str(&answer).unwrap()
    }

    async fn refuses(&self, kind: Refusal, words: &str, change: impl FnOnce(&mut Value)) -> u16 {
        self.refuses_text(kind, words, self.changed(change)).await
    }

    async fn refuses_text(&self, kind: Refusal, words: &str, body: String) -> u16 {
        let before = self.provider.refused(kind);
        let (status, answer) = self.send(body).await;
        let is_refused = self.provider.refused(kind) == before + 1 && answer.contains(words);
        assert!(is_refused, "{:?}: expected {kind:?} ({words}), got {status} {answer}", self.format);
        status
    }
}

fn list(value: &mut Value) -> &mut Vec<Value> {
    value.as_array_mut().unwrap()
}

#[tokio::test]
async fn calls_need_results_sound_arguments_and_ids_that_the_vendor_takes() {
    for (format, good, bad) in [
        (OpenAi, "a:".repeat(20), "a".repeat(41)),
        (Anthropic, "a".repeat(65), "read:0".to_owned()),
        (Responses, "a".repeat(64), "a".repeat(65)),
    ] {
        let trial = Trial::new(format);
        let (name, text) = (trial.list(), trial.body.to_string());
        trial.refuses(Unpaired, "call12345", |body| drop(list(&mut body[name]).pop())).await;
        trial.refuses(Unpaired, "tool", |body| drop(list(&mut body[name]).remove(1))).await;
        trial.refuses(Empty, "non-empty", |body| body[name][0]["content"] = json!(" ")).await;
        assert_eq!(trial.send(text.replace("call12345", &good)).await.0, 200);
        trial.refuses_text(BadId, "id", text.replace("call12345", &bad)).await;
        trial.refuses_text(BrokenText, "JSON", text.replace("Go", r"\ud83d")).await;
        trial.refuses_text(BrokenText, "JSON", text.replace("Go", r"\ude00")).await;
        assert_eq!(trial.send(text.replace("Go", r"\ud83d\ude00 \\ud83d")).await.0, 200);
        if format != Anthropic {
            trial.refuses_text(BadArguments, "object", text.replace(r#""{}""#, r#""{""#)).await;
            trial
                .refuses_text(BrokenText, "object", text.replace(r#""{}""#, r#""{\"a\":\"\\ud83d\"}""#))
                .await;
        }
    }
}

#[tokio::test]
async fn a_provider_holds_to_its_settings() {
    for format in FORMATS {
        let builder = Provider::builder().models(&["m"]).window(200).window_includes_output().max_output(500);
        let builder = builder.bytes_per_token(1).refuses(|request| request.text().contains("poison"));
        let mut trial = Trial::on(builder, format, Answer::text("Fine."));
        let (name, limit) =
            (trial.list(), if format == Responses { "max_output_tokens" } else { "max_tokens" });
        trial.body[limit] = json!(20);
        trial.takes(|_| {}).await;
        assert_eq!(trial.refuses(UnknownModel, "gone", |body| body["model"] = json!("gone")).await, 404);
        trial.refuses(Overflow, "", |body| body[name][0]["content"] = json!("a".repeat(200))).await;
        trial.refuses(Overflow, "context", |body| body[limit] = json!(199)).await;
        trial.refuses(MaxTokens, "500", |body| body[limit] = json!(501)).await;
        trial.refuses(MaxTokens, "minimum", |body| body[limit] = json!(0)).await;
        assert_eq!(trial.refuses(Content, "", |body| body[name][0]["content"] = json!("poison")).await, 400);
    }
}

#[tokio::test]
async fn chat_completions_holds_to_the_limits_of_current_models() {
    let mut trial = Trial::new(OpenAi);
    trial.takes(|body| body["model"] = json!("gpt-5.4")).await;
    trial.body["model"] = json!("gpt-6-sol");
    trial.refuses(WrongApi, "/v1/responses", |_| {}).await;
    trial.body["reasoning_effort"] = json!("none");
    trial.takes(|body| body["max_completion_tokens"] = json!(128_000)).await;
    trial.refuses(MaxTokens, "128000", |body| body["max_completion_tokens"] = json!(128_001)).await;
    trial.refuses(MaxTokens, "max_completion_tokens", |body| body["max_tokens"] = json!(100)).await;
}

#[tokio::test]
async fn mistral_has_rules_of_its_own() {
    let trial = Trial::on(Provider::builder().mistral(), OpenAi, Answer::text("Fine."));
    trial.takes(|_| {}).await;
    trial.refuses_text(BadId, "length of 9", trial.body.to_string().replace("call12345", "call_1234")).await;
    let user = json!({"role": "user", "content": "More"});
    trial.refuses(Malformed, "after role 'tool'", |body| list(&mut body["messages"]).push(user)).await;
    let add_reasoning = |body: &mut Value| body["messages"][1]["reasoning_content"] = json!("");
    assert_eq!(trial.refuses(Malformed, "extra_forbidden", add_reasoning).await, 422);
}

#[tokio::test]
async fn responses_keeps_no_state() {
    let trial = Trial::new(Responses);
    trial.refuses(Stateful, "false", |body| body["store"] = Value::Null).await;
    trial.refuses(Stateful, "resp_1", |body| body["previous_response_id"] = json!("resp_1")).await;
    for kind in ["item_reference", "reasoning"] {
        let item = json!({"type": kind, "id": "rs_1", "summary": []});
        assert_eq!(
            trial.refuses(Stateful, "not persisted", |body| list(&mut body["input"]).insert(1, item)).await,
            404
        );
    }
    trial.refuses(BadId, "begins with 'fc'", |body| body["input"][1]["id"] = json!("call_1")).await;
    trial
        .refuses(BadId, "Duplicate", |body| (1..3).for_each(|at| body["input"][at]["id"] = json!("fc_1")))
        .await;
    trial
        .refuses(Malformed, "input_text", |body| {
            body["input"][0]["content"] = json!([{"type": "text", "text": "Go"}])
        })
        .await;
}

#[tokio::test]
async fn anthropic_takes_four_cache_marks_and_32_megabytes() {
    let (mut trial, mark) = (Trial::new(Anthropic), json!({"type": "ephemeral"}));
    trial.body["system"] = json!(vec![json!({"type": "text", "text": "Hi", "cache_control": mark}); 4]);
    trial.takes(|_| {}).await;
    trial.refuses(CacheMarks, "Found 5", |body| body["cache_control"] = mark).await;
    assert_eq!(trial.refuses_text(TooLarge, "request_too_large", "x".repeat(32_000_001)).await, 413);
}
