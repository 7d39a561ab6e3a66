//! The embedding API. Every front is built on it.

mod builder;
mod controls;
mod events;
mod grants;
mod history;
mod host;
mod lists;
mod message;
mod reads;
mod retries;
mod session;

pub use self::builder::Builder;
#[cfg(feature = "cli")]
pub(crate) use self::builder::sandbox;
pub use self::events::{Event, Events, Record};
pub use self::grants::Grant;
pub use self::host::Host;
pub use self::lists::Summary;
pub(crate) use self::lists::{List, time_before};
pub use self::message::{Message, Receipt};
pub use self::reads::KvEntry;
pub(crate) use self::retries::RETRIED_AT_ONCE;
pub use self::retries::{Retried, RetriedStatus};
pub use self::session::Session;
