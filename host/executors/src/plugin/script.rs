//! Runs a plugin that is a script. Its calls and their results cross as JSON.

use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use flatrun_kernel::json::{Json, mend_text};
use flatrun_sandbox::script::{self, Interpreters};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use wasmtime::component::{InstancePre, Linker};
use wasmtime::{Result, Store};

use super::bindings::flatrun::plugin::types::Attachment;
use super::bindings::{Failure, Output, Request, Tool};
use super::guest::Guest;

/// As for WASI's own random bytes.
const MOST_RANDOM_BYTES: usize = 1 << 20;

pub(super) struct Script(InstancePre<Guest>);

#[derive(Deserialize)]
struct Described {
    name: String,
    description: String,
    parameters: Box<RawValue>,
    regeneratable: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Returned {
    Ok { value: Box<RawValue>, attachments: Vec<Encoded> },
    InvalidInput(String),
    Error(String),
}

#[derive(Deserialize)]
struct Encoded {
    media_type: String,
    base64: String,
}

impl Script {
    /// `linker` is for the engine of `interpreters`.
    pub fn load(interpreters: &Interpreters, linker: Linker<Guest>, bytes: &[u8]) -> Result<Self, String> {
        let prepared = interpreters.prepare(bytes)?;
        if !prepared.is_plugin() {
            return Err("it is a program, and has no tools".to_owned());
        }
        let files = Arc::clone(&prepared.files);
        let linked = prepared.for_engine(&interpreters.engine).and_then(|(code, image)| {
            script::link(linker, (&code, &image), move |mut context, name, argument| match name {
                "log" => {
                    context.data_mut().log(argument);
                    Ok(None)
                }
                "now" => Ok(Some(flatrun_system::now_ms().to_string().into_bytes())),
                "random" => random_bytes(argument.parse()?).map(Some),
                _ => files.answer(name, argument),
            })
        });
        linked.map(Self).map_err(|error| format!("{error:#}"))
    }

    /// The interfaces that its interpreter imports.
    pub fn imports(&self) -> Vec<String> {
        let ty = self.0.component().component_type();
        ty.imports(self.0.engine())
            .map(|(name, _)| name.to_owned())
            .filter(|name| name.contains(':'))
            .collect()
    }

    pub async fn tools(&self, store: &mut Store<Guest>) -> Result<Vec<Tool>> {
        let tool = |Described { name, description, parameters, regeneratable }| Tool {
            name,
            description,
            parameters: parameters.get().to_owned(),
            regeneratable,
            extra: "{}".into(),
        };
        Ok(self.ask::<Vec<Described>>(store, "tools", "").await?.into_iter().map(tool).collect())
    }

    pub async fn call(&self, store: &mut Store<Guest>, request: &Request) -> Result<Result<Output, Failure>> {
        let [tool, session, key] = [&request.tool, &request.session, &request.idempotency_key].map(Json::of);
        let input = &request.input;
        let request =
            format!(r#"{{"tool":{tool},"input":{input},"session":{session},"idempotency_key":{key}}}"#);
        Ok(match self.ask(store, "call", &request).await? {
            Returned::Ok { value, attachments } => {
                let decode = |Encoded { media_type, base64 }| {
                    BASE64_STANDARD.decode(base64).map(|bytes| Attachment { media_type, bytes })
                };
                let attachments = attachments.into_iter().map(decode).collect::<Result<_, _>>()?;
                Ok(Output { value: value.get().to_owned(), attachments })
            }
            Returned::InvalidInput(why) => Err(Failure::InvalidInput(why)),
            Returned::Error(why) => Err(Failure::Error(why)),
        })
    }

    async fn ask<T: DeserializeOwned>(
        &self,
        store: &mut Store<Guest>,
        name: &str,
        argument: &str,
    ) -> Result<T> {
        let instance = self.0.instantiate_async(&mut *store).await?;
        let call = instance.get_typed_func::<(&str, &str), (String,)>(&mut *store, "call")?;
        let (said,) = call.call_async(store, (name, argument)).await?;
        Ok(serde_json::from_str(&mend_text(&said))?)
    }
}

fn random_bytes(length: usize) -> Result<Vec<u8>> {
    wasmtime::ensure!(
        length <= MOST_RANDOM_BYTES,
        "it asked for over {MOST_RANDOM_BYTES} random bytes at once"
    );
    Ok(std::iter::repeat_with(flatrun_system::random::key).flatten().take(length).collect())
}
