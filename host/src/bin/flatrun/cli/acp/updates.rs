//! Turns a session's records and progress into `session/update` notifications.

use std::collections::HashMap;

use agent_client_protocol_schema::{
    ContentChunk, MessageId, SessionUpdate, ToolCallContent, ToolCallStatus, ToolCallUpdate,
    ToolCallUpdateFields,
};
use flatrun::journal::{Admitted, Cell, Deferral, Ending, Minted, Record, Seal, Utterance};
use flatrun::limits::TOOL_RESULT;
use flatrun::{Json, Status};
use serde::Serialize;
use serde_json::json;

use super::finish::Finish;
use super::params::ClientSupport;
use super::rpc::Peer;
use super::usage::Usage;
use super::{compaction, tools};
use crate::cli::output::text_of;

/// Work of these executors is not shown, unless it answers a tool call.
const HIDDEN_EXECUTORS: [&str; 4] = ["model", "echo", "timer", "inbox"];
/// How much of a running tool's output is shown. It is small because each update repeats all the earlier
/// output.
const MAX_PROGRESS_BYTES: usize = 8 * 1024;

pub(super) struct Updates {
    peer: Peer,
    session: String,
    support: ClientSupport,
    /// Messages from other senders that have not been delivered yet.
    inbox: HashMap<String, Admitted>,
    /// The client's id for each open tool call, by the provider's id. A provider may reuse its ids in a later
    /// round.
    calls: HashMap<String, String>,
    work: HashMap<u64, ShownWork>,
    /// The work that each open approval is holding back.
    approvals: HashMap<String, u64>,
    /// The diff of each open tool call, by the client's id.
    diffs: HashMap<String, Vec<ToolCallContent>>,
    speech: Speech,
    /// The usage that was last sent.
    usage: Option<Usage>,
    /// How the turn's last model call finished.
    pub finish: Finish,
}

/// What the agent is saying, and has said.
#[derive(Default)]
struct Speech {
    /// The id and text of the message being streamed.
    streamed: Option<(String, String)>,
    /// The id of the reasoning being streamed.
    thought: Option<String>,
    /// What the agent said last, so that a reply which repeats it is not shown twice.
    said: String,
    /// The turn's last notice, if the client got it as a message.
    noticed: String,
    lead: String,
    reply: Option<Json>,
    /// The explanation of the last model call's refusal, until it has been shown.
    refusal: Option<String>,
}

enum ShownWork {
    ModelCall,
    Tool { id: String, output: String, answers_call: bool },
}

impl Updates {
    pub fn new(peer: Peer, session: &str, support: ClientSupport) -> Self {
        let (inbox, calls, work, approvals, diffs, speech, usage, finish) = Default::default();
        let session = session.to_owned();
        Self { peer, session, support, inbox, calls, work, approvals, diffs, speech, usage, finish }
    }

    /// The tool call that an approval holds back.
    pub fn call_awaiting(&self, approval: &str) -> Option<&str> {
        match self.work.get(self.approvals.get(approval)?)? {
            ShownWork::Tool { id, .. } => Some(id),
            ShownWork::ModelCall => None,
        }
    }

    pub fn progress(&mut self, work: u64, text: &str) {
        match self.work.get_mut(&work) {
            Some(ShownWork::ModelCall) => {
                let (id, streamed) =
                    self.speech.streamed.get_or_insert_with(|| (flatrun::text::random_id(), String::new()));
                streamed.push_str(text);
                let id = id.clone();
                self.speech.thought = None;
                self.chunk(SessionUpdate::AgentMessageChunk, &id, text);
            }
            Some(ShownWork::Tool { id, output, .. }) if output.len() < MAX_PROGRESS_BYTES => {
                output.push_str(&text[..text.ceil_char_boundary(MAX_PROGRESS_BYTES - output.len())]);
                let (id, content) = (id.clone(), vec![tools::content(output)]);
                self.update_call(&id, ToolCallUpdateFields::new().content(content));
            }
            _ => {}
        }
    }

    pub fn reasoning(&mut self, work: u64, text: &str) {
        if let Some(ShownWork::ModelCall) = self.work.get(&work) {
            let id = self.speech.thought.get_or_insert_with(flatrun::text::random_id).clone();
            self.chunk(SessionUpdate::AgentThoughtChunk, &id, text);
        }
    }

