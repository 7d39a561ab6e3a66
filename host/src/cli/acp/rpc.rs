//! JSON-RPC 2.0 on stdin and stdout, one frame a line.

use std::collections::HashMap;
use std::io::{self, BufRead, Read, Write};

use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};

use crate::api::BODY_LIMIT;
use crate::api::wire::Fault;
use crate::{Error, Json};

const PARSE_ERROR: i32 = -32700;
const INVALID_REQUEST: i32 = -32600;
const METHOD_NOT_FOUND: i32 = -32601;
const INVALID_PARAMS: i32 = -32602;
const INTERNAL_ERROR: i32 = -32603;
const NOT_FOUND: i32 = -32002;

/// A request's id: a string, an integer or null.
pub(super) type Id = Value;
pub(super) type Reply = Result<Value, Failure>;

pub(super) enum Frame {
    /// Without an id it is a notification.
    Call {
        id: Option<Id>,
        method: String,
        params: Json,
    },
    /// An error has no result.
    Response {
        id: Id,
        result: Option<Json>,
    },
    Malformed {
        id: Id,
        failure: Failure,
    },
}

#[derive(Clone)]
pub(super) struct Failure {
    code: i32,
    pub message: String,
}

/// The way to the client. Sending never waits.
#[derive(Clone)]
pub(super) struct Peer(mpsc::UnboundedSender<Value>);

impl Failure {
    pub fn invalid_request(message: impl ToString) -> Self {
        Self { code: INVALID_REQUEST, message: message.to_string() }
    }

    pub fn invalid_params(message: impl ToString) -> Self {
        Self { code: INVALID_PARAMS, message: message.to_string() }
    }

    pub fn internal(message: impl ToString) -> Self {
        Self { code: INTERNAL_ERROR, message: message.to_string() }
    }

    pub fn no_method(method: &str) -> Self {
        Self { code: METHOD_NOT_FOUND, message: format!("there is no method `{method}`") }
    }

    pub fn not_open(session: &str) -> Self {
        let message = format!("the session `{session}` is not open; use session/new or session/load");
        Self { code: NOT_FOUND, message }
    }

    pub fn is_not_found(&self) -> bool {
        self.code == NOT_FOUND
    }
}

impl From<anyhow::Error> for Failure {
    fn from(error: anyhow::Error) -> Self {
        let own = error.downcast_ref::<Error>().map(|error| crate::api::classify(error).1);
        let code = match error.downcast_ref::<Fault>().map(|fault| fault.error.as_str()).or(own) {
            Some("unknown-session") => NOT_FOUND,
            Some("invalid" | "malformed" | "too-large" | "unknown-delivery" | "conflict") => INVALID_PARAMS,
            _ => INTERNAL_ERROR,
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

    pub fn respond(&self, id: &Id, reply: Reply) {
        self.send(match reply {
            Ok(result) => json!({ "id": id, "result": result }),
            Err(Failure { code, message }) => {
                json!({ "id": id, "error": { "code": code, "message": message } })
            }
        });
    }

    pub fn request(&self, id: &str, method: &str, params: Value) {
        self.send(json!({ "id": id, "method": method, "params": params }));
    }

    pub fn notify(&self, method: &str, params: Value) {
        self.send(json!({ "method": method, "params": params }));
    }

    fn send(&self, mut frame: Value) {
        frame["jsonrpc"] = "2.0".into();
        let _the_client_may_be_gone = self.0.send(frame);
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
                _ if too_long => malformed(
                    Id::Null,
                    INVALID_REQUEST,
                    format!("a frame is over the limit of {BODY_LIMIT} bytes"),
                ),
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
    let invalid =
        |id: Option<Id>, why: &str| malformed(id.unwrap_or_default(), INVALID_REQUEST, why.to_owned());
    let mut fields: HashMap<String, Json> = match serde_json::from_slice(line) {
        Ok(fields) => fields,
        Err(why) if why.is_data() => {
            return invalid(None, &format!("a frame must be one JSON object: {why}"));
        }
        Err(why) => return malformed(Id::Null, PARSE_ERROR, format!("not valid JSON: {why}")),
    };
    let id = match fields.get("id").map(Json::read::<Id>) {
        None => None,
        Some(Ok(id)) if id.is_string() || id.is_i64() || id.is_null() => Some(id),
        Some(_) => return invalid(None, "an id must be a string or an integer"),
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

fn malformed(id: Id, code: i32, message: String) -> Frame {
    Frame::Malformed { id, failure: Failure { code, message } }
}
