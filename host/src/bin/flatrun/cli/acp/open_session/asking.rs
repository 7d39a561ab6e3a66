//! Keeps the questions that the client shows in step with those that are open in the session.

use agent_client_protocol_schema::{
    CancelRequestNotification, RequestId, RequestPermissionRequest, SessionUpdate, ToolCallStatus,
    ToolCallUpdateFields,
};
use anyhow::Result;
use flatrun::{ControlStatus, Json, Question, Status};
use serde_json::json;

use super::OpenSession;
use crate::cli::acp::questions::{self, Verdict};
use crate::cli::output::text_of;

pub(super) struct AskedQuestion {
    question: Question,
    turn: u64,
    stage: Stage,
    /// A tool call that was announced only to carry the question.
    placeholder_call: Option<String>,
}

#[derive(PartialEq)]
enum Stage {
    /// The id of the request that the client has yet to answer.
    Requested(RequestId),
    /// The client has no forms, so its next prompt is the answer.
    Typing,
    Answered,
}

impl OpenSession<'_> {
    pub(super) fn ask(&mut self, status: &Status) {
        let answerable = status.obligations.iter().filter(|question| !question.restarts.is_empty());
        let open: Vec<&Question> = status.approvals.iter().chain(answerable).collect();
        self.retract_questions(|id| open.iter().all(|question| question.id != id));
        for question in open {
            // Ask for only one typed answer at a time, or it would be unclear which question a prompt
            // answers.
            let must_wait = self.awaits_typing() && questions::is_open_ended(question);
            if !self.asked.contains_key(&question.id) && !must_wait {
                self.ask_one(question.clone());
            }
        }
    }

    fn ask_one(&mut self, question: Question) {
        let (request, mut placeholder_call) = (flatrun::text::random_id(), None);
        let stage = if !questions::is_open_ended(&question) {
            let known = self.updates.call_awaiting(&question.id);
            let call = questions::subject(&question, &self.session, known.unwrap_or(&request));
            if known.is_none() {
                self.updates.send(SessionUpdate::ToolCall(call.clone()));
                placeholder_call = Some(request.clone());
            }
            let options = questions::options(&question);
            let params = RequestPermissionRequest::new(self.session.clone(), call.into(), options);
            self.peer.request(request.clone().into(), "session/request_permission", params);
            Stage::Requested(request.into())
        } else if self.support.forms {
            // The schema crate's form would drop the keywords of the question's schema that it does not know.
            let params = json!({
                "sessionId": self.session,
                "mode": "form",
                "message": questions::wording(&question, &self.session),
                "requestedSchema": questions::form(&question),
            });
            self.peer.request(request.clone().into(), "elicitation/create", params);
            Stage::Requested(request.into())
        } else {
            self.updates.say(&questions::wording(&question, &self.session));
            Stage::Typing
        };
        let asked = AskedQuestion { question, turn: self.turn, stage, placeholder_call };
        self.asked.insert(asked.question.id.clone(), asked);
    }

    pub(super) fn retract_questions(&mut self, which: impl Fn(&str) -> bool) {
        for (_, asked) in self.asked.extract_if(|id, _| which(id)) {
            if let Stage::Requested(request) = asked.stage {
                self.peer.notify("$/cancel_request", CancelRequestNotification::new(request));
            }
            if let Some(call) = asked.placeholder_call {
                self.updates
                    .update_call(&call, ToolCallUpdateFields::new().status(ToolCallStatus::Completed));
            }
        }
    }

    pub(super) fn awaits_typing(&self) -> bool {
        self.asked.values().any(|asked| asked.stage == Stage::Typing)
    }

    /// Uses a prompt's text as the answer to a question that is waiting for one, and says whether it was
    /// accepted.
    pub(super) async fn answer_by_typing(&mut self, body: &Json) -> Result<bool> {
        let Some(asked) = self.asked.values_mut().find(|asked| asked.stage == Stage::Typing) else {
            return Ok(false);
        };
        let Verdict::Control(method, body) = questions::typed(&asked.question, &text_of(body)) else {
            return Ok(false);
        };
        let outcome = self.link.control(&self.session, method, &body).await?;
        if outcome.outcome == "invalid" {
            anyhow::bail!(outcome.reason.unwrap_or(outcome.outcome));
        }
        asked.stage = Stage::Answered;
        Ok(outcome.status == ControlStatus::Accepted)
    }

    pub(super) async fn take_response(&mut self, request: &RequestId, result: Option<Json>) -> Result<()> {
        let is_it =
            |asked: &&mut AskedQuestion| matches!(&asked.stage, Stage::Requested(id) if request == id);
        let Some(asked) = self.asked.values_mut().find(is_it) else { return Ok(()) };
        asked.stage = Stage::Answered;
        let (question, turn) = (asked.question.clone(), asked.turn);
        match result.and_then(|response| questions::verdict(&question, &response)) {
            Some(Verdict::Stop) => self.stop(Some(turn)).await?,
            Some(Verdict::Control(method, body)) => {
                if let Err(error) = self.give_servers().await {
                    self.updates.notice(&error.to_string());
                }
                let outcome = self.link.control(&self.session, method, &body).await?;
                // An unknown question is one that someone else has answered.
                if outcome.status == ControlStatus::Rejected && outcome.outcome != "unknown-question" {
                    self.updates.notice(&outcome.reason.unwrap_or(outcome.outcome));
                    self.retract_questions(|id| id == question.id);
                }
            }
            None => self.updates.notice(&format!(
                "The editor gave no answer to question {}. Answer it from a terminal (see `flatrun status`), or cancel.",
                question.id
            )),
        }
        Ok(())
    }
}
