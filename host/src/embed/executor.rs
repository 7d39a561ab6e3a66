//! Executors that an embedder registers.

use std::sync::Arc;
use std::time::Duration;

use flatrun_executors::backend::{AttemptContext, ExecutorBackend, Quickness, ToolSpec};
use flatrun_kernel::attempt::{Attempt, kind};
use flatrun_kernel::json::Json;
use flatrun_kernel::setup::{Approval, ExecutorRules};
use flatrun_runtime::deploy::Entry;
use futures_util::future::BoxFuture;
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// Carries out work that programs spawn under the name that it is registered with.
///
/// The host makes the work durable first, and owns its approval, time-out and retries. To cancel
/// an attempt, it drops the future.
///
/// ```
/// use flatrun::{Executor, ExecutorOptions, Failure, Host, Message, Work};
/// use serde_json::json;
///
/// struct Words;
///
/// #[derive(serde::Deserialize)]
/// struct Text {
///     text: String,
/// }
///
/// impl Executor for Words {
///     type Input = Text;
///     type Output = usize;
///
///     async fn run(&self, input: Text, _: &Work) -> Result<usize, Failure> {
///         Ok(input.text.split_whitespace().count())
///     }
///
///     fn options(&self) -> ExecutorOptions {
///         let schema = json!({ "type": "object", "properties": { "text": { "type": "string" } } });
///         ExecutorOptions::default().repeatable().tool("Counts the words in a text.", schema)
///     }
/// }
///
/// # #[tokio::main]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let dir = tempfile::tempdir()?;
/// # let dir = dir.path();
/// let script = r#"
///     {"calls": [{"name": "words", "arguments": {"text": "to be or not"}}]}
///     {"text": "It has {{last}} words."}
/// "#;
/// std::fs::write(dir.join("script.jsonl"), script)?;
/// let config = r#"
///     model = { provider = "script", file = "script.jsonl" }
///     mapper = [{ name = "agent", component = "builtin:agent", allow = ["model", "words"] }]
/// "#;
/// let host = Host::builder().config_text(config, dir).executor("words", Words).open().await?;
/// let answer = host.session("ada").send(Message::new("How long is it?")).await?;
/// assert_eq!(answer.reply, Some("It has 4 words.".into()));
/// # Ok(host.close().await?)
/// # }
/// ```
pub trait Executor: Send + Sync + 'static {
    /// The work's input. Work whose input does not fit seals as `invalid-input`.
    type Input: DeserializeOwned + Send;
    /// What the work seals with.
    type Output: Serialize;

    /// Makes one attempt.
    fn run(
        &self,
        input: Self::Input,
        work: &Work,
    ) -> impl Future<Output = Result<Self::Output, Failure>> + Send;

    /// How the host should treat its work. The config's `[executor.NAME]` overrides these.
    fn options(&self) -> ExecutorOptions {
        ExecutorOptions::default()
    }
}

/// How the host treats an executor's work.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct ExecutorOptions {
    rules: ExecutorRules,
    tool: Option<(String, Json)>,
}

impl ExecutorOptions {
    /// Its work is safe to run again after a crash. Otherwise such work seals as `abandoned`.
    pub fn repeatable(mut self) -> Self {
        self.rules.repeatable = true;
        self
    }

    /// It only reads, so its work is repeatable, and a fold may drop its results early.
    pub fn regeneratable(mut self) -> Self {
        self.rules.regeneratable = true;
        self.repeatable()
    }

    /// A person must approve its work.
    pub fn needs_approval(mut self) -> Self {
        self.rules.approval = Approval::Ask;
        self
    }

    /// At most this many of its attempts run at once.
    pub fn limit(mut self, attempts: u32) -> Self {
        self.rules.limit = Some(attempts.max(1));
        self
    }

