//! What the runtime asks of every executor that works outside the kernel.

mod model_context;

use std::path::PathBuf;
use std::sync::Arc;

use flatrun_config::secrets::Redactor;
use flatrun_kernel::attempt::Attempt;
use flatrun_kernel::json::Json;
use futures_util::future::BoxFuture;
use serde::{Deserialize, Serialize};

pub use self::model_context::{BlobReader, ModelContext};
use super::file_log::{FileLog, Unstored};
use super::printed::Printed;

/// An `Err` ends the attempt early with that result, such as a failure or a need for a credential.
pub type Fallible<T> = Result<T, Attempt>;

/// Carries out attempts. The kernel owns time-outs, retries and approval.
pub trait ExecutorBackend: Send + Sync {
    /// Dropping the future cancels the attempt; `end_attempt` then follows.
    fn run(&self, cx: AttemptContext) -> BoxFuture<'_, Attempt>;

    /// What the servers of a family such as `github_*` offer, in a stable order. `cx` is the model call.
    fn discover<'a>(&'a self, _job: &'a AttemptContext) -> BoxFuture<'a, Vec<ServerTools>> {
        Box::pin(async { Vec::new() })
    }

    /// Resolves once all that a cancelled or timed-out attempt started is gone.
    fn end_attempt<'a>(&'a self, _session: &'a str, _work: u64, _attempt: u32) -> BoxFuture<'a, ()> {
        Box::pin(async {})
    }

    /// The commands whose background jobs are running.
    fn running_jobs<'a>(&'a self, _session: &'a str) -> BoxFuture<'a, Vec<String>> {
        Box::pin(async { Vec::new() })
    }

    /// Resolves once all that the session ever started is gone, in this process or an earlier one.
    fn end_session<'a>(&'a self, _session: &'a str) -> BoxFuture<'a, ()> {
        Box::pin(async {})
    }
}

/// One attempt at one piece of work.
pub struct AttemptContext {
    pub session: String,
    /// The name that the work gave. One backend may serve several.
    pub executor: String,
    /// Unique in the session.
    pub work: u64,
    /// Counts from 1, across crashes.
    pub attempt: u32,
    /// The same for each attempt, and unique to this store, session and work. 32 hex digits.
    pub key: String,
    pub input: Json,
    /// The session's folder.
    pub cwd: PathBuf,
    /// Live output. The runtime redacts it, as it does the result.
    pub progress: Arc<dyn Fn(&str) + Send + Sync>,
    /// A model's reasoning, live and redacted in the same way.
    pub reasoning: Arc<dyn Fn(&str) + Send + Sync>,
    /// All of its output, whether or not that is shown live.
    pub printed: Printed,
    pub attachments: AttachmentReader,
    /// Set if it answers a model's tool call: how many bytes of the result the model is shown whole.
    pub room: Option<usize>,
    pub files: Arc<dyn FileLog>,
    /// For an executor that asks for itself: it must end with `NeedApproval` before it changes anything.
    pub must_ask: bool,
    /// Set for `model` work alone.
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

    /// Shows text live, and keeps it for a time-out.
    pub fn print(&self, text: &str) {
        self.printed.push(text);
        (self.progress)(text);
    }
}

/// Reads one of the session's attachments by its digest. It may wait for the store.
pub type AttachmentReader = Arc<dyn Fn(&str) -> Result<Option<Vec<u8>>, String> + Send + Sync>;

/// A tool as a model is told of it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ToolSpec {
    pub name: String,
    #[serde(default)]
    pub description: String,
    /// A JSON Schema for the arguments.
    pub parameters: Json,
}

/// What one server adds to a model call.
#[derive(Default)]
pub struct ServerTools {
    /// The start of each of its tools' names.
    pub prefix: String,
    pub tools: Vec<ToolSpec>,
    /// A paragraph for the system prompt, on how to use them.
    pub instructions: Option<String>,
    /// Tools that cannot be offered, by name, each with the reason.
    pub left_out: Vec<(String, &'static str)>,
    /// For people, about the server as a whole.
    pub notices: Vec<String>,
}

/// The most bytes that providers take.
pub const MAX_TOOL_NAME_BYTES: usize = 64;

/// Whether every provider takes this name for a tool.
pub fn is_tool_name(name: &str) -> bool {
    name.len() <= MAX_TOOL_NAME_BYTES && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
}
