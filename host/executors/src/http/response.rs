//! Turns a response into a seal. The body is text if that loses nothing, and otherwise an attachment.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use flatrun_config::secrets::Redactor;
use flatrun_kernel::attempt::{Attempt, kind};
use flatrun_kernel::json::Json;
use flatrun_kernel::limits::VALUE;
use reqwest::header::{CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE, HeaderMap, SET_COOKIE};
use reqwest::{Response, StatusCode};
use serde::Serialize;

use super::charset::header_text;
use super::coding::{self, Coding};
use super::connection_failed;
use super::media::{Media, is_plain};
use super::progress::BodyProgress;
use crate::backend::{AttemptContext, Fallible};
use crate::capture::{Capture, MAX_KEPT_BYTES};
use crate::input::failed;

#[derive(Serialize)]
struct HttpSeal {
    status: u16,
    headers: BTreeMap<String, String>,
    body: String,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    truncated: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    attachment: Option<Attached>,
}

#[derive(Serialize)]
struct Attached {
    media_type: String,
    digest: String,
    bytes: usize,
}

struct Received {
    status: StatusCode,
    headers: HeaderMap,
    media: Media,
    /// The body's compression, or `None` if it cannot be undone.
    codings: Option<Vec<Coding>>,
    body: Vec<u8>,
    progress: BodyProgress,
    redactor: Redactor,
}

/// `sent_secret` says whether the request held a secret, which the server might send back.
pub(super) async fn seal(
    mut response: Response,
    cx: &AttemptContext,
    redactor: Redactor,
    sent_secret: bool,
) -> Fallible<Attempt> {
    let (status, headers) = (response.status(), response.headers().clone());
    if response.content_length().is_some_and(|length| length > VALUE as u64) {
        return Err(too_large(status));
    }
    let content_type = headers.get_all(CONTENT_TYPE).iter().next_back();
    let media = content_type.map(|value| Media::parse(&header_text(&redactor.bytes(value.as_bytes(), None))));
    // A range counts compressed bytes, and a part of those cannot be decompressed.
    let codings =
        coding::applied(&headers).filter(|all| all.is_empty() || status != StatusCode::PARTIAL_CONTENT);
    let (media, progress) = (media.unwrap_or_default(), BodyProgress::new(cx, &redactor));
    let mut received = Received { status, headers, media, codings, body: Vec::new(), progress, redactor };
    while let Some(chunk) =
        response.chunk().await.map_err(|cause| connection_failed(response.url(), cause, cx))?
    {
        if received.body.len() + chunk.len() > VALUE {
            return Err(too_large(status));
        }
        received.body.extend_from_slice(&chunk);
        if received.codings.as_ref().is_some_and(Vec::is_empty) {
            received.progress.push(&received.media, &chunk);
        }
    }
    if received.body.len() < 1 << 16 && received.codings.as_ref().is_none_or(Vec::is_empty) {
        return received.seal(sent_secret);
    }
    // Decompressing, redacting and hashing megabytes on this thread would hold up other sessions.
    let sealed = tokio::task::spawn_blocking(move || received.seal(sent_secret)).await;
    sealed.map_err(|why| failed(format!("cannot read the response: {why}")))?
}

impl Received {
    fn seal(mut self, sent_secret: bool) -> Fallible<Attempt> {
        let is_opaque = !self.decompress()?;
        let Self { status, headers, mut media, body, progress, redactor, .. } = self;
        progress.finish();
        if is_opaque && sent_secret {
            let why = format!(
                "the response (status {}) is compressed in a way that cannot be undone, so it cannot be \
                 searched for the request's secret; ask for `Accept-Encoding: identity`",
                status.as_u16()
            );
            return Err(Attempt::failed(kind::NOT_ALLOWED, why));
        } else if is_opaque {
            media = Media::default();
        }
        let (body, is_part) =
            (redactor.bytes(&body, media.encoding()), status == StatusCode::PARTIAL_CONTENT);
        if body.len() > VALUE {
            return Err(too_large(status));
        }
        let text = media.text(&body, is_part).filter(|_| !is_opaque);
        let mut kept = Capture::new(MAX_KEPT_BYTES, &redactor, Arc::new(|_| {}));
        kept.push(text.as_deref().unwrap_or_default().as_bytes());
        let (kept, is_binary) = (kept.finish(), text.is_none() && !body.is_empty());
        let file = (is_binary || kept.truncated).then(|| {
            match text.as_deref().map(|text| redactor.text(text)) {
                // The decoded text has a secret that the raw bytes did not show, so keep the redacted text
                // instead of the bytes.
                Some(Cow::Owned(clean)) => {
                    media.charset = Some("utf-8".to_owned());
                    (media.for_attachment(&[], is_part), clean.into_bytes())
                }
                _ => (media.for_attachment(&body, is_part), body.to_vec()),
            }
        });
        let seal = HttpSeal {
            status: status.as_u16(),
            headers: header_texts(&headers, &redactor),
            body: kept.text,
            truncated: kept.truncated,
            attachment: file.as_ref().map(|(media_type, bytes)| Attached {
                media_type: media_type.clone(),
                digest: flatrun_kernel::digest(bytes),
                bytes: bytes.len(),
            }),
        };
        Ok(Attempt::with(Json::of(&seal), Vec::from_iter(file)))
    }

    /// Says whether the body is now free of compression.
    fn decompress(&mut self) -> Fallible<bool> {
        let codings = match &self.codings {
            Some(codings) if !codings.is_empty() && !self.body.is_empty() => codings,
            Some(_) => return Ok(true),
            // Some servers name a charset, or `none`, as the coding of plain text.
            None => {
                let is_mislabelled = coding::applied(&self.headers).is_none();
                let is_text = is_mislabelled && str::from_utf8(&self.body).is_ok_and(is_plain);
                return Ok(self.body.is_empty() || is_text);
            }
        };
        for coding in codings.iter().rev() {
            self.body = coding.undo(&self.body).map_err(|why| {
                failed(format!("the response (status {}) does not decompress: {why}", self.status.as_u16()))
            })?;
            if self.body.len() > VALUE {
                return Err(too_large(self.status));
            }
        }
        // These headers describe the compressed bytes, which the program never sees.
        self.headers.remove(CONTENT_ENCODING);
        self.headers.remove(CONTENT_LENGTH);
        self.progress.push(&self.media, &self.body);
        Ok(true)
    }
}

fn header_texts(headers: &HeaderMap, redactor: &Redactor) -> BTreeMap<String, String> {
    let joined = |name| {
        let values =
            headers.get_all(name).iter().map(|value| header_text(&redactor.bytes(value.as_bytes(), None)));
        // Cookies cannot be joined with commas, since their dates contain one.
        Vec::from_iter(values).join(if name == SET_COOKIE { "\n" } else { ", " })
    };
    headers.keys().map(|name| (name.to_string(), joined(name))).collect()
}

fn too_large(status: StatusCode) -> Attempt {
    let (status, limit) = (status.as_u16(), VALUE >> 20);
    let why = format!(
        "the body of the response (status {status}) is over the limit of {limit} MiB; ask for it in parts with `Range`"
    );
    Attempt::failed(kind::TOO_LARGE, why)
}
