//! Classifies a provider's errors as temporary, final, or in need of a person's help.

use std::error::Error;
use std::io;
use std::time::{Duration, SystemTime};

use flatrun_config::{ModelConfig, Provider};
use flatrun_kernel::attempt::{Attempt, kind};
use flatrun_kernel::program::Failure;
use reqwest::header::HeaderMap;

use super::Fallible;
use super::error_body::{self, ErrorBody, quote};
use crate::web;

const MAX_WAIT: Duration = Duration::from_secs(600);

/// A cause of failure that other modules treat specially. They recognize it by the start of the failure's
/// message.
#[derive(Clone, Copy)]
pub(super) enum Cause {
    OutOfQuota,
    UnknownModel,
    Policy,
}

impl Cause {
    fn kind_and_opening(self) -> (&'static str, &'static str) {
        match self {
            Self::OutOfQuota => (kind::DENIED, "the account is out of quota: "),
            Self::UnknownModel => {
                (kind::ERROR, "the model's `name` is unknown to the server, or shut down: ")
            }
            Self::Policy => (kind::INVALID_INPUT, "the provider's policy blocks the request: "),
        }
    }

    fn failure(self, message: &str) -> Attempt {
        let (kind, opening) = self.kind_and_opening();
        Attempt::failed(kind, format!("{opening}{message}"))
    }

    /// The rest of the message, if the attempt failed for this cause.
    pub fn message_in(self, attempt: &Attempt) -> Option<&str> {
        let Attempt::Failed(failure) = attempt else { return None };
        failure.message.strip_prefix(self.kind_and_opening().1)
    }
}

/// Whether the server or its model is at fault, and neither the request nor the key.
pub(super) fn is_unavailable(attempt: &Attempt) -> bool {
    match attempt {
        Attempt::Transient { .. } | Attempt::NeedAttach { .. } => true,
        Attempt::Failed(failure) => {
            failure.kind == kind::ERROR || Cause::OutOfQuota.message_in(attempt).is_some()
        }
        _ => false,
    }
}

/// Classifies the errors of one server, and names that server in the messages.
pub(super) struct ErrorClassifier<'a> {
    /// Scheme, host and port.
    pub origin: String,
    pub model: Option<&'a str>,
    pub config: &'a ModelConfig,
    /// How long the server may send nothing.
    pub silence: Duration,
}

