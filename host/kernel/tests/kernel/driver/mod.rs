//! What the tests share: a host in virtual time, programs as closures, and a store in memory.

mod host;
mod inputs;
mod looks;
mod programs;
mod store;
mod words;

pub use std::collections::{BTreeMap, BTreeSet, VecDeque};
pub use std::sync::Arc;

pub use flatrun_kernel::attempt::Attempt;
pub use flatrun_kernel::cell::*;
pub use flatrun_kernel::condition::{Condition, Restart};
pub use flatrun_kernel::driver::{Mail, Reply, Update};
pub use flatrun_kernel::json::Json;
pub use flatrun_kernel::program::*;
pub use flatrun_kernel::queues::{Bounds, QueueRules, Rate};
pub use flatrun_kernel::record::{Origin, Record};
pub use flatrun_kernel::report::*;
pub use flatrun_kernel::session::*;
pub use flatrun_kernel::setup::*;
pub use flatrun_kernel::state::{Id, State, Tables};
pub use host::{Host, Node};
pub use programs::*;
pub use serde_json::{Value, json};
pub use store::{Store, Stores};
pub use words::*;

/// The session that a test is about.
pub const S: &str = "s";

/// Asserts that a list of values, or anything else that is JSON, is the literal.
macro_rules! is {
    ($actual:expr, $($expected:tt)+) => { assert_eq!(json!($actual), json!($($expected)+)) };
}
pub(crate) use is;
