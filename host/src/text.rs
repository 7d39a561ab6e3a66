//! Ids, ages and other text, read and written by the host's own rules.

pub use flatrun_config::parse_age;
pub use flatrun_kernel::digest as sha256;
pub use flatrun_kernel::json::mend_text as mend_json;
pub use flatrun_kernel::names::{CHILD_MARK, check_session as check_session_id};
pub use flatrun_kernel::shell::quoted as shell_word;
pub use flatrun_runtime::history::outline;
pub use flatrun_system::random::id as random_id;
