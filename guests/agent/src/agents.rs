//! Which agent a session runs as, and what that agent may do.

use flatrun_guest::{Cell, Context, Json, Result, abort};

use crate::child;
use crate::settings::{MAIN, Settings};

/// KV: the name of the session's agent. Without it, that is `main`.
const AGENT: &str = "agent";

/// The session's agent, with defaults in place of what its settings leave out.
pub struct Current<'a> {
    pub settings: &'a Settings,
    pub name: &'a str,
    /// The session's agent, if the settings no longer have it. The rest then describes `main`.
    pub dropped: Option<String>,
    pub system: Option<&'a String>,
    pub model: Option<&'a String>,
    pub options: Option<&'a Json>,
    pub tools: Option<&'a [String]>,
    pub workspace: bool,
    pub output_schema: Option<&'a Json>,
    pub hand_over_to: Vec<&'a str>,
    /// With its own name, if it may delegate to a copy of itself.
    pub delegate_to: Vec<&'a str>,
}

pub fn set_current(cx: &mut Context, name: &str) {
    cx.set(AGENT, name);
}

impl<'a> Current<'a> {
    pub fn read(cx: &Context, settings: &'a Settings) -> Result<Self> {
        let stored: Option<String> = cx.get(AGENT)?;
        let (main, is_delegate) = (&settings.main, child::is_delegate(cx)?);
        let found = settings.all().find(|(name, _)| Some(*name) == stored.as_deref());
        let (name, own) = found.unwrap_or((MAIN, main));
        let is_main = name == MAIN;
        let tools = own.tools.as_deref().or(main.tools.as_deref());

        let names = || settings.all().map(|(name, _)| name);
        let is_in = |list: &Option<Vec<String>>, name: &str, by_default: bool| {
            list.as_ref().map_or(by_default, |list| list.iter().any(|listed| listed == name))
        };
        // A delegate owes its parent an answer, and has no conversation to give away.
        let hand_over_to = names()
            .filter(|to| !is_delegate && *to != name && is_in(&own.hand_over_to, to, is_main || *to == MAIN));
        let delegate_to = names().filter(|to| match *to == name {
            true => is_in(&own.delegate_to, to, false) || allows(tools, "session"),
            false => is_in(&own.delegate_to, to, is_main),
        });
        Ok(Self {
            settings,
            name,
            dropped: stored.filter(|_| found.is_none()),
            system: own.system.as_ref(),
            model: own.model.as_ref().or(main.model.as_ref()),
            // Options are written for one model, and another may refuse them.
            options: own.options.as_ref().or(main.options.as_ref().filter(|_| own.model.is_none())),
            tools,
            workspace: own.workspace.or(main.workspace).unwrap_or(true),
            // That of `main` describes the whole job's result, and a delegate has only a part of the job.
            output_schema: match is_delegate {
                true => own.output_schema.as_ref().filter(|_| !is_main),
                false => own.output_schema.as_ref().or(main.output_schema.as_ref()),
            },
            hand_over_to: hand_over_to.collect(),
            delegate_to: delegate_to.collect(),
        })
    }

    /// As [`Current::read`]. If the settings have dropped the agent, the session goes back to `main`.
    pub fn read_or_return_to_main(cx: &mut Context, settings: &'a Settings) -> Result<Self> {
        let mut agent = Self::read(cx, settings)?;
        if let Some(name) = agent.dropped.take() {
            // `main` may have tools that the task was not meant to reach.
            if child::is_delegate(cx)? {
                abort!("the task was delegated to the agent `{name}`, which is not in the settings");
            }
            cx.delete(AGENT);
            let notice = format!("The agent `{name}` is no longer in the settings, so `{MAIN}` takes over.");
            cx.append(Cell::Notice(notice));
        }
        Ok(agent)
    }

    /// Whether its `tools` reach this executor. The host holds it to the mapper's `allow` as well.
    pub fn may_use(&self, executor: &str) -> bool {
        allows(self.tools, executor)
    }

    /// A line for each of these agents, from which a model can choose.
    pub fn describe(&self, names: &[&str]) -> String {
        let line = |name: &&str| {
            let description = self.settings.agent(name).and_then(|agent| agent.description.as_deref());
            match description {
                _ if *name == self.name => format!("\n- {name}: A copy of you, with your tools."),
                Some(description) => format!("\n- {name}: {description}"),
                None if *name == MAIN => format!("\n- {name}: The agent that each conversation starts with."),
                None => format!("\n- {name}"),
            }
        };
        names.iter().map(line).collect()
    }
}

/// As in a mapper's `allow`, where `shell` brings `shell_jobs` with it.
fn allows(tools: Option<&[String]>, executor: &str) -> bool {
    let Some(patterns) = tools else { return true };
    let has = |name| patterns.iter().any(|pattern| matches(pattern, name));
    has(executor) || (executor == "shell_jobs" && has("shell"))
}

/// `*` stands for any run of characters.
fn matches(pattern: &str, name: &str) -> bool {
    let mut parts = pattern.split('*');
    let Some(rest) = parts.next().and_then(|first| name.strip_prefix(first)) else { return false };
    let Some(last) = parts.next_back() else { return rest.is_empty() };
    let after_middle = parts.try_fold(rest, |rest, part| Some(rest.split_once(part)?.1));
    after_middle.is_some_and(|rest| rest.ends_with(last))
}
