//! The bodies and queries of requests. The server reads them, and the command line writes them.
//! Their doc comments are the descriptions in the OpenAPI document.

pub mod history;

use crate::{Delivery, Json};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Send {
    pub body: Json,
    #[schema(default = "chat")]
    pub topic: Option<String>,
    #[schema(value_type = Option<Delivery>)]
    pub delivery: Option<String>,
    /// The same id is taken once, and answered the same. With other content it is a `conflict`.
    pub id: Option<String>,
    /// Answer when the turn ends, or the session can go no further.
    #[serde(default)]
    pub wait: bool,
    #[serde(default)]
    pub attachments: Vec<Attachment>,
    /// The session's folder, if this message opens it. An absolute path. By default, the folder of the
    /// config of whichever host runs it.
    pub cwd: Option<String>,
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Attachment {
    pub media_type: String,
    #[schema(content_encoding = "base64")]
    pub data: String,
}

#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Stop {
    /// Only if this turn is the open one.
    pub turn: Option<u64>,
    pub reason: Option<String>,
    /// Start no pending message until another is sent or the host starts again.
    pub hold: bool,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Dismiss {}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct EndProgram {
    /// As the list of programs has it.
    pub name: String,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Withdraw {
    pub id: String,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Settle {
    pub restart: String,
    #[schema(nullable = false)]
    pub payload: Option<Json>,
    /// The question. It may be left out when only one fits.
    pub id: Option<String>,
}

#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Resume {
    /// For the paused event, in place of the config's.
    pub fuel: Option<u64>,
    /// The question. It may be left out when only one fits.
    pub id: Option<String>,
}

#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Approve {
    /// Also gives the session the grants that the question's `meta.always` lists.
    pub always: bool,
    /// The question. It may be left out when only one fits.
    pub id: Option<String>,
}

#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Deny {
    pub reason: Option<String>,
    /// The question. It may be left out when only one fits.
    pub id: Option<String>,
}

#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Compact {
    pub focus: Option<String>,
    /// The same id is taken once.
    pub id: Option<String>,
}

#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Revoke {
    /// A grant, or the command in one. With none, all are removed.
    pub grant: Option<String>,
}

#[derive(Default, Serialize, Deserialize, ToSchema, IntoParams)]
#[serde(deny_unknown_fields, default)]
#[into_params(parameter_in = Query)]
pub struct Undo {
    /// By default the newest turn whose changes stand.
    pub turn: Option<u64>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Retry {
    /// The turn that aborted. By default, the newest that is not retried.
    pub turn: Option<u64>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct TokenTerms {
    /// The sender of its messages, and the actor of its controls.
    pub identity: String,
    /// Patterns, in which `*` stands for any text.
    #[serde(default)]
    pub sessions: Vec<String>,
    /// Any of `send`, `read`, `stop`, `answer`, `approve`, `inspect`, `deploy`, `metrics` and `work:NAME`.
    pub can: Vec<String>,
    /// An age, such as `15m` or `30d`, or `never`.
    #[schema(default = "1d")]
    pub expires: Option<String>,
}

/// The `data` of a `progress` or `reasoning` event.
#[derive(Serialize, Deserialize)]
pub struct Progress {
    pub work: u64,
    pub text: String,
}

/// The body of every answer that is an error.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema, thiserror::Error)]
#[error("{message}")]
pub struct Fault {
    /// A name to match on. Later versions add names.
    #[schema(examples(
        "malformed",
        "invalid",
        "unknown-delivery",
        "unauthorized",
        "forbidden",
        "bad-signature",
        "unroutable",
        "unknown-worker",
        "undeclared",
        "task-over",
        "too-many-requests",
        "unknown-session",
        "not-found",
        "no-route",
        "conflict",
        "too-large",
        "inbox-full",
        "too-many-connections",
        "overloaded",
        "config",
        "store",
        "unavailable",
        "closing",
    ))]
    pub error: String,
    pub message: String,
}
