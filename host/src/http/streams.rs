//! The stream for end users, and the stream of all sessions' turn endings.

use axum::Extension;
use axum::http::HeaderMap;
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures_util::stream::{self, Stream, StreamExt};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::IntoParams;

use super::access::Named;
use super::extract::Query;
use super::problem::Problem;
use super::route::{Route, routes};
use super::wire::history::Since;
use crate::Permission::{Inspect, Read};
use crate::{Answer, Host, Json, Question, UserEvent};

pub(super) fn routes() -> Vec<Route> {
    routes![user_stream: Read, turns: Inspect]
}

pub(super) fn respond(events: impl Stream<Item = Result<Event, axum::Error>> + Send + 'static) -> Response {
    Sse::new(events).keep_alive(KeepAlive::default()).into_response()
}

/// A browser that reconnects repeats its URL, so the header wins.
fn last_event_id(headers: &HeaderMap, after: Option<String>) -> Option<String> {
    headers.get("last-event-id").map(|id| String::from_utf8_lossy(id.as_bytes()).into_owned()).or(after)
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Part {
    /// Resume after the event with this id. The header `Last-Event-ID` does the same.
    after: Option<String>,
    /// Only what follows from this message, up to its answer.
    message: Option<String>,
}

/// A session's conversation as it grows, for end users
#[utoipa::path(
    get, path = "/v1/sessions/{id}/stream", operation_id = "stream", params(Part),
    responses((status = 200, body = String, content_type = "text/event-stream",
        description = "`message`, `text`, `text-end`, `text-discard`, `answer` and `questions` events.")),
)]
async fn user_stream(
    Named(session): Named,
    Query(part): Query<Part>,
    headers: HeaderMap,
) -> Result<Response, Problem> {
    let after = last_event_id(&headers, part.after);
    let events = match part.message {
        Some(message) => session.stream_of(&message, after.as_deref()).await?,
        None => session.stream(after.as_deref()).await?,
    };
    Ok(respond(stream::unfold(events.with_shared_budget(), async |mut events| {
        let (id, event) = events.next().await.ok()??;
        Some((written(Event::default().id(id), event), events))
    })))
}

/// These are structs, since `json!` would round the numbers in a body.
#[derive(Serialize)]
#[serde(untagged)]
enum Data {
    Message {
        id: String,
        sender: String,
        topic: String,
        body: Json,
    },
    Text {
        text: String,
    },
    Nothing {},
    Answer {
        #[serde(flatten)]
        answer: Answer,
        #[serde(skip_serializing_if = "Option::is_none")]
        message: Option<String>,
    },
    Questions {
        questions: Vec<Question>,
        awaits_operator: bool,
    },
}

fn written(out: Event, event: UserEvent) -> Result<Event, axum::Error> {
    let (name, data) = match event {
        UserEvent::Message { id, sender, topic, body } => {
            ("message", Data::Message { id, sender, topic, body })
        }
        UserEvent::Text(text) => ("text", Data::Text { text }),
        UserEvent::TextEnd => ("text-end", Data::Nothing {}),
        UserEvent::TextDiscard => ("text-discard", Data::Nothing {}),
        UserEvent::Answer { answer, message } => ("answer", Data::Answer { answer, message }),
        UserEvent::Questions { questions, awaits_operator } => {
            ("questions", Data::Questions { questions, awaits_operator })
        }
    };
    out.event(name).json_data(data)
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Start {
    /// An age, such as `1h`, or a time in Unix milliseconds. By default, the present.
    since: Option<String>,
    /// Resume after the event with this id. The header `Last-Event-ID` does the same.
    after: Option<String>,
}

/// The endings of turns in all sessions
#[utoipa::path(
    get, path = "/v1/turns", params(Start),
    responses((status = 200, body = String, content_type = "text/event-stream",
        description = "A `ready` event, and then `turn` events, whose data is a TurnEnding.")),
)]
async fn turns(
    Extension(host): Extension<Host>,
    Query(start): Query<Start>,
    headers: HeaderMap,
) -> Result<Response, Problem> {
    let endings = match last_event_id(&headers, start.after) {
        Some(id) => host.resume_turn_endings(&id)?,
        None => {
            host.turn_endings(start.since.map(|since| Since::time(Some(Since::Text(since)))).transpose()?)?
        }
    };
    let ready = Event::default().event("ready").id(endings.position()).json_data(json!({}));
    Ok(respond(stream::iter([ready]).chain(stream::unfold(endings, async |mut endings| {
        let ending = endings.next().await.ok()?;
        Some((Event::default().event("turn").id(endings.position()).json_data(ending), endings))
    }))))
}
