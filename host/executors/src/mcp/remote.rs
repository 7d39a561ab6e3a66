//! Our HTTP client for the MCP SDK. Each request has its own HTTP response, and that response always ends the
//! request, even if it is malformed.

use std::collections::HashMap;
use std::future::ready;
use std::mem;
use std::sync::Arc;
use std::time::Duration;

use flatrun_config::secrets::Redactor;
use futures_util::{StreamExt, TryStream, stream};
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderName, HeaderValue, LOCATION};
use reqwest::{Client, Method, RequestBuilder, Response, StatusCode};
use rmcp::model::{ClientJsonRpcMessage, ErrorCode, RequestId};
use rmcp::transport::common::client_side_sse::BoxedSseResponse;
use rmcp::transport::streamable_http_client::{
    StreamableHttpClient, StreamableHttpError, StreamableHttpPostResponse as Posted,
};
use tokio::time::timeout;

use super::incoming::{HOST_ERROR, Incoming, MessageReader, RpcResult, answer, host_error, is_same};
use super::lines::{Lines, MAX_MESSAGE_BYTES};
use crate::web::explain;

const SESSION: &str = "mcp-session-id";
/// How long to wait for the body of an HTTP error, which is only quoted.
const ERROR_BODY_TIMEOUT: Duration = Duration::from_secs(2);
const MAX_QUOTED_CHARS: usize = 500;

type Error = StreamableHttpError<reqwest::Error>;
type Headers = HashMap<HeaderName, HeaderValue>;
/// A server-sent event. The SDK does not export its type.
type Event = <BoxedSseResponse as TryStream>::Ok;

#[derive(Clone)]
pub(super) struct HttpClient {
    pub client: Client,
    pub reader: MessageReader,
    pub redactor: Redactor,
}

/// Parses a stream's lines into events, and passes the messages in them through the [`MessageReader`].
#[derive(Default)]
struct EventParser {
    reader: MessageReader,
    /// The request whose response this is.
    asked: Option<RequestId>,
    is_resumed: bool,
    lines: Lines,
    data: Vec<u8>,
    /// The event id and the retry delay with which the SDK resumes a stream. The SDK does not say which
    /// request's stream it is resuming, so the id that it gets is the JSON of `asked` together with the
    /// server's id.
    resume_point: Event,
}

impl StreamableHttpClient for HttpClient {
    type Error = reqwest::Error;

    async fn post_message(
        &self,
        url: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        _token: Option<String>,
        headers: Headers,
    ) -> Result<Posted, Error> {
        let sent = self.request(Method::POST, &url, session.as_deref(), headers).json(&message).send().await;
        // Ignore the result for a notification or a response. Nothing waits for it, and the next request
        // shows whether the server works.
        let ClientJsonRpcMessage::Request(request) = message else { return Ok(Posted::Accepted) };
        let response = match sent {
            Ok(response) => response,
            Err(error) => return Ok(Posted::Json(answer(request.id, Err(host_error(explain(error)))), None)),
        };
        if response.status() == StatusCode::NOT_FOUND && session.is_some() {
            self.reader.count_change();
            return Err(Error::SessionExpired);
        }
        let session = header(&response, SESSION).map(str::to_owned);
        if is_stream(&response) {
            return Ok(Posted::Sse(self.events(response, Some(request.id), false), session));
        }
        let outcome = self.outcome(response, &request.id).await;
        Ok(Posted::Json(answer(request.id, outcome), session))
    }

    async fn get_stream(
        &self,
        url: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        _token: Option<String>,
        headers: Headers,
    ) -> Result<BoxedSseResponse, Error> {
        let mut request = self.request(Method::GET, &url, session.as_deref(), headers);
        let resume_point: Option<(Option<RequestId>, String)> =
            last_event.and_then(|resume_point| serde_json::from_str(&resume_point).ok());
        let (asked, id) = resume_point.unzip();
        if let Some(id) = id {
            request = request.header("last-event-id", id);
        }
        let response = request.send().await.map_err(reqwest::Error::without_url)?;
        if is_stream(&response) {
            Ok(self.events(response, asked.flatten(), true))
        } else {
            Err(Error::ServerDoesNotSupportSse)
        }
    }

    async fn delete_session(
        &self,
        url: Arc<str>,
        session: Arc<str>,
        _token: Option<String>,
        headers: Headers,
    ) -> Result<(), Error> {
        let _it_expires_anyway = self.request(Method::DELETE, &url, Some(&session), headers).send().await;
        Ok(())
    }
}

impl HttpClient {
    fn request(&self, method: Method, url: &str, session: Option<&str>, headers: Headers) -> RequestBuilder {
        let request = self.client.request(method, url).header(ACCEPT, "application/json, text/event-stream");
        let request = request.headers(headers.into_iter().collect());
        session.into_iter().fold(request, |request, id| request.header(SESSION, id))
    }

