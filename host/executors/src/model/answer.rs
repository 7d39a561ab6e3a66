//! Checks a model's answer and turns it into the work's seal.

use std::collections::HashSet;

use flatrun_kernel::attempt::{Attempt, kind};
use flatrun_kernel::cell::Cell;
use flatrun_kernel::json::Json;
use flatrun_kernel::limits;
use flatrun_kernel::names::check_name;
use serde::Serialize;

use super::Fallible;
use super::call::{Call, Fields, tokens_in};
use super::output::{self, Checked};
use super::prompt::{plain_name, stand_in_id};
use super::usage::{CallUsage, ReportedUsage};
use crate::input::is_object;

/// The most tool calls or other blocks in one answer.
const MAX_PIECES: usize = 1024;

/// An answer as the provider gave it, before it is checked.
pub(super) struct Completion {
    pub text: String,
    pub calls: Vec<RawCall>,
    pub opaque: Option<Json>,
    pub finish: Finish,
    pub usage: ReportedUsage,
}

#[derive(Default)]
pub(super) struct RawCall {
    pub id: String,
    pub name: String,
    /// This should be JSON, but has not been checked.
    pub arguments: String,
}

#[derive(PartialEq)]
pub(super) enum Finish {
    /// The answer is whole, with or without tool calls. Servers mix up those two finish reasons.
    Complete,
    Length,
    /// With the provider's explanation, which may be empty.
    Refusal(String),
    /// The answer ran into the end of the context window.
    WindowFull,
    Other(String),
}

#[derive(Serialize)]
struct ModelSeal<'a> {
    text: &'a str,
    calls: Vec<SealedCall<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    opaque: Option<&'a Json>,
    finish: &'a str,
    /// The provider's explanation of a refusal, if it gave one.
    #[serde(skip_serializing_if = "str::is_empty")]
    refusal: &'a str,
    #[serde(flatten)]
    output: Checked,
    #[serde(flatten)]
    spent: CallUsage,
}

#[derive(Serialize)]
struct SealedCall<'a> {
    id: String,
    name: &'a str,
    arguments: Json,
    #[serde(skip_serializing_if = "Option::is_none")]
    invalid: Option<String>,
}

impl Completion {
    pub fn seal(&self, call: &Call<'_>) -> Fallible<Json> {
        self.check_window(call)?;
        let mut ids = HashSet::new();
        let calls = self.calls.iter().enumerate();
        let calls =
            calls.map(|(at, raw)| raw.seal(claim_id(&raw.id, &mut ids, call), self.why_not_run(at), call));
        let seal = Json::of(&ModelSeal {
            text: &self.text,
            calls: calls.collect(),
            opaque: self.opaque.as_ref(),
            finish: self.finish_name(),
            refusal: if let Finish::Refusal(why) = &self.finish { why } else { "" },
            output: output::check(self, call),
            spent: CallUsage::on(self, call),
        });
        if seal.as_str().len() > limits::VALUE {
            return Err(too_large(&format!("{} MiB", limits::VALUE >> 20)));
        }
        Ok(seal)
    }

    /// Fails an answer that the end of the window cut off, so that a fold makes room for it. Where
    /// the answer took more of the window than the prompt did, a fold would gain too little.
    fn check_window(&self, call: &Call<'_>) -> Fallible<()> {
        if !matches!(self.finish, Finish::Length | Finish::WindowFull) {
            return Ok(());
        }
        let input = self.usage.input_tokens.unwrap_or_else(|| call.estimated_tokens());
        let arguments: usize = self.calls.iter().map(|call| call.arguments.len()).sum();
        let output = self.usage.output_tokens.unwrap_or_else(|| tokens_in(self.text.len() + arguments));
        let (used, window) = (input.saturating_add(output), call.config.context_window);
        // Allow some slack. Servers stop a few tokens short of the window's end, and a limit that was halved
        // until it fitted can leave as many tokens unused as it allows.
        let unused = if call.is_under_limit(output) { output } else { 0 }.max(window / 100);
        let full = self.finish == Finish::WindowFull || used.saturating_add(unused) >= window;
        if full && input > output {
            let why = format!("the window was full after {input} tokens of prompt and {output} of answer");
            return Err(Attempt::failed(kind::CONTEXT_OVERFLOW, why));
        }
        Ok(())
    }

