//! A config that is built in code. It has the keys of `flatrun.toml`, and is checked by the same rules when the host opens.
//!
//! ```
//! use flatrun::config::{Config, Mapper, Model};
//!
//! let agent = Mapper::agent("support").allow(["orders_*"]).setting("system", "Be brief.");
//! let config = Config::new("/srv/shop")
//!     .model(Model::openai("gpt-6.1-terra").context_window(200_000))
//!     .mapper(agent)
//!     .worker("orders")
//!     .set("serve.origins", ["https://shop.example"]);
//! assert!(config.to_toml()?.contains("[worker.orders]"));
//! # Ok::<(), flatrun::Error>(())
//! ```

use std::path::{Path, PathBuf};

use flatrun_kernel::error::{Error, Result};
use serde::Serialize;
use toml::{Table, Value};

/// The keys that have been set, or else the first that could not be.
#[derive(Clone, Debug)]
struct Keys(Result<Table, String>);

impl Keys {
    fn new() -> Self {
        Self(Ok(Table::new()))
    }

    fn set(self, path: &str, value: impl Serialize) -> Self {
        let value = Value::try_from(value).map_err(|why| format!("`{path}` cannot have that value: {why}"));
        self.change(&Vec::from_iter(path.split('.')), |slot| value.map(|value| *slot = value))
    }

    fn set_table(self, path: &[&str], Self(table): Self) -> Self {
        self.change(path, |slot| table.map(|table| *slot = table.into()))
    }

    /// Adds to the list at `key`.
    fn extend(self, key: &str, more: Result<Vec<Value>, String>) -> Self {
        self.change(&[key], |slot| {
            *slot = Value::Array([slot.as_array().cloned().unwrap_or_default(), more?].concat());
            Ok(())
        })
    }

    fn extend_names(self, key: &str, names: impl IntoIterator<Item: Into<String>>) -> Self {
        self.extend(key, Ok(names.into_iter().map(|name| Value::String(name.into())).collect()))
    }

    /// A key that is not set yet is given to `change` as an empty table.
    fn change(self, path: &[&str], change: impl FnOnce(&mut Value) -> Result<(), String>) -> Self {
        Self(self.0.and_then(|table| {
            let mut root = Value::Table(table);
            let slot = path.iter().try_fold(&mut root, |above, key| {
                let table =
                    above.as_table_mut().ok_or_else(|| format!("`{}` is not in a table", path.join(".")))?;
                Ok::<_, String>(table.entry(*key).or_insert_with(|| Table::new().into()))
            });
            change(slot?)?;
            Ok(root.as_table().cloned().unwrap_or_default())
        }))
    }
}

/// Gives each type a `set`, for the keys that have no method of their own.
macro_rules! with_set {
    ($($name:ident),+) => {$(
        impl $name {
            /// Sets any key of its table. Dots lead into the tables below, as in `serve.grace`.
            pub fn set(mut self, key: &str, value: impl Serialize) -> Self {
                self.keys = self.keys.set(key, value);
                self
            }
        }
    )+};
}
with_set!(Config, Mapper, Reducer, Model);

/// A whole config, for [`Builder::with_config`](crate::Builder::with_config).
#[derive(Clone, Debug)]
#[must_use]
pub struct Config {
    dir: PathBuf,
    keys: Keys,
}

impl Config {
    /// An empty config. Its paths are relative to `dir`, and its store is `dir/.flatrun`.
    pub fn new(dir: impl Into<PathBuf>) -> Self {
        Self { dir: dir.into(), keys: Keys::new() }
    }

    /// The store's folder, or the URL of a PostgreSQL database.
    pub fn store(self, store: impl AsRef<Path>) -> Self {
        self.set("store", store.as_ref())
    }

    /// Adds a mapper, after those that it has.
    pub fn mapper(self, Mapper { keys: Keys(table) }: Mapper) -> Self {
        Self { keys: self.keys.extend("mapper", table.map(|table| vec![table.into()])), ..self }
    }

    /// Sets the reducer.
    pub fn reducer(self, reducer: Reducer) -> Self {
        Self { keys: self.keys.set_table(&["reducer"], reducer.keys), ..self }
    }

    /// Sets the default model.
    pub fn model(self, model: Model) -> Self {
        Self { keys: self.keys.set_table(&["model"], model.keys), ..self }
    }

