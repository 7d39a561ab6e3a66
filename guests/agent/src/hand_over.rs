//! The `hand_over` tool: makes another agent the session's current one.

use flatrun_guest::executor::Tool;
use flatrun_guest::{Cell, Context, Result, abort, json};
use serde::Deserialize;

use crate::agents::{self, Current};
use crate::settings::Settings;
use crate::table::quoted;

/// Rounds that are told of `max_hand_overs`, before one more aborts the turn.
const MOST_REFUSALS: u32 = 2;

#[derive(Deserialize)]
pub struct Request {
    agent: String,
    reason: Option<String>,
}

pub fn tool(agent: &Current) -> Option<Tool> {
    if agent.hand_over_to.is_empty() {
        return None;
    }
    let description = format!(
        "You are the agent `{}`. Hand this conversation over to an agent that suits it better. \
         That agent sees all of it, and answers the person from then on. The agents:{}",
        agent.name,
        agent.describe(&agent.hand_over_to),
    );
    let properties = json!({
        "agent": {"type": "string", "enum": agent.hand_over_to},
        "reason": {"type": "string", "description": "Why, for the agent that takes over."},
    });
    let parameters = json!({"type": "object", "properties": properties, "required": ["agent"]});
    Some(Tool::new("hand_over", description, parameters))
}

/// One round's hand-overs, of which only the first is made.
pub struct HandOvers {
    earlier: u32,
    most: u32,
    is_counted: bool,
    made_to: Option<String>,
}

impl HandOvers {
    /// `earlier` is the [count](HandOvers::count) of the round before.
    pub fn new(earlier: u32, settings: &Settings) -> Self {
        let most = if settings.max_hand_overs == 0 { u32::MAX } else { settings.max_hand_overs };
        Self { earlier, most, is_counted: false, made_to: None }
    }

    /// Gives the call's result. The next agent is the first to read it, so it speaks to that one.
    pub fn make(&mut self, cx: &mut Context, from: &Current, request: Request) -> Result<String> {
        let Request { agent: to, reason } = request;
        if let Some(first) = &self.made_to {
            abort!("This call was not run: an earlier one in the round has handed over to `{first}`.");
        }
        if !from.hand_over_to.contains(&to.as_str()) {
            match from.hand_over_to[..] {
                [] => abort!("You cannot hand over. Go on yourself."),
                _ => abort!(
                    "You can hand over only to {}, and not to `{to}`.",
                    quoted(from.hand_over_to.clone())
                ),
            }
        }
        self.is_counted = true;
        if self.earlier >= self.most {
            abort!("There have been too many hand-overs. Answer the person yourself, as well as you can.");
        }
        agents::set_current(cx, &to);
        cx.append(Cell::Notice(format!("The agent `{}` handed over to `{to}`.", from.name)));
        cx.emit("handed-over", json!({"from": from.name, "to": to, "reason": reason}));
        let result =
            format!("Handed over from `{}`. You are now the agent `{to}`: go on from here.", from.name);
        self.made_to = Some(to);
        Ok(result)
    }

    /// The rounds so far that handed over or were refused by the limit. Aborts if the model will not stop.
    pub fn count(self) -> Result<u32> {
        if self.is_counted && self.earlier >= self.most.saturating_add(MOST_REFUSALS) {
            abort!(
                "the agents kept handing over after {} times, and none answered (max_hand_overs)",
                self.most
            );
        }
        Ok(self.earlier.saturating_add(self.is_counted.into()))
    }
}
