//! The JSON that the kernel itself reads from work and writes into seals and questions.

use std::sync::Arc;

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use crate::cell::Attachment;
use crate::condition::Restart;
use crate::context::Trimmed;
use crate::cron::{Cron, Zone};
use crate::json::Json;
use crate::spending::{Charge, Tokens, Usage};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct TimerInput {
    pub ms: Option<Millis>,
    pub at: Option<Millis>,
    pub cron: Option<String>,
    pub zone: Option<String>,
}

impl TimerInput {
    /// For a timer that starts at `now`.
    pub fn fires_at(self, now: u64) -> Result<u64, String> {
        /// Unix seconds from 2001 to 2286. As milliseconds they would be days in 1970, and fire at once.
        const UNIX_SECONDS: std::ops::Range<u64> = 1_000_000_000..10_000_000_000;
        match (self.ms, self.at, self.cron, self.zone) {
            (Some(Millis(ms)), None, None, None) => Ok(now.saturating_add(ms)),
            (None, Some(Millis(at)), None, None)
                if UNIX_SECONDS.contains(&at) && now > 10 * UNIX_SECONDS.end =>
            {
                Err(format!("`at` is in Unix milliseconds, and {at} looks like seconds"))
            }
            (None, Some(Millis(at)), None, None) => Ok(at),
            (None, None, Some(cron), zone) => {
                let zone = Zone::named(zone.as_deref()).map_err(|why| format!("`zone` {why}"))?;
                let cron = Cron::parse(&cron, zone).map_err(|why| format!("`cron` {why}"))?;
                cron.next_after(now).ok_or_else(|| "`cron` has no more firings".to_owned())
            }
            (_, _, None, Some(_)) => Err("`zone` goes only with `cron`".to_owned()),
            _ => Err("`timer` takes one of `ms`, `at` and `cron`".to_owned()),
        }
    }
}

/// Milliseconds from any JSON number. A fraction rounds up, and a negative number becomes 0.
#[derive(Clone, Copy)]
pub(crate) struct Millis(pub u64);

impl<'de> Deserialize<'de> for Millis {
    fn deserialize<D: serde::Deserializer<'de>>(field: D) -> Result<Self, D::Error> {
        // So that 1.1 * 1000, which is a hair over 1100, is not 1101.
        const ROUNDING_ERROR: f64 = 1e-6;
        let number = serde_json::Number::deserialize(field)?;
        let rounded = || (number.as_f64().unwrap_or_default() - ROUNDING_ERROR).ceil() as u64;
        Ok(Self(number.as_u64().unwrap_or_else(rounded)))
    }
}

/// Whether `http` work only reads, so that it is safe to send again.
pub(crate) fn is_safe_request(input: &Json) -> bool {
    #[derive(Deserialize)]
    struct Request {
        method: Option<String>,
    }
    let is_safe = |method: String| ["GET", "HEAD"].iter().any(|safe| safe.eq_ignore_ascii_case(&method));
    input.read::<Request>().is_ok_and(|request| request.method.is_none_or(is_safe))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct InboxInput {
    pub topic: String,
}

#[derive(Serialize)]
pub(crate) struct InboxSeal<'a> {
    pub id: &'a str,
    pub sender: &'a str,
    pub topic: &'a str,
    pub body: &'a Json,
    pub attachments: &'a [Attachment],
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct SessionInput {
    pub body: Json,
    pub topic: Option<String>,
    pub program: Option<CarriedProgram>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct CarriedProgram {
    pub source: Arc<str>,
    #[serde(default)]
    pub allow: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ProgramInput {
    pub action: ProgramAction,
    pub name: Option<String>,
    pub source: Option<Arc<str>>,
    pub allow: Option<Vec<String>>,
    pub body: Option<Json>,
    pub standing: Option<bool>,
    pub within: Option<Vec<String>>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum ProgramAction {
    Start,
    Replace,
    End,
    List,
    Read,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct AskInput {
    pub question: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schema: Option<Json>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct AskSeal {
    pub restart: Restart,
    pub payload: Json,
}

/// The part of a model call's input that the kernel reads.
#[derive(Default, Deserialize)]
pub(crate) struct ModelInput {
    pub cells: Option<IgnoredAny>,
    pub model: Option<String>,
}

impl crate::program::Work {
    /// Whether it is `session` work that carries a program, well formed or not.
    pub(crate) fn carries_program(&self) -> bool {
        #[derive(Deserialize)]
        struct Input {
            program: Option<IgnoredAny>,
        }
        self.executor == crate::setup::executor::SESSION
            && self.input.read::<Input>().is_ok_and(|input| input.program.is_some())
    }

    /// Whether it is a model call that brings no `cells` of its own.
    pub(crate) fn is_on_transcript(&self) -> bool {
        self.executor == crate::setup::executor::MODEL
            && !self.input.read::<ModelInput>().is_ok_and(|input| input.cells.is_some())
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct ModelSeal {
    pub text: String,
    pub finish: String,
    usage: Tokens,
    model: Option<String>,
    cost_usd: Option<f64>,
}

impl ModelSeal {
    /// Whether the provider has taken back what it said.
    pub fn is_withdrawn(&self) -> bool {
        matches!(self.finish.as_str(), "refusal" | "schema_enforcement_failed")
    }

    pub fn usage(&self) -> Usage {
        Usage { input_tokens: self.usage.input_tokens, output_tokens: self.usage.output_tokens }
    }

    pub fn charge(&self) -> Charge {
        let model = self.model.as_deref().unwrap_or(crate::spending::UNKNOWN_MODEL);
        Charge::new(model.to_owned(), self.usage, self.cost_usd)
    }
}

/// What a model call's seal says of the context that it was given.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Remarks {
    /// What was refused, and is left out from now on.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub trimmed: Vec<Trimmed>,
    /// For people.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notices: Vec<String>,
}

/// The `meta` of an approval. The last four are those of [`crate::record::ApprovalDetails`].
#[derive(Default, Serialize, Deserialize)]
pub struct ApprovalMeta {
    pub executor: String,
    pub input: Json,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub always: Vec<String>,
    #[serde(default, skip_serializing_if = "crate::program::is_default")]
    pub outside: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub diff: Option<String>,
}

/// The `meta` of `need-credential` and `need-attach`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Awaited {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

/// The `meta` of `need-fix`.
#[derive(Serialize, Deserialize)]
pub(crate) struct FaultMeta {
    pub program: String,
    pub reason: String,
    /// `joined`, `settled`, `signal` or `message`.
    pub event: String,
    /// The continuation's label, the signal's name or the message's topic.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
}
