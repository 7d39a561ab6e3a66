//! The `http` executor: one request to a granted host.

mod body;
mod charset;
mod coding;
mod media;
mod progress;
mod request;
mod response;
#[cfg(test)]
mod tests;

use flatrun_config::secrets::Secrets;
use flatrun_config::{HttpConfig, host_and_port};
use flatrun_kernel::attempt::{Attempt, kind};

use futures_util::future::BoxFuture;
use percent_encoding::{CONTROLS, percent_decode_str, percent_encode};
use reqwest::header::LOCATION;
use reqwest::{Response, Url};
use serde_json::json;

use self::request::Request;
use super::backend::{AttemptContext, ExecutorBackend, Fallible, ToolSpec};
use super::credentials::not_granted;
use super::input::failed;
use super::web::{self, LazyClient};

const MAX_REDIRECTS: usize = 10;
const REDIRECTED: &str = "after a redirect, ";

pub struct Http {
    config: HttpConfig,
    secrets: Secrets,
    client: LazyClient,
}

impl Http {
    pub fn new(config: HttpConfig, secrets: Secrets) -> Self {
        Self { config, secrets, client: LazyClient::default() }
    }

    pub fn tool() -> ToolSpec {
        let description = "Sends an HTTP request to a granted host. Returns its status, headers and body. \
                           A body that is not text comes as an `attachment`, which a later request can send on.";
        let properties = json!({
            "url": { "type": "string", "description": "An http or https URL." },
            "method": { "type": "string", "description": "GET if left out." },
            "headers": { "type": "object", "additionalProperties": { "type": "string" } },
            "body": { "type": "string" },
            "attachment": {
                "type": "object",
                "description": "Sent in place of `body`.",
                "properties": { "media_type": { "type": "string" }, "digest": { "type": "string" } },
                "required": ["media_type", "digest"],
            },
        });
        ToolSpec::new("http", description, properties, &["url"])
    }

    async fn fetch(&self, cx: AttemptContext) -> Fallible<Attempt> {
        let mut request = Request::read(&cx).await?;
        // Check the host first, so that nobody is asked for a credential that could not be sent anyway.
        self.check_grant(&request.url, "")?;
        let (url, mut sent) = (request.url.clone(), Vec::new());
        request.fill_secrets(&self.secrets, |name| {
            sent.push(name.to_owned());
            self.check_binding(name, &url, "")
        })?;
        for _ in 0..=MAX_REDIRECTS {
            let client = self.client.for_url(&request.url).await.map_err(failed)?;
            let response =
                request.send(client).await.map_err(|cause| connection_failed(&request.url, cause, &cx))?;
            let Some(next) = redirect_target(&response) else {
                let redactor = self.secrets.redactor_in(&cx.session);
                return response::seal(response, &cx, redactor, !sent.is_empty()).await;
            };
            self.check_grant(&next, REDIRECTED)?;
            // Headers with a secret stay behind, but the server may have copied one into the URL.
            let decoded = percent_decode_str(next.as_str()).decode_utf8_lossy();
            let is_in_url =
                |name: &&String| self.secrets.get(name).is_some_and(|value| decoded.contains(&value));
            sent.iter().filter(is_in_url).try_for_each(|name| self.check_binding(name, &next, REDIRECTED))?;
            request.redirect(response.status(), next);
        }
        Err(failed(format!("more than {MAX_REDIRECTS} redirects")))
    }

    fn check_grant(&self, url: &Url, preamble: &str) -> Fallible<()> {
        let why = if !matches!(url.scheme(), "http" | "https") {
            "only http and https URLs are allowed".to_owned()
        } else if !self.config.hosts.iter().any(|pattern| pattern.covers(url)) {
            format!("{} is not granted by `hosts` in [http]", host_and_port(url))
        } else {
            return Ok(());
        };
        Err(Attempt::failed(kind::NOT_ALLOWED, format!("{preamble}{why}")))
    }

    fn check_binding(&self, secret: &str, url: &Url, preamble: &str) -> Fallible<()> {
        let bound = self.config.secrets.get(secret).ok_or_else(|| not_granted(secret))?;
        let why = if bound.iter().any(|pattern| pattern.may_receive_secret(url)) {
            return Ok(());
        } else if bound.iter().any(|pattern| pattern.covers(url)) {
            "would go unencrypted: use https, or name that port in its `hosts` in [secrets]"
        } else {
            "is not bound to that host by its `hosts` in [secrets]"
        };
        let message =
            format!("{preamble}{} is refused, since the secret `{secret}` {why}", host_and_port(url));
        Err(Attempt::failed(kind::NOT_ALLOWED, message))
    }
}

impl ExecutorBackend for Http {
    fn run(&self, cx: AttemptContext) -> BoxFuture<'_, Attempt> {
        Box::pin(async { self.fetch(cx).await.unwrap_or_else(|early| early) })
    }
}

/// Returns `None` also for a redirect with no usable `Location`, which is then sealed like any other
/// response.
fn redirect_target(response: &Response) -> Option<Url> {
    if !matches!(response.status().as_u16(), 301..=303 | 307 | 308) {
        return None;
    }
    let location = percent_encode(response.headers().get(LOCATION)?.as_bytes(), CONTROLS).to_string();
    response.url().join(&location).ok()
}

fn connection_failed(url: &Url, cause: reqwest::Error, cx: &AttemptContext) -> Attempt {
    failed(cx.printed.after(&format!("{}: {}", host_and_port(url), web::explain(cause))))
}
