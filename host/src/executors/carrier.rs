//! What the runtime asks of every executor that works outside the kernel.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use flatrun_kernel::attempt::Attempt;
use flatrun_kernel::cell::Cell;
use flatrun_kernel::json::Json;
use futures_util::future::BoxFuture;
use serde::{Deserialize, Serialize};

use super::printed::Printed;
use crate::secrets::Redactor;

/// Carries out attempts. The kernel owns time-outs, retries and approval.
pub(crate) trait Carrier: Send + Sync {
    /// Dropping the future cancels the attempt; `end_attempt` then follows.
    fn run(&self, job: Job) -> BoxFuture<'_, Attempt>;

    /// The tools of a family such as `github_*`, in a stable order. `job` is the model call that offers them.
    fn discover<'a>(&'a self, _job: &'a Job) -> BoxFuture<'a, Vec<ToolSpec>> {
        Box::pin(async { Vec::new() })
    }

    /// Resolves once all that a cancelled or timed-out attempt started is gone.
    fn end_attempt<'a>(&'a self, _session: &'a str, _work: u64, _attempt: u32) -> BoxFuture<'a, ()> {
        Box::pin(async {})
    }

    /// Resolves once all that the session ever started is gone, in this process or an earlier one.
    fn end_session<'a>(&'a self, _session: &'a str) -> BoxFuture<'a, ()> {
        Box::pin(async {})
    }
}

/// One attempt at one piece of work.
pub(crate) struct Job {
    pub session: String,
    /// The name that the work gave. One carrier may serve several.
    #[cfg_attr(not(any(feature = "mcp", feature = "plugins")), allow(dead_code))]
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
    /// All of its output, whether or not that is shown live.
    pub printed: Printed,
    pub attachments: AttachmentReader,
    /// Set for `model` work alone.
    pub context: Option<ModelContext>,
}

impl Job {
    /// A first attempt that belongs to no stored work, and whose output nobody follows.
    pub fn unwatched(session: &str, executor: &str, input: Json, cwd: PathBuf) -> Self {
        Self {
            session: session.to_owned(),
            executor: executor.to_owned(),
            work: 1,
            attempt: 1,
            key: crate::random::id(),
            input,
            cwd,
            progress: Arc::new(|_| {}),
            printed: Printed::new(&Redactor::default()),
            attachments: Arc::new(|_| Ok(None)),
            context: None,
        }
    }

    /// Shows text live, and keeps it for a time-out.
    pub fn print(&self, text: &str) {
        self.printed.push(text);
        (self.progress)(text);
    }
}

/// What the host adds to a model call as it starts.
pub(crate) struct ModelContext {
    /// The projected transcript, or the input's own `cells`. No call or result is unpaired.
    pub cells: Vec<Cell>,
    /// The allowed tools and then the input's own, in an order that does not change between calls.
    pub tools: Vec<ToolSpec>,
    /// How many transcript calls the session has completed, folded ones too.
    pub calls_before: u64,
    /// Whether `cells` came from the input.
    pub own_cells: bool,
    /// Reads one of the session's attachments.
    pub blob: BlobReader,
}

impl ModelContext {
    /// Reads its images ahead, on a thread that may wait for the store.
    pub async fn read_images(&mut self) {
        let contents = self.cells.iter().filter_map(|cell| match cell {
            Cell::User(content) => Some(content),
            Cell::ToolResult(result) => Some(&result.content),
            _ => None,
        });
        let images = contents.flat_map(|content| &content.attachments).filter(|it| it.is_image());
        let digests = BTreeSet::from_iter(images.map(|image| image.digest.clone()));
        if !digests.is_empty() {
            let blob = Arc::clone(&self.blob);
            let read =
                move || digests.into_iter().filter_map(|it| blob(&it).map(|bytes| (it, bytes))).collect();
            let images: BTreeMap<_, _> = tokio::task::spawn_blocking(read).await.unwrap_or_default();
            self.blob = Arc::new(move |digest| images.get(digest).cloned());
        }
    }
}

/// Reads one of the session's attachments by its digest. It may wait for the store.
pub(crate) type AttachmentReader = Arc<dyn Fn(&str) -> Result<Option<Vec<u8>>, String> + Send + Sync>;

pub(crate) type BlobReader = Arc<dyn Fn(&str) -> Option<Vec<u8>> + Send + Sync>;

/// A tool as a model is told of it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ToolSpec {
    pub name: String,
    #[serde(default)]
    pub description: String,
    /// A JSON Schema for the arguments.
    pub parameters: Json,
}

/// The most bytes that providers take.
#[cfg(any(feature = "mcp", feature = "plugins"))]
pub(crate) const LONGEST_TOOL_NAME: usize = 64;

/// Whether every provider takes this name for a tool.
#[cfg(any(feature = "mcp", feature = "plugins"))]
pub(crate) fn is_tool_name(name: &str) -> bool {
    name.len() <= LONGEST_TOOL_NAME && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
}
