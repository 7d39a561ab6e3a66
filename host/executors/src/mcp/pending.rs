//! The requests that a process has yet to answer.
//!
//! A *stray* is an answer with no usable id. All requests share one pipe, so a stray could be for any request
//! that was open when it came. It is assigned to the one that stays unanswered.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use rmcp::model::{
    ClientJsonRpcMessage, ClientNotification, ClientRequest, ErrorCode, ErrorData, RequestId,
    ServerJsonRpcMessage,
};

use super::incoming::{RpcResult, answer, host_error, is_same};

/// How long to wait for the real answers, since a stray may be for no request at all.
const GRACE: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Pending {
    /// The open requests, each with whether it was open when a stray came.
    open: HashMap<RequestId, bool>,
    handshake: Option<RequestId>,
    newest: i64,
    strays: Vec<(Instant, ErrorData)>,
    /// For each sent message that needs no answer and that the server may not have read yet: the id of the
    /// newest request at that time. Simple servers answer such messages with "method not found" and no id.
    unread: Vec<i64>,
}

impl Pending {
    pub fn sent(&mut self, message: &ClientJsonRpcMessage) {
        match message {
            ClientJsonRpcMessage::Request(sent) => {
                if let RequestId::Number(number) = sent.id {
                    self.newest = self.newest.max(number);
                }
                match sent.request {
                    // Each step of the handshake replaces the one before it.
                    ClientRequest::DiscoverRequest(_) | ClientRequest::InitializeRequest(_) => {
                        self.handshake = Some(sent.id.clone());
                    }
                    // A subscription stays unanswered on purpose.
                    ClientRequest::SubscriptionsListenRequest(_) => self.unread.push(self.newest),
                    _ => _ = self.open.insert(sent.id.clone(), false),
                }
            }
            ClientJsonRpcMessage::Notification(sent) => {
                self.unread.push(self.newest);
                if let ClientNotification::CancelledNotification(cancelled) = &sent.notification
                    && let Some(id) = &cancelled.params.request_id
                {
                    self.give_up(id);
                }
            }
            _ => self.unread.push(self.newest),
        }
    }

    /// Forgets a cancelled request. A stray may have been for it, and must not fail another request instead.
    fn give_up(&mut self, id: &RequestId) {
        if self.open.remove(id) == Some(true) {
            self.strays.pop();
        }
        if self.strays.is_empty() {
            self.open.values_mut().for_each(|is_suspect| *is_suspect = false);
        }
    }

    /// The message to pass on, unless this is a stray that has to wait.
    pub fn answered(&mut self, id: Option<RequestId>, outcome: RpcResult) -> Option<ServerJsonRpcMessage> {
        if let Some(id) = id {
            let asked = self.open.keys().chain(&self.handshake).find(|asked| is_same(asked, &id)).cloned();
            if let Some(asked) = asked {
                self.open.remove(&asked);
                // The server has read all that came before this request.
                if let RequestId::Number(number) = asked {
                    self.unread.retain(|newest| *newest >= number);
                }
                self.handshake.take_if(|id| *id == asked);
                return Some(answer(asked, outcome));
            }
            // This is a late answer to a request that was cancelled.
            if id.to_string().parse().is_ok_and(|number: i64| (0..=self.newest).contains(&number)) {
                return Some(answer(id, outcome));
            }
        }
        if let Some(asked) = self.handshake.take() {
            return Some(answer(asked, outcome));
        }
        let why = match outcome {
            Err(error) if error.code == ErrorCode::METHOD_NOT_FOUND && !self.unread.is_empty() => {
                self.unread.remove(0);
                return None;
            }
            Err(error) => host_error(error.message),
            Ok(_) => host_error("its answer has the id of no request"),
        };
        if self.strays.len() < self.open.len() {
            self.open.values_mut().for_each(|is_suspect| *is_suspect = true);
            self.strays.push((Instant::now(), why));
        }
        None
    }

    pub fn has_strays(&self) -> bool {
        !self.strays.is_empty()
    }

    /// Fails the requests that the strays could be for, once there are no more such requests than strays.
    pub fn assign_strays(&mut self) -> Vec<ServerJsonRpcMessage> {
        let Some((last, _)) = self.strays.last() else { return Vec::new() };
        let suspects = self.open.values().filter(|is_suspect| **is_suspect).count();
        if suspects > self.strays.len() || (suspects > 0 && last.elapsed() < GRACE) {
            return Vec::new();
        }
        let unanswered = self.open.extract_if(|_, is_suspect| *is_suspect);
        unanswered.zip(self.strays.drain(..).rev()).map(|((id, _), (_, why))| answer(id, Err(why))).collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn send(pending: &mut Pending, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        pending.sent(&serde_json::from_value(message).unwrap());
    }

    fn call(pending: &mut Pending, id: i64) {
        send(pending, json!({ "id": id, "method": "tools/call", "params": { "name": "a" } }));
    }

    fn cancel(pending: &mut Pending, id: i64) {
        send(pending, json!({ "method": "notifications/cancelled", "params": { "requestId": id } }));
    }

    fn stray(pending: &mut Pending, code: ErrorCode) {
        assert!(pending.answered(None, Err(ErrorData::new(code, "no", None))).is_none());
    }

    /// The ids of the requests that fail once the grace is over.
    fn failed(pending: &mut Pending) -> Vec<Value> {
        pending.strays.iter_mut().for_each(|(came, _)| *came -= GRACE);
        pending.assign_strays().iter().map(|answer| json!(answer)["id"].take()).collect()
    }

    #[test]
    fn a_stray_goes_with_a_cancelled_request_that_it_may_have_been_for() {
        let pending = &mut Pending::default();
        call(pending, 1);
        call(pending, 2);
        stray(pending, ErrorCode::INTERNAL_ERROR);
        cancel(pending, 1);
        assert!(failed(pending).is_empty());
        assert_eq!(pending.open, [(RequestId::Number(2), false)].into());

        stray(pending, ErrorCode::INTERNAL_ERROR);
        call(pending, 3);
        cancel(pending, 3);
        assert_eq!(failed(pending), [2]);
    }

    #[test]
    fn method_not_found_fails_a_request_only_if_it_can_be_for_no_notification() {
        let pending = &mut Pending::default();
        call(pending, 1);
        send(pending, json!({ "method": "notifications/initialized" }));
        stray(pending, ErrorCode::METHOD_NOT_FOUND);
        assert!(failed(pending).is_empty());

        // The server passes over this notification in silence.
        send(pending, json!({ "method": "notifications/initialized" }));
        call(pending, 2);
        assert!(pending.answered(Some(RequestId::Number(2)), Err(host_error("no"))).is_some());
        stray(pending, ErrorCode::METHOD_NOT_FOUND);
        assert_eq!(failed(pending), [1]);
    }
}
