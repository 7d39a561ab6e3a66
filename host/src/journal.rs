//! Journal records and transcript cells as Rust types, for code that shows a session to people.
//!
//! **These types are not stable.** They are the host's own, so any release may add, rename or
//! remove a variant or a field. What is stable is [`crate::records`], and the JSON in [`crate::Record::json`].

pub use flatrun_kernel::cell::{Cell, Utterance};
pub use flatrun_kernel::condition::Condition;
pub use flatrun_kernel::line::{Line, read};
pub use flatrun_kernel::program::{Ending, Seal};
pub use flatrun_kernel::record::{Admitted, Deferral, Minted, Record, Terminal};
pub use flatrun_kernel::setup::executor::{ASK, SHELL};
pub use flatrun_kernel::shapes::ApprovalMeta;
pub use flatrun_kernel::shell::Input as ShellInput;
