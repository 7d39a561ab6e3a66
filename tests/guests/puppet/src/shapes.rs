//! The host's serde form of what a script can return.

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::bindings::flatrun::program::types as wit;

pub type Raw = Box<RawValue>;

pub fn text(raw: Raw) -> String {
    Box::<str>::from(raw).into()
}

fn or_null(raw: Option<Raw>) -> String {
    raw.map_or_else(|| "null".to_owned(), text)
}

fn all<A: Into<B>, B>(items: Vec<A>) -> Vec<B> {
    items.into_iter().map(Into::into).collect()
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Batch {
    work: Vec<Work>,
    #[serde(with = "Join")]
    join: wit::Join,
    after: Option<Continuation>,
    limit: Option<u32>,
    #[serde(default)]
    background: bool,
}

#[derive(Deserialize)]
#[serde(remote = "wit::Join", rename_all = "kebab-case")]
enum Join {
    All,
    Each,
    First(u32),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Work {
    executor: String,
    input: Option<Raw>,
    call_id: Option<String>,
    timeout_ms: Option<u64>,
    #[serde(default)]
    retries: u32,
    extra: Option<Raw>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Continuation {
    label: String,
    captured: Option<Raw>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Control {
    #[serde(with = "Condition")]
    condition: wit::Condition,
    meta: Option<Raw>,
    after: Option<Continuation>,
}

#[derive(Deserialize, serde::Serialize)]
#[serde(remote = "wit::Condition", rename_all = "kebab-case")]
#[allow(clippy::enum_variant_names)]
pub enum Condition {
    NeedCompact,
    NeedCredential,
    NeedAttach,
    NeedElicit,
    NeedInterruptSettle,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub enum Cell {
    User(Content),
    Assistant {
        text: String,
        #[serde(default)]
        calls: Vec<ToolCall>,
        opaque: Option<Raw>,
    },
    ToolResult {
        call_id: String,
        content: Content,
        #[serde(default)]
        failed: bool,
    },
    Card(String),
    Notice(String),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Content {
    text: String,
    #[serde(default)]
    attachments: Vec<Attachment>,
}

#[derive(Deserialize)]
struct Attachment {
    media_type: String,
    digest: String,
}

#[derive(Deserialize)]
pub struct ToolCall {
    id: String,
    name: String,
    arguments: Raw,
}

impl From<Batch> for wit::Batch {
    fn from(Batch { work, join, after, limit, background }: Batch) -> Self {
        Self { work: all(work), join, after: after.map(Into::into), limit, background }
    }
}

impl From<Work> for wit::Work {
    fn from(Work { executor, input, call_id, timeout_ms, retries, extra }: Work) -> Self {
        Self { executor, input: or_null(input), call_id, timeout_ms, retries, extra: extra.map(text) }
    }
}

impl From<Continuation> for wit::Continuation {
    fn from(Continuation { label, captured }: Continuation) -> Self {
        Self { label, captured: or_null(captured) }
    }
}

impl From<Control> for wit::Control {
    fn from(Control { condition, meta, after }: Control) -> Self {
        Self { condition, meta: or_null(meta), after: after.map(Into::into) }
    }
}

impl From<Cell> for wit::Cell {
    fn from(cell: Cell) -> Self {
        match cell {
            Cell::User(content) => Self::User(content.into()),
            Cell::Assistant { text: said, calls, opaque } => {
                Self::Assistant(wit::Utterance { text: said, calls: all(calls), opaque: opaque.map(text) })
            }
            Cell::ToolResult { call_id, content, failed } => {
                Self::ToolResult(wit::ToolResult { call_id, content: content.into(), failed })
            }
            Cell::Card(text) => Self::Card(text),
            Cell::Notice(text) => Self::Notice(text),
        }
    }
}

impl From<Content> for wit::Content {
    fn from(Content { text, attachments }: Content) -> Self {
        Self { text, attachments: all(attachments) }
    }
}

impl From<Attachment> for wit::Attachment {
    fn from(Attachment { media_type, digest }: Attachment) -> Self {
        Self { media_type, digest }
    }
}

impl From<ToolCall> for wit::ToolCall {
    fn from(ToolCall { id, name, arguments }: ToolCall) -> Self {
        Self { id, name, arguments: text(arguments) }
    }
}
