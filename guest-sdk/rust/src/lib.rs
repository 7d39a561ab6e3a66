//! Write flatrun programs in Rust.
//!
//! A program is a list of functions. Each is told of one event, asks for effects on a [`Context`], and
//! returns. A [handler](macro@on_message) takes a message. To wait for something, a function spawns work and
//! names the [step](macro@step) that receives its result.
//!
//! ```
//! use flatrun_guest::executor::Timer;
//! use flatrun_guest::{Context, Message, Result, on_message, step};
//!
//! #[derive(serde::Deserialize)]
//! struct Add {
//!     add: i64,
//! }
//!
//! #[on_message]
//! fn add(cx: &mut Context, message: Message<Add>) -> Result {
//!     let total = cx.get("total")?.unwrap_or(0) + message.body.add;
//!     cx.set("total", total);
//!     cx.reply(total);
//!     cx.cancel(forget::LABEL);
//!     cx.spawn(Timer::Ms(60_000).then(forget {}).background());
//!     Ok(())
//! }
//!
//! #[step]
//! fn forget(cx: &mut Context, _fired_at: u64) {
//!     cx.delete("total");
//! }
//!
//! flatrun_guest::mapper!([add, forget]);
//!
//! # fn main() {
//! let mut session = flatrun_guest::testing::Session::new(program());
//! session.send(flatrun_guest::json!({"add": 2}));
//! assert_eq!(session.send(flatrun_guest::json!({"add": 3})).reply::<i64>(), 5);
//! # }
//! ```
//!
//! Build it as a `cdylib` for `wasm32-unknown-unknown`, and test it natively with [`testing`].

#[cfg(any(test, all(feature = "allocator", target_family = "wasm", not(target_feature = "atomics"))))]
mod allocator;
mod cell;
mod context;
mod continuation;
mod error;
mod event;
pub mod executor;
mod fold;
pub mod guardrail;
mod json;
mod macros;
mod outcome;
mod program;
mod queue;
mod retry;
mod snapshot;
pub mod steps;
#[cfg(not(target_family = "wasm"))]
pub mod testing;
#[cfg(test)]
mod tests;
mod time;
#[cfg(target_family = "wasm")]
mod wasm;
mod work;

pub use cell::{Attachment, BYTES_PER_TOKEN, Cell, Content, ToolCall, ToolResult, Utterance};
pub use context::{Context, Cost, Views};
pub use continuation::Continuation;
pub use error::{Error, Result};
pub use event::{Delivery, Event, Failure, Joined, Message, Seal, Sealed, Settlement, Signal};
pub use fold::{CompactReason, Fold, cut_middle};
pub use json::Json;
pub use outcome::{Condition, ContextNeed, Control, Effect, Outcome, Proposal};
pub use program::Program;
pub use queue::Queue;
pub use retry::Retry;
pub use serde_json::json;
pub use steps::group::{all, both, each, first, one, race};
pub use steps::result::{Failed, Item, Seals, Winner};
pub use work::{Batch, Join, Work};

/// Marks `fn(&mut Context, body)` as a handler of messages, to list in [`mapper!`].
///
/// `#[on_message("payment")]` takes one topic, and `#[on_message]` takes all others. For more than the body,
/// take a [`Message<Body>`](Message). The function returns a [`Result`] or nothing.
pub use flatrun_guest_macros::on_message;
/// As [`on_message`], for a signal's payload or for the whole [`Signal<Payload>`](Signal).
pub use flatrun_guest_macros::on_signal;
/// Marks `fn(&mut Context, result, captured values…)` as a step, to list in the export macro.
///
/// It also defines a struct with the function's name, whose fields are the captured values. `then` takes
/// one, as in `work.then(charged { order })`. The function returns a [`Result`] or nothing.
///
/// | Option | Meaning |
/// |---|---|
/// | `label = "Charged"` | Stores the step under this label, in place of the function's name. |
/// | `failed = function` | Calls `function(cx, `[`Failed`]`, captured values…)` in place of an Abort. |
/// | `one` | The result is one piece of work's, though its type is a `Vec`, an array or a pair. |
/// | `transparent` | Stores the only captured value as it is, and not in an object. |
///
/// A captured value may have the `#[serde(…)]` attributes of a field.
pub use flatrun_guest_macros::step;

// The attributes expand to paths that start with the crate's name.
#[cfg(test)]
extern crate self as flatrun_guest;

/// What the macros expand to. It may change in any release.
#[doc(hidden)]
pub mod __private {
    pub use serde;

    pub use crate::steps::call::{ReadContent, Reader, continuation, read_named, read_transparent, run_step};
    pub use crate::steps::dispatch::{Handler, Handlers, Route};
    #[cfg(target_family = "wasm")]
    pub use crate::wasm::{bindings, run};

    pub fn log(line: std::fmt::Arguments<'_>) {
        #[cfg(all(target_family = "wasm", target_os = "unknown"))]
        crate::wasm::stderr::write(&format!("{line}\n"));
        #[cfg(not(all(target_family = "wasm", target_os = "unknown")))]
        eprintln!("{line}");
    }
}

/// Compiles the manual's examples.
#[cfg(doctest)]
#[doc = include_str!("../../../docs/programs.md")]
#[doc = include_str!("../../../docs/strategies.md")]
struct Manual;

#[cfg(doctest)]
#[doc = include_str!("tests/steps/refused.md")]
struct Refused;
