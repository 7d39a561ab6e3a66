//! OpenAI's Responses format. The server stores nothing, so each request holds the whole context.

mod extras;
mod fields;
mod item;
mod output;
mod request;

use std::ops::ControlFlow;

use flatrun_kernel::attempt::Attempt;
use flatrun_kernel::json::Json;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use self::extras::Extras;
use self::output::Output;
use super::Fallible;
use super::answer::{Completion, Finish};
use super::call::Call;
use super::classify::transient;
use super::lenient::{count_of, text_of};
use super::omissions::model_digest;
use super::prompt::{self, Opaque, Turn};
use super::remote::{Endpoint, WireFormat};
use super::usage::ReportedUsage;

/// Comes between two messages of one answer whose phases differ, and between two parts of reasoning.
const BLANK_LINE: &str = "\n\n";

#[derive(Default)]
pub(super) struct Responses {
    /// What the request asks for beside the answer. It is `None` until the request is built.
    extras: Option<Extras>,
    output: Output,
    /// Set by the last event.
    end: Option<(Finish, ReportedUsage)>,
}

/// This format's opaque data.
#[derive(Default, Serialize, Deserialize)]
struct OpaqueData {
    /// The digest of the model that wrote the reasoning. Only that model can read it.
    reader: String,
    /// What to ask for from now on, if the server refused the usual extras.
    #[serde(skip_serializing_if = "Option::is_none")]
    extras: Option<Extras>,
    slots: Vec<Slot>,
}

/// One output item. The text of messages and the calls are in the utterance.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Slot {
    Reasoning(Value),
    Message { id: String, phase: Option<String>, text: Text },
    Call { id: String },
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Text {
    /// The next this many bytes of the utterance's text.
    Bytes(usize),
    /// The same, after a [`BLANK_LINE`] that the model did not write.
    BytesAfterBlankLine(usize),
    /// Text that the utterance does not hold.
    Omitted(String),
}

impl WireFormat for Responses {
    const NAME: &str = "responses";
    const COMPLETION_PATH: &str = "responses";

    fn check(call: &Call<'_>, endpoint: &Endpoint) -> Fallible<()> {
        fields::check(&call.options, endpoint.host())
    }

    fn body(&mut self, call: &Call<'_>, endpoint: &Endpoint) -> Json {
        let turns = prompt::turns(call, false);
        let extras = self.extras.get_or_insert_with(|| {
            last_extras(&turns, &endpoint.source, &model_digest(call.config))
                .unwrap_or_else(|| usual_extras(call))
        });
        request::body(call, endpoint, turns, *extras)
    }

    fn adapt_to(&mut self, refusal: &Attempt) -> bool {
        let fewer = self.extras.and_then(|extras| extras.without(refusal));
        self.extras = fewer.or(self.extras);
        fewer.is_some()
    }

    fn read(&mut self, event: &Value, call: &Call<'_>) -> Fallible<ControlFlow<()>> {
        match text_of(&event["type"]).strip_prefix("response.").unwrap_or_default() {
            // OpenRouter ends with `done`.
            ending @ ("completed" | "incomplete" | "failed" | "cancelled" | "done") => {
                self.read_end(&event["response"], ending, call)?;
                Ok(ControlFlow::Break(()))
            }
            name => self.output.read(name, event, call).map(ControlFlow::Continue),
        }
    }

    fn read_whole(&mut self, answer: &Value, call: &Call<'_>) -> Fallible<()> {
        if answer["output"].is_array() { self.read_end(answer, "completed", call) } else { Ok(()) }
    }

    fn finish(self, call: &Call<'_>, endpoint: &Endpoint) -> Option<Completion> {
        let (finish, usage) = self.end?;
        // If the reply will be read as JSON, remarks that come before it are no part of it.
        let answer = self.output.finish(call.output_schema.is_some());
        let worth_keeping =
            |slot: &Slot| matches!(slot, Slot::Reasoning(_) | Slot::Message { phase: Some(_), .. });
        let extras = self.extras.filter(|extras| *extras != usual_extras(call));
        let data = OpaqueData { reader: model_digest(call.config), extras, slots: answer.slots };
        let opaque = (data.extras.is_some() || data.slots.iter().any(worth_keeping))
            .then(|| Json::of(&Opaque { source: endpoint.source.clone(), data }));
        let finish = answer.refusal.map_or(finish, Finish::Refusal);
        Some(Completion { text: answer.text, calls: answer.calls, opaque, finish, usage })
    }
}

impl Responses {
    /// `ending` is the status that the event's type stands for.
    fn read_end(&mut self, response: &Value, ending: &str, call: &Call<'_>) -> Fallible<()> {
        let usage = read_usage(&response["usage"]);
        let status = response["status"].as_str().filter(|_| matches!(ending, "completed" | "done"));
        let finish = match status.unwrap_or(ending) {
            "incomplete" => match text_of(&response["incomplete_details"]["reason"]) {
                "max_output_tokens" | "max_tokens" | "length" | "" => Finish::Length,
                "content_filter" => Finish::Refusal(String::new()),
                other => Finish::Other(other.to_owned()),
            },
            status @ ("failed" | "cancelled" | "queued" | "in_progress") => {
                return Err(transient(format!("the server gave up on its answer: {status}")));
            }
            // llama.cpp calls an answer complete though the limit cut it off.
            _ if fields::output_limit(call).is_some_and(|limit| usage.output_tokens == Some(limit)) => {
                Finish::Length
            }
            _ => Finish::Complete,
        };
        self.output.read_list(&response["output"], call)?;
        self.end = Some((finish, usage));
        Ok(())
    }
}

fn usual_extras(call: &Call<'_>) -> Extras {
    Extras::usual(call.config.name.as_deref().unwrap_or_default())
}

/// The extras that this model's last answer recorded.
fn last_extras(turns: &[Turn<'_>], source: &str, reader: &str) -> Option<Extras> {
    let mut kept = turns.iter().rev().filter_map(|turn| match turn {
        Turn::Assistant(said) => said.opaque::<OpaqueData>(source),
        _ => None,
    });
    kept.find(|kept| kept.reader == reader)?.extras
}

fn read_usage(usage: &Value) -> ReportedUsage {
    let details = &usage["input_tokens_details"];
    ReportedUsage {
        input_tokens: count_of(&usage["input_tokens"]),
        output_tokens: count_of(&usage["output_tokens"]),
        cached_tokens: count_of(&details["cached_tokens"]),
        cache_write_tokens: count_of(&details["cache_write_tokens"]),
    }
}
