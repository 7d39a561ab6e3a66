//! The `delegate` tool, and the agent in a child session, where it has the same settings as in the parent.

use flatrun_guest::executor::{Child, Tool};
use flatrun_guest::{Context, Message, Result, Work, abort, json};
use serde::{Deserialize, Serialize};

use crate::agents::{self, Current};
use crate::settings::Settings;
use crate::table::quoted;

/// The KV key that is set in a session which `delegate` opened.
const IS_DELEGATE: &str = "is-delegate";
/// KV: the topic of the message that opened the turn. Without it, that is `chat`.
const TOPIC: &str = "topic";

#[derive(Deserialize)]
pub struct Request {
    task: String,
    agent: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Delegation {
    delegated_task: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    agent: Option<String>,
}

/// The host allows this character in the id of no other session.
pub fn is_child(cx: &Context) -> bool {
    cx.session().contains('~')
}

pub fn tool(agent: &Current) -> Tool {
    let task = "The whole task: the agent sees nothing of this conversation.";
    let mut description = "Hand a task to a new agent with your tools, and get its final answer.".to_owned();
    let mut parameters = json!({
        "type": "object",
        "properties": {"task": {"type": "string", "description": task}},
        "required": ["task"],
    });
    if agent.delegate_to.iter().any(|name| *name != agent.name) {
        description = format!(
            "Hand a task to an agent, and get its final answer. You keep the conversation. The agents:{}",
            agent.describe(&agent.delegate_to),
        );
        parameters["properties"]["agent"] = json!({"type": "string", "enum": agent.delegate_to});
        if !agent.delegate_to.contains(&agent.name) {
            parameters["required"] = json!(["task", "agent"]);
        }
    }
    Tool::new("delegate", description, parameters).needs("session")
}

pub fn delegate(cx: &Context, from: &Current, Request { task, agent }: Request) -> Result<Work> {
    let has_agents = from.settings.has_agents();
    // Some models fill in every field, with blanks for those that they do not mean.
    let to = agent.as_deref().filter(|name| has_agents && !name.trim().is_empty()).unwrap_or(from.name);
    if !from.delegate_to.contains(&to) {
        match from.delegate_to[..] {
            [] => abort!("You cannot delegate. Go on yourself."),
            _ => abort!("Give as `agent` one of {}, and not `{to}`.", quoted(from.delegate_to.clone())),
        }
    }
    // A plain task will do where the child has no agent to take up and no schema to ignore.
    if !has_agents && from.settings.main.output_schema.is_none() {
        return Ok(Child::new(task).into());
    }
    let child = Child::new(Delegation { delegated_task: task, agent: has_agents.then(|| to.to_owned()) });
    Ok(match cx.get::<String>(TOPIC)? {
        Some(topic) if has_agents => child.topic(topic).into(),
        _ => child.into(),
    })
}

/// Only this mapper knows its agents, so a child must be opened on a topic that it takes.
pub fn keep_topic(cx: &mut Context, topic: &str) -> Result {
    if cx.get::<String>(TOPIC)?.as_deref().unwrap_or("chat") != topic && Settings::read(cx)?.has_agents() {
        cx.set(TOPIC, topic);
    }
    Ok(())
}

/// The task, if `message` is a delegation. The session is a delegate from then on.
pub fn take_task(cx: &mut Context, message: &Message) -> Option<String> {
    // Serde would also read a struct from an array.
    let body =
        Some(&message.body).filter(|body| opens_child(cx, message) && body.as_str().starts_with('{'))?;
    let Delegation { delegated_task, agent } = body.parse().ok()?;
    cx.set(IS_DELEGATE, true);
    if let Some(agent) = agent {
        agents::set_current(cx, &agent);
    }
    Some(delegated_task)
}

/// Whether this is the parent's message. A person can write to a child too, and must not choose its agent.
fn opens_child(cx: &Context, message: &Message) -> bool {
    // A retry brings it back in a later turn, with nothing stored of the first.
    let is_first = message.opens_turn && (cx.views().turn == 1 || cx.views().cells == 0);
    is_child(cx) && is_first && message.sender.starts_with("session:")
}

pub fn is_delegate(cx: &Context) -> Result<bool> {
    Ok(is_child(cx) && cx.get(IS_DELEGATE)?.unwrap_or(false))
}
