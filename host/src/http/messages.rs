//! Routes that send, and wait.

use crate::{Answer, Host, Message, Permission, Receipt};
use axum::Extension;
use axum::extract::FromRequestParts;
use axum::http::StatusCode;
use axum::http::header::{HeaderName, RETRY_AFTER};
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use utoipa::IntoParams;

use super::access::Named;
use super::extract::{Body, Query};
use super::problem::{Problem, Reply};
use super::route::{Route, routes};
use super::wire;

pub(super) fn routes() -> Vec<Route> {
    routes![send: Permission::Send, answer: Permission::Read]
}

/// Turns a message away, before its body is read, while too many wait to be stored.
pub(super) struct NotOverloaded;

impl FromRequestParts<Host> for NotOverloaded {
    type Rejection = ([(HeaderName, &'static str); 1], Problem);

    async fn from_request_parts(_: &mut Parts, host: &Host) -> Result<Self, Self::Rejection> {
        if !host.is_overloaded() {
            return Ok(Self);
        }
        let why = "too many messages are waiting to be stored; send this one again later";
        Err(([(RETRY_AFTER, "1")], Problem::new(StatusCode::TOO_MANY_REQUESTS, "overloaded", why)))
    }
}

/// Send a message
#[utoipa::path(
    post, path = "/v1/sessions/{id}/messages", request_body = wire::Send,
    responses(
        (status = 200, body = Answer, description = "With `wait`."),
        (status = 202, body = Receipt, description = "It is stored."),
    ),
)]
async fn send(
    Extension(caller): Extension<Host>,
    Named(session): Named,
    _: NotOverloaded,
    Body(send): Body<wire::Send>,
) -> Result<Response, Problem> {
    if send.wait {
        caller.check(&Permission::Read)?;
    }
    let mut message = Message::new(send.body);
    message = send.delivery.into_iter().fold(message, Message::delivery_named);
    message = send.cwd.into_iter().fold(message, Message::cwd);
    message = send.topic.into_iter().fold(message, Message::topic);
    message = send.id.into_iter().fold(message, Message::id);
    for attachment in send.attachments {
        let bytes = BASE64_STANDARD
            .decode(attachment.data)
            .map_err(|why| Problem::malformed(format!("an attachment is not base64: {why}")))?;
        message = message.attach(attachment.media_type, bytes);
    }
    Ok(if send.wait {
        axum::Json(session.send(message).await?).into_response()
    } else {
        (StatusCode::ACCEPTED, axum::Json(session.submit(message).await?)).into_response()
    })
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Awaited {
    message: Option<String>,
    turn: Option<u64>,
}

/// Wait for a message's answer or a turn's; give one of the two
#[utoipa::path(
    get, path = "/v1/sessions/{id}/answer", params(Awaited),
    responses((status = 200, body = Answer, description = "The answer.")),
)]
async fn answer(Named(session): Named, Query(awaited): Query<Awaited>) -> Reply<Answer> {
    Ok(axum::Json(match (awaited.message, awaited.turn) {
        (Some(message), None) => session.answer(&message).await?,
        (None, Some(turn)) => session.turn(turn).await?,
        _ => return Err(Problem::malformed("give one of `message` and `turn`")),
    }))
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use crate::http::{Server, SocketPath};
    use crate::{Host, Message};

    #[tokio::test(flavor = "multi_thread")]
    async fn with_no_place_for_a_message_the_api_refuses_it_the_library_waits_and_a_stop_goes_through() {
        let dir = tempfile::tempdir().unwrap();
        let guests = concat!(env!("CARGO_MANIFEST_DIR"), "/../guests/target/wasm32-unknown-unknown/release");
        let config = format!("[[mapper]]\nname = 'p'\ncomponent = '{guests}/steps.wasm'");
        let host = Host::builder().config_text(config, dir.path()).open().await.unwrap();
        let server = Server::start(host.clone()).unwrap();
        let socket = SocketPath::of(host.folder()).unwrap();
        let client = socket.client().unwrap();
        let post =
            || client.post("http://flatrun/v1/sessions/s/messages").body(r#"{"body":{"chain":1}}"#).send();

        // A message this large takes every place, and keeps them while its future is not polled again.
        // It is too large to be stored, so it leaves no session behind.
        let (hog, mut every_place) = (host.session("hog"), None);
        while !host.is_overloaded() {
            let huge = Message::new("").attach("image/png", vec![0; 256 << 20]);
            every_place.insert(Box::pin(hog.submit(huge))).now_or_never();
        }
        let refused = post().await.unwrap();
        assert_eq!(
            (refused.status().as_u16(), refused.headers()["retry-after"].to_str().unwrap()),
            (429, "1")
        );
        let session = host.session("s");
        let mut waiting = Box::pin(session.send(Message::new(serde_json::json!({ "chain": 3 }))));
        assert!(waiting.as_mut().now_or_never().is_none());
        assert_eq!(session.stop(None).await.unwrap().outcome, "unknown-session");
        assert!(host.sessions(None).await.unwrap().is_empty());

        drop(every_place);
        assert_eq!(waiting.await.unwrap().reply.unwrap().as_str(), "3");
        assert_eq!(post().await.unwrap().status(), 202);
        server.close_now().await.unwrap();
    }
}
