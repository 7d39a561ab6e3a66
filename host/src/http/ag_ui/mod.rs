//! AG-UI 1.0, the protocol between a page and an agent. A run is one turn, or the part of one up to a question.

mod input;
mod run;

use axum::Extension;
use axum::response::Response;
use axum::response::sse::Event;
use futures_util::stream;

use self::input::{Resume, RunInput};
use self::run::Run;
use super::extract::Body;
use super::messages::NotOverloaded;
use super::problem::Problem;
use super::route::{Route, routes};
use super::streams::respond;
use crate::{ControlStatus, Error, Host, Permission, Session, UserStream};

pub(super) fn routes() -> Vec<Route> {
    routes![ag_ui: Permission::Send]
}

/// Run a session over AG-UI
#[utoipa::path(
    post, path = "/v1/ag-ui", operation_id = "agUi", request_body = RunInput,
    responses((status = 200, body = String, content_type = "text/event-stream", description = "AG-UI's events.")),
)]
async fn ag_ui(
    Extension(host): Extension<Host>,
    _: NotOverloaded,
    Body(input): Body<RunInput>,
) -> Result<Response, Problem> {
    host.check(&Permission::Read)?;
    host.check_session(&input.thread_id, false)?;
    let (session, messages) = (host.session(&input.thread_id), input.new_messages()?);
    let resumed = match input.resume.as_deref().unwrap_or_default() {
        [] => None,
        answers => Some(resume(&host, &session, answers).await?),
    };
    let mut newest = None;
    for message in messages {
        let receipt = session.submit(message).await?;
        // A run that resumes repeats the message that the turn began with.
        newest = Some(receipt.id).filter(|_| resumed.is_none() || !receipt.duplicate).or(newest);
    }
    let run = match (newest, resumed) {
        (Some(id), _) => {
            let events = session.stream_of(&id, None).await?;
            Run::new(input, session.clone(), events, async move { session.answer(&id).await })
        }
        (None, Some((events, turn))) => {
            Run::new(input, session.clone(), events, async move { session.turn(turn).await })
        }
        (None, None) => {
            return Err(Problem::malformed(
                "`messages` must end with a user's message, or there must be a `resume`",
            ));
        }
    };
    Ok(respond(stream::unfold(run, async |mut run| {
        Some((Event::default().json_data(run.next().await?), run))
    })))
}

/// Answers the questions, and gives the stream of what follows, with the turn that asked.
async fn resume(host: &Host, session: &Session, answers: &[Resume]) -> Result<(UserStream, u64), Error> {
    let events = session.stream_from_now().await?;
    let (status, questions) = (session.status().await?, session.questions().await?);
    // One that is not open was answered by an earlier try of this run.
    let open = answers
        .iter()
        .filter_map(|answer| Some((answer, questions.iter().find(|it| it.id == answer.interrupt_id)?)));
    for (answer, question) in Vec::from_iter(open) {
        let id = Some(question.id.as_str());
        let outcome = match question.condition {
            None if answer.approves() => session.approve(id, false).await?,
            None => session.deny(id, None).await?,
            Some(_) => {
                host.check(&Permission::Answer)?;
                let (restart, payload) = answer.restart();
                session.settle(id, restart, payload).await?
            }
        };
        if outcome.status == ControlStatus::Rejected && outcome.outcome != "unknown-question" {
            return Err(Error::Invalid(outcome.reason.unwrap_or(outcome.outcome)));
        }
    }
    Ok((events, status.turn))
}
