//! Finds sessions by the values of KV keys.
//!
//! The store lists the keys that have an index, and writes their rows in each commit that sets them. So the index
//! follows the KV whichever host commits, and whatever config that host has.

mod condition;
mod indexes;
mod query;
mod value;

pub use self::condition::Condition;
pub use self::indexes::{Fill, Index, Indexes};
pub use self::query::{Found, Query};
#[cfg(feature = "postgres")]
pub(crate) use self::value::VALUE_START;
pub(crate) use self::value::{row_value, value_start};
use crate::Head;

/// A session's head, and the first [`VALUE_START`] bytes of the JSON under each key that was asked for.
pub type LookedUp = (Head, Vec<Option<Vec<u8>>>);
