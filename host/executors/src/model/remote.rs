//! Sends a request to a model server and collects its answer, in any of the wire formats.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::time::Duration;

use flatrun_config::secrets::Secrets;
use flatrun_config::{ModelConfig, Provider};
use flatrun_kernel::attempt::{Attempt, kind};
use flatrun_kernel::json::Json;
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Method, RequestBuilder, Response, Url};
use serde::Serialize;
use serde_json::Value;

use super::answer::{Completion, Finish};
use super::call::{Call, Fields};
use super::classify::{Cause, ErrorClassifier, transient};
use super::incoming::{self, BodyEnd};
use super::lenient::text_of;
use super::usage::ReportedUsage;
use super::{Fallible, invalid, offered};
use crate::credentials::{self, fill};
use crate::input::failed;
use crate::web::LazyClient;

const ERROR_BYTES: usize = 64 << 10;
const LIST_BYTES: usize = 8 << 20;
/// This is long because a local server sends nothing while it reads a large prompt.
const IDLE_TIMEOUT: Duration = Duration::from_secs(300);
const PROBE_TIMEOUT: Duration = Duration::from_secs(5);
/// A server may send these events before it has looked at the request's content.
const EVENTS_BEFORE_VALIDATION: [&str; 5] =
    ["keepalive", "ping", "response.created", "response.in_progress", "response.queued"];

/// A wire format. Each value of the type collects one streamed answer. The defaults are those of OpenAI's
/// formats.
pub(super) trait WireFormat: Default + Send {
    const NAME: &str;
    const DEFAULT_URL: &str = "https://api.openai.com/v1";
    const COMPLETION_PATH: &str;
    const HEADERS: &[(&str, &str)] = &[];
    /// The header that carries the key, and what comes before the key in it.
    const KEY_HEADER: (&str, &str) = ("authorization", "Bearer ");

    /// The path that the API's routes are under, given the path of `base_url` without a trailing slash.
    fn root(path: &str) -> String {
        path.to_owned()
    }
    /// Refuses a call that this format cannot carry, before anything is sent.
    fn check(_call: &Call<'_>, _endpoint: &Endpoint) -> Fallible<()> {
        Ok(())
    }
    /// Builds the request's body.
    fn body(&mut self, call: &Call<'_>, endpoint: &Endpoint) -> Json;
    /// Changes the request where `refusal` says how, and says whether to send it again.
    fn adapt_to(&mut self, _refusal: &Attempt) -> bool {
        false
    }
    /// Reads one event, and returns `Break` if it is the last.
    fn read(&mut self, event: &Value, call: &Call<'_>) -> Fallible<ControlFlow<()>>;
    /// Reads a whole answer, from a server that ignores `stream`.
    fn read_whole(&mut self, _answer: &Value, _call: &Call<'_>) -> Fallible<()> {
        Ok(())
    }
    /// The answer, if the stream gave a finish reason.
    fn finish(self, call: &Call<'_>, endpoint: &Endpoint) -> Option<Completion>;
}

#[derive(Serialize)]
struct Body<'a, Tool, Message> {
    #[serde(skip_serializing_if = "Option::is_none")]
    model: Option<&'a str>,
    stream: bool,
    #[serde(flatten)]
    fields: Fields,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool>,
    #[serde(flatten)]
    messages: BTreeMap<&'a str, Vec<Message>>,
}

/// A request's body. The messages go under `key`. They come last, so that successive requests
/// share a prefix up to the newest message.
pub(super) fn request_body(
    call: &Call<'_>,
    fields: Fields,
    tools: Vec<impl Serialize>,
    (key, messages): (&str, Vec<impl Serialize>),
) -> Json {
    let model = call.config.name.as_deref();
    Json::of(&Body { model, stream: true, fields, tools, messages: [(key, messages)].into() })
}

pub(super) struct Endpoint {
    base: Url,
    /// The tag on this server's opaque data. It includes the host, since servers of one format refuse each
    /// other's data.
    pub source: String,
}

impl Endpoint {
    fn new<W: WireFormat>(config: &ModelConfig) -> Fallible<Self> {
        let base = Url::parse(config.base_url.as_deref().unwrap_or(W::DEFAULT_URL)).ok();
        let base = base.filter(|url| matches!(url.scheme(), "http" | "https"));
        let base = base.ok_or_else(|| invalid("the model's `base_url` is not an http:// or https:// URL"))?;
        Ok(Self { source: format!("{} {}", W::NAME, base.host_str().unwrap_or_default()), base })
    }

    pub fn host(&self) -> &str {
        self.base.host_str().unwrap_or_default()
    }

    fn url<W: WireFormat>(&self, path: &str) -> Url {
        let mut url = self.base.clone();
        url.set_path(&format!("{}/{path}", W::root(self.base.path().trim_end_matches('/'))));
        url
    }

    fn classifier<'a>(&self, call: &Call<'a>, silence: Duration) -> ErrorClassifier<'a> {
        let origin = self.base.origin().ascii_serialization();
        ErrorClassifier { origin, model: call.model, config: call.config, silence }
    }
}

