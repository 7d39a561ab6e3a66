//! Routes that send, and wait.

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;

use super::access::Named;
use super::problem::{Body, Problem, Query, Reply};
use super::wire;
use crate::{Answer, Message};

pub(super) async fn send(Named(session): Named, Body(send): Body<wire::Send>) -> Result<Response, Problem> {
    let mut message = Message::new(send.body);
    (message.incoming.delivery, message.cwd) = (send.delivery, send.cwd);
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

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Awaited {
    message: Option<String>,
    turn: Option<u64>,
}

pub(super) async fn answer(Named(session): Named, Query(awaited): Query<Awaited>) -> Reply<Answer> {
    Ok(axum::Json(match (awaited.message, awaited.turn) {
        (Some(message), None) => session.answer(&message).await?,
        (None, Some(turn)) => session.turn(turn).await?,
        _ => return Err(Problem::malformed("give one of `message` and `turn`")),
    }))
}
