//! What the runtime asks of every executor that works outside the kernel.

mod model_context;
mod quickness;

use std::path::PathBuf;
use std::sync::Arc;

use flatrun_config::secrets::Redactor;
use flatrun_kernel::attempt::Attempt;
use flatrun_kernel::json::Json;
use futures_util::future::BoxFuture;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub use self::model_context::{BlobReader, ModelContext};
pub use self::quickness::Quickness;
use super::file_log::{FileLog, Unstored};
use super::printed::Printed;

/// An `Err` ends the attempt early with that result, such as a failure or a need for a credential.
pub type Fallible<T> = Result<T, Attempt>;

/// Runs attempts. Time-outs, retries and approval are the kernel's concern.
pub trait ExecutorBackend: Send + Sync {
    /// Dropping the future cancels the attempt, and the runtime then calls `end_attempt`.
    fn run(&self, cx: AttemptContext) -> BoxFuture<'_, Attempt>;

    /// Whether its attempts are likely to end at their first poll, within microseconds.
    fn is_quick(&self) -> bool {
        false
    }

    /// Lists, in a stable order, the tools that are known only at run time, such as an MCP server's
    /// `github_*`. `cx` is the model call that is about to be offered them.
    fn discover<'a>(&'a self, _cx: &'a AttemptContext) -> BoxFuture<'a, Vec<ServerTools>> {
        Box::pin(async { Vec::new() })
    }

    /// Resolves once everything that a cancelled or timed-out attempt started has ended.
    fn end_attempt<'a>(&'a self, _session: &'a str, _work: u64, _attempt: u32) -> BoxFuture<'a, ()> {
        Box::pin(async {})
    }

    /// The command lines of the session's background jobs that are still running.
    fn running_jobs<'a>(&'a self, _session: &'a str) -> BoxFuture<'a, Vec<String>> {
        Box::pin(async { Vec::new() })
    }

    /// Resolves once everything that the session started has ended, even if an earlier host process started
    /// it.
    fn end_session<'a>(&'a self, _session: &'a str) -> BoxFuture<'a, ()> {
        Box::pin(async {})
    }
}

/// What an executor is given for one attempt at one piece of work.
pub struct AttemptContext {
    pub session: String,
    /// The executor's name as the work gives it. One backend may serve several names.
    pub executor: String,
    /// The work's id, which is unique in the session.
    pub work: u64,
    /// Counts from 1, across crashes.
    pub attempt: u32,
    /// The idempotency key, as 32 hex digits. It is the same for each attempt, and unique to this store,
    /// session and work.
    pub key: String,
    /// Who sent the message that led to the work.
    pub sender: Arc<str>,
    pub input: Json,
    /// The session's folder.
    pub cwd: PathBuf,
    /// Shows output to whoever follows the session. The runtime redacts it, as it does the result.
    pub progress: Arc<dyn Fn(&str) + Send + Sync>,
    /// Like `progress`, for a model's reasoning.
    pub reasoning: Arc<dyn Fn(&str) + Send + Sync>,
    /// Collects the attempt's output, shown or not, for the message of a failure such as a time-out.
    pub printed: Printed,
    pub attachments: AttachmentReader,
    /// Set if the work answers a model's tool call: the bytes of the result that the model is shown before it
    /// is cut.
    pub room: Option<usize>,
    pub files: Arc<dyn FileLog>,
    /// Set if the work has not been approved, for an executor that decides itself whether it needs approval.
    /// Such an executor must return `NeedApproval` before it changes anything.
    pub must_ask: bool,
    /// Set only for `model` work.
    pub context: Option<ModelContext>,
}

impl AttemptContext {
    /// A first attempt that belongs to no stored work, and whose output nobody follows.
    pub fn unwatched(session: &str, executor: &str, input: Json, cwd: PathBuf) -> Self {
        Self {
            session: session.to_owned(),
            executor: executor.to_owned(),
            work: 1,
            attempt: 1,
            key: flatrun_system::random::id(),
            sender: Arc::default(),
            input,
            cwd,
            progress: Arc::new(|_| {}),
            reasoning: Arc::new(|_| {}),
            printed: Printed::new(&Redactor::default()),
            attachments: Arc::new(|_| Ok(None)),
            room: None,
            files: Arc::new(Unstored),
            must_ask: false,
            context: None,
        }
    }

    /// Whether the work answers a model's tool call. Otherwise a program spawned it.
    pub fn is_tool_call(&self) -> bool {
        self.room.is_some()
    }

    /// Shows text as progress, and keeps it for the message of a time-out.
    pub fn print(&self, text: &str) {
        self.printed.push(text);
        (self.progress)(text);
    }
}

/// Reads one of the session's attachments by its digest. It may wait for the store.
pub type AttachmentReader = Arc<dyn Fn(&str) -> Result<Option<Vec<u8>>, String> + Send + Sync>;

/// A tool's description for a model.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ToolSpec {
    /// What the model calls it by.
    pub name: String,
    /// What it does.
    #[serde(default)]
    pub description: String,
    /// A JSON Schema for the arguments.
    pub parameters: Json,
}

impl ToolSpec {
    /// A tool whose arguments are an object with these properties and no others.
    pub(crate) fn new(name: &str, description: &str, properties: Value, required: &[&str]) -> Self {
        let schema = json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": false });
        Self { name: name.to_owned(), description: description.to_owned(), parameters: schema.into() }
    }

    pub(crate) fn bytes(&self) -> usize {
        self.name.len() + self.description.len() + self.parameters.as_str().len()
    }
}

/// The tools and instructions that one MCP server adds to a model call.
#[derive(Default)]
pub struct ServerTools {
    /// The prefix of all its tools' names.
    pub prefix: String,
    pub tools: Vec<ToolSpec>,
    /// A paragraph for the system prompt, on how to use them.
    pub instructions: Option<String>,
    /// Tools that cannot be offered, by name, each with the reason.
    pub left_out: Vec<(String, &'static str)>,
    /// Notices for people about the server as a whole.
    pub notices: Vec<String>,
}

/// The longest tool name that model providers accept.
pub const MAX_TOOL_NAME_BYTES: usize = 64;

/// Whether every model provider accepts this name for a tool.
pub fn is_tool_name(name: &str) -> bool {
    name.len() <= MAX_TOOL_NAME_BYTES && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
}
