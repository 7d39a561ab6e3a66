//! The blocks of a message, as they are sent.

use std::borrow::Cow;

use flatrun_kernel::json::Json;
use serde::Serialize;
use serde_json::Value;

use crate::model::prompt::Parts;

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(super) enum Content<'a> {
    Text {
        text: Cow<'a, str>,
    },
    Image {
        source: Source<'a>,
    },
    ToolUse {
        id: Cow<'a, str>,
        name: Cow<'a, str>,
        input: Json,
    },
    ToolResult {
        tool_use_id: Cow<'a, str>,
        is_error: bool,
        content: Vec<Content<'a>>,
    },
    /// A `thinking` or `redacted_thinking` block, as it came.
    #[serde(untagged)]
    Thinking(Value),
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "base64")]
pub(super) struct Source<'a> {
    media_type: &'a str,
    data: String,
}

impl<'a> Content<'a> {
    pub fn of(Parts { text, images }: Parts<'a>) -> Vec<Self> {
        let images = images
            .into_iter()
            .map(|image| Self::Image { source: Source { media_type: image.media_type, data: image.base64 } });
        Self::text(text).into_iter().chain(images).collect()
    }

    /// Returns `None` for blank text, which the server would refuse.
    pub fn text(text: Cow<'a, str>) -> Option<Self> {
        (!text.trim().is_empty()).then_some(Self::Text { text })
    }

    pub fn is_thinking(&self) -> bool {
        matches!(self, Self::Thinking(_))
    }
}