impl ErrorClassifier<'_> {
    /// Classifies a response whose status is not a success.
    pub fn refused(&self, status: u16, headers: &HeaderMap, body: &str) -> Attempt {
        let error_body = ErrorBody::read(body);
        let message = format!("{} answered {status}: {}", self.origin, error_body.message);
        self.classify(status, &error_body, message, asked_wait(headers))
    }

    /// Classifies an error that came after status 200.
    pub fn reported(&self, event: &str) -> Attempt {
        let error_body = ErrorBody::read(event);
        let message = format!("{} reported an error: {}", self.origin, error_body.message);
        self.classify(error_body.implied_status(), &error_body, message, None)
    }

    /// The failure for a document that came with status 200 but is not an answer, such as a web page.
    pub fn no_answer(&self, body: &str) -> Attempt {
        let why = "sent no event stream and no whole answer (check the model's `base_url`)";
        Attempt::failed(kind::ERROR, format!("{} {why}: {}", self.origin, quote(body)))
    }

    /// Waits for the server's next bytes, and classifies a time-out or a broken connection.
    pub async fn receive<T>(&self, next: impl Future<Output = reqwest::Result<T>>) -> Fallible<T> {
        match tokio::time::timeout(self.silence, next).await {
            Ok(received) => received.map_err(|error| self.unreachable(error)),
            Err(_) => Err(transient(format!("{} was silent for {} s", self.origin, self.silence.as_secs()))),
        }
    }

    fn unreachable(&self, error: reqwest::Error) -> Attempt {
        let causes = std::iter::successors(error.source(), |&cause| cause.source());
        let mut io_errors = causes.filter_map(|cause| cause.downcast_ref::<io::Error>());
        if io_errors.any(|cause| cause.kind() == io::ErrorKind::ConnectionRefused) {
            return self.need_attach(format!("nothing is listening at {}", self.origin));
        }
        transient(format!("the connection to {} failed: {}", self.origin, web::explain(error)))
    }

    /// The error's words count for more than its status, which servers choose freely. Only a fault in the
    /// request's content may be `invalid-input`, because that starts the search for parts to leave out.
    fn classify(&self, status: u16, body: &ErrorBody, message: String, wait: Option<Duration>) -> Attempt {
        let says = |phrases| body.says(phrases);
        let advised = |kind, advice: &str| Attempt::failed(kind, format!("{message} ({advice})"));
        let is_missing = matches!(status, 404 | 410);
        // A rate limit also speaks of tokens. It is an overflow only if this one request can never pass.
        let overflows = match status {
            401 | 403 => false,
            429 => says(&[&["request too large"]]),
            _ => (status == 413 || says(error_body::OVERFLOW)) && !says(error_body::LARGE_IMAGE),
        };
        let is_bad_content = match status {
            401 | 408 | 409 | 429 | 503.. => false,
            500 if says(error_body::UNSUPPORTED) => true,
            _ => says(error_body::BAD_CONTENT) || says(error_body::LARGE_IMAGE),
        };
        let api = self.config.provider;
        match status {
            _ if status == 402 || says(error_body::OUT_OF_QUOTA) => Cause::OutOfQuota.failure(&message),
            _ if says(error_body::POLICY) => Cause::Policy.failure(&body.message),
            _ if says(error_body::BARRED) => advised(kind::DENIED, &self.key_hint()),
            _ if overflows => Attempt::failed(kind::CONTEXT_OVERFLOW, message),
            400 | 404 if api == Provider::OpenAi && says(error_body::USE_RESPONSES) => {
                advised(kind::ERROR, "set `api = \"responses\"` for this model")
            }
            400 | 404 if api == Provider::Responses && says(error_body::USE_CHAT) => {
                advised(kind::ERROR, "set `api = \"chat\"` for this model")
            }
            _ if status != 429 && says(error_body::UNKNOWN_MODEL) => Cause::UnknownModel.failure(&message),
            _ if is_bad_content => Attempt::failed(kind::INVALID_INPUT, message),
            _ if is_missing && says(&[&["model"]]) => Cause::UnknownModel.failure(&message),
            401 | 403 => advised(kind::DENIED, &self.key_hint()),
            404 | 405 | 501 if api == Provider::Responses => advised(
                kind::ERROR,
                "check the model's `base_url`; a server with no Responses API needs `api = \"chat\"`",
            ),
            503 if says(&[&["loading"]]) => self.need_attach(message),
            408 | 409 | 429 | 500.. => match wait {
                Some(wait) if wait > MAX_WAIT => {
                    let (asked, cap) = (wait.as_secs(), MAX_WAIT.as_secs());
                    let why = format!("it asks for a wait of {asked} s, and the limit is {cap} s");
                    advised(kind::ERROR, &why)
                }
                _ => Attempt::Transient {
                    failure: Failure::new(kind::ERROR, message),
                    wait_ms: wait.map(|wait| wait.as_millis() as u64),
                },
            },
            400 | 413 | 415 | 422 => Attempt::failed(kind::INVALID_INPUT, message),
            300..400 | 404 | 405 => advised(kind::ERROR, "check the model's `base_url` and `name`"),
            _ => Attempt::failed(kind::ERROR, message),
        }
    }

    fn key_hint(&self) -> String {
        match &self.config.api_key {
            Some(secret) => format!("the key is the secret `{secret}`"),
            None if self.config.headers.is_empty() => {
                "no key was sent, because the model has no `api_key`".to_owned()
            }
            None => "the model has no `api_key`, so any key is in its `headers`".to_owned(),
        }
    }

    fn need_attach(&self, why: String) -> Attempt {
        Attempt::NeedAttach { model: self.model.map(str::to_owned), why }
    }
}

pub(super) fn transient(message: impl Into<String>) -> Attempt {
    Attempt::Transient { failure: Failure::new(kind::ERROR, message), wait_ms: None }
}

/// How long the server asks us to wait. A date in the past gives `None`, so the usual back-off applies.
fn asked_wait(headers: &HeaderMap) -> Option<Duration> {
    let header = |name| headers.get(name)?.to_str().ok();
    let count = |name, per_second: f64| {
        Duration::try_from_secs_f64(header(name)?.parse::<f64>().ok()? / per_second).ok()
    };
    let date = |name| httpdate::parse_http_date(header(name)?).ok();
    // The server's clock wrote the date, so it is the one to measure from.
    let until_date =
        || date("retry-after")?.duration_since(date("date").unwrap_or_else(SystemTime::now)).ok();
    count("retry-after-ms", 1000.0).or_else(|| count("retry-after", 1.0)).or_else(until_date)
}
