//! Checks names, and makes the ids of child sessions and of messages between sessions.

use crate::limits::{NAME, SESSION_ID};

/// The topic of a message that names none.
pub const DEFAULT_TOPIC: &str = "chat";
/// Joins a parent's id to its work's, to name a child. No other session's id may hold it.
pub const CHILD_MARK: char = '~';
/// The actor of what the host does by itself, and the source of its signals.
pub const HOST: &str = "host";
/// The actor of what `[restarts]` settles.
pub const POLICY: &str = "policy";
/// The actor of an embedder that names nobody.
pub const LIBRARY: &str = "library";
/// Bytes at the end of a name that was too long: a mark, and part of its digest.
const DIGEST_TAIL: usize = 33;

pub fn check_session(id: &str) -> Result<(), String> {
    check("a session id", id, SESSION_ID)?;
    // A URL path cannot carry these two.
    if id == "." || id == ".." {
        return Err(format!("a session id cannot be `{id}`"));
    }
    Ok(())
}

pub fn check_name(what: &str, name: &str) -> Result<(), String> {
    check(what, name, NAME)
}

/// Whether a sender or an actor is a person's identity. The names of the host's fronts and of sessions have a colon.
pub fn is_identity(name: &str) -> bool {
    !name.contains(':') && !["", HOST, POLICY, LIBRARY].contains(&name)
}

fn check(what: &str, name: &str, limit: usize) -> Result<(), String> {
    if name.is_empty() {
        Err(format!("{what} cannot be empty"))
    } else if name.len() > limit {
        Err(format!("{what} of {} bytes is over the limit of {limit}", name.len()))
    } else if name.contains(char::is_control) {
        Err(format!("{what} cannot hold a control character"))
    } else {
        Ok(())
    }
}

/// The same work and attempt always name the same child, so a parent finds it after a crash.
pub fn child_id(parent: &str, work: u64, attempt: u32) -> String {
    let again = if attempt > 1 { format!("-{attempt}") } else { String::new() };
    within(format!("{parent}{CHILD_MARK}{work}{again}"), SESSION_ID)
}

/// The session at the top of the tree that `id` is in.
pub fn root_of(id: &str) -> &str {
    id.split(CHILD_MARK).next().unwrap_or(id)
}

/// The prefix of the id of every descendant of `id`, and whether only descendants can have that prefix.
pub fn descendants_start(id: &str) -> (String, bool) {
    let mut start = format!("{id}{CHILD_MARK}");
    let is_theirs_alone = start.len() + char::MAX_LEN_UTF8 <= SESSION_ID - DIGEST_TAIL;
    start.truncate(start.floor_char_boundary(SESSION_ID - DIGEST_TAIL));
    (start, is_theirs_alone)
}

/// Names the message with which a parent opens a child.
pub(crate) fn opening_id(parent: &str, work: u64) -> String {
    within(format!("{parent}{CHILD_MARK}{work}"), NAME)
}

/// Names the message that a session's record sends, so that its target takes it once. The mark
/// keeps it from being mistaken for one that a deleted session of the same id sent.
pub(crate) fn post_id(sender: &str, seq: u64, mark: u64) -> String {
    within(format!("{sender}{CHILD_MARK}{seq}.{mark:012x}"), NAME)
}

fn within(name: String, limit: usize) -> String {
    if name.len() <= limit {
        return name;
    }
    let digest = crate::digest(name.as_bytes());
    format!("{}{CHILD_MARK}{}", &name[..name.floor_char_boundary(limit - DIGEST_TAIL)], &digest[..32])
}

/// What starts the sender, and the message ids, of a hook and of a schedule.
pub const HOOK: &str = "hook:";
pub const SCHEDULE: &str = "schedule:";

/// The id of the message for one delivery to a hook. One that would be no good as an id is known by its digest.
pub fn hook_message_id(hook: &str, delivery: &str) -> String {
    let plain = format!("{HOOK}{hook}:{delivery}");
    match check_name("an id", &plain) {
        Ok(()) => plain,
        Err(_) => format!("{HOOK}{hook}:{}", crate::digest(delivery.as_bytes())),
    }
}
