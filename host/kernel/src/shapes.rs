//! The JSON that the kernel itself reads from work and writes into seals and questions.

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use crate::cell::Attachment;
use crate::condition::Restart;
use crate::json::Json;
use crate::report::Usage;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct TimerInput {
    pub ms: Option<u64>,
    pub at: Option<u64>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct InboxInput {
    pub topic: String,
}

#[derive(Serialize)]
pub(crate) struct InboxSeal<'a> {
    pub id: &'a str,
    pub sender: &'a str,
    pub topic: &'a str,
    pub body: &'a Json,
    pub attachments: &'a [Attachment],
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct SessionInput {
    pub body: Json,
    pub topic: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct AskInput {
    pub question: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schema: Option<Json>,
}

#[derive(Serialize)]
pub(crate) struct AskSeal {
    pub restart: Restart,
    pub payload: Json,
}

/// The part of a model call's input that the laws turn on.
#[derive(Default, Deserialize)]
pub(crate) struct ModelInput {
    pub cells: Option<IgnoredAny>,
    pub model: Option<String>,
}

impl crate::program::Work {
    /// Whether it is a model call that brings no `cells` of its own.
    pub(crate) fn is_on_transcript(&self) -> bool {
        self.executor == crate::setup::executor::MODEL
            && !self.input.read::<ModelInput>().is_ok_and(|input| input.cells.is_some())
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct ModelSeal {
    pub text: String,
    pub usage: Usage,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct ApprovalMeta {
    pub executor: String,
    pub input: Json,
}

/// The `meta` of `need-credential` and `need-attach`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Awaited {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}
