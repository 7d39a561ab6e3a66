//! The request that `http` work asks for, and what a redirect makes of it.

use std::collections::BTreeMap;
use std::mem;

use flatrun_kernel::attempt::{Attempt, kind};
use flatrun_kernel::json::Json;
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, Method, Response, StatusCode, Url};
use serde::Deserialize;

use crate::executors::carrier::Job;
use crate::executors::input::{self, invalid};
use crate::secrets::Secrets;

const IDEMPOTENCY_KEY: &str = "idempotency-key";
const HEADERS: usize = 256;
const URL_BYTES: usize = 60_000;

/// A `Host` of the program's own could reach another site behind a granted address.
const SET_BY_THE_HOST: [&str; 3] = ["host", "content-length", "transfer-encoding"];

/// Any other header might be a credential, so it does not follow a redirect to another origin.
const HARMLESS: [&str; 6] =
    ["accept", "accept-language", "content-type", "range", "user-agent", IDEMPOTENCY_KEY];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Input {
    url: String,
    method: Option<String>,
    headers: Option<BTreeMap<String, String>>,
    body: Option<Json>,
}

pub(super) struct Request {
    pub url: Url,
    method: Method,
    headers: HeaderMap,
    body: Option<String>,
}

impl Request {
    pub fn read(job: &Job) -> Result<Self, Attempt> {
        let Input { url, method, headers, body } = input::object(&job.input)?;
        let url = Url::parse(&url).map_err(|error| invalid(format!("`url` is not a URL: {error}")))?;
        if url.as_str().len() > URL_BYTES {
            return Err(invalid(format!("`url` is longer than the limit of {URL_BYTES} bytes")));
        }
        let method = method.map_or(Ok(Method::GET), |name| name.to_ascii_uppercase().parse());
        let method = method.ok().filter(|method| method != Method::CONNECT);
        let method = method.ok_or_else(|| invalid("`method` is not one that can be sent"))?;
        let mut headers = header_map(headers.unwrap_or_default())?;
        headers.entry(IDEMPOTENCY_KEY).or_insert(header_value(IDEMPOTENCY_KEY, &job.key)?);
        let body = match body {
            Some(text) if text.as_str().starts_with('"') => {
                Some(text.read().map_err(|error| invalid(format!("`body` is not text: {error}")))?)
            }
            Some(json) => {
                headers.entry(CONTENT_TYPE).or_insert(HeaderValue::from_static("application/json"));
                Some(json.to_string())
            }
            None => None,
        };
        Ok(Self { url, method, headers, body })
    }

    /// Replaces each `{{secret:NAME}}` in a header's value.
    pub fn fill_secrets(&mut self, granted: &[String], secrets: &Secrets) -> Result<(), Attempt> {
        for (name, value) in &mut self.headers {
            if let Some(filled) = fill(&String::from_utf8_lossy(value.as_bytes()), granted, secrets)? {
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
        // Some servers refuse these methods with no length, and none is sent for an empty body.
        let takes_body = matches!(self.method, Method::POST | Method::PUT | Method::PATCH);
        if takes_body && self.body.as_deref().is_none_or(str::is_empty) {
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
            self.headers.remove(CONTENT_TYPE);
        }
        if next.origin() != self.url.origin() {
            for (name, value) in &mem::take(&mut self.headers) {
                if HARMLESS.contains(&name.as_str()) && !value.is_sensitive() {
                    self.headers.append(name, value.clone());
                }
            }
        }
        self.url = next;
    }
}

fn header_map(given: BTreeMap<String, String>) -> Result<HeaderMap, Attempt> {
    if given.len() > HEADERS {
        return Err(invalid(format!("there are more headers than the limit of {HEADERS}")));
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

fn header_value(name: &str, text: &str) -> Result<HeaderValue, Attempt> {
    text.parse().map_err(|_| invalid(format!("a line break or control character is in the header `{name}`")))
}

/// `None` if `template` names no secret.
pub(crate) fn fill(template: &str, granted: &[String], secrets: &Secrets) -> Result<Option<String>, Attempt> {
    const OPENING: &str = "{{secret:";
    let Some((start, rest)) = template.split_once(OPENING) else { return Ok(None) };
    let mut filled = start.to_owned();
    for piece in rest.split(OPENING) {
        let (name, after) = piece.split_once("}}").ok_or_else(|| invalid("`{{secret:` lacks its `}}`"))?;
        if !granted.iter().any(|secret| secret == name) {
            let message = format!("the secret `{name:.80}` is not granted by `secrets` in the config");
            return Err(Attempt::failed(kind::NOT_ALLOWED, message));
        }
        filled += &secrets.get(name).ok_or_else(|| Attempt::NeedCredential { secret: name.to_owned() })?;
        filled += after;
    }
    Ok(Some(filled))
}