    /// The time-out of an attempt whose work names none.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.rules.timeout_ms = Some(u64::try_from(timeout.as_millis()).unwrap_or(u64::MAX));
        self
    }

    /// Offers it to models as a tool. `parameters` is the JSON Schema of its input.
    pub fn tool(mut self, description: impl Into<String>, parameters: impl Into<Json>) -> Self {
        self.tool = Some((description.into(), parameters.into()));
        self
    }

    /// As [`ExecutorOptions::tool`], with the schema of the type `Input`. The type's doc comment describes the
    /// tool, and those of its fields describe the arguments.
    pub fn tool_for<Input: JsonSchema>(self) -> Self {
        // Some providers cannot follow a reference.
        let settings =
            SchemaSettings::draft2020_12().with(|it| (it.inline_subschemas, it.meta_schema) = (true, None));
        let mut schema = settings.into_generator().into_root_schema_for::<Input>();
        let description = schema.remove("description").unwrap_or_default();
        schema.remove("title");
        self.tool(description.as_str().unwrap_or_default(), schema.to_value())
    }
}

/// The attempt that an [`Executor`] is making.
pub struct Work(AttemptContext);

impl Work {
    /// The session that spawned it.
    pub fn session(&self) -> &str {
        &self.0.session
    }

    /// Who sent the message that led to it. For a scoped token, that is its identity.
    pub fn sender(&self) -> &str {
        &self.0.sender
    }

    /// Counts from 1, across crashes.
    pub fn attempt(&self) -> u32 {
        self.0.attempt
    }

    /// The same for every attempt at this work, and for no other work.
    pub fn idempotency_key(&self) -> &str {
        &self.0.key
    }

    /// Shows text to whoever follows the session's events. It is stored only if the attempt then times out
    /// or panics: the failure's message has its start and its end.
    pub fn progress(&self, text: &str) {
        self.0.print(text);
    }
}

/// Why an attempt failed. `?` makes one of kind `error` from any error.
///
/// ```
/// use flatrun::Failure;
///
/// fn tins(text: &str) -> Result<u32, Failure> {
///     match text.parse()? {
///         0 => Err(Failure::new("sold-out", "there is no tea")),
///         tins => Ok(tins),
///     }
/// }
///
/// assert!(tins("12").is_ok() && tins("0").is_err() && tins("a few").is_err());
/// ```
#[derive(Clone, Debug)]
pub struct Failure(pub(super) flatrun_kernel::program::Failure);

impl Failure {
    /// `kind` is for programs to match on, such as `error` or `not-found`.
    pub fn new(kind: &str, message: impl Into<String>) -> Self {
        Self(flatrun_kernel::program::Failure::new(kind, message))
    }
}

impl<E: std::error::Error> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::new(kind::ERROR, error.to_string())
    }
}

/// Adapts an embedder's [`Executor`] to the runtime's trait.
struct Custom<E>(E, Quickness);

pub(super) fn entry(name: &str, executor: impl Executor) -> Entry {
    let ExecutorOptions { rules, tool } = executor.options();
    let tool =
        tool.map(|(description, parameters)| ToolSpec { name: name.to_owned(), description, parameters });
    Entry {
        is_former_task: false,
        rules,
        backend: Some(Arc::new(Custom(executor, Quickness::default()))),
        tool,
    }
}

impl<E: Executor> ExecutorBackend for Custom<E> {
    fn run(&self, cx: AttemptContext) -> BoxFuture<'_, Attempt> {
        let attempt = Box::pin(async move {
            let input = match cx.input.read() {
                Ok(input) => input,
                Err(why) => return Attempt::failed(kind::INVALID_INPUT, format!("wrong input: {why}")),
            };
            match self.0.run(input, &Work(cx)).await.and_then(|output| Ok(Json::new(&output)?)) {
                Ok(output) => Attempt::Ok(output),
                Err(Failure(failure)) => Attempt::Failed(failure),
            }
        });
        Box::pin(self.1.watch(attempt))
    }

    fn is_quick(&self) -> bool {
        self.1.is_quick()
    }
}
