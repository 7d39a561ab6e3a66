//! A durable host for flat WebAssembly programs.
//!
//! A [`Host`] holds one store and the programs of one config. A [`Session`] takes messages and
//! controls, and gives answers and events. An [`Executor`] adds a kind of work of your own.
//!
//! ```
//! # #[tokio::main]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let dir = tempfile::tempdir()?;
//! # let dir = dir.path();
//! std::fs::write(dir.join("script.jsonl"), r#"{"text": "You said: {{last}}"}"#)?;
//! let config = r#"
//!     model = { provider = "script", file = "script.jsonl" }
//!     mapper = [{ name = "agent", component = "builtin:agent", allow = ["model"] }]
//! "#;
//! let host = flatrun::Host::builder().config_text(config, dir).open().await?;
//! let answer = host.session("first").send(flatrun::Message::new("hello")).await?;
//! assert_eq!(answer.reply, Some("You said: hello".into()));
//! host.close().await?;
//! # Ok(())
//! # }
//! ```
//!
//! # Features
//!
//! All are on by default. A library that needs none sets `default-features = false`.
//!
//! | Feature | Adds |
//! |---|---|
//! | `plugins` | Tools from sandboxed WASI components |
//! | `mcp` | Tools from MCP servers |
//! | `postgres` | A store on PostgreSQL, which several hosts share |
//! | `metrics` | `Host::metrics` |
//! | `openapi` | `utoipa::ToSchema` for the types that the host answers with |
//! | `http` | [`http::Server`]: the socket, the HTTP API and the inspector |
//! | `cli` | The `flatrun` binary. It uses only what this crate exports. |
//! | `otlp` | The binary's export of spans to an OpenTelemetry collector |
//!
//! # Tracing
//!
//! The host makes [`tracing`] spans named `turn`, `run` and `work`, at the `INFO` level and under
//! targets that start with `flatrun`. They hold no message, input or result. An [`Executor`] runs
//! inside its `work` span. The host has threads of its own, so your subscriber must be the global one.

pub mod config;
mod embed;
#[cfg(feature = "http")]
pub mod http;
pub mod journal;
pub mod limits;
pub mod process;
pub mod project;
pub mod records;
pub mod text;

pub use flatrun_executors::backend::ToolSpec;
pub use flatrun_executors::model::{ModelAnswer, ModelRequest};
pub use flatrun_kernel::adoptions::Adoption;
pub use flatrun_kernel::error::Error;
pub use flatrun_kernel::json::{Json, JsonError};
pub use flatrun_kernel::program::Delivery;
pub use flatrun_kernel::report::{
    Abort, Answer, AnswerStatus, ControlOutcome, ControlStatus, Failed, FailedKind, LastTurn, OpenProgram,
    OpenWork, PendingMessage, Question, SessionState, Status, Usage,
};
pub use flatrun_kernel::schedule::Skipped;
pub use flatrun_kernel::spending::{Cost, ModelUsage};
pub use flatrun_kernel::tasks::{Assignment, TaskResult};
pub use flatrun_runtime::deploy::Task;
pub use flatrun_runtime::history::{
    Adopted, AdoptedStatus, Code, Continuations, Damage, Difference, Example, Finding, FindingKind,
    ForkPoint, Replayed, Undone, Verified,
};
#[cfg(feature = "bench")]
#[doc(hidden)]
pub use flatrun_sandbox::bench_floor;

pub use self::embed::{
    Adopt, Affected, AffectedStatus, Builder, Event, Events, Executor, ExecutorOptions, Failure, Filter,
    Firing, Grant, HookReply, HookRequest, Host, KvEntry, LeaseTerms, Message, ModelProvider, NewToken,
    Permission, Receipt, Record, Retried, RetriedStatus, ScheduleSummary, Search, Session, SessionList,
    Summary, Token, TurnEnding, TurnEndings, UserEvent, UserStream, Work, Worker, WorkerSummary,
    check_export, is_upgrading, time_before,
};
#[cfg(feature = "mcp")]
pub use self::embed::{McpHold, McpServer};
