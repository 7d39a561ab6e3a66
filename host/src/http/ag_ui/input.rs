//! The parts of AG-UI's `RunAgentInput` that the host reads. The protocol adds fields, so others are ignored.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use utoipa::ToSchema;

use crate::{Error, Json, Message};

/// AG-UI's `RunAgentInput`.
#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = AgUiInput)]
pub(super) struct RunInput {
    /// The session.
    pub thread_id: String,
    pub run_id: String,
    /// Only the user's messages at the end are sent to the session.
    pub messages: Vec<Json>,
    #[schema(max_items = 0)]
    tools: Option<Vec<Json>>,
    pub resume: Option<Vec<Resume>>,
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = AgUiResume)]
pub(super) struct Resume {
    pub interrupt_id: String,
    #[schema(inline)]
    status: ResumeStatus,
    payload: Option<Json>,
}

#[derive(Deserialize, PartialEq, ToSchema)]
#[serde(rename_all = "lowercase")]
enum ResumeStatus {
    Resolved,
    Cancelled,
}

#[derive(Deserialize)]
struct Said {
    id: String,
    role: String,
    #[serde(default)]
    content: Json,
}

#[derive(Deserialize)]
struct Part {
    text: Option<String>,
    source: Option<Source>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Source {
    r#type: String,
    #[serde(default)]
    value: String,
    #[serde(default)]
    mime_type: String,
}

impl RunInput {
    /// A run that is sent again may end with what the page got of its answer. Says whether it removed any.
    pub fn forget_answer(&mut self) -> bool {
        let is_answer = |said: &&Json| said.read::<Said>().is_ok_and(|said| said.role == "assistant");
        let count = self.messages.iter().rev().take_while(is_answer).count();
        self.messages.truncate(self.messages.len() - count);
        count > 0
    }

    /// The session has the earlier ones already, and a page cannot be trusted with the rest of the conversation.
    pub fn new_messages(&self) -> Result<Vec<Message>, Error> {
        if self.tools.as_ref().is_some_and(|tools| !tools.is_empty()) {
            return Err(Error::Invalid(
                "a page cannot bring `tools`; they run on the host or in workers".to_owned(),
            ));
        }
        let mut messages = Vec::new();
        for said in self.messages.iter().rev() {
            match said.read::<Said>().map_err(wrong)? {
                said if said.role == "user" => messages.push(message(said)?),
                _ => break,
            }
        }
        messages.reverse();
        Ok(messages)
    }
}

fn wrong(why: impl std::fmt::Display) -> Error {
    Error::Invalid(format!("one of `messages` is wrong: {why}"))
}

fn message(Said { id, content, .. }: Said) -> Result<Message, Error> {
    if content.as_str().starts_with('"') {
        return Ok(Message::new(content).id(id));
    }
    let parts: Vec<Part> = content.read().map_err(wrong)?;
    let text = Vec::from_iter(parts.iter().filter_map(|part| part.text.as_deref())).join("\n");
    parts.iter().filter(|part| part.text.is_none()).try_fold(
        Message::new(text.as_str()).id(id),
        |message, part| {
            let source = part.source.as_ref().filter(|source| source.r#type == "data");
            let source =
                source.ok_or_else(|| wrong("the host fetches no media, so it must be inline data"))?;
            Ok(message.attach(&source.mime_type, BASE64_STANDARD.decode(&source.value).map_err(wrong)?))
        },
    )
}

impl Resume {
    /// Nothing but a clear yes approves.
    pub fn approves(&self) -> bool {
        #[derive(Deserialize)]
        struct Decision {
            approved: bool,
        }
        let decision = self.payload.as_ref().and_then(|payload| payload.read::<Decision>().ok());
        self.status == ResumeStatus::Resolved && decision.is_some_and(|decision| decision.approved)
    }

    pub fn restart(&self) -> (&'static str, Option<Json>) {
        match (&self.status, &self.payload) {
            (ResumeStatus::Cancelled, _) => ("reject", None),
            (ResumeStatus::Resolved, None) => ("confirm", None),
            (ResumeStatus::Resolved, payload) => ("answer", payload.clone()),
        }
    }
}
