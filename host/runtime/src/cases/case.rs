//! Reads a case from its TOML file.

use std::collections::BTreeMap;
use std::path::Path;

use flatrun_config::{self as config, Config, ConfigError, Field, Mistake, Table};
use flatrun_kernel::attempt::Attempt;
use flatrun_kernel::json::Json;
use flatrun_kernel::names::check_session;
use flatrun_kernel::names::hook_message_id;
use flatrun_kernel::program::Delivery;
use flatrun_kernel::session::Command;
use serde_json::json;

use super::mock;
use super::pattern::Pattern;
use super::standing::Standing;

/// The start of 2025.
const START_MS: u64 = 1_735_689_600_000;
/// The largest time or wait: enough for any case, and too small to overflow.
const LATEST_MS: u64 = 1 << 48;
const SESSION: &str = "test";
/// The key for raw JSON that TOML cannot express, as in `{ "$json" = "null" }`.
pub(super) const RAW: &str = "$json";

/// The key that names each action, and the keys that go with it.
const ACTIONS: [(&str, &[&str]); 9] = [
    ("send", &["topic", "delivery", "hook", "headers"]),
    ("seal", &["index", "ok", "failed", "attachment"]),
    ("wait_ms", &["until"]),
    ("settle", &["payload", "id"]),
    ("approve", &["id"]),
    ("resume", &[]),
    ("stop", &[]),
    ("compact", &["focus"]),
    ("call", &["input"]),
];
const SESSION_EXPECTATIONS: [&str; 13] = [
    "status", "reply", "reason", "abort", "fault", "kv", "program", "work", "answered", "posts", "cells",
    "card", "log",
];
const CALL_EXPECTATIONS: [&str; 3] = ["result", "failure", "reason"];
const STATUSES: [&str; 9] =
    ["done", "aborted", "stopped", "rejected", "idle", "running", "waiting", "blocked", "paused"];

pub struct Case {
    /// Settings by program name, which replace those in the config.
    pub(super) settings: BTreeMap<String, Json>,
    pub(super) start_ms: u64,
    pub(super) standing: Vec<Standing>,
    pub(super) steps: Vec<CaseStep>,
}

pub(super) struct CaseStep {
    pub line: usize,
    pub session: String,
    /// Whether the step says which session it means.
    pub names_session: bool,
    /// A step without an action only checks its expectations.
    pub action: Option<Action>,
    /// The keys of `expect` with their values, in the file's order.
    pub expected: Vec<(String, Pattern)>,
    /// The program whose KV `expect.kv` refers to.
    pub program: String,
}

pub(super) enum Action {
    Send {
        body: Json,
        topic: String,
        delivery: Option<String>,
        /// The hook that it comes through.
        hook: Option<String>,
        /// The message's id, if the hook finds one in the request.
        id: Option<String>,
    },
    /// Ends the `index`th of the executor's attempts that are under way.
    Seal {
        executor: String,
        index: usize,
        result: Attempt,
    },
    Wait {
        ms: u64,
        /// The wait ends early once an attempt of this executor starts.
        until: Option<String>,
    },
    Control(Command),
    Call {
        tool: String,
        input: Json,
    },
}

impl Case {
    pub fn read(file: &Path, config: &Config) -> Result<Self, ConfigError> {
        let programs: Vec<&str> = config.programs().map(|program| program.name.as_str()).collect();
        config::read_document(file, |root, text| {
            root.only(&["settings", "start_ms", "session", "always", "step"])?;
            let settings = root.table("settings")?;
            settings.only(&programs)?;
            let settings = settings.fields.iter().map(|field| {
                field.table()?;
                Ok((field.key.to_owned(), value(field)?))
            });
            if let Some(field) =
                ["step", "always"].iter().filter_map(|key| root.get(key)).find(|it| it.is_table())
            {
                return Err(field.mistake(format_args!("takes two pairs of brackets: [[{}]]", field.key)));
            }
            let session = root.optional("session", session_id)?;
            let steps = root.list("step", |field| CaseStep::read(field, text, &programs, config, session))?;
            if steps.is_empty() {
                return Err(Mistake { at: None, cause: "a case needs at least one [[step]]".to_owned() });
            }
            Ok(Self {
                settings: settings.collect::<Result<_, Mistake>>()?,
                start_ms: root.integer("start_ms", 0..=LATEST_MS)?.unwrap_or(START_MS),
                standing: root.list("always", |field| Standing::read(field, &config.dir))?,
                steps,
            })
        })
    }
}

