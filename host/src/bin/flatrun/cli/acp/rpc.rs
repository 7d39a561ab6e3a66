//! JSON-RPC 2.0 on stdin and stdout, one frame a line.

use std::collections::HashMap;
use std::io::{self, BufRead, Read, Write};

use agent_client_protocol_schema::{
    self as acp, ErrorCode, JsonRpcMessage, Notification, Request, RequestId, Response,
};
use flatrun::Json;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};

use crate::cli::exit::error_name;
use flatrun::http::BODY_LIMIT;

pub(super) enum Frame {
    /// A request, or a notification if it has no id.
    Call {
        id: Option<RequestId>,
        method: String,
        params: Json,
    },
    /// `result` is `None` for an error.
    Response {
        id: RequestId,
        result: Option<Json>,
    },
    Malformed {
        id: RequestId,
        failure: Failure,
    },
}

#[derive(Clone)]
pub(super) struct Failure {
    code: ErrorCode,
    pub message: String,
}

/// Sends frames to the client, without ever waiting.
#[derive(Clone)]
pub(super) struct Peer(mpsc::UnboundedSender<Value>);

impl Failure {
    pub fn invalid_request(message: impl ToString) -> Self {
        Self { code: ErrorCode::InvalidRequest, message: message.to_string() }
    }

    pub fn invalid_params(message: impl ToString) -> Self {
        Self { code: ErrorCode::InvalidParams, message: message.to_string() }
    }

    pub fn internal(message: impl ToString) -> Self {
        Self { code: ErrorCode::InternalError, message: message.to_string() }
    }

    pub fn no_method(method: &str) -> Self {
        Self { code: ErrorCode::MethodNotFound, message: format!("there is no method `{method}`") }
    }

    pub fn not_open(session: &str) -> Self {
        let message = format!("the session `{session}` is not open; use session/new or session/load");
        Self { code: ErrorCode::ResourceNotFound, message }
    }
}

impl From<anyhow::Error> for Failure {
    fn from(error: anyhow::Error) -> Self {
        let code = match error_name(&error) {
            "unknown-session" => ErrorCode::ResourceNotFound,
            "invalid" | "malformed" | "too-large" | "unknown-delivery" | "conflict" => {
                ErrorCode::InvalidParams
            }
            _ => ErrorCode::InternalError,
        };
        Self { code, message: format!("{error:#}") }
    }
}

pub(super) fn params<T: DeserializeOwned>(params: &Json) -> Result<T, Failure> {
    params.read().map_err(|why| Failure::invalid_params(format!("the params are wrong: {why}")))
}

impl Peer {
    /// The receiver resolves once stdout has failed, or every clone is dropped and all is written.
    pub fn on_stdout() -> (Self, oneshot::Receiver<()>) {
        let (frames, mut waiting) = mpsc::unbounded_channel::<Value>();
        let (writing, written) = oneshot::channel();
        std::thread::spawn(move || {
            let _until_the_end = writing;
            while let Some(frame) = waiting.blocking_recv() {
                if io::stdout().write_all(format!("{frame}\n").as_bytes()).is_err() {
                    break;
                }
            }
        });
        (Self(frames), written)
    }

    pub fn respond(&self, id: &RequestId, reply: Result<impl Serialize, Failure>) {
        let reply = reply.map_err(|Failure { code, message }| acp::Error::new(code.into(), message));
        self.send(Response::new(id.clone(), reply));
    }

    pub fn fail(&self, id: &RequestId, failure: Failure) {
        self.respond(id, Err::<(), _>(failure));
    }

    pub fn request(&self, id: RequestId, method: &str, params: impl Serialize) {
        self.send(Request { id, method: method.into(), params: Some(params) });
    }

    pub fn notify(&self, method: &str, params: impl Serialize) {
        self.send(Notification { method: method.into(), params: Some(params) });
    }

    fn send(&self, message: impl Serialize) {
        let _the_client_may_be_gone = self.0.send(json!(JsonRpcMessage::wrap(message)));
    }
}

/// The client's frames, until stdin ends.
pub(super) fn from_stdin() -> mpsc::Receiver<Frame> {
    let (frames, read) = mpsc::channel(1);
    std::thread::spawn(move || {
        let mut input = io::stdin().lock();
        loop {
            let mut line = Vec::new();
            let Ok(1..) = input.by_ref().take(BODY_LIMIT as u64 + 1).read_until(b'\n', &mut line) else {
                break;
            };
            let too_long = line.len() > BODY_LIMIT && !line.ends_with(b"\n");
            let frame = match line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line).trim_ascii() {
                _ if too_long => invalid(None, &format!("a frame is over the limit of {BODY_LIMIT} bytes")),
                [] => continue,
                text => parse(text),
            };
            if frames.blocking_send(frame).is_err() || (too_long && input.skip_until(b'\n').is_err()) {
                break;
            }
        }
    });
    read
}

fn parse(line: &[u8]) -> Frame {
    let mut fields: HashMap<String, Json> = match serde_json::from_slice(line) {
        Ok(fields) => fields,
        Err(why) if why.is_data() => {
            return invalid(None, &format!("a frame must be one JSON object: {why}"));
        }
        Err(why) => {
            let failure = Failure { code: ErrorCode::ParseError, message: format!("not valid JSON: {why}") };
            return Frame::Malformed { id: RequestId::Null, failure };
        }
    };
    let Ok(id) = fields.get("id").map(Json::read::<RequestId>).transpose() else {
        return invalid(None, "an id must be a string or an integer");
    };
    let text = |name: &str| fields.get(name).and_then(|field| field.read::<String>().ok());
    if text("jsonrpc").as_deref() != Some("2.0") {
        return invalid(id, "`jsonrpc` must be \"2.0\"");
    }
    match (id, text("method")) {
        (id, Some(method)) => {
            Frame::Call { id, method, params: fields.remove("params").unwrap_or_else(|| json!({}).into()) }
        }
        (Some(id), None) if fields.contains_key("result") || fields.contains_key("error") => {
            Frame::Response { id, result: fields.remove("result") }
        }
        (id, None) => invalid(id, "a frame needs a `method`, a `result` or an `error`"),
    }
}

fn invalid(id: Option<RequestId>, why: &str) -> Frame {
    Frame::Malformed { id: id.unwrap_or(RequestId::Null), failure: Failure::invalid_request(why) }
}
