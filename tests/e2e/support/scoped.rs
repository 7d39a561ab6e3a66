//! Clients with scoped tokens, and a worker that a test drives call by call.

use serde_json::{Value, json};

use super::{Client, until};

impl Client {
    /// A client of the same host, with a new scoped token. Also gives the token's id.
    #[track_caller]
    pub fn scoped(&self, identity: &str, sessions: &[&str], can: &[&str]) -> (Self, String) {
        let terms = json!({ "identity": identity, "sessions": sessions, "can": can });
        let (status, made) = self.post("/v1/tokens", &terms.to_string());
        assert_eq!(status, 201, "{made}");
        (self.with_token(made["token"].as_str().unwrap()), made["id"].as_str().unwrap().to_owned())
    }

    pub fn with_token(&self, token: &str) -> Self {
        let Self::Tcp { address, .. } = self else { panic!("the socket takes no token") };
        Self::Tcp { address: address.clone(), token: Some(token.to_owned()) }
    }

    /// The same token, at the host of `other`.
    pub fn at(&self, other: &Self) -> Self {
        let Self::Tcp { token: Some(token), .. } = self else { panic!("it has no token") };
        other.with_token(token)
    }

    /// Declares the tasks of the worker `w`.
    pub fn declare(&self, tasks: Value) -> (u16, Value) {
        let body = json!({ "tasks": tasks }).to_string();
        self.call("PUT /v1/workers/w", &[&format!("Content-Length: {}", body.len())], &body)
    }

    pub fn work(&self, call: &str, body: Value) -> (u16, Value) {
        self.post(&format!("/v1/workers/w/{call}"), &body.to_string())
    }

    /// Waits for work for the task `pay`, and starts it.
    #[track_caller]
    pub fn take(&self, lease: &str) -> Value {
        until("a task", || {
            let session =
                self.work("poll", json!({ "tasks": ["pay"], "wait_ms": 500 })).1["offers"].get(0)?.clone();
            let (_, mut started) =
                self.work("start", json!({ "session": session, "lease": lease, "tasks": ["pay"] }));
            Some(started["task"].take()).filter(Value::is_object)
        })
    }

    pub fn finish(&self, task: &Value, output: Value) -> (u16, Value) {
        self.work("result", json!({ "session": task["session"], "lease": task["lease"], "output": output }))
    }

    /// Whether the lease stands.
    #[track_caller]
    pub fn heartbeat(&self, task: &Value, progress: &str) -> bool {
        let beat = json!({ "session": task["session"], "lease": task["lease"], "progress": progress });
        self.work("heartbeat", json!({ "leases": [beat] })).1["over"].as_array().unwrap().is_empty()
    }
}

#[track_caller]
pub fn assert_refused((given, body): (u16, Value), status: u16, error: &str) {
    assert_eq!((given, body["error"].as_str()), (status, Some(error)), "{body}");
}