    pub fn record(&mut self, record: Record) {
        match record {
            Record::MessageAdmitted(message) => drop(self.inbox.insert(message.id.clone(), message)),
            Record::MessageWithdrawn { id } | Record::MessageRejected { id, .. } => {
                drop(self.inbox.remove(&id))
            }
            Record::MessageDelivered { id, .. } => {
                (self.finish, self.speech.noticed) = Default::default();
                self.deliver(&id);
            }
            Record::TurnStarted { lead, .. } => {
                (self.speech.lead, self.speech.said, self.finish) = (lead, "".into(), Finish::default())
            }
            Record::Replied { program, reply } if program == self.speech.lead => {
                self.speech.reply = Some(reply)
            }
            Record::TurnEnded(terminal) => {
                // The prompt will end with a stop reason and not an error, so show the abort's reason as a
                // notice.
                if terminal.status == Ending::Aborted && self.finish.stop_reason().is_some() {
                    terminal.reason.iter().for_each(|reason| self.turn_notice(reason));
                }
                self.show_reply();
                self.speech.streamed = None;
                for abort in terminal.aborts {
                    self.notice(&format!("`{}` aborted: {}", abort.program, abort.reason));
                }
            }
            Record::CellAppended { index, cell, .. } => self.cell(index, cell),
            Record::WorkMinted(minted) => self.mint(minted),
            Record::WorkStarted { work, .. } => match self.work.get(&work) {
                Some(ShownWork::ModelCall) => (self.speech.streamed, self.speech.thought) = (None, None),
                Some(ShownWork::Tool { id, .. }) => {
                    self.update_call(id, ToolCallUpdateFields::new().status(ToolCallStatus::InProgress));
                }
                None => {}
            },
            Record::WorkDeferred { cause: Deferral::Failure, reason, .. } => {
                self.notice(&format!("Trying again after {reason}"));
            }
            Record::WorkSealed { work, seal, .. } => self.seal(work, seal),
            Record::FileChanging(change) => {
                if let Some(ShownWork::Tool { id, .. }) = self.work.get(&change.work) {
                    self.diffs.insert(id.clone(), tools::diff(&change.path, &change.diff));
                }
            }
            Record::ApprovalRequested { id, work, .. } => {
                self.approvals.insert(id, work);
            }
            Record::ApprovalDecided { id, .. } | Record::QuestionDropped { id, .. } => {
                self.approvals.remove(&id);
            }
            record if self.support.compaction => {
                compaction::update(record).into_iter().for_each(|update| self.send(update));
            }
            Record::CompactionCommitted { tokens_before, tokens_after, .. } => {
                self.notice(&format!("Folded the context from {tokens_before} to {tokens_after} tokens."));
            }
            _ => {}
        }
    }

    pub fn usage(&mut self, status: &Status) {
        let Some(usage) = Usage::of(status).filter(|usage| self.usage != Some(*usage)) else { return };
        self.send(usage.update());
        let was_partial = self.usage.replace(usage).is_some_and(Usage::cost_is_partial);
        // The protocol cannot mark a cost as partial, so that is said in words, once.
        if usage.cost_is_partial() && !was_partial {
            self.notice("The session's cost leaves out calls to a model that had no price.");
        }
    }

    /// Shows the program's reply and a refusal's explanation, unless the client has seen them already.
    pub fn show_reply(&mut self) {
        let reply = self.speech.reply.take().map(|reply| text_of(&reply)).unwrap_or_default();
        let refusal = self.speech.refusal.take();
        let Speech { streamed, said, noticed, .. } = &self.speech;
        let streamed = streamed.as_ref().map_or("", |(_, streamed)| streamed.trim());
        if !said.trim().ends_with(reply.trim()) && streamed != reply.trim() && *noticed != reply {
            self.say(&reply);
        }
        let shown = [reply.as_str(), said, noticed, streamed];
        match refusal.as_deref().map(str::trim) {
            Some("") if reply.trim().is_empty() => self.say("The model refused to answer."),
            Some(why) if !shown.iter().any(|text| text.contains(why)) => self.say(why),
            _ => {}
        }
    }

    pub fn say(&self, text: &str) {
        self.chunk(SessionUpdate::AgentMessageChunk, &flatrun::text::random_id(), text);
    }

    pub fn notice(&self, text: &str) {
        if self.support.notices {
            self.send(json!({ "sessionUpdate": "notice", "severity": "info", "title": text }));
        } else {
            self.say(&format!("\n\n{text}\n\n"));
        }
    }

