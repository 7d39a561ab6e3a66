//! Ids, ages and other text, read and written by the host's own rules.

/// Reads an age such as `90m` or `30d`.
pub use flatrun_config::parse_age;
pub use flatrun_kernel::digest as sha256;
pub use flatrun_kernel::json::mend_text as mend_json;
pub use flatrun_kernel::names::CHILD_MARK;
/// Says what is wrong with `id`, if no session can have it.
pub use flatrun_kernel::names::check_session as check_session_id;
pub use flatrun_kernel::shell::quoted as shell_word;
/// Lays a JSON value out on indented lines, for a diff that people can read.
pub use flatrun_runtime::history::outline;
/// A new random id.
pub use flatrun_system::random::id as random_id;
