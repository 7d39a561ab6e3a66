//! The chat completions format, as OpenAI and the servers that imitate it speak it.

mod calls;
pub(super) mod dialect;
mod reasoning;
pub(super) mod request;
mod requirements;

use std::ops::ControlFlow;

use flatrun_kernel::attempt::Attempt;
use flatrun_kernel::json::Json;
use serde_json::Value;

use self::calls::Calls;
use self::reasoning::OpaqueData;
use self::requirements::Requirement;
use super::Fallible;
use super::answer::{Completion, Finish};
use super::call::Call;
use super::classify::transient;
use super::lenient::{count_of, items, text_of};
use super::prompt::Opaque;
use super::remote::{Endpoint, WireFormat};
use super::usage::ReportedUsage;

#[derive(Default)]
pub(super) struct OpenAi {
    text: String,
    calls: Calls,
    kept: OpaqueData,

    refusal: String,
    finish: Option<Finish>,
    usage: ReportedUsage,
}

impl WireFormat for OpenAi {
    const NAME: &str = "openai";
    const COMPLETION_PATH: &str = "chat/completions";

    fn body(&mut self, call: &Call<'_>, endpoint: &Endpoint) -> Json {
        request::body(call, endpoint, &mut self.kept.demands)
    }

    fn adapt_to(&mut self, refusal: &Attempt) -> bool {
        Requirement::of(refusal).is_some_and(|requirement| self.kept.demands.insert(requirement))
    }

    fn read(&mut self, chunk: &Value, call: &Call<'_>) -> Fallible<ControlFlow<()>> {
        self.read_usage(&chunk["usage"]);
        if let Some(choice) = first_choice(chunk) {
            let delta = &choice["delta"];
            self.read_message(delta, call);
            items(&delta["tool_calls"]).try_for_each(|fragment| self.calls.read(fragment))?;
            // Some servers send a whole completion as the stream's one event.
            let has_begun = !self.text.is_empty() || !self.calls.is_empty();
            if delta.is_null() && choice["message"].is_object() && !has_begun {
                self.read_whole(chunk, call)?;
            }
            self.read_finish(text_of(&choice["finish_reason"]))?;
        }
        Ok(ControlFlow::Continue(()))
    }

    fn read_whole(&mut self, answer: &Value, call: &Call<'_>) -> Fallible<()> {
        let Some(choice) = first_choice(answer).filter(|choice| choice["message"].is_object()) else {
            return Ok(());
        };
        self.read_usage(&answer["usage"]);
        self.read_message(&choice["message"], call);
        items(&choice["message"]["tool_calls"]).try_for_each(|whole| self.calls.read_whole(whole))?;
        // A document that parses was not broken off, so it needs no finish reason.
        self.finish = Some(Finish::Complete);
        self.read_finish(text_of(&choice["finish_reason"]))
    }

    fn finish(self, call: &Call<'_>, endpoint: &Endpoint) -> Option<Completion> {
        let finish = self.finish?;
        let finish = if self.refusal.is_empty() { finish } else { Finish::Refusal(self.refusal) };
        let (calls, extras) = self.calls.finish();
        let kept = self.kept.finish(extras, call.config.name.clone());
        let opaque = kept.map(|data| Json::of(&Opaque { source: endpoint.source.clone(), data }));
        Some(Completion { text: self.text, calls, opaque, finish, usage: self.usage })
    }
}

impl OpenAi {
    /// Reads everything except the tool calls from a delta or a whole message.
    fn read_message(&mut self, message: &Value, call: &Call<'_>) {
        self.kept.read(message, call);
        self.refusal.push_str(text_of(&message["refusal"]));
        // Some servers send a list of typed parts in place of a string.
        let parts = items(&message["content"]).filter(|part| part["type"] == "text");
        for text in parts.map(|part| text_of(&part["text"])).chain(message["content"].as_str()) {
            self.text.push_str(text);
            call.show(text);
        }
    }

    fn read_finish(&mut self, reason: &str) -> Fallible<()> {
        // Gemini adds a detail, as in `content_filter: PROHIBITED_CONTENT`.
        let (name, detail) = reason.split_once(':').unwrap_or((reason, ""));
        self.finish = Some(match name.to_lowercase().as_str() {
            "" => return Ok(()),
            "stop" | "eos" | "eos_token" | "end_turn" | "stop_sequence" | "tool_calls" | "tool_call"
            | "tool_use" | "function_call" => Finish::Complete,
            "length" | "max_tokens" => Finish::Length,
            "model_length" | "model_context_window_exceeded" => Finish::WindowFull,
            "content_filter" | "refusal" | "safety" | "sensitive" => {
                Finish::Refusal(detail.trim().to_owned())
            }
            "error" | "abort" | "network_error" | "insufficient_system_resource" => {
                return Err(transient(format!("the server gave up on its answer: {reason}")));
            }
            _ => Finish::Other(reason.to_owned()),
        });
        Ok(())
    }

    fn read_usage(&mut self, usage: &Value) {
        let details = &usage["prompt_tokens_details"];
        let cached = count_of(&details["cached_tokens"]);
        self.usage = ReportedUsage {
            input_tokens: count_of(&usage["prompt_tokens"]).or(self.usage.input_tokens),
            output_tokens: count_of(&usage["completion_tokens"]).or(self.usage.output_tokens),
            cached_tokens: cached
                .or(count_of(&usage["prompt_cache_hit_tokens"]))
                .or(self.usage.cached_tokens),
            cache_write_tokens: count_of(&details["cache_write_tokens"]).or(self.usage.cache_write_tokens),
        };
    }
}

fn first_choice(answer: &Value) -> Option<&Value> {
    items(&answer["choices"]).find(|choice| count_of(&choice["index"]).is_none())
}
