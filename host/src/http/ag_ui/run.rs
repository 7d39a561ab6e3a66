//! Turns the stream for end users into AG-UI's events.

use std::collections::VecDeque;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use serde::Serialize;
use serde_json::{Value, json};

use super::RunInput;
use crate::text::random_id;
use crate::{Answer, AnswerStatus, Error, Json, Question, Session, UserEvent, UserStream};

const VERSION: &str = "1.0";

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "SCREAMING_SNAKE_CASE", rename_all_fields = "camelCase")]
pub(super) enum Event {
    RunStarted {
        thread_id: String,
        run_id: String,
        protocol_version: &'static str,
    },
    TextMessageStart {
        message_id: String,
        role: &'static str,
    },
    TextMessageContent {
        message_id: String,
        delta: String,
    },
    TextMessageEnd {
        message_id: String,
    },
    MessagesSnapshot {
        messages: Vec<Json>,
    },
    RunFinished {
        thread_id: String,
        run_id: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        result: Option<Json>,
        outcome: Value,
    },
    RunError {
        message: String,
        code: String,
    },
}

pub(super) struct Run {
    /// Its `messages` gain those that the run completes.
    input: RunInput,
    session: Session,
    events: UserStream,
    progress: Progress,
    ready: VecDeque<Event>,
    /// The id and the text of the message that is being streamed.
    draft: Option<(String, String)>,
    last_text: String,
}

enum Progress {
    /// The future gives the turn's answer, or says why it can go no further.
    Waiting(BoxFuture<'static, Result<Answer, Error>>),
    /// What was stored before this answer is still to be shown.
    Answered(Answer),
    Over,
}

impl Run {
    pub fn new(
        input: RunInput,
        session: Session,
        events: UserStream,
        answer: impl Future<Output = Result<Answer, Error>> + Send + 'static,
    ) -> Self {
        let (thread_id, run_id) = (input.thread_id.clone(), input.run_id.clone());
        let ready = [Event::RunStarted { thread_id, run_id, protocol_version: VERSION }].into();
        let (events, progress) = (events.with_shared_budget(), Progress::Waiting(answer.boxed()));
        Self { input, session, events, progress, ready, draft: None, last_text: String::new() }
    }

    pub async fn next(&mut self) -> Option<Event> {
        while self.ready.is_empty() && !matches!(self.progress, Progress::Over) {
            if let Err(error) = self.advance().await {
                // The cause may name files or servers.
                let (_, code) = crate::http::classify(&error);
                self.end(run_error(
                    code,
                    "the host could not follow the turn; send the run again to join it",
                ));
            }
        }
        self.ready.pop_front()
    }

    async fn advance(&mut self) -> Result<(), Error> {
        let event = match &mut self.progress {
            Progress::Waiting(answer) => tokio::select! {
                event = self.events.next() => event?,
                answer = answer => return answer.map(|answer| self.progress = Progress::Answered(answer)),
            },
            _ => self.events.next_stored().await?,
        };
        match event.map(|(_, event)| event) {
            Some(UserEvent::Text(text)) => self.add_text(text),
            Some(UserEvent::TextEnd) => self.end_text(),
            Some(UserEvent::TextDiscard) => self.discard_text(),
            Some(UserEvent::Answer { answer, message: None }) => self.finish(answer).await?,
            Some(_) => {}
            None => {
                let answer = match &mut self.progress {
                    Progress::Waiting(answer) => answer.await?,
                    Progress::Answered(answer) => answer.clone(),
                    Progress::Over => return Ok(()),
                };
                self.finish(answer).await?;
            }
        }
        Ok(())
    }

    fn add_text(&mut self, delta: String) {
        let (id, text) = self.draft.get_or_insert_with(|| {
            let id = random_id();
            self.ready.push_back(Event::TextMessageStart { message_id: id.clone(), role: "assistant" });
            (id, String::new())
        });
        text.push_str(&delta);
        self.ready.push_back(Event::TextMessageContent { message_id: id.clone(), delta });
    }

    fn end_text(&mut self) {
        if let Some((id, text)) = self.draft.take() {
            self.input.messages.push(json!({ "id": id, "role": "assistant", "content": text }).into());
            self.ready.push_back(Event::TextMessageEnd { message_id: id });
            self.last_text = text;
        }
    }

    /// The protocol can take a message back only by listing all the others.
    pub fn list_messages(&mut self) {
        self.ready.push_back(Event::MessagesSnapshot { messages: self.input.messages.clone() });
    }

    fn discard_text(&mut self) {
        if let Some((message_id, _)) = self.draft.take() {
            self.ready.push_back(Event::TextMessageEnd { message_id });
            self.list_messages();
        }
    }

    async fn finish(&mut self, Answer { status, reply, reason, condition, .. }: Answer) -> Result<(), Error> {
        self.discard_text();
        let text = reply.as_ref().and_then(|reply| reply.read::<String>().ok());
        if let Some(text) = text.filter(|text| !text.is_empty() && *text != self.last_text) {
            self.add_text(text);
            self.end_text();
        }
        let outcome = match status {
            AnswerStatus::Done | AnswerStatus::Waiting => Ok(json!({ "type": "success" })),
            AnswerStatus::Stopped => Ok(json!({ "type": "cancelled" })),
            AnswerStatus::Blocked | AnswerStatus::Paused => match &self.session.questions().await?[..] {
                [] => Err(run_error(
                    "blocked",
                    &format!("the turn waits for an operator ({})", condition.unwrap_or_default()),
                )),
                open => Ok(
                    json!({ "type": "interrupt", "interrupts": Vec::from_iter(open.iter().map(interrupt)) }),
                ),
            },
            AnswerStatus::Rejected => Err(run_error("rejected", &reason.unwrap_or_default())),
            _ => Err(run_error("aborted", "the turn did not complete")),
        };
        let (thread_id, run_id) = (self.input.thread_id.clone(), self.input.run_id.clone());
        let result = reply.filter(|reply| reply.as_str() != "null");
        self.end(
            outcome.map_or_else(
                |error| error,
                |outcome| Event::RunFinished { thread_id, run_id, result, outcome },
            ),
        );
        Ok(())
    }

    fn end(&mut self, last: Event) {
        self.discard_text();
        self.ready.push_back(last);
        self.progress = Progress::Over;
    }
}

fn run_error(code: &str, message: &str) -> Event {
    Event::RunError { message: message.to_owned(), code: code.to_owned() }
}

fn interrupt(question: &Question) -> Value {
    let meta = question.meta.read::<Value>().unwrap_or_default();
    let (reason, schema) = match question.condition {
        Some(_) => ("question", meta["schema"].clone()),
        None => {
            let properties = json!({ "approved": { "type": "boolean" } });
            ("approval", json!({ "type": "object", "properties": properties, "required": ["approved"] }))
        }
    };
    let mut interrupt = json!({ "id": question.id, "reason": reason, "metadata": { "meta": meta } });
    question.summary().into_iter().for_each(|summary| interrupt["message"] = summary.into());
    if schema.is_object() {
        interrupt["responseSchema"] = schema;
    }
    interrupt
}