impl CaseStep {
    fn read(
        field: &Field,
        text: &str,
        programs: &[&str],
        config: &Config,
        usual: Option<&str>,
    ) -> Result<Self, Mistake> {
        let table = field.table()?;
        let mut named = ACTIONS.iter().filter_map(|(key, others)| Some((table.get(key)?, *others)));
        let first = named.next();
        if let (Some((first, _)), Some((second, _))) = (first, named.next()) {
            return Err(second.mistake(format_args!("needs a [[step]] apart from `{}`", first.key)));
        }
        let own = match first {
            Some((action, others)) => [&[action.key], others].concat(),
            None => ACTIONS.iter().map(|(key, _)| *key).collect(),
        };
        if let Some(stray) = table.fields.iter().find(|field| SESSION_EXPECTATIONS.contains(&field.key)) {
            return Err(stray.mistake(format_args!("is something to expect: write `expect.{}`", stray.key)));
        }
        table.only(&[&own[..], &["session", "expect"]].concat())?;
        let mut action = first.map(|(action, _)| Action::read(action, &table, &config.dir)).transpose()?;
        let routed = action.as_mut().map(|action| action.route(&table, config)).transpose()?.flatten();

        let expect = table.table("expect")?;
        let is_call = matches!(action, Some(Action::Call { .. }));
        expect.only(if is_call { &CALL_EXPECTATIONS } else { &SESSION_EXPECTATIONS })?;
        if action.is_none() && expect.fields.is_empty() {
            return Err(field.mistake("neither does nor expects anything"));
        }
        let among = |field: &Field, names: &[&str]| {
            field.choice(&names.iter().map(|name| (*name, *name)).collect::<Vec<_>>()).map(str::to_owned)
        };
        let expected = expect.fields.iter().filter(|field| field.key != "program").map(|field| {
            let mut pattern = Pattern::read(field)?;
            match field.key {
                "card" if matches!(pattern, Pattern::HasText(_) | Pattern::Exists(_)) => {}
                "work" | "answered" | "posts" | "cells" if matches!(pattern, Pattern::HasItems(_)) => {}
                "status" => drop(among(field, &STATUSES)?),
                "reason" | "log" | "card" | "failure" => drop(field.text()?),
                "abort" | "fault" if field.text().is_err() && field.boolean().is_err() => {
                    return Err(field.mistake("must be true, false or a part of the reason"));
                }
                "kv" => drop(field.table()?),
                "work" | "answered" | "posts" | "cells" => drop(field.list(|_| Ok(()))?),
                _ => {}
            }
            if matches!(field.key, "work" | "answered") {
                pattern.expand_executor_names();
            }
            Ok((field.key.to_owned(), pattern))
        });
        let session = routed.as_deref().or(table.optional("session", session_id)?);
        Ok(Self {
            line: field.line(text),
            session: session.or(usual).unwrap_or(SESSION).to_owned(),
            names_session: session.is_some(),
            action,
            expected: expected.collect::<Result<_, Mistake>>()?,
            program: expect
                .optional("program", |field| among(field, programs))?
                .unwrap_or(programs[0].to_owned()),
        })
    }
}

fn session_id<'a>(field: &Field<'a>) -> Result<&'a str, Mistake> {
    let id = field.text()?;
    check_session(id).map(|()| id).map_err(|why| field.mistake(format_args!("is wrong: {why}")))
}

