//! Catches a step that looks at a session that never exists. Such a session is idle and empty, so the step
//! could pass without testing anything.

use super::case::{Action, CaseStep};
use super::world::World;

/// The expectations that are about one session only.
const OF_ONE_SESSION: [&str; 7] = ["status", "reply", "abort", "kv", "posts", "cells", "card"];

/// Says what is wrong, if the step's session has had no message so far.
pub(super) fn unknown(step: &CaseStep, world: &World) -> Option<String> {
    let known = &world.recorded;
    // A case that only sends to other sessions may have left `session` out by mistake.
    let needs_default =
        !known.is_empty() && step.expected.iter().any(|(what, _)| OF_ONE_SESSION.contains(&what.as_str()));
    let is_call = matches!(step.action, Some(Action::Call { .. }));
    if is_call || known.contains(&step.session) || !(step.names_session || needs_default) {
        return None;
    }
    let names = Vec::from_iter(known.iter().map(String::as_str)).join(", ");
    let names = if names.is_empty() { "none" } else { &names };
    Some(format!("there is no session `{}`; the case's sessions: {names}", step.session))
}
