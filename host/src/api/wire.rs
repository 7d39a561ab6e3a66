//! The bodies and queries of requests. The server reads them, and the command line writes them.

pub(crate) mod history;

use flatrun::Json;
use serde::{Deserialize, Serialize};

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Send {
    pub body: Json,
    pub topic: Option<String>,
    pub delivery: Option<String>,
    pub id: Option<String>,
    #[serde(default)]
    pub wait: bool,
    #[serde(default)]
    pub attachments: Vec<Attachment>,
    pub cwd: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Attachment {
    pub media_type: String,
    /// In base64.
    pub data: String,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Stop {
    pub turn: Option<u64>,
    pub reason: Option<String>,
    pub hold: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Dismiss {}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Withdraw {
    pub id: String,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Settle {
    pub restart: String,
    pub payload: Option<Json>,
    pub id: Option<String>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Resume {
    pub fuel: Option<u64>,
    pub id: Option<String>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Approve {
    pub always: bool,
    pub id: Option<String>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Deny {
    pub reason: Option<String>,
    pub id: Option<String>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Compact {
    pub focus: Option<String>,
    pub id: Option<String>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Revoke {
    pub grant: Option<String>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Undo {
    pub turn: Option<u64>,
}

/// The `data` of a `progress` or `reasoning` event.
#[derive(Serialize, Deserialize)]
pub(crate) struct Progress {
    pub work: u64,
    pub text: String,
}

/// The body of every answer that is an error.
#[derive(Clone, Debug, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub(crate) struct Fault {
    /// A name to match on.
    pub error: String,
    pub message: String,
}