pub(super) struct ModelClient {
    secrets: Secrets,
    client: LazyClient,
    pub silence: Duration,
}

impl ModelClient {
    pub fn new(secrets: Secrets) -> Self {
        Self { secrets, client: LazyClient::default(), silence: IDLE_TIMEOUT }
    }

    /// Sends the request, adapting it after refusals where it can, and returns the first successful response.
    async fn open<'a, W: WireFormat>(
        &self,
        wire: &mut W,
        call: &Call<'a>,
    ) -> Fallible<(Response, Endpoint, ErrorClassifier<'a>)> {
        let endpoint = Endpoint::new::<W>(call.config)?;
        W::check(call, &endpoint)?;
        let classifier = endpoint.classifier(call, self.silence);
        loop {
            let url = endpoint.url::<W>(W::COMPLETION_PATH);
            let request = self.request(Method::POST, url, self.signed_headers::<W>(call.config)?).await?;
            let request =
                request.header(CONTENT_TYPE, "application/json").body(wire.body(call, &endpoint).to_string());
            let mut response = classifier.receive(request.send()).await?;
            if response.status().is_success() {
                return Ok((response, endpoint, classifier));
            }
            let body = start_of(&mut response, &classifier, ERROR_BYTES).await;
            let refusal = classifier.refused(response.status().as_u16(), response.headers(), &body);
            if !wire.adapt_to(&refusal) && !call.lower_max_tokens(&refusal) {
                return Err(refusal);
            }
        }
    }

    pub async fn complete<W: WireFormat>(&self, call: &Call<'_>) -> Fallible<Completion> {
        let mut ending = match self.gather::<W>(call).await {
            Ok(completion) => return Ok(completion),
            Err(ending) => ending,
        };
        // Some providers report a policy refusal as an error, and others as an answer. Treat both as an
        // answer.
        if let Some(why) = Cause::Policy.message_in(&ending) {
            let finish = Finish::Refusal(why.to_owned());
            let usage =
                ReportedUsage { input_tokens: Some(0), output_tokens: Some(0), ..ReportedUsage::default() };
            return Ok(Completion { text: String::new(), calls: Vec::new(), opaque: None, finish, usage });
        }
        if Cause::UnknownModel.message_in(&ending).is_some()
            && let Some(advice) = self.offered::<W>(call).await
            && let Attempt::Failed(failure) = &mut ending
        {
            failure.message = format!("{} ({advice})", failure.message);
        }
        Err(ending)
    }

    async fn gather<W: WireFormat>(&self, call: &Call<'_>) -> Fallible<Completion> {
        let mut wire = W::default();
        let (response, endpoint, classifier) = self.open(&mut wire, call).await?;
        let ending = incoming::read(response, &classifier, |event| wire.read(event, call)).await?;
        if let BodyEnd::Whole(answer) = &ending {
            wire.read_whole(answer, call)?;
        }
        // After the finish reason, a broken connection loses at most the usage, so the answer still counts.
        wire.finish(call, &endpoint).ok_or_else(|| match ending {
            BodyEnd::Closed => {
                transient(format!("{} ended its answer with no finish reason", classifier.origin))
            }
            BodyEnd::Broken(fault) => fault,
            BodyEnd::Whole(answer) => classifier.no_answer(&answer.to_string()),
        })
    }

    /// Sends the request, and hangs up as soon as the server has accepted it. No text is shown.
    pub async fn accepts<W: WireFormat>(&self, call: &Call<'_>) -> Fallible<()> {
        let (response, _, classifier) = self.open(&mut W::default(), call).await?;
        let mut is_accepted = false;
        let take = |event: &Value| {
            is_accepted = !EVENTS_BEFORE_VALIDATION.contains(&text_of(&event["type"]));
            Ok(if is_accepted { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        };
        match incoming::read(response, &classifier, take).await? {
            BodyEnd::Broken(fault) => Err(fault),
            BodyEnd::Closed if !is_accepted => {
                Err(transient(format!("{} sent an empty answer", classifier.origin)))
            }
            BodyEnd::Closed | BodyEnd::Whole(_) => Ok(()),
        }
    }

    /// Probes the server by listing its models without the `api_key`. An error other than 503 also shows that
    /// it is up.
    pub async fn is_ready<W: WireFormat>(&self, config: &ModelConfig) -> bool {
        let Ok(endpoint) = Endpoint::new::<W>(config) else { return false };
        // Let the work run, so that it reports which secret is missing or wrong.
        let Ok(headers) = self.headers::<W>(config) else { return true };
        let Ok(request) = self.request(Method::GET, endpoint.url::<W>("models"), headers).await else {
            return false;
        };
        request.timeout(PROBE_TIMEOUT).send().await.is_ok_and(|response| response.status() != 503)
    }

    /// Advice that names the server's models, if it lists them.
    async fn offered<W: WireFormat>(&self, call: &Call<'_>) -> Option<String> {
        let endpoint = Endpoint::new::<W>(call.config).ok()?;
        let mut url = endpoint.url::<W>("models");
        if call.config.provider == Provider::Anthropic {
            // Anthropic's list has pages of 20 by default.
            url.query_pairs_mut().append_pair("limit", "1000");
        }
        let request =
            self.request(Method::GET, url, self.signed_headers::<W>(call.config).ok()?).await.ok()?;
        let mut response = request.timeout(PROBE_TIMEOUT).send().await.ok()?;
        let classifier = endpoint.classifier(call, PROBE_TIMEOUT);
        let list = start_of(&mut response, &classifier, LIST_BYTES).await;
        offered::advice(&list, call.config.name.as_deref()?)
    }

    async fn request(&self, method: Method, url: Url, headers: HeaderMap) -> Fallible<RequestBuilder> {
        let client = self.client.for_url(&url).await.map_err(failed)?;
        // llama.cpp closes a connection unannounced after a stream, which fails a request that reuses
        // it just then. Without TLS, a new connection costs next to nothing.
        let is_single_use = url.scheme() == "http";
        let request = client.request(method, url).headers(headers);
        Ok(if is_single_use { request.header("connection", "close") } else { request })
    }

    /// The format's headers, overridden by the config's.
    fn headers<W: WireFormat>(&self, config: &ModelConfig) -> Fallible<HeaderMap> {
        let mut headers = HeaderMap::new();
        for (name, value) in W::HEADERS {
            headers.append(*name, HeaderValue::from_static(value));
        }
        for (name, template) in &config.headers {
            let filled = fill(template, &self.secrets, |_| Ok(()))?;
            let value = sensitive(filled.as_ref().unwrap_or(template), &format!("the header `{name}`"))?;
            let name = HeaderName::try_from(name).map_err(|error| invalid(format!("{error}: `{name}`")))?;
            headers.insert(name, value);
        }
        Ok(headers)
    }

    fn signed_headers<W: WireFormat>(&self, config: &ModelConfig) -> Fallible<HeaderMap> {
        let mut headers = self.headers::<W>(config)?;
        if let Some(secret) = &config.api_key {
            let (key, (header, scheme)) = (credentials::secret(&self.secrets, secret)?, W::KEY_HEADER);
            let value = sensitive(&format!("{scheme}{}", key.trim()), &format!("the secret `{secret}`"))?;
            headers.insert(header, value);
        }
        Ok(headers)
    }
}

/// A header value that is kept out of logs. `what` names it in the error.
fn sensitive(value: &str, what: &str) -> Fallible<HeaderValue> {
    let why = format!("{what} cannot be sent: it holds a line break or control character");
    let mut value = HeaderValue::from_str(value.trim()).map_err(|_| Attempt::failed(kind::DENIED, why))?;
    value.set_sensitive(true);
    Ok(value)
}

async fn start_of(response: &mut Response, classifier: &ErrorClassifier<'_>, most_bytes: usize) -> String {
    let mut body = Vec::new();
    while body.len() < most_bytes
        && let Ok(Some(chunk)) = classifier.receive(response.chunk()).await
    {
        body.extend_from_slice(&chunk);
    }
    String::from_utf8_lossy(&body).into_owned()
}
