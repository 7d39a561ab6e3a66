//! The embedding API. Every front is built on it.

mod builder;
mod controls;
mod events;
mod history;
mod host;
mod message;
mod reads;
mod session;

pub use self::builder::Builder;
#[cfg(feature = "cli")]
pub(crate) use self::builder::sandbox;
pub use self::events::{Event, Events, Record};
pub use self::host::{Host, Summary};
pub use self::message::{Message, Receipt};
pub use self::reads::KvEntry;
pub use self::session::Session;
