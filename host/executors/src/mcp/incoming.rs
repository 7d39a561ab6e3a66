//! Reads each message from a server before the SDK does. The SDK drops a message that it cannot parse, which
//! would leave the call waiting.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

use flatrun_kernel::json::mend_text;
use rmcp::model::{ErrorCode, ErrorData, RequestId, ServerJsonRpcMessage, ServerResult};
use serde_json::Value;
use serde_json::value::RawValue;

use super::fields::RawObject;
use super::lines::MAX_MESSAGE_BYTES;
use super::typed;

/// The code of the errors that the host itself creates, to end a request whose answer was lost or unreadable.
pub(super) const HOST_ERROR: ErrorCode = ErrorCode(-32_999);

pub(super) type RpcResult = Result<Box<ServerResult>, ErrorData>;

pub(super) enum Incoming {
    Answer(Option<RequestId>, RpcResult),
    /// A request or a notification.
    Other(Box<ServerJsonRpcMessage>),
}

/// Clones share the count of changes.
#[derive(Clone, Default)]
pub(super) struct MessageReader {
    changes: Arc<AtomicU64>,
}

impl MessageReader {
    /// How often the list of tools has changed. A change is counted before any later answer is passed on.
    pub fn changes(&self) -> u64 {
        self.changes.load(SeqCst)
    }

    pub fn count_change(&self) {
        self.changes.fetch_add(1, SeqCst);
    }

    /// The messages in one line, event or body. Other output, such as a log line, has none.
    pub fn read(&self, bytes: &[u8]) -> Vec<Incoming> {
        if bytes.len() > MAX_MESSAGE_BYTES {
            let why = format!("its answer is larger than {} MiB", MAX_MESSAGE_BYTES >> 20);
            return Vec::from_iter(broken_answer(&String::from_utf8_lossy(&bytes[..1024]), why));
        }
        let text = String::from_utf8_lossy(bytes);
        let text = mend_text(&text);
        let text = text.trim_start_matches('\u{feff}').trim();
        if let Ok(batch) = serde_json::from_str::<Vec<&RawValue>>(text) {
            return batch.into_iter().filter_map(|message| self.message(message.get())).collect();
        }
        // Skip to the first `{`, since text that a server prints without a line end lands in front of its
        // next answer.
        let start = text.find('{').unwrap_or(0);
        let mut found = Vec::new();
        for value in serde_json::Deserializer::from_str(&text[start..]).into_iter::<&RawValue>() {
            match value {
                Ok(value) => found.extend(self.message(value.get())),
                Err(why) if found.is_empty() => {
                    return Vec::from_iter(broken_answer(text, format!("its answer is not JSON ({why})")));
                }
                Err(_) => break,
            }
        }
        // After other text, accept only answers with an id, since a log line may quote one of our requests.
        found.retain(|message| start == 0 || matches!(message, Incoming::Answer(Some(_), _)));
        found
    }

    fn message(&self, json: &str) -> Option<Incoming> {
        let fields = RawObject::of(json)?;
        if let Some(method) = fields.get::<String>("method") {
            if method == "notifications/tools/list_changed" {
                self.count_change();
            }
            return serde_json::from_str(json).ok().map(Incoming::Other);
        }
        let is_bare_answer = fields.has("id") && fields.has_only(&["id", "result", "error"]);
        (fields.has("jsonrpc") || is_bare_answer)
            .then(|| Incoming::Answer(fields.get("id"), outcome(&fields)))
    }
}

pub(super) fn host_error(why: impl Into<String>) -> ErrorData {
    ErrorData::new(HOST_ERROR, why.into(), None)
}

pub(super) fn answer(id: RequestId, outcome: RpcResult) -> ServerJsonRpcMessage {
    match outcome {
        Ok(result) => ServerJsonRpcMessage::response(*result, id),
        Err(error) => ServerJsonRpcMessage::error(error, Some(id)),
    }
}

/// Compares ids as text, since some servers return a numeric id as a string.
pub(super) fn is_same(one: &RequestId, other: &RequestId) -> bool {
    one.to_string() == other.to_string()
}

fn outcome(answer: &RawObject) -> RpcResult {
    if let Some(whole) = answer.raw("error") {
        let error = answer.inner("error");
        let mut message =
            error.get("message").or_else(|| answer.get("error")).unwrap_or_else(|| whole.to_owned());
        let code = error.get("code").map_or(ErrorCode::INTERNAL_ERROR, ErrorCode);
        // The SDK reads the `data` of this error. For any other error, `data` goes into the message, since it
        // often holds the cause.
        if code == ErrorCode::UNSUPPORTED_PROTOCOL_VERSION {
            return Err(ErrorData::new(code, message, error.get::<Value>("data")));
        }
        message.extend(error.raw("data").into_iter().flat_map(|data| ["\n", data]));
        return Err(ErrorData::new(code, message, None));
    }
    if !answer.has("result") {
        return Err(host_error("its answer holds no result and no error"));
    }
    typed::result(answer.raw("result").unwrap_or("null")).map_err(|_| host_error("its answer cannot be read"))
}

/// An error answer with this reason, if `text` starts like an answer.
fn broken_answer(text: &str, why: String) -> Option<Incoming> {
    let head: String = text.chars().filter(|c| !c.is_whitespace()).take(64).collect();
    let starts = [r#"{"jsonrpc":"#, r#"{"id":"#, r#"{"result":"#, r#"{"error":"#, r#""jsonrpc":"#];
    if !starts.iter().any(|start| head.starts_with(start)) || head.contains(r#""method":"#) {
        return None;
    }
    let id = head.strip_prefix(r#"{"jsonrpc":"2.0","id":"#).and_then(|rest| rest.split_once(','));
    Some(Incoming::Answer(id.and_then(|(id, _)| serde_json::from_str(id).ok()), Err(host_error(why))))
}
