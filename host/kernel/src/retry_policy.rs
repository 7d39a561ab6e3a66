//! When work is tried again, and after how long.

use std::time::UNIX_EPOCH;

use serde::{Deserialize, Serialize};

use crate::json::Json;
use crate::program::Work;
use crate::setup::executor::{HTTP, SHELL};
use crate::shapes::Millis;

const ATTEMPTS: u32 = 5;
const INITIAL_MS: u64 = 200;
const MAX_MS: u64 = 30_000;
/// With no `max_ms`, a long first wait may still grow this many times.
const GROWTH: u64 = 100;
const FACTOR: f64 = 2.0;
const STATUSES: [u16; 6] = [408, 429, 500, 502, 503, 504];
/// A wait is up to this much longer, so that work which failed together does not come back together.
const JITTER: f64 = 0.2;
const LONGEST_RETRY_AFTER_MS: u64 = 7 * 86_400_000;

/// A work's `extra.retry` with its defaults filled in. The attempts are in the work's `retries`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RetryPolicy {
    pub initial_ms: u64,
    pub max_ms: u64,
    pub factor: f64,
    pub statuses: Vec<u16>,
    pub exits: Vec<i64>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Given {
    attempts: Option<f64>,
    initial_ms: Option<Millis>,
    max_ms: Option<Millis>,
    factor: Option<f64>,
    statuses: Option<Vec<u16>>,
    exits: Option<Vec<i64>>,
}

/// A result that is worth another attempt.
pub(crate) struct Retryable {
    pub reason: String,
    /// How long the server asked the client to wait.
    pub wait_ms: Option<u64>,
}

/// The policy for work that sets only `retries`.
impl Default for RetryPolicy {
    fn default() -> Self {
        let (statuses, exits) = (STATUSES.to_vec(), Vec::new());
        Self { initial_ms: INITIAL_MS, max_ms: MAX_MS, factor: FACTOR, statuses, exits }
    }
}

impl Given {
    fn resolve(self, work: &Work) -> Result<(u32, RetryPolicy), String> {
        let retries = match self.attempts {
            Some(attempts) if attempts < 1.0 || attempts.fract() != 0.0 => {
                return Err("`attempts` counts the first too, so it is a whole number from 1".into());
            }
            Some(attempts) => attempts as u32 - 1,
            None if work.retries > 0 => work.retries,
            None => ATTEMPTS - 1,
        };
        if self.factor.is_some_and(|factor| factor < 1.0) {
            return Err("`factor` must be 1 or more".into());
        }
        if let Some(status) = self.statuses.iter().flatten().find(|status| !(100..600).contains(*status)) {
            return Err(format!("{status} is not an HTTP status"));
        }
        let initial_ms = self.initial_ms.map_or(INITIAL_MS, |ms| ms.0);
        let policy = RetryPolicy {
            initial_ms,
            max_ms: self.max_ms.map_or(initial_ms.saturating_mul(GROWTH).max(MAX_MS), |ms| ms.0),
            factor: self.factor.unwrap_or(FACTOR),
            statuses: self.statuses.unwrap_or_else(|| STATUSES.to_vec()),
            exits: self.exits.unwrap_or_default(),
        };
        Ok((retries, policy))
    }
}

impl RetryPolicy {
    /// Reads a work's `extra.retry`. It also gives how often the work may be tried again.
    pub(crate) fn read(given: serde_json::Value, work: &Work) -> Result<(u32, Self), String> {
        if !given.is_object() {
            return Err("it must be an object".to_owned());
        }
        Given::deserialize(given).map_err(|why| why.to_string())?.resolve(work)
    }

    /// The wait after so many earlier failures, with no jitter.
    pub(crate) fn backoff(&self, failures: u32) -> u64 {
        let grown = self.initial_ms as f64 * self.factor.powf(failures.into());
        (grown as u64).min(self.max_ms)
    }

    /// `chance` is a random number from 0 to 1. The jittered wait stays within `initial_ms` and `max_ms`, and
    /// is at least what the server `asked` for.
    pub(crate) fn wait(&self, failures: u32, asked: Option<u64>, chance: f64) -> u64 {
        let stretch = |ms: u64| ms.saturating_add((ms as f64 * JITTER * chance) as u64);
        let room = ((self.max_ms as f64 / (1.0 + JITTER)) as u64).max(self.initial_ms);
        let own = stretch(self.backoff(failures).min(room)).min(self.max_ms);
        own.max(asked.map_or(0, stretch))
    }

    pub(crate) fn retryable(&self, executor: &str, result: &Json, now: u64) -> Option<Retryable> {
        #[derive(Default, Deserialize)]
        struct Headers {
            #[serde(rename = "retry-after")]
            retry_after: Option<String>,
        }
        #[derive(Deserialize)]
        struct Ended {
            status: Option<u16>,
            exit: Option<i64>,
            #[serde(default)]
            headers: Headers,
        }
        match executor {
            HTTP => {
                let Ended { status, headers, .. } = result.read().ok()?;
                let status = status.filter(|status| self.statuses.contains(status))?;
                let wait_ms = headers.retry_after.and_then(|header| retry_after(&header, now));
                Some(Retryable { reason: format!("status {status}"), wait_ms })
            }
            SHELL => {
                let exit = result.read::<Ended>().ok()?.exit.filter(|exit| self.exits.contains(exit))?;
                Some(Retryable { reason: format!("exit {exit}"), wait_ms: None })
            }
            _ => None,
        }
    }
}

/// The header holds seconds or a date.
fn retry_after(header: &str, now: u64) -> Option<u64> {
    let wait = match header.trim().parse::<f64>() {
        Ok(seconds) => (seconds * 1000.0).ceil() as u64,
        Err(_) => {
            let date = httpdate::parse_http_date(header).ok()?.duration_since(UNIX_EPOCH).ok()?;
            (date.as_millis() as u64).saturating_sub(now)
        }
    };
    Some(wait.min(LONGEST_RETRY_AFTER_MS))
}
