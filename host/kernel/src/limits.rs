//! The fixed limits. Each refusal names the one that was passed.

const MIB: usize = 1 << 20;

/// Bytes in a session id.
pub const SESSION_ID: usize = 256;
/// Bytes in a message id, topic, label, signal name or other short name.
pub const NAME: usize = 256;
/// Bytes in a KV key.
pub const KV_KEY: usize = 1024;
/// Bytes in one value, message, cell or attachment.
pub const VALUE: usize = 8 * MIB;
/// Bytes in one outcome.
pub const OUTCOME: usize = 64 * MIB;
/// Bytes of a message's body or a result that a session keeps in memory while it waits to be run on.
pub const VALUE_IN_MEMORY: usize = 4 * 1024;
/// Items in one batch.
pub const BATCH_ITEMS: usize = 100_000;
/// Messages that wait in one session's inbox.
pub const PENDING_MESSAGES: usize = 10_000;
/// Posts of one session that their targets have not yet taken.
pub const PENDING_POSTS: usize = 100_000;
/// Open work and waiting events in one session, together.
pub const BACKLOG: usize = 1_000_000;
/// Tool calls in one assistant cell.
pub const TOOL_CALLS: usize = 1024;
/// Questions of one child session that its parent shows at a time.
pub const CHILD_QUESTIONS: usize = 64;
/// Bytes of a reason or a failure's message that are kept.
pub const REASON: usize = 2 * RUN_LOG;
/// Attachments on one message.
pub const ATTACHMENTS: usize = 64;
/// Levels of nesting in a JSON value.
pub const JSON_DEPTH: usize = 128;
/// Bytes in a component.
pub const COMPONENT: usize = 256 * MIB;
/// Bytes in the source of foreign code.
pub const FOREIGN_SOURCE: usize = MIB;
/// Bytes in a component that is foreign code.
pub const FOREIGN_COMPONENT: usize = 16 * MIB;
/// Bytes in one outcome of foreign code. A larger one would hold up the commits of other sessions.
pub const FOREIGN_OUTCOME: usize = MIB;
/// Programs that one mapper has open in a session, beyond which `program` work starts no more.
pub const OPEN_PROGRAMS: u32 = 64;
/// Generations of child sessions.
pub const CHILD_DEPTH: usize = 16;
/// Bytes of a run's stdout and stderr that are kept.
pub const RUN_LOG: usize = 16 * 1024;
/// Bytes of a tool's result that enter the transcript, where the window is no tighter.
pub const TOOL_RESULT: usize = 32 * 1024;
/// Requests that may wait on one fold.
pub const FOLD_WAITERS: usize = 64;
/// Runs of the strategy in one fold.
pub const FOLD_RUNS: u32 = 16;
/// Times that one model call is folded for and tried again, when its provider says that it is too long.
pub const OVERFLOWS: u32 = 6;
/// Attempts at a repeatable task that may be lost with their workers, before the work is abandoned.
pub const LOST_ATTEMPTS: u32 = 10;
/// Priority controls that are applied at a boundary before a fold starts.
pub const PRIORITY_CONTROLS: usize = 8;

/// `reason`, cut to its limit.
pub(crate) fn clip(mut reason: String) -> String {
    reason.truncate(reason.floor_char_boundary(REASON));
    reason
}
