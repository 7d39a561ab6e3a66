//! `[model]` and `[models.NAME]`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use flatrun_kernel::json::Json;
use reqwest::Url;

use super::error::Mistake;
use super::executors::EXECUTOR_KEYS;
use super::field::{Field, IDENTIFIER, Table, is_identifier};
use super::hosts::is_under;
use super::price::Price;
use super::vendors::Vendor;
use super::{model_headers, secret_tables};
use crate::secrets::SecretRef;

#[rustfmt::skip]
const KEYS: &[&str] = &[
    "provider", "api", "base_url", "name", "api_key", "context_window", "max_tokens", "options", "headers",
    "price", "fallback", "file",
];

/// Fields of a Chat Completions request that have no counterpart in Responses.
#[rustfmt::skip]
pub const CHAT_ONLY_OPTIONS: &[&str] = &[
    "audio", "frequency_penalty", "function_call", "functions", "logit_bias", "logprobs", "modalities", "n",
    "prediction", "presence_penalty", "seed", "stop", "web_search_options",
];

/// The context window that is assumed on a server whose models are unknown.
const USUAL_WINDOW: u64 = 128_000;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ModelConfig {
    pub provider: Provider,
    /// An http or https URL, with no slash at its end.
    pub base_url: Option<String>,
    /// Set for every provider but `script`.
    pub name: Option<String>,
    /// The key's name in `Secrets`.
    pub api_key: Option<String>,
    pub context_window: u64,
    pub max_tokens: Option<u64>,
    /// A JSON object.
    pub options: Json,
    /// By name, in lower case. A value may hold `{{secret:NAME}}`.
    pub headers: BTreeMap<String, String>,
    pub price: Option<Price>,
    /// The names of other models, in the order to try them.
    pub fallback: Vec<String>,
    /// Set for `script` alone.
    pub file: Option<PathBuf>,
}

/// The wire format, from `provider` and `api`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Provider {
    /// Chat Completions.
    #[default]
    OpenAi,
    Responses,
    Anthropic,
    Script,
    /// Code that an embedder registers under the model's `name`.
    Custom,
}

/// Reads every model, and adds their keys to `references`.
pub(super) fn read(
    root: &Table,
    dir: &Path,
    references: &mut BTreeMap<String, SecretRef>,
) -> Result<BTreeMap<String, ModelConfig>, Mistake> {
    let mut models = BTreeMap::new();
    let default = root.table("model")?;
    default.only(&[KEYS, EXECUTOR_KEYS].concat())?;
    // `[model]` may be there only to tune the executor that named models share.
    if default.fields.iter().any(|field| KEYS.contains(&field.key)) {
        models.insert(String::new(), model(root, &default, None, dir, references)?);
    }
    for field in &root.table("models")?.fields {
        if !is_identifier(field.key) {
            return Err(field.mistake(format_args!("needs a name of {IDENTIFIER}")));
        }
        let table = field.table()?;
        if let Some(shared) = EXECUTOR_KEYS.iter().find_map(|key| table.get(key)) {
            return Err(shared.mistake("belongs in [model], where it holds for every model"));
        }
        table.only(KEYS)?;
        models.insert(field.key.to_owned(), model(root, &table, Some(field.key), dir, references)?);
    }
    Ok(models)
}

/// Where a provider's own server is, and how it takes a key.
struct VendorServer {
    host: &'static str,
    key_variable: &'static str,
    key_header: &'static str,
    vendor: fn() -> &'static Vendor,
}

const OPENAI: VendorServer = VendorServer {
    host: "api.openai.com",
    key_variable: "OPENAI_API_KEY",
    key_header: "authorization",
    vendor: Vendor::openai,
};
const ANTHROPIC: VendorServer = VendorServer {
    host: "api.anthropic.com",
    key_variable: "ANTHROPIC_API_KEY",
    key_header: "x-api-key",
    vendor: Vendor::anthropic,
};

