//! Judges a provider's errors: which pass, which are final, and which need someone's help.

use std::error::Error;
use std::io;
use std::time::{Duration, SystemTime};

use flatrun_kernel::attempt::{Attempt, kind};
use flatrun_kernel::program::Failure;
use reqwest::header::HeaderMap;
use serde_json::Value;

use super::Step;
use crate::executors::web;

const LONGEST_WAIT: Duration = Duration::from_secs(600);
const QUOTED_CHARS: usize = 1000;

/// A prompt is too long if the error holds all the words of one of these.
const OVERFLOW: &[&[&str]] = &[
    &["context_length_exceeded"],
    &["exceed_context_size"],
    &["prompt is too long"],
    &["prompt too long"],
    &["input is too long"],
    &["maximum context length"],
    &["maximum prompt length"],
    &["maximum model length"],
    &["reduce the length of the messages"],
    &["range of input length"],
    &["exceed", "context length"],
    &["exceed", "context window"],
    &["exceed", "context size"],
    &["exceed", "context limit"],
    &["exceed", "token limit"],
    &["exceed", "input token"],
    &["exceed", "prompt token"],
    &["greater than", "context length"],
    &["longer than", "context length"],
    &["too many tokens"],
    &["`inputs` tokens", "must be <="],
];

/// Not "exceeded your current quota": some say that of a limit that lifts within a minute.
const OUT_OF_QUOTA: &[&[&str]] = &[
    &["insufficient_quota"],
    &["billing_error"],
    &["billing_hard_limit"],
    &["credit balance is too low"],
    &["insufficient balance"],
    &["insufficient credits"],
    &["reached your specified", "usage limits"],
];

/// The status that an error event stands for, by its `type` or `code`.
const EVENT_STATUS: &[(&str, u16)] = &[
    ("authentication_error", 401),
    ("invalid_api_key", 401),
    ("permission_error", 403),
    ("not_found_error", 404),
    ("request_too_large", 413),
    ("rate_limit", 429),
    ("invalid_request_error", 400),
    ("content_filter", 400),
];

/// Who is being asked, for messages and conditions.
pub(super) struct Peer<'a> {
    /// Scheme, host and port.
    pub origin: String,
    pub model: Option<&'a str>,
    /// The name of the secret that holds the key.
    pub secret: Option<&'a str>,
    /// How long it may send nothing.
    pub silence: Duration,
}

impl Peer<'_> {
    /// Judges an answer whose status is not a success.
    pub fn refused(&self, status: u16, headers: &HeaderMap, body: &str) -> Attempt {
        let complaint = Complaint::read(body);
        let message = format!("{} answered {status}: {}", self.origin, complaint.message);
        self.judge(status, &complaint, message, asked_wait(headers))
    }

    /// Judges an error that came after status 200.
    pub fn reported(&self, event: &str) -> Attempt {
        let complaint = Complaint::read(event);
        let by_label = EVENT_STATUS.iter().find(|(label, _)| complaint.words.contains(label));
        let status = complaint.status.or(by_label.map(|(_, status)| *status)).unwrap_or(500);
        let message = format!("{} reported an error: {}", self.origin, complaint.message);
        self.judge(status, &complaint, message, None)
    }

    /// Waits for the server's next bytes, and judges it if none come.
    pub async fn hear<T>(&self, next: impl Future<Output = reqwest::Result<T>>) -> Step<T> {
        match tokio::time::timeout(self.silence, next).await {
            Ok(heard) => heard.map_err(|error| self.unreachable(error)),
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

    fn judge(&self, status: u16, complaint: &Complaint, message: String, wait: Option<Duration>) -> Attempt {
        // A rate limit also speaks of tokens. It is an overflow only if this one request can never pass.
        let overflows = match status {
            413 => true,
            429 => complaint.words.contains("request too large"),
            _ => complaint.says(OVERFLOW),
        };
        match status {
            _ if status == 402 || complaint.says(OUT_OF_QUOTA) => {
                Attempt::failed(kind::DENIED, format!("the account is out of quota: {message}"))
            }
            401 | 403 => Attempt::failed(kind::DENIED, format!("{message} ({})", self.key_hint())),
            _ if overflows => Attempt::failed(kind::CONTEXT_OVERFLOW, message),
            503 if complaint.says(&[&["loading"]]) => self.need_attach(message),
            // llama.cpp's status for a request that its model cannot take, such as one with an image.
            500 if complaint.says(&[&["not supported"]]) => Attempt::failed(kind::INVALID_INPUT, message),
            408 | 409 | 429 | 500.. => match wait {
                Some(wait) if wait > LONGEST_WAIT => {
                    let (asked, cap) = (wait.as_secs(), LONGEST_WAIT.as_secs());
                    let why = format!("it asks for a wait of {asked} s, and the limit is {cap} s");
                    Attempt::failed(kind::ERROR, format!("{message} ({why})"))
                }
                _ => Attempt::Transient {
                    failure: Failure::new(kind::ERROR, message),
                    wait_ms: wait.map(|wait| wait.as_millis() as u64),
                },
            },
            400 | 422 => Attempt::failed(kind::INVALID_INPUT, message),
            300..400 | 404 | 405 => {
                Attempt::failed(kind::ERROR, format!("{message} (check the model's `base_url` and `name`)"))
            }
            _ => Attempt::failed(kind::ERROR, message),
        }
    }

    fn key_hint(&self) -> String {
        match self.secret {
            Some(secret) => format!("the key is the secret `{secret}`"),
            None => "no key was sent, because the model has no `api_key`".to_owned(),
        }
    }

    fn need_attach(&self, why: String) -> Attempt {
        Attempt::NeedAttach { model: self.model.map(str::to_owned), why }
    }
}

pub(super) fn transient(message: impl Into<String>) -> Attempt {
    Attempt::Transient { failure: Failure::new(kind::ERROR, message), wait_ms: None }
}

/// The start of a server's text, on one line and with no control characters.
pub(super) fn quote(text: &str) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join(" ").chars().take(QUOTED_CHARS).collect()
}

/// An error body, in any of the shapes that servers give it.
struct Complaint {
    message: String,
    /// The message, type and code, in lower case. The rest of the body may echo the prompt.
    words: String,
    status: Option<u16>,
}

impl Complaint {
    fn read(body: &str) -> Self {
        let json: Value = serde_json::from_str(body).unwrap_or_default();
        let outer = json.get(0).unwrap_or(&json);
        let error = outer.get("error").unwrap_or(outer);
        let places =
            [&error["message"], &outer["message"], error, &error["detail"], &error["detail"][0]["msg"]];
        let said = places.into_iter().find_map(Value::as_str).unwrap_or(body);
        // A gateway keeps the words of the provider behind it apart from its own.
        let upstream = error["metadata"]["raw"].as_str().unwrap_or_default();
        let message = quote(&format!("{said} {upstream}"));
        let words = format!("{message} {} {}", error["type"], error["code"]).to_lowercase();
        let status = error["code"].as_u64().or_else(|| error["code"].as_str()?.parse().ok());
        let status =
            status.and_then(|code| u16::try_from(code).ok()).filter(|code| (400..600).contains(code));
        Self {
            message: if message.is_empty() { "no reason given".to_owned() } else { message },
            words,
            status,
        }
    }

    fn says(&self, phrases: &[&[&str]]) -> bool {
        phrases.iter().any(|phrase| phrase.iter().all(|word| self.words.contains(word)))
    }
}

/// How long the server asks to be left alone. A date that has passed leaves it to the back-off.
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