    pub fn update_call(&self, id: &str, fields: ToolCallUpdateFields) {
        self.send(SessionUpdate::ToolCallUpdate(ToolCallUpdate::new(id.to_owned(), fields)));
    }

    /// `update` is a [`SessionUpdate`], or the JSON of one that the schema crate lacks.
    pub fn send(&self, update: impl Serialize) {
        self.peer.notify("session/update", json!({ "sessionId": self.session, "update": update }));
    }

    /// Shows a notice. If the client gets it as a message, it is remembered, so that a reply which repeats it
    /// is left out.
    fn turn_notice(&mut self, text: &str) {
        self.notice(text);
        if !self.support.notices {
            text.clone_into(&mut self.speech.noticed);
        }
    }

    fn chunk(&self, kind: fn(ContentChunk) -> SessionUpdate, message: &str, text: &str) {
        if !text.is_empty() {
            self.send(kind(ContentChunk::new(text.into()).message_id(MessageId::new(message))));
        }
    }

    fn deliver(&mut self, id: &str) {
        let Some(message) = self.inbox.remove(id) else { return };
        self.chunk(SessionUpdate::UserMessageChunk, id, &text_of(&message.body));
        for attachment in message.attachments {
            self.chunk(SessionUpdate::UserMessageChunk, id, &format!("\n[{}]", attachment.media_type));
        }
    }

    fn cell(&mut self, index: u64, cell: Cell) {
        match cell {
            Cell::Assistant(Utterance { text, calls, .. }) => {
                // Send whatever of the cell's text was not streamed, since progress can be missed.
                let streamed = self.speech.streamed.take();
                match streamed.as_ref().and_then(|(id, start)| Some((id, text.strip_prefix(start.as_str())?)))
                {
                    Some((id, rest)) => self.chunk(SessionUpdate::AgentMessageChunk, id, rest),
                    None => self.say(&text),
                }
                self.speech.said = text;
                for (position, call) in calls.into_iter().enumerate() {
                    let id = format!("call-{index}-{position}");
                    self.send(SessionUpdate::ToolCall(tools::describe(&id, &call.name, &call.arguments)));
                    self.calls.insert(call.id, id);
                }
            }
            Cell::ToolResult(result) => {
                if let Some(id) = self.calls.remove(&result.call_id) {
                    self.end_call(&id, result.failed, &result.content.text);
                }
            }
            Cell::Notice(text) => self.turn_notice(&text),
            Cell::User(_) | Cell::Card(_) => {}
        }
    }

    fn mint(&mut self, minted: Minted) {
        let tool = |id, answers_call| ShownWork::Tool { id, output: String::new(), answers_call };
        let shown = match minted.call_id.and_then(|call| self.calls.get(&call)) {
            Some(id) => tool(id.clone(), true),
            None if minted.transcript => ShownWork::ModelCall,
            None if HIDDEN_EXECUTORS.contains(&minted.executor.as_str()) => return,
            None => {
                let id = format!("work-{}", minted.work);
                self.send(SessionUpdate::ToolCall(tools::describe(&id, &minted.executor, &minted.input)));
                tool(id, false)
            }
        };
        self.work.insert(minted.work, shown);
    }

    fn seal(&mut self, work: u64, seal: Seal) {
        match (self.work.remove(&work), seal) {
            (Some(ShownWork::ModelCall), seal) => {
                self.finish = match seal {
                    Seal::Ok(answer) => answer.read().unwrap_or_default(),
                    _ => Finish::default(),
                };
                self.speech.refusal = self.finish.refusal();
            }
            (Some(ShownWork::Tool { id, answers_call: false, .. }), seal) => match seal {
                Seal::Ok(value) => self.end_call(&id, false, &text_of(&value)),
                Seal::Failed(failure) => self.end_call(&id, true, &failure.message),
                Seal::Cancelled(reason) => self.end_call(&id, true, &reason),
                Seal::Abandoned => self.end_call(&id, true, "abandoned"),
            },
            _ => {}
        }
    }

    fn end_call(&mut self, id: &str, failed: bool, text: &str) {
        let status = if failed { ToolCallStatus::Failed } else { ToolCallStatus::Completed };
        let diff = self.diffs.remove(id).filter(|_| !failed);
        let content =
            diff.unwrap_or_else(|| vec![tools::content(&text[..text.floor_char_boundary(2 * TOOL_RESULT)])]);
        self.update_call(id, ToolCallUpdateFields::new().status(status).content(content));
    }
}
