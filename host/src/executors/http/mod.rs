//! The `http` executor: one request to a granted host.

pub(super) mod request;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use flatrun_kernel::attempt::{Attempt, kind};
use flatrun_kernel::json::Json;
use futures_util::future::BoxFuture;
use reqwest::header::{HeaderMap, LOCATION, SET_COOKIE};
use reqwest::{Response, Url};
use serde::Serialize;
use serde_json::json;

use self::request::Request;
use super::capture::{Capture, KEPT};
use super::carrier::{Carrier, Job, ToolSpec};
use super::web::{self, LazyClient};
use crate::config::HttpConfig;
use crate::secrets::Secrets;

const REDIRECTS: usize = 10;

pub(crate) struct Http {
    config: HttpConfig,
    secrets: Secrets,
    client: LazyClient,
}

#[derive(Serialize)]
struct Seal {
    status: u16,
    headers: BTreeMap<String, String>,
    body: String,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    truncated: bool,
}

impl Http {
    pub fn new(config: HttpConfig, secrets: Secrets) -> Self {
        Self { config, secrets, client: LazyClient::default() }
    }

    pub fn tool() -> ToolSpec {
        ToolSpec {
            name: "http".to_owned(),
            description: "Sends an HTTP request to a granted host. Returns its status, headers and body."
                .to_owned(),
            parameters: Json::from(json!({
                "type": "object",
                "properties": {
                    "url": { "type": "string", "description": "An http or https URL." },
                    "method": { "type": "string", "description": "GET if left out." },
                    "headers": { "type": "object", "additionalProperties": { "type": "string" } },
                    "body": { "type": "string" },
                },
                "required": ["url"],
                "additionalProperties": false,
            })),
        }
    }

    async fn fetch(&self, job: Job) -> Result<Json, Attempt> {
        let mut request = Request::read(&job)?;
        // First, so that nobody is asked for a credential that could not be sent anyway.
        self.check_grant(&request.url, "")?;
        request.fill_secrets(&self.config.secrets, &self.secrets)?;
        for _ in 0..=REDIRECTS {
            let client = self.client.for_url(&request.url).await.map_err(error)?;
            let response = request.send(client).await.map_err(|cause| broken(&request.url, cause))?;
            let Some(next) = redirect_target(&response) else { return self.seal(response, job).await };
            self.check_grant(&next, "after a redirect, ")?;
            request.redirect(response.status(), next);
        }
        Err(error(format!("more than {REDIRECTS} redirects")))
    }

    fn check_grant(&self, url: &Url, preamble: &str) -> Result<(), Attempt> {
        let why = if !matches!(url.scheme(), "http" | "https") {
            "only http and https URLs are allowed".to_owned()
        } else if !self.config.hosts.iter().any(|pattern| pattern.covers(url)) {
            format!("{} is not granted by `hosts` in [http]", place(url))
        } else {
            return Ok(());
        };
        Err(Attempt::failed(kind::NOT_ALLOWED, format!("{preamble}{why}")))
    }

    async fn seal(&self, mut response: Response, job: Job) -> Result<Json, Attempt> {
        let redactor = self.secrets.redactor();
        let mut headers = header_text(response.headers());
        headers.values_mut().for_each(|value| *value = redactor.text(value).into_owned());
        let mut body = Capture::new(KEPT, &redactor, job.progress);
        while let Some(chunk) = response.chunk().await.map_err(|cause| broken(response.url(), cause))? {
            body.push(&chunk);
        }
        let body = body.finish();
        let status = response.status().as_u16();
        Ok(Json::of(&Seal { status, headers, body: body.text, truncated: body.truncated }))
    }
}

impl Carrier for Http {
    fn run(&self, job: Job) -> BoxFuture<'_, Attempt> {
        Box::pin(async { self.fetch(job).await.map_or_else(|ending| ending, Attempt::Ok) })
    }
}

/// A redirect that names no usable place is a response like any other.
fn redirect_target(response: &Response) -> Option<Url> {
    if !matches!(response.status().as_u16(), 301..=303 | 307 | 308) {
        return None;
    }
    response.url().join(&String::from_utf8_lossy(response.headers().get(LOCATION)?.as_bytes())).ok()
}

fn header_text(headers: &HeaderMap) -> BTreeMap<String, String> {
    let joined = |name| {
        let values: Vec<_> =
            headers.get_all(name).iter().map(|value| String::from_utf8_lossy(value.as_bytes())).collect();
        // A cookie's date holds a comma.
        values.join(if name == SET_COOKIE { "\n" } else { ", " })
    };
    headers.keys().map(|name| (name.to_string(), joined(name))).collect()
}

/// `host:port`. The rest of a URL may hold a credential.
fn place(url: &Url) -> String {
    format!("{}:{}", url.host_str().unwrap_or_default(), url.port_or_known_default().unwrap_or_default())
}

fn broken(url: &Url, cause: reqwest::Error) -> Attempt {
    error(format!("{}: {}", place(url), web::explain(cause)))
}

fn error(message: String) -> Attempt {
    Attempt::failed(kind::ERROR, message)
}