    /// Adds a model that programs choose by `name`.
    pub fn named_model(self, name: &str, model: Model) -> Self {
        Self { keys: self.keys.set_table(&["models", name], model.keys), ..self }
    }

    /// Adds a worker, whose tasks are the executors `NAME_*`.
    pub fn worker(self, name: &str) -> Self {
        Self { keys: self.keys.change(&["worker", name], |_| Ok(())), ..self }
    }

    /// The folder that its paths are relative to.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// The same config as a `flatrun.toml`.
    pub fn to_toml(&self) -> Result<String> {
        self.keys
            .0
            .as_ref()
            .map_err(Error::config)
            .and_then(|table| toml::to_string(table).map_err(Error::config))
    }
}

/// One `[[mapper]]`.
#[derive(Clone, Debug)]
#[must_use]
pub struct Mapper {
    keys: Keys,
}

impl Mapper {
    /// A mapper whose `component` is a built component or a source file.
    pub fn new(name: &str, component: impl AsRef<Path>) -> Self {
        Self { keys: Keys::new().set("name", name).set("component", component.as_ref()) }
    }

    /// The built-in agent, which may call the model.
    pub fn agent(name: &str) -> Self {
        Self::new(name, "builtin:agent").allow(["model"])
    }

    /// Adds to the executors that it may use.
    pub fn allow(self, executors: impl IntoIterator<Item: Into<String>>) -> Self {
        Self { keys: self.keys.extend_names("allow", executors) }
    }

    /// Adds to the topics that it takes. With none, it takes all.
    pub fn topics(self, topics: impl IntoIterator<Item: Into<String>>) -> Self {
        Self { keys: self.keys.extend_names("topics", topics) }
    }

    /// Adds to the KV keys by which [`Host::search`](crate::Host::search) finds sessions.
    pub fn index(self, keys: impl IntoIterator<Item: Into<String>>) -> Self {
        Self { keys: self.keys.extend_names("index", keys) }
    }

    /// Sets one of its `settings`.
    pub fn setting(self, key: &str, value: impl Serialize) -> Self {
        self.set(&format!("settings.{key}"), value)
    }
}

/// The `[reducer]`.
#[derive(Clone, Debug)]
#[must_use]
pub struct Reducer {
    keys: Keys,
}

impl Reducer {
    /// A reducer whose `component` is a built component or a source file.
    pub fn new(component: impl AsRef<Path>) -> Self {
        Self { keys: Keys::new().set("component", component.as_ref()) }
    }

    /// Confirms the reducer with this digest, so that nobody is asked to.
    pub fn sha256(self, digest: &str) -> Self {
        self.set("sha256", digest)
    }

    /// Has it screen tools' results and streamed text too.
    pub fn screen(self) -> Self {
        self.set("screen", true)
    }

    /// Adds to the executors that it may use.
    pub fn allow(self, executors: impl IntoIterator<Item: Into<String>>) -> Self {
        Self { keys: self.keys.extend_names("allow", executors) }
    }

    /// Sets one of its `settings`.
    pub fn setting(self, key: &str, value: impl Serialize) -> Self {
        self.set(&format!("settings.{key}"), value)
    }
}

/// The `[model]`, or one of `[models]`.
#[derive(Clone, Debug)]
#[must_use]
pub struct Model {
    keys: Keys,
}

impl Model {
    fn of(provider: &str) -> Self {
        Self { keys: Keys::new().set("provider", provider) }
    }

    /// A model at OpenAI, or with [`Model::base_url`] at any server that speaks its formats.
    pub fn openai(name: &str) -> Self {
        Self::of("openai").set("name", name)
    }

    /// A model at Anthropic.
    pub fn anthropic(name: &str) -> Self {
        Self::of("anthropic").set("name", name)
    }

    /// A script of answers, for tests.
    pub fn script(file: impl AsRef<Path>) -> Self {
        Self::of("script").set("file", file.as_ref())
    }

    /// The [`ModelProvider`](crate::ModelProvider) that is registered under `name`.
    pub fn custom(name: &str) -> Self {
        Self::of("custom").set("name", name)
    }

    /// Where its server is.
    pub fn base_url(self, url: &str) -> Self {
        self.set("base_url", url)
    }

    /// The environment variable that has its key.
    pub fn api_key_env(self, variable: &str) -> Self {
        self.set("api_key.env", variable)
    }

    /// How many tokens its context holds.
    pub fn context_window(self, tokens: u32) -> Self {
        self.set("context_window", tokens)
    }
}
