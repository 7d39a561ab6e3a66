//! What a proposal asks of models and tools, read from its effects alone.

use serde::Deserialize;

use crate::executor::Model;
use crate::{
    Attachment, Cell, Content, Effect, Event, Json, Proposal, Result, ToolCall, ToolResult, Utterance, Work,
    fault,
};

/// The name under which a child session runs a program of its own.
const CHILD_PROGRAM: &str = "program";
/// Work for these acts on nothing outside the session, or has a function of its own to check it.
const NOT_TOOLS: [&str; 5] = ["echo", "timer", "inbox", "ask", "model"];

/// What the host sends a reducer that has `screen = true`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum HostSignal {
    /// A tool has ended, and the proposal appends its result.
    #[non_exhaustive]
    ToolResult {
        /// The id of the tool's work.
        work: u64,
        /// The tool.
        executor: String,
        /// The call that it answers.
        call_id: String,
    },
    /// A model is answering, and the proposal appends its text so far.
    #[non_exhaustive]
    Draft {
        /// The id of the model call's work.
        work: u64,
    },
}

/// A tool's result, with the name of the tool.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct NamedResult {
    /// The call's id.
    pub call_id: String,
    /// It is known unless the mapper itself answers a call from an earlier run.
    pub tool: Option<String>,
    /// The text.
    pub text: String,
    /// Such as images.
    pub attachments: Vec<Attachment>,
    /// Whether the text says what went wrong.
    pub failed: bool,
}

/// The model and tool calls of any mapper's proposal, and what it adds to the conversation, in order.
#[derive(Clone, Debug)]
pub struct View<'a> {
    program: &'a str,
    effects: &'a [Effect],
    signal: Option<HostSignal>,
}

impl HostSignal {
    /// The event's payload, if it is one of these.
    pub fn of(event: &Event) -> Result<Option<Self>> {
        #[derive(Deserialize)]
        struct Ended {
            work: u64,
            executor: String,
            call_id: String,
        }
        #[derive(Deserialize)]
        struct Draft {
            work: u64,
        }

        let Event::Signal(signal) = event else { return Ok(None) };
        Ok(match (signal.source.as_str(), signal.name.as_str()) {
            ("host", "tool-result") => {
                let Ended { work, executor, call_id } = signal.payload.parse()?;
                Some(Self::ToolResult { work, executor, call_id })
            }
            ("host", "draft") => Some(Self::Draft { work: signal.payload.parse::<Draft>()?.work }),
            _ => None,
        })
    }
}

impl<'a> View<'a> {
    /// Of one of the proposals that came with `event`.
    pub fn new(event: &Event, proposal: &'a Proposal) -> Result<Self> {
        Ok(Self { program: &proposal.program, effects: proposal.effects(), signal: HostSignal::of(event)? })
    }

    /// The input of each piece of `model` work.
    pub fn model_calls(&self) -> Result<Vec<Model>> {
        self.work().filter(|work| work.executor == "model").map(model_call).collect()
    }

    /// The work that answers a call, and a child program's work for a tool, whose `id` is empty. `name` is
    /// its executor, and `arguments` is its input.
    pub fn tool_calls(&self) -> impl Iterator<Item = ToolCall> {
        self.work().filter_map(|work| self.tool_call(work))
    }

    /// The results that it appends.
    pub fn tool_results(&self) -> impl Iterator<Item = NamedResult> {
        self.cells().filter_map(|cell| match cell {
            Cell::ToolResult(result) => Some(self.named(result)),
            _ => None,
        })
    }

    /// The user cells that it appends.
    pub fn user_messages(&self) -> impl Iterator<Item = &'a Content> {
        self.cells().filter_map(|cell| match cell {
            Cell::User(content) => Some(content),
            _ => None,
        })
    }

    /// The text of each assistant cell that has any.
    pub fn assistant_texts(&self) -> impl Iterator<Item = &'a str> {
        self.utterances().map(|said| said.text.as_str()).filter(|text| !text.is_empty())
    }

    /// The last reply, which is the one that counts.
    pub fn reply(&self) -> Option<&'a Json> {
        self.effects.iter().rev().find_map(|effect| match effect {
            Effect::Reply(value) => Some(value),
            _ => None,
        })
    }

    /// A model may have written a child program, so its work is checked as the model's own calls are.
    pub(super) fn tool_call(&self, work: &Work) -> Option<ToolCall> {
        let is_programs_call = self.program == CHILD_PROGRAM && !NOT_TOOLS.contains(&work.executor.as_str());
        let id = work.call_id.clone().or_else(|| is_programs_call.then(String::new))?;
        Some(ToolCall { id, name: work.executor.clone(), arguments: work.input.clone() })
    }

    pub(super) fn named(&self, result: &ToolResult) -> NamedResult {
        let ToolResult { call_id, content: Content { text, attachments }, failed } = result.clone();
        let tool = match &self.signal {
            Some(HostSignal::ToolResult { executor, .. }) => Some(executor),
            _ => {
                let mut calls = self.utterances().flat_map(|said| &said.calls);
                calls.find(|call| call.id == call_id).map(|call| &call.name)
            }
        };
        NamedResult { tool: tool.cloned(), call_id, text, attachments, failed }
    }

    fn work(&self) -> impl Iterator<Item = &'a Work> {
        self.effects.iter().flat_map(|effect| match effect {
            Effect::Spawn(batch) => &batch.work[..],
            _ => &[],
        })
    }

    fn cells(&self) -> impl Iterator<Item = &'a Cell> {
        self.effects.iter().filter_map(|effect| match effect {
            Effect::Append(cell) => Some(cell),
            _ => None,
        })
    }

    fn utterances(&self) -> impl Iterator<Item = &'a Utterance> {
        self.cells().filter_map(|cell| match cell {
            Cell::Assistant(said) => Some(said),
            _ => None,
        })
    }
}

pub(super) fn model_call(work: &Work) -> Result<Model> {
    work.input.parse().or_else(|why| fault!("cannot read a model call: {why}"))
}