    /// Why the call at `position` must not run, if the finish reason rules it out.
    fn why_not_run(&self, position: usize) -> Option<String> {
        match &self.finish {
            Finish::Complete => None,
            // Some servers close the JSON of a call that was cut off, so that it looks whole.
            Finish::Length | Finish::WindowFull => (position + 1 == self.calls.len())
                .then(|| "the answer was cut off before the arguments were complete".to_owned()),
            Finish::Refusal(_) => Some("the answer ended in a refusal, so its calls are not run".to_owned()),
            Finish::Other(why) => Some(format!("the answer ended with {why:?}, so its calls are not run")),
        }
    }

    fn finish_name(&self) -> &str {
        match &self.finish {
            Finish::Complete if self.calls.is_empty() => "stop",
            Finish::Complete => "tool-calls",
            Finish::Length | Finish::WindowFull => "length",
            Finish::Refusal(_) => "refusal",
            Finish::Other(reason) => reason,
        }
    }
}

impl RawCall {
    fn seal<'a>(&'a self, id: String, not_run: Option<String>, call: &Call<'a>) -> SealedCall<'a> {
        let tool =
            call.tools.iter().find(|tool| tool.name == self.name || plain_name(&tool.name) == self.name);
        let (arguments, invalid) = match self.read_arguments() {
            Ok(arguments) => (arguments, not_run),
            Err(why) => (no_arguments(), not_run.or(Some(why))),
        };
        match tool {
            Some(tool) => SealedCall { id, name: &tool.name, arguments, invalid },
            None => {
                let invalid = Some(format!("there is no tool named {:?}", self.name));
                SealedCall { id, name: &self.name, arguments, invalid }
            }
        }
    }

    pub fn read_arguments(&self) -> Result<Json, String> {
        match Json::parse(&self.arguments) {
            Ok(arguments) if is_object(&arguments) => Ok(arguments),
            Ok(_) => Err("the arguments are not a JSON object".to_owned()),
            Err(_) if self.arguments.trim().is_empty() => Ok(no_arguments()),
            Err(error) => Err(format!("the arguments could not be read: {error}")),
        }
    }
}

fn no_arguments() -> Json {
    Json::of(&Fields::new())
}

/// Returns `wanted`, or a stand-in if that is invalid or is in `given` or the context, and adds it to `given`.
fn claim_id(wanted: &str, given: &mut HashSet<String>, call: &Call<'_>) -> String {
    // Check the text too, since a call that a fold has shortened remains as a line of text with its id.
    let is_in_context = |id: &str| {
        call.context.cells.iter().any(|cell| match cell {
            Cell::Assistant(said) => said.calls.iter().any(|call| call.id == id) || said.text.contains(id),
            _ => false,
        })
    };
    let mut id = wanted.to_owned();
    while check_name("an id", &id).is_err() || given.contains(&id) || is_in_context(&id) {
        id = stand_in_id(&format!("{} {} {id}", call.cx.key, given.len()));
    }
    given.insert(id.clone());
    id
}

/// Fails if `pieces` has no room for another.
pub(super) fn check_room<T>(pieces: &[T]) -> Fallible<()> {
    if pieces.len() < MAX_PIECES { Ok(()) } else { Err(too_large(&format!("{MAX_PIECES} calls or blocks"))) }
}

pub(super) fn too_large(limit: &str) -> Attempt {
    Attempt::failed(kind::TOO_LARGE, format!("the model's answer passed the limit of {limit}"))
}
