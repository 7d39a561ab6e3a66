//! The bytes that a request sends.

use std::sync::Arc;

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use flatrun_kernel::json::Json;
use reqwest::header::{CONTENT_TYPE, HeaderMap};
use serde::Deserialize;

use super::charset::{encode, header_text};

use super::media::{BYTES, Media};
use crate::backend::{AttemptContext, Fallible};
use crate::input::{failed, invalid};

const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

/// Unknown keys are allowed, so that the attachment of a seal or a message can be passed on as it is.
#[derive(Deserialize)]
pub(super) struct Attachment {
    media_type: String,
    digest: String,
}

pub(super) struct Body {
    pub bytes: Vec<u8>,
    /// The `Content-Type`, unless the program sets one.
    pub media_type: Option<String>,
}

impl Body {
    /// Sends a string as it is and any other value as JSON, in the charset that `headers` declare.
    pub fn text(value: &Json, headers: &HeaderMap) -> Fallible<Self> {
        let (text, media_type) = match value.as_str().starts_with('"') {
            true => (value.read().map_err(|error| invalid(format!("`body` is not text: {error}")))?, None),
            false => (value.to_string(), Some("application/json".to_owned())),
        };
        let declared =
            headers.get(CONTENT_TYPE).and_then(|value| Media::parse(&header_text(value.as_bytes())).charset);
        let refuse = |why| invalid(format!("`body` cannot be sent: {why}; `body_base64` sends any bytes"));
        let bytes = match declared {
            Some(label) => encode(&text, &label).map_err(refuse)?,
            None => text.into_bytes(),
        };
        Ok(Self { bytes, media_type })
    }

    pub fn base64(mut text: String) -> Fallible<Self> {
        // Many encoders break their lines.
        text.retain(|c| !c.is_ascii_whitespace());
        let bytes =
            BASE64.decode(text).map_err(|why| invalid(format!("`body_base64` is not Base64: {why}")))?;
        Ok(Self { bytes, media_type: Some(BYTES.to_owned()) })
    }

    pub async fn attachment(
        Attachment { media_type, digest }: Attachment,
        cx: &AttemptContext,
    ) -> Fallible<Self> {
        let (read, wanted) = (Arc::clone(&cx.attachments), digest.clone());
        let read = tokio::task::spawn_blocking(move || read(&wanted)).await.map_err(|why| why.to_string());
        let bytes = read.flatten().map_err(|why| failed(format!("cannot read the attachment: {why}")))?;
        let bytes = bytes
            .ok_or_else(|| invalid(format!("this session has no attachment with the digest {digest:?}")))?;
        Ok(Self { bytes, media_type: Some(media_type) })
    }
}
