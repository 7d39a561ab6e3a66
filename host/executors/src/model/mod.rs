//! The `model` executor: one attempt at one completion. The kernel does the waiting and retrying.
//!
//! `fallback` picks the model, and `complete` adapts the context to it and seals the answer. `remote` sends
//! the request in one of the wire formats (`openai`, `responses` or `anthropic`), and `classify` decides what
//! an error means.

mod answer;
mod anthropic;
mod call;
mod classify;
mod complete;
mod custom;
mod error_body;
mod fallback;
mod images;
mod incoming;
mod lenient;
mod offered;
mod omissions;
mod openai;
pub mod output;
mod prompt;
mod refusals;
mod remote;
mod responses;
mod script;
mod server;
#[cfg(test)]
mod tests;
mod tools;
mod usage;

use std::collections::BTreeMap;

use flatrun_config::secrets::Secrets;
use flatrun_config::{ModelConfig, Provider};
use flatrun_kernel::attempt::{Attempt, kind};
use futures_util::future::BoxFuture;
use parking_lot::Mutex;

use self::anthropic::Anthropic;
pub use self::custom::{CustomProvider, CustomProviders, ModelAnswer, ModelRequest};
use self::openai::OpenAi;
use self::remote::ModelClient;
use self::responses::Responses;
use super::backend::{AttemptContext, ExecutorBackend, Fallible, ModelContext};

/// Every configured model, by name.
pub struct Models {
    configs: BTreeMap<String, ModelConfig>,
    remote: ModelClient,
    custom: CustomProviders,
    /// For each model with fallbacks: which of the model and its fallbacks were down when work last began to
    /// wait. Only those may wake the work, and not one that is up but failed in another way.
    awaited: Mutex<BTreeMap<String, Vec<String>>>,
}

impl Models {
    /// The name of the default model is `""`.
    pub fn new(configs: BTreeMap<String, ModelConfig>, secrets: Secrets) -> Self {
        Self {
            configs,
            remote: ModelClient::new(secrets),
            custom: CustomProviders::new(),
            awaited: Mutex::default(),
        }
    }

    #[must_use]
    pub fn with_custom(self, custom: CustomProviders) -> Self {
        Self { custom, ..self }
    }

    /// Whether the model's server answers and has finished loading, or its script exists.
    async fn is_up(&self, name: &str) -> bool {
        let Ok(config) = self.config(name) else { return false };
        match config.provider {
            Provider::OpenAi => self.remote.is_ready::<OpenAi>(config).await,
            Provider::Responses => self.remote.is_ready::<Responses>(config).await,
            Provider::Anthropic => self.remote.is_ready::<Anthropic>(config).await,
            Provider::Script => config.file.as_ref().is_some_and(|file| file.is_file()),
            Provider::Custom => config.name.as_ref().is_some_and(|name| self.custom.contains_key(name)),
        }
    }

    fn config(&self, name: &str) -> Fallible<&ModelConfig> {
        self.configs.get(name).ok_or_else(|| {
            let named: Vec<_> = self.configs.keys().filter(|name| !name.is_empty()).collect();
            invalid(match name {
                "" => "there is no default model: add a [model] table to the config".to_owned(),
                _ => format!("the config has no model {name:?}; those under [models] are {named:?}"),
            })
        })
    }
}

impl ExecutorBackend for Models {
    fn run(&self, cx: AttemptContext) -> BoxFuture<'_, Attempt> {
        Box::pin(async move { self.complete(cx).await.map_or_else(|early| early, Attempt::Ok) })
    }
}

fn invalid(message: impl Into<String>) -> Attempt {
    Attempt::failed(kind::INVALID_INPUT, message)
}