    async fn outcome(&self, response: Response, asked: &RequestId) -> RpcResult {
        let (status, advice) = (response.status(), advice(&response));
        let body = match status.is_success() {
            true => body(response).await.map_err(|error| host_error(explain(error)))?,
            false => timeout(ERROR_BODY_TIMEOUT, body(response))
                .await
                .map_or(Vec::new(), Result::unwrap_or_default),
        };
        let found = self.reader.read(&body).into_iter().find_map(|message| match message {
            Incoming::Answer(id, outcome) => Some(for_request(asked, id, outcome)),
            Incoming::Other(_) => None,
        });
        let words = match found {
            Some(Err(error)) if !advice.is_empty() || (error.code == HOST_ERROR && !status.is_success()) => {
                error.message.into_owned()
            }
            Some(outcome) => return outcome,
            None => String::from_utf8_lossy(&body).into_owned(),
        };
        let what = if status.is_success() { " with no MCP message" } else { "" };
        let words = self.redactor.text(words.trim());
        let colon = if words.is_empty() { "" } else { ": " };
        Err(host_error(format!("it answered {status}{what}{advice}{colon}{words:.MAX_QUOTED_CHARS$}")))
    }

    fn events(&self, response: Response, asked: Option<RequestId>, is_resumed: bool) -> BoxedSseResponse {
        let events = EventParser { reader: self.reader.clone(), asked, is_resumed, ..EventParser::default() };
        // A clean end completes the last event. A broken connection does not.
        let chunks = response.bytes_stream().map(Result::ok).chain(stream::iter([Some("\n\n".into())]));
        let batches = chunks.scan(events, |events, chunk| ready(chunk.map(|chunk| events.push(&chunk))));
        batches.flat_map(stream::iter).map(Ok).boxed()
    }
}

impl EventParser {
    fn push(&mut self, chunk: &[u8]) -> Vec<Event> {
        let mut events = Vec::new();
        for line in self.lines.push(chunk) {
            let text = |value: &[u8]| String::from_utf8_lossy(value.trim_ascii()).into_owned();
            if let Some(value) = line.strip_prefix(b"data:") {
                self.data.extend_from_slice(value);
                // Keep the data over the limit if the line was cut, so that the reader reports it as too
                // large.
                let length = if line.len() > MAX_MESSAGE_BYTES { line.len() } else { self.data.len() };
                self.data.resize(length.min(MAX_MESSAGE_BYTES + 1), b' ');
            } else if let Some(value) = line.strip_prefix(b"id:") {
                self.resume_point.id = serde_json::to_string(&(&self.asked, text(value))).ok();
            } else if let Some(value) = line.strip_prefix(b"retry:") {
                self.resume_point.retry = text(value).parse().ok();
            } else if line.trim_ascii().is_empty() {
                events.push(mem::take(&mut self.resume_point));
                let messages = self.reader.read(&mem::take(&mut self.data));
                events.extend(messages.into_iter().filter_map(|message| self.event(message)));
            }
        }
        events
    }

    fn event(&self, message: Incoming) -> Option<Event> {
        let message = match (message, &self.asked) {
            // Some servers replay the events of other requests too.
            (Incoming::Answer(Some(id), outcome), Some(asked)) if self.is_resumed && !is_same(&id, asked) => {
                answer(id, outcome)
            }
            (Incoming::Answer(id, outcome), Some(asked)) => {
                answer(asked.clone(), for_request(asked, id, outcome))
            }
            (Incoming::Answer(id, outcome), None) => answer(id?, outcome),
            (Incoming::Other(message), _) => *message,
        };
        let (mut event, data) = (Event::default(), serde_json::to_string(&message).ok()?);
        event.data = Some(data);
        Some(event)
    }
}

/// What an answer with this `id` means for the request whose response holds it.
fn for_request(asked: &RequestId, id: Option<RequestId>, outcome: RpcResult) -> RpcResult {
    let acted_on = [ErrorCode::UNSUPPORTED_PROTOCOL_VERSION, ErrorCode::HEADER_MISMATCH];
    match outcome {
        _ if id.as_ref().is_some_and(|id| is_same(id, asked)) => outcome,
        Ok(_) if id.is_some() => Err(host_error("its answer has the id of another request")),
        // An error with the wrong id did not come from the tool, so it may mean that the connection is lost.
        Err(error) if !acted_on.contains(&error.code) => Err(host_error(error.message)),
        _ => outcome,
    }
}

/// Advice on what to change in the config, if the status suggests any.
fn advice(response: &Response) -> String {
    match response.status() {
        StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
            " (set `headers` to credentials that it accepts; flatrun does not sign in with OAuth)".to_owned()
        }
        status if status.is_redirection() => {
            // The query may hold a credential.
            let target = header(response, LOCATION.as_str()).and_then(|url| url.split('?').next());
            let target = target.unwrap_or("the new address");
            format!(" (flatrun follows no redirect; set `url` to {target:.200})")
        }
        _ => String::new(),
    }
}

fn header<'a>(response: &'a Response, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}

fn is_stream(response: &Response) -> bool {
    let media_type = header(response, CONTENT_TYPE.as_str()).unwrap_or_default().to_ascii_lowercase();
    response.status().is_success() && media_type.starts_with("text/event-stream")
}

/// Reads the body, but stops once it is larger than a message may be.
async fn body(mut response: Response) -> reqwest::Result<Vec<u8>> {
    let mut body = Vec::new();
    while body.len() <= MAX_MESSAGE_BYTES
        && let Some(chunk) = response.chunk().await?
    {
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}
