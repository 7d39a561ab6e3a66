//! When the host tries work again.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::time;

/// A policy for [`Work::retry`](crate::Work::retry). The waits are durable, have jitter, and honour
/// `Retry-After`. What is not set has the host's default.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
#[must_use = "a policy does nothing until it is given to work"]
pub struct Retry {
    /// See [`Retry::attempts`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attempts: Option<u32>,
    /// See [`Retry::initial`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub initial_ms: Option<u64>,
    /// See [`Retry::max`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_ms: Option<u64>,
    /// See [`Retry::factor`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub factor: Option<f64>,
    /// See [`Retry::statuses`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub statuses: Option<Vec<u16>>,
    /// See [`Retry::exits`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exits: Option<Vec<i32>>,
}

impl Retry {
    /// The host's default policy.
    pub fn new() -> Self {
        Self::default()
    }

    /// Makes at most this many attempts, the first included.
    pub fn attempts(self, attempts: u32) -> Self {
        Self { attempts: Some(attempts), ..self }
    }

    /// Waits this long before the second attempt.
    pub fn initial(self, wait: Duration) -> Self {
        Self { initial_ms: Some(time::ms(wait)), ..self }
    }

    /// Lets the waits grow to this, and no further.
    pub fn max(self, wait: Duration) -> Self {
        Self { max_ms: Some(time::ms(wait)), ..self }
    }

    /// Makes each wait this many times as long as the one before.
    pub fn factor(self, factor: f64) -> Self {
        Self { factor: Some(factor), ..self }
    }

    /// Tries again after an `http` response with one of these statuses.
    pub fn statuses(self, statuses: impl IntoIterator<Item = u16>) -> Self {
        Self { statuses: Some(statuses.into_iter().collect()), ..self }
    }

    /// Tries again after a `shell` command that ends with one of these exit codes.
    pub fn exits(self, exits: impl IntoIterator<Item = i32>) -> Self {
        Self { exits: Some(exits.into_iter().collect()), ..self }
    }
}