/// `own_name` is the model's name under `[models]`.
fn model(
    root: &Table,
    table: &Table,
    own_name: Option<&str>,
    dir: &Path,
    references: &mut BTreeMap<String, SecretRef>,
) -> Result<ModelConfig, Mistake> {
    let providers = [
        ("openai", Provider::OpenAi),
        ("anthropic", Provider::Anthropic),
        ("script", Provider::Script),
        ("custom", Provider::Custom),
    ];
    let provider = table.required("provider")?.choice(&providers)?;
    let (needed, foreign, vendor_server): (_, &[_], _) = match provider {
        Provider::OpenAi | Provider::Responses => ("name", &["file"], Some(OPENAI)),
        Provider::Anthropic => ("name", &["file", "api"], Some(ANTHROPIC)),
        Provider::Custom => ("name", &["file", "base_url", "api", "headers", "api_key"], None),
        Provider::Script => ("file", &["base_url", "api", "headers"], None),
    };
    table.required(needed)?;
    if let Some(field) = foreign.iter().find_map(|key| table.get(key)) {
        return Err(field.mistake("does not go with this provider"));
    }
    let tokens = |field: &Field| field.integer(1..=u64::from(u32::MAX));
    let window = table.optional("context_window", tokens)?;
    let base_url = table.optional("base_url", base_url)?;
    let mut key = table.optional("api_key", |field| secret_tables::reference(field, dir))?;
    let mut config = ModelConfig {
        provider,
        base_url: base_url.as_ref().map(|url| url.as_str().trim_end_matches('/').to_owned()),
        name: table.optional("name", Field::short_name)?,
        api_key: None,
        context_window: window.unwrap_or(USUAL_WINDOW),
        max_tokens: table.optional("max_tokens", tokens)?,
        options: table.table("options")?.json()?,
        headers: BTreeMap::new(),
        price: table.optional("price", Price::read)?,
        fallback: fallback(root, table, own_name)?,
        file: table.optional("file", |field| field.path(dir))?,
    };
    let secret = own_name.map_or_else(|| "model".to_owned(), |name| format!("models.{name}"));
    if let Some(vendor_server) = vendor_server
        && let Some(url) = base_url.or_else(|| Url::parse(&format!("https://{}", vendor_server.host)).ok())
    {
        config.headers = model_headers::read(root, table, &secret, &url, dir, references)?;
        match (config.headers.contains_key(vendor_server.key_header), table.get("api_key")) {
            (true, Some(field)) => {
                let header = vendor_server.key_header;
                return Err(field.mistake(format_args!("would go in `{header}`, which `headers` sets too")));
            }
            // A vendor's key is never sent to another server unasked.
            (false, None) if config.base_url.is_none() => {
                key = Some(SecretRef::Env(vendor_server.key_variable.into()))
            }
            _ => {}
        }
        let (vendor, name) = ((vendor_server.vendor)(), config.name.as_deref().unwrap_or_default());
        // A region's server, such as `eu.api.openai.com`, counts too.
        let is_vendors = url.host_str().is_some_and(|host| is_under(host, vendor_server.host));
        if is_vendors {
            config.context_window =
                window.or_else(|| vendor.figure(name, |model| model.window)).unwrap_or(USUAL_WINDOW);
        }
        if provider == Provider::OpenAi {
            // No default `max_tokens`: OpenAI's own is the longest, and a stated one counts against
            // rate limits.
            config.provider = api(table, is_vendors)?;
        } else if is_vendors || vendor.model_or_predecessor(name).is_some() {
            config.max_tokens = config.max_tokens.or_else(|| vendor.figure(name, |model| model.output));
        }
    }
    if let Some(key) = key {
        references.insert(secret.clone(), key);
        config.api_key = Some(secret);
    }
    Ok(config)
}

fn api(table: &Table, is_at_openai: bool) -> Result<Provider, Mistake> {
    let apis = [("chat", Provider::OpenAi), ("responses", Provider::Responses)];
    let needs_chat = |option: &Field| {
        CHAT_ONLY_OPTIONS.contains(&option.key)
            || (option.key == "store" && option.boolean().is_ok_and(|on| on))
    };
    let is_responses = is_at_openai && !table.table("options")?.fields.iter().any(needs_chat);
    let usual = if is_responses { Provider::Responses } else { Provider::OpenAi };
    Ok(table.optional("api", |field| field.choice(&apis))?.unwrap_or(usual))
}

fn fallback(root: &Table, table: &Table, own_name: Option<&str>) -> Result<Vec<String>, Mistake> {
    let known: Vec<_> = root.table("models")?.fields.iter().map(|model| model.key).collect();
    let mut earlier = Vec::new();
    table.list("fallback", |field| match field.known(field.text()?, &known, "under [models]")? {
        name if Some(name) == own_name => Err(field.mistake("names this model itself")),
        name if earlier.contains(&name) => Err(field.mistake(format_args!("names `{name}` twice"))),
        name => {
            earlier.push(name);
            Ok(name.to_owned())
        }
    })
}

fn base_url(field: &Field) -> Result<Url, Mistake> {
    let url = Url::parse(field.text()?).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.ok_or_else(|| field.mistake("must be a URL that starts with http:// or https://"))?;
    if url.password().is_some() || !url.username().is_empty() {
        return Err(field.mistake("must not hold a user or password; `api_key` says where a key is kept"));
    }
    Ok(url)
}
