//! AG-UI 1.0, the protocol between a page and an agent. A run is one turn, or the part of one up to a question.

mod input;
mod run;

use axum::Extension;
use axum::http::StatusCode;
use axum::response::Response;
use axum::response::sse::Event;
use futures_util::stream;
use tokio::sync::{Semaphore, SemaphorePermit};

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
    Body(mut input): Body<RunInput>,
) -> Result<Response, Problem> {
    host.check(&Permission::Read)?;
    host.check_session(&input.thread_id, false)?;
    let is_rejoining = input.resume.as_ref().is_none_or(Vec::is_empty) && input.forget_answer();
    let room = room_for(&input)?;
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
    let mut run = match (newest, resumed) {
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
    if is_rejoining {
        run.list_messages();
    }
    Ok(respond(stream::unfold((run, room), async |(mut run, room)| {
        Some((Event::default().json_data(run.next().await?), (run, room)))
    })))
}

/// A run keeps its `messages` for as long as it lasts, so the long ones share a budget.
fn room_for(input: &RunInput) -> Result<SemaphorePermit<'static>, Problem> {
    const UNCOUNTED_BYTES: usize = 256 << 10;
    static ROOM: Semaphore = Semaphore::const_new(128 << 20);
    let bytes: usize = input.messages.iter().map(|said| said.as_str().len() + size_of_val(said)).sum();
    ROOM.try_acquire_many(bytes.saturating_sub(UNCOUNTED_BYTES) as u32).map_err(|_| {
        let why = "too many runs with long `messages` are open; send this one later, or with its last message alone";
        Problem::new(StatusCode::TOO_MANY_REQUESTS, "overloaded", why)
    })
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