impl Action {
    /// For a message that comes through a hook: sets its topic and id, and gives its session.
    fn route(&mut self, step: &Table, config: &Config) -> Result<Option<String>, Mistake> {
        let (Self::Send { body, topic, id, .. }, Some(field)) = (self, step.get("hook")) else {
            return step.get("headers").map_or(Ok(None), |field| Err(field.mistake("goes only with `hook`")));
        };
        if let Some(field) = ["session", "topic"].iter().find_map(|key| step.get(key)) {
            return Err(field.mistake("does not go with `hook`, which finds it in the body"));
        }
        let hook =
            config.hooks.get(field.text()?).ok_or_else(|| field.mistake("names no hook of the config"))?;
        let headers = step.table("headers")?;
        let header = |name: &str| {
            Some(headers.fields.iter().find(|it| it.key.eq_ignore_ascii_case(name))?.text().ok()?.to_owned())
        };
        let session;
        let unroutable = |why| field.mistake(format_args!("cannot route it: {why}"));
        (session, *topic) = hook.route(body, &header).map_err(unroutable)?;
        let name = field.text()?;
        *id = hook.delivery_id(body, &header).map_err(unroutable)?.map(|it| hook_message_id(name, &it));
        Ok(Some(session))
    }

    fn read(field: &Field, step: &Table, dir: &Path) -> Result<Self, Mistake> {
        let text = |key| step.optional(key, |field| field.text().map(str::to_owned));
        let json = |key| step.optional(key, value);
        let deliveries = [Delivery::Queue, Delivery::Steer, Delivery::InterruptImmediate];
        let deliveries = deliveries.map(|delivery| (delivery.name(), delivery.name()));
        Ok(match field.key {
            "send" => Self::Send {
                body: value(field)?,
                topic: text("topic")?.unwrap_or_else(|| "chat".to_owned()),
                delivery: step.optional("delivery", |field| field.choice(&deliveries).map(str::to_owned))?,
                hook: text("hook")?,
                id: None,
            },
            "seal" => Self::Seal {
                executor: field.short_name()?,
                index: step.integer("index", 0..=usize::MAX)?.unwrap_or(0),
                result: mock::attempt(field, step, dir)?,
            },
            "wait_ms" => Self::Wait {
                ms: field.integer(0..=LATEST_MS)?,
                until: step.optional("until", Field::short_name)?,
            },
            "call" => {
                Self::Call { tool: field.short_name()?, input: json("input")?.unwrap_or(json!({}).into()) }
            }
            "settle" => Self::Control(Command::Settle {
                id: text("id")?,
                restart: field.short_name()?,
                payload: json("payload")?.unwrap_or_default(),
                secrets: Vec::new(),
                by_end_user: false,
            }),
            "approve" if field.boolean()? => {
                Self::Control(Command::Approve { id: text("id")?, always: false })
            }
            "approve" => Self::Control(Command::Deny { id: text("id")?, reason: None }),
            _ if !field.boolean()? => return Err(field.mistake("can only be true")),
            "resume" => Self::Control(Command::Resume { id: None, fuel: None }),
            "stop" => Self::Control(Command::Stop { turn: None, reason: None, hold: false }),
            _ => Self::Control(Command::Compact { id: String::new(), focus: text("focus")?, stored: None }),
        })
    }
}

pub(super) fn value(field: &Field) -> Result<Json, Mistake> {
    let text = if field.is_table() {
        match &field.table()?.fields[..] {
            [raw] if raw.key == RAW => raw.text()?.to_owned(),
            members => {
                let member = |member: &Field| Ok(format!("{}:{}", Json::from(member.key), value(member)?));
                format!("{{{}}}", members.iter().map(member).collect::<Result<Vec<_>, Mistake>>()?.join(","))
            }
        }
    } else if field.is_list() {
        Json::of(&field.list(value)?).to_string()
    } else {
        field.json()?
    };
    Json::parse(&text).map_err(|why| field.mistake(format_args!("is {why}")))
}
