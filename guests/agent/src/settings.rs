//! The agent's `settings` table, as it is written.

use std::collections::BTreeMap;

use flatrun_guest::{Context, Json, Result, fault};

use crate::table::{Table, quoted};

/// The name of the agent that the top of the table describes. Every session starts with it.
pub const MAIN: &str = "main";

const TEXT: &str = "a string";
const COUNT: &str = "a whole number, 0 or more";
const NAMES: &str = "a list of agents' names";

pub struct Settings {
    /// Tokens that the session may spend, with its folds and child sessions.
    pub budget_tokens: Option<u64>,
    /// It asks each time that they have cost this much more.
    pub budget_usd: Option<f64>,
    /// It asks after this many rounds of tool calls with no word from the person. 0 is never.
    pub max_rounds: u32,
    /// It asks when the same calls have had the same results this many times in a row. 0 is never.
    pub max_repeats: u32,
    /// It refuses a hand-over after this many with no word from the person. 0 is never.
    pub max_hand_overs: u32,
    /// It ends a program that wakes it more often than this in an hour. 0 is never.
    pub max_wakes: u32,
    pub main: Agent,
    /// The others, by name.
    pub agents: BTreeMap<String, Agent>,
}

/// The settings that each agent has for itself. [`Current`](crate::agents::Current) fills in the rest.
pub struct Agent {
    /// What other agents are told of it.
    pub description: Option<String>,
    pub system: Option<String>,
    /// One of the config's `[models]`.
    pub model: Option<String>,
    /// Merged into each request to the provider.
    pub options: Option<Json>,
    /// Patterns that narrow the mapper's `allow`.
    pub tools: Option<Vec<String>>,
    /// Whether the model is told of the session's folder.
    pub workspace: Option<bool>,
    /// A JSON Schema that its replies must fit.
    pub output_schema: Option<Json>,
    pub hand_over_to: Option<Vec<String>>,
    pub delegate_to: Option<Vec<String>>,
}

impl Settings {
    /// Checks every agent, so that a mistake shows at the first message and not at some later hand-over.
    pub fn read(cx: &Context) -> Result<Self> {
        let mut table = Table::new(String::new(), cx.settings()?);
        let agents: Option<BTreeMap<String, Json>> = table.take("agents", "a table of agents by name")?;
        let settings = Self {
            budget_tokens: table.take("budget_tokens", COUNT)?,
            budget_usd: table.take("budget_usd", "a number")?,
            max_rounds: table.take("max_rounds", COUNT)?.unwrap_or(200),
            max_repeats: table.take("max_repeats", COUNT)?.unwrap_or(4),
            max_hand_overs: table.take("max_hand_overs", COUNT)?.unwrap_or(5),
            max_wakes: table.take("max_wakes", COUNT)?.unwrap_or(20),
            main: Agent::read(table)?,
            agents: agents.into_iter().flatten().map(named_agent).collect::<Result<_>>()?,
        };
        for (name, agent) in settings.all() {
            settings.check_targets(name, agent)?;
        }
        Ok(settings)
    }

    pub fn has_agents(&self) -> bool {
        !self.agents.is_empty()
    }

    pub fn agent(&self, name: &str) -> Option<&Agent> {
        if name == MAIN { Some(&self.main) } else { self.agents.get(name) }
    }

    /// Every agent with its name, `main` first.
    pub fn all(&self) -> impl Iterator<Item = (&str, &Agent)> {
        [(MAIN, &self.main)].into_iter().chain(self.agents.iter().map(|(name, agent)| (&**name, agent)))
    }

    fn check_targets(&self, name: &str, agent: &Agent) -> Result {
        let prefix = prefix_of(name);
        for (key, targets) in [("hand_over_to", &agent.hand_over_to), ("delegate_to", &agent.delegate_to)] {
            if let Some(unknown) = targets.iter().flatten().find(|target| self.agent(target).is_none()) {
                let names = quoted(self.all().map(|(name, _)| name));
                fault!("the setting `{prefix}{key}` names `{unknown}`, but the agents are {names}");
            }
        }
        if agent.hand_over_to.iter().flatten().any(|target| target == name) {
            fault!("the setting `{prefix}hand_over_to` names `{name}`, which cannot hand over to itself");
        }
        Ok(())
    }
}

impl Agent {
    fn read(mut table: Table) -> Result<Self> {
        let agent = Self {
            description: table.take("description", TEXT)?,
            system: table.take("system", TEXT)?,
            model: table.take("model", "a name under `[models]`")?,
            options: table.take("options", "a table")?,
            tools: table.take("tools", "a list of patterns, such as [\"billing_*\"]")?,
            workspace: table.take("workspace", "true or false")?,
            output_schema: table.take_schema("output_schema")?,
            hand_over_to: table.take("hand_over_to", NAMES)?,
            delegate_to: table.take("delegate_to", NAMES)?,
        };
        table.finish()?;
        Ok(agent)
    }
}

fn named_agent((name, table): (String, Json)) -> Result<(String, Agent)> {
    let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
    if !is_plain || !(1..=64).contains(&name.len()) {
        fault!("the setting `agents.{name}` needs a name of 1 to 64 letters, digits, `_` or `-`");
    }
    if name == MAIN {
        fault!("the setting `agents.{MAIN}` needs another name: the top of `settings` describes `{MAIN}`");
    }
    let Ok(entries) = table.parse() else { fault!("the setting `agents.{name}` must be a table") };
    let agent = Agent::read(Table::new(prefix_of(&name), entries))?;
    Ok((name, agent))
}

fn prefix_of(agent: &str) -> String {
    if agent == MAIN { String::new() } else { format!("agents.{agent}.") }
}
