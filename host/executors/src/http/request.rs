//! The request that `http` work asks for, and how a redirect changes it.

use std::collections::BTreeMap;
use std::mem;

use flatrun_config::secrets::Secrets;
use flatrun_kernel::json::Json;
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, Method, Response, StatusCode, Url};
use serde::Deserialize;

use super::body::{Attachment, Body};
use crate::backend::{AttemptContext, Fallible};
use crate::credentials::fill;
use crate::input::{self, invalid};

const IDEMPOTENCY_KEY: &str = "idempotency-key";
const MAX_HEADERS: usize = 256;
const MAX_URL_BYTES: usize = 60_000;

/// A program may not set these. With its own `Host` it could reach another site behind a granted address.
const SET_BY_THE_HOST: [&str; 3] = ["host", "content-length", "transfer-encoding"];

/// Only these follow a redirect to another origin, since any other header might be a credential.
const CROSS_ORIGIN_HEADERS: [&str; 7] =
    ["accept", "accept-encoding", "accept-language", "if-range", "range", "user-agent", IDEMPOTENCY_KEY];
/// These follow a redirect exactly when the body does.
const BODY_HEADERS: [&str; 3] = ["content-encoding", "content-language", "content-type"];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Input {
    url: String,
    method: Option<String>,
    headers: Option<BTreeMap<String, String>>,
    body: Option<Json>,
    body_base64: Option<String>,
    attachment: Option<Attachment>,
}

pub(super) struct Request {
    pub url: Url,
    method: Method,
    headers: HeaderMap,
    body: Option<Vec<u8>>,
}

impl Request {
    pub async fn read(cx: &AttemptContext) -> Fallible<Self> {
        let Input { url, method, headers, body, body_base64, attachment } = input::object(&cx.input)?;
        let url = Url::parse(&url).map_err(|error| invalid(format!("`url` is not a URL: {error}")))?;
        if url.as_str().len() > MAX_URL_BYTES {
            return Err(invalid(format!("`url` is longer than the limit of {MAX_URL_BYTES} bytes")));
        }
        let method = method.map_or(Ok(Method::GET), |name| name.to_ascii_uppercase().parse());
        let method = method.ok().filter(|method| method != Method::CONNECT);
        let method = method.ok_or_else(|| invalid("`method` is not one that can be sent"))?;
        let mut headers = header_map(headers.unwrap_or_default())?;
        headers.entry(IDEMPOTENCY_KEY).or_insert(header_value(IDEMPOTENCY_KEY, &cx.key)?);
        let body = match (body, body_base64, attachment) {
            (None, None, None) => return Ok(Self { url, method, headers, body: None }),
            (Some(value), None, None) => Body::text(&value, &headers)?,
            (None, Some(text), None) => Body::base64(text)?,
            (None, None, Some(attachment)) => Body::attachment(attachment, cx).await?,
            _ => return Err(invalid("give at most one of `body`, `body_base64` and `attachment`")),
        };
        if let Some(media_type) = body.media_type.filter(|_| !headers.contains_key(CONTENT_TYPE)) {
            // The media type may come from an untrusted response, so it must not be able to name a secret.
            let media_type = if media_type.contains("{{") { super::media::BYTES } else { &media_type };
            headers.insert(CONTENT_TYPE, header_value("content-type", media_type)?);
        }
        Ok(Self { url, method, headers, body: Some(body.bytes) })
    }

    /// Replaces each `{{secret:NAME}}` in a header's value.
    pub fn fill_secrets(
        &mut self,
        secrets: &Secrets,
        mut permit: impl FnMut(&str) -> Fallible<()>,
    ) -> Fallible<()> {
        for (name, value) in &mut self.headers {
            if let Some(filled) = fill(&String::from_utf8_lossy(value.as_bytes()), secrets, &mut permit)? {
                *value = header_value(name.as_str(), &filled)?;
                value.set_sensitive(true);
            }
        }
        Ok(())
    }

    pub async fn send(&self, client: &Client) -> reqwest::Result<Response> {
        let mut request = client.request(self.method.clone(), self.url.clone()).headers(self.headers.clone());
        if let Some(body) = &self.body {
            request = request.body(body.clone());
        }
        // Some servers refuse these methods without a `Content-Length`, and reqwest sends none for an empty
        // body.
        let takes_body = matches!(self.method, Method::POST | Method::PUT | Method::PATCH);
        if takes_body && self.body.as_deref().is_none_or(<[u8]>::is_empty) {
            request = request.header("content-length", 0);
        }
        request.send().await
    }

    pub fn redirect(&mut self, status: StatusCode, next: Url) {
        let becomes_get = match status {
            StatusCode::SEE_OTHER => self.method != Method::HEAD,
            StatusCode::MOVED_PERMANENTLY | StatusCode::FOUND => self.method == Method::POST,
            _ => false,
        };
        if becomes_get {
            (self.method, self.body) = (Method::GET, None);
            BODY_HEADERS.into_iter().for_each(|name| drop(self.headers.remove(name)));
        }
        if next.origin() != self.url.origin() {
            for (name, value) in &mem::take(&mut self.headers) {
                let follows =
                    CROSS_ORIGIN_HEADERS.contains(&name.as_str()) || BODY_HEADERS.contains(&name.as_str());
                if follows && !value.is_sensitive() {
                    self.headers.append(name, value.clone());
                }
            }
        }
        self.url = next;
    }
}

fn header_map(given: BTreeMap<String, String>) -> Fallible<HeaderMap> {
    if given.len() > MAX_HEADERS {
        return Err(invalid(format!("there are more headers than the limit of {MAX_HEADERS}")));
    }
    let mut headers = HeaderMap::new();
    for (name, value) in given {
        let header: HeaderName = name.parse().map_err(|_| invalid(format!("no header is named {name:?}")))?;
        if SET_BY_THE_HOST.contains(&header.as_str()) {
            return Err(invalid(format!("leave out the header `{name}`: it follows from `url` and `body`")));
        }
        headers.append(header, header_value(&name, &value)?);
    }
    Ok(headers)
}

fn header_value(name: &str, text: &str) -> Fallible<HeaderValue> {
    // Unlike `parse`, this accepts text that is not ASCII.
    HeaderValue::from_bytes(text.as_bytes())
        .map_err(|_| invalid(format!("a line break or control character is in the header `{name}`")))
}
