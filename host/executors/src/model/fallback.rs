//! Tries a model's `fallback` models in turn while it is unavailable. The fallbacks' own `fallback` lists are
//! not followed.

use std::iter;
use std::sync::Arc;

use flatrun_config::ModelConfig;
use flatrun_kernel::attempt::{Attempt, kind};
use flatrun_kernel::json::Json;
use flatrun_kernel::program::Failure;
use parking_lot::Mutex;

use super::call::{Call, Input};
use super::classify::{is_unavailable, transient};
use super::complete::{Completer, complete, with_notices};
use super::{Fallible, Models};
use crate::backend::AttemptContext;

/// The models that gave no answer, by name, starting with the one that the work asked for.
#[derive(Default)]
struct Failures<'a>(Vec<(&'a str, Attempt)>);

impl Models {
    pub(super) async fn complete(&self, mut cx: AttemptContext) -> Fallible<Json> {
        let mut input = Input::read(&cx.input)?;
        // Use the session's model if there is no default. Otherwise every fold of the session would fail.
        if let Some(context) = cx.context.as_ref().filter(|context| context.own_cells)
            && input.model.is_none()
            && self.config("").is_err()
        {
            input.model.clone_from(&context.session_model);
        }
        let asked = input.model.as_deref().unwrap_or_default();
        let (remote, custom, first) = (&self.remote, &self.custom, self.config(asked)?);
        if first.fallback.is_empty() {
            let model = input.model.as_deref();
            return complete(Completer { remote, custom, cx: &cx, input: &input, model, config: first })
                .await;
        }
        let (show, mut failures) = (Arc::clone(&cx.progress), Failures::default());
        for (position, name) in names(asked, first).enumerate() {
            let config = self.config(name)?;
            if position > 0
                && let Some(overflow) = outgrows(&cx, &input, config)
            {
                failures.0.push((name, overflow));
                continue;
            }
            // Text that has been shown cannot be taken back within an attempt. So if a model fails after
            // showing text, the attempt ends. Later attempts hold text back for as long as another model
            // could follow.
            let is_last = position == first.fallback.len();
            let is_live = cx.attempt == 1 || is_last;
            let text = Arc::new(Mutex::new(String::new()));
            let (received, live) = (Arc::clone(&text), is_live.then(|| Arc::clone(&show)));
            cx.progress = Arc::new(move |piece| {
                received.lock().push_str(piece);
                live.iter().for_each(|show| show(piece));
            });
            let model = Some(name).filter(|name| !name.is_empty());
            let result = complete(Completer { remote, custom, cx: &cx, input: &input, model, config }).await;
            let text = text.lock();
            match result {
                Ok(seal) => {
                    if !is_live && !text.is_empty() {
                        show(&text);
                    }
                    return Ok(with_notices(seal, failures.notice(name).as_slice(), &cx));
                }
                Err(failure) if position == 0 && !is_unavailable(&failure) => return Err(failure),
                Err(failure) => failures.0.push((name, failure)),
            }
            if is_live && !is_last && !text.is_empty() {
                return Err(transient(failures.reasons()));
            }
        }
        let down = failures.0.iter().filter(|(_, failure)| matches!(failure, Attempt::NeedAttach { .. }));
        let down = down.map(|(name, _)| (*name).to_owned()).collect();
        let ending = failures.ending(asked);
        if matches!(ending, Attempt::NeedAttach { .. }) {
            self.awaited.lock().insert(asked.to_owned(), down);
        }
        Err(ending)
    }

    /// Whether work that is waiting for this model can continue. The check spends no tokens.
    pub async fn is_ready(&self, model: Option<&str>) -> bool {
        let asked = model.unwrap_or_default();
        let Ok(first) = self.config(asked) else { return false };
        let awaited = self.awaited.lock().get(asked).cloned();
        for name in awaited.unwrap_or_else(|| names(asked, first).map(str::to_owned).collect()) {
            if self.is_up(&name).await {
                return true;
            }
        }
        false
    }
}

fn names<'a>(asked: &'a str, config: &'a ModelConfig) -> impl Iterator<Item = &'a str> {
    iter::once(asked).chain(config.fallback.iter().map(String::as_str))
}

/// Fails if the context is too large for a fallback. It was sized for the first model only, and some servers
/// silently cut a long prompt.
fn outgrows(cx: &AttemptContext, input: &Input, config: &ModelConfig) -> Option<Attempt> {
    let call = Call::new(cx, input, cx.context.as_ref()?, None, config).ok()?;
    let (tokens, window) = (call.estimated_tokens(), config.context_window);
    let why = format!("its window of {window} tokens is too small for about {tokens}");
    (tokens > window).then(|| Attempt::failed(kind::CONTEXT_OVERFLOW, why))
}

impl Failures<'_> {
    /// The notice that a fallback answered. There is none if the first model did.
    fn notice(&self, model: &str) -> Option<String> {
        // Leave out the server's own words, which differ from call to call, so that the notice repeats
        // exactly and is stored once.
        let reasons =
            self.reasons_with(|message| message.split_once(": ").map_or(message, |(cause, _)| cause));
        (!self.0.is_empty()).then(|| format!("The fallback `{model}` answered, since {reasons}."))
    }

    /// The attempt's result when no model answered: a retry or a wait, if either might help. Otherwise it is
    /// the first model's failure, so that the context is never folded or cut for the sake of a fallback.
    fn ending(self, asked: &str) -> Attempt {
        let message = self.reasons();
        let rank = |failure: &Attempt| match failure {
            Attempt::Transient { .. } => 0,
            Attempt::NeedAttach { .. } => 1,
            _ => 2,
        };
        match self.0.into_iter().map(|(_, failure)| failure).min_by_key(rank) {
            Some(Attempt::Transient { failure, wait_ms }) => {
                Attempt::Transient { failure: Failure { message, ..failure }, wait_ms }
            }
            Some(Attempt::NeedAttach { .. }) => {
                Attempt::NeedAttach { model: (!asked.is_empty()).then(|| asked.to_owned()), why: message }
            }
            Some(Attempt::Failed(failure)) => Attempt::Failed(Failure { message, ..failure }),
            _ => Attempt::failed(kind::ERROR, message),
        }
    }

    fn reasons(&self) -> String {
        self.reasons_with(|message| message)
    }

    fn reasons_with(&self, part_of: fn(&str) -> &str) -> String {
        let reason = |(name, failure): &(&str, Attempt)| {
            let model = if name.is_empty() { "the default model".to_owned() } else { format!("`{name}`") };
            match failure {
                Attempt::Failed(failure) | Attempt::Transient { failure, .. } => {
                    format!("{model} failed ({})", part_of(&failure.message))
                }
                Attempt::NeedAttach { why, .. } => format!("{model} is not ready ({})", part_of(why)),
                Attempt::NeedCredential { secret } => format!("{model} lacks the secret `{secret}`"),
                Attempt::Ok(_) | Attempt::Attached(..) | Attempt::NeedApproval { .. } => {
                    format!("{model} gave no answer")
                }
            }
        };
        self.0.iter().map(reason).collect::<Vec<_>>().join("; ")
    }
}
