//! The `http` executor.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Attachment, Context, Json, Result};

const CONTENT_TYPE: &str = "content-type";

/// Sends a request to a granted host, and seals with an [`HttpResponse`] whatever its status.
///
/// It has one body: the last that was set.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Http {
    method: String,
    url: String,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    headers: BTreeMap<String, String>,
    #[serde(flatten)]
    body: Option<Body>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
enum Body {
    #[serde(rename = "body")]
    Value(Json),
    #[serde(rename = "body_base64")]
    Base64(String),
    #[serde(rename = "attachment")]
    Stored(Attachment),
}

/// The answer to an [`Http`] request.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct HttpResponse {
    /// Such as 200.
    pub status: u16,
    /// By name, in lower case.
    pub headers: BTreeMap<String, String>,
    /// As text. It is empty if the response is not text.
    pub body: String,
    /// Whether `body` was cut at the host's limit.
    #[serde(default)]
    pub truncated: bool,
    /// The whole response, whenever `body` is not.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub attachment: Option<Attachment>,
}

impl Http {
    /// A request with a method such as `GET`.
    pub fn new(method: impl Into<String>, url: impl Into<String>) -> Self {
        Self { method: method.into(), url: url.into(), headers: BTreeMap::new(), body: None }
    }

    /// Sets a header, in place of any with that name in whatever case.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        let name = name.into();
        self.headers.retain(|known, _| !known.eq_ignore_ascii_case(&name));
        self.headers.insert(name, value.into());
        self
    }

    /// Sets the body: a string is sent as it is, and anything else as JSON.
    #[track_caller]
    pub fn body(self, body: impl Serialize) -> Self {
        Self { body: Some(Body::Value(Json::new(body))), ..self }
    }

    /// Sends these bytes as the body.
    pub fn bytes(self, bytes: impl AsRef<[u8]>) -> Self {
        Self { body: Some(Body::Base64(base64(bytes.as_ref()))), ..self }
    }

    /// Sends one of the session's attachments as the body. Its bytes do not pass through the program.
    pub fn attachment(self, attachment: &Attachment) -> Self {
        let stored = Attachment::new(&attachment.media_type, &attachment.digest);
        Self { body: Some(Body::Stored(stored)), ..self }
    }

    /// Sends on the whole body of a response, text or not, with its type unless a header gives another.
    pub fn body_of(mut self, response: &HttpResponse) -> Self {
        if let Some(attachment) = &response.attachment {
            return self.attachment(attachment);
        }
        let is_typed = self.headers.keys().any(|name| name.eq_ignore_ascii_case(CONTENT_TYPE));
        if let Some(content_type) = response.headers.get(CONTENT_TYPE).filter(|_| !is_typed) {
            // Whatever its charset was, the text is now UTF-8.
            let media_type = content_type.split(';').next().unwrap_or_default().trim();
            self = self.header(CONTENT_TYPE, format!("{media_type}; charset=utf-8"));
        }
        self.body(&response.body)
    }
}

impl HttpResponse {
    /// The whole body: the bytes of `attachment` if there is one, and otherwise `body` in UTF-8.
    pub fn bytes(&self, cx: &Context) -> Result<Vec<u8>> {
        self.attachment.as_ref().map_or_else(|| Ok(self.body.clone().into_bytes()), |it| cx.bytes(it))
    }
}

fn base64(bytes: &[u8]) -> String {
    const DIGITS: &[u8; 64] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    let mut text = String::with_capacity(bytes.len().div_ceil(3) * 4);
    for group in bytes.chunks(3) {
        let bits = (0..3).fold(0, |bits, at| bits << 8 | usize::from(*group.get(at).unwrap_or(&0)));
        for at in 0..4 {
            text.push(if at > group.len() { '=' } else { DIGITS[bits >> (18 - 6 * at) & 63].into() });
        }
    }
    text
}
