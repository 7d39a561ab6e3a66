//! [`Host`] and [`Session`], with a file for each group of their methods.

mod access;
mod adoptions;
mod builder;
mod controls;
mod endings;
mod events;
mod executor;
mod filtered;
mod folders;
mod grants;
mod history;
mod hooks;
mod host;
mod lifecycle;
mod lists;
#[cfg(feature = "mcp")]
mod mcp;
mod message;
mod programs;
mod provider;
mod reads;
mod retries;
mod schedules;
mod search;
mod session;
mod stream;
mod tokens;
mod workers;

pub use self::access::Permission;
pub use self::adoptions::Adopt;
pub use self::builder::Builder;
pub(crate) use self::builder::sandbox;
pub use self::endings::{TurnEnding, TurnEndings};
pub use self::events::{Event, Events, Record};
pub use self::executor::{Executor, ExecutorOptions, Failure, Work};
pub use self::filtered::{Affected, AffectedStatus};
pub use self::folders::is_upgrading;
pub use self::grants::Grant;
pub use self::history::check_export;
pub use self::hooks::{HookReply, HookRequest};
pub use self::host::Host;
pub use self::lists::{SessionList, Summary, time_before};
#[cfg(feature = "mcp")]
pub use self::mcp::{McpHold, McpServer};
pub use self::message::{Message, Receipt};
pub use self::provider::ModelProvider;
pub use self::reads::KvEntry;
pub use self::retries::{Retried, RetriedStatus};
pub use self::schedules::{Firing, ScheduleSummary};
#[cfg(feature = "http")]
pub(crate) use self::search::EARLIEST_MS;
pub use self::search::{Filter, Search};
pub use self::session::Session;
pub use self::stream::{UserEvent, UserStream};
pub use self::tokens::{NewToken, Token};
pub use self::workers::{LeaseTerms, Worker, WorkerSummary};
