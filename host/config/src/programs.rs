//! `[[mapper]]`, `[reducer]`, `[compact]` and the `[limits]` that they share.

use std::fmt;
use std::path::{Path, PathBuf};

use flatrun_kernel::foreign::OwnerBounds;
use flatrun_kernel::json::Json;
use flatrun_kernel::setup::CompactRules;

use super::error::Mistake;
use super::field::{Field, IDENTIFIER, Table, is_identifier};

const PROGRAM_KEYS: &[&str] = &["component", "settings", "fuel", "memory_mb"];
const RESERVED_NAMES: [&str; 3] = ["reducer", "compact", "host"];
const MOST_INDEXES: usize = 32;

const KEEP_FIRST: &str = "keep-first";
const BUILTIN_MAPPERS: Builtins = &[("builtin:agent", "agent")];
const BUILTIN_STRATEGIES: Builtins =
    &[("builtin:keep-first", KEEP_FIRST), ("builtin:summarize", "summarize")];

type Builtins = &'static [(&'static str, &'static str)];

/// A mapper, the reducer or the compact strategy, with `[limits]` applied.
#[derive(Clone, Debug, PartialEq)]
pub struct ProgramConfig {
    pub name: String,
    pub component: Source,
    /// `None` takes every topic.
    pub topics: Option<Vec<String>>,
    pub signals: Vec<String>,
    pub allow: Vec<String>,
    /// The KV keys by which sessions can be searched.
    pub index: Vec<String>,
    /// A JSON object.
    pub settings: Json,
    pub fuel: u64,
    pub memory_mb: u64,
    /// Whether a session may run other code in its place.
    pub replaceable: bool,
}

/// Where a component's bytes come from.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    /// `agent`, `files`, `keep-first` or `summarize`.
    Builtin(&'static str),
    File(PathBuf),
}

impl Source {
    /// The file tools, which are a part of the host and have no bytes.
    pub const FILES: Self = Self::Builtin("files");
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Builtin(name) => write!(f, "builtin:{name}"),
            Self::File(path) => path.display().fmt(f),
        }
    }
}

#[derive(Clone, Debug)]
pub struct CompactConfig {
    pub program: ProgramConfig,
    pub rules: CompactRules,
}

pub(super) struct Limits {
    pub fuel: u64,
    pub memory_mb: u64,
    pub total_memory_mb: u64,
    pub lane_depth: u32,
    pub of_tokens: OwnerBounds,
}

impl Limits {
    pub const DEFAULT: Self = Self {
        fuel: 2_000_000_000,
        memory_mb: 256,
        total_memory_mb: 1024,
        lane_depth: 10_000,
        of_tokens: OwnerBounds { stored_mb: 1024, open_work: 100_000 },
    };

    pub fn read(table: &Table) -> Result<Self, Mistake> {
        table.only(&[
            "fuel",
            "memory_mb",
            "total_memory_mb",
            "lane_depth",
            "token_stored_mb",
            "token_open_work",
        ])?;
        Self::DEFAULT.overridden_by(table)
    }

    pub fn overridden_by(&self, table: &Table) -> Result<Self, Mistake> {
        Ok(Self {
            fuel: table.integer("fuel", 1..=u64::MAX)?.unwrap_or(self.fuel),
            memory_mb: table.integer("memory_mb", 1..=4096)?.unwrap_or(self.memory_mb),
            total_memory_mb: table
                .integer("total_memory_mb", 1..=u32::MAX.into())?
                .unwrap_or(self.total_memory_mb),
            lane_depth: table.integer("lane_depth", 1..=u32::MAX)?.unwrap_or(self.lane_depth),
            of_tokens: OwnerBounds {
                stored_mb: table
                    .integer("token_stored_mb", 1..=u64::MAX)?
                    .unwrap_or(self.of_tokens.stored_mb),
                open_work: table
                    .integer("token_open_work", 1..=u64::MAX)?
                    .unwrap_or(self.of_tokens.open_work),
            },
        })
    }
}

pub(super) fn mappers(root: &Table, limits: &Limits, dir: &Path) -> Result<Vec<ProgramConfig>, Mistake> {
    if let Some(field) = root.get("mapper").filter(|field| field.is_table()) {
        return Err(field.mistake("takes two pairs of brackets: [[mapper]]"));
    }
    let mut taken = Vec::new();
    let mappers = root.list("mapper", |field| {
        let table = field.table()?;
        table.only(
            &[&["name", "topics", "signals", "allow", "index", "replaceable"], PROGRAM_KEYS].concat(),
        )?;
        let name = mapper_name(table.required("name")?, &taken)?;
        taken.push(name);
        program(name, source(table.required("component")?, BUILTIN_MAPPERS, dir)?, &table, limits)
    })?;
    if mappers.is_empty() {
        let cause = "at least one [[mapper]] is needed, with a `name` and a `component`".to_owned();
        return Err(Mistake { at: None, cause });
    }
    Ok(mappers)
}

/// The reducer, and the SHA-256 that its component must have.
pub(super) fn reducer(
    field: &Field,
    limits: &Limits,
    dir: &Path,
) -> Result<(ProgramConfig, Option<String>), Mistake> {
    let table = field.table()?;
    if let Some(field) = table.get("replaceable") {
        return Err(field.mistake(
            "is for mappers alone: a reducer decides for every program, so no session may bring its own",
        ));
    }
    table.only(&[&["sha256", "screen", "allow"], PROGRAM_KEYS].concat())?;
    let sha256 = table.optional("sha256", |field| match field.text()? {
        hex if hex.len() == 64 && hex.bytes().all(|byte| byte.is_ascii_hexdigit()) => Ok(hex.to_lowercase()),
        _ => Err(field.mistake("must be 64 hex digits, as `sha256sum` prints them")),
    })?;
    Ok((program("reducer", source(table.required("component")?, &[], dir)?, &table, limits)?, sha256))
}

pub(super) fn compact(table: &Table, limits: &Limits, dir: &Path) -> Result<CompactConfig, Mistake> {
    table.only(&[&["trigger", "keep_turns", "keep_rounds"], PROGRAM_KEYS].concat())?;
    let component = table.optional("component", |field| source(field, BUILTIN_STRATEGIES, dir))?;
    let strategy = program("compact", component.unwrap_or(Source::Builtin(KEEP_FIRST)), table, limits)?;
    let trigger = table.optional("trigger", |field| match field.number()? {
        share if share > 0.0 && share <= 1.0 => Ok(share),
        _ => Err(field.mistake("is a share of the context window: above 0, and at most 1")),
    })?;
    let rules = CompactRules {
        trigger: trigger.unwrap_or(0.9),
        keep_turns: table.integer("keep_turns", 0..=u32::MAX)?.unwrap_or(1),
        keep_rounds: table.integer("keep_rounds", 0..=u32::MAX)?.unwrap_or(2),
    };
    Ok(CompactConfig { program: ProgramConfig { allow: vec!["model".to_owned()], ..strategy }, rules })
}

fn program(name: &str, component: Source, table: &Table, limits: &Limits) -> Result<ProgramConfig, Mistake> {
    let Limits { fuel, memory_mb, .. } = limits.overridden_by(table)?;
    Ok(ProgramConfig {
        name: name.to_owned(),
        component,
        topics: table.optional("topics", |field| field.list(Field::short_name))?,
        signals: table.list("signals", Field::short_name)?,
        allow: table.list("allow", Field::short_name)?,
        index: index(table)?,
        settings: table.table("settings")?.json()?,
        fuel,
        memory_mb,
        replaceable: table.optional("replaceable", Field::boolean)?.unwrap_or(false),
    })
}

fn index(table: &Table) -> Result<Vec<String>, Mistake> {
    let mut keys = Vec::new();
    table.list("index", |field| match field.short_name()? {
        key if key.contains(['=', '!', '<', '>']) || key.trim() != key => {
            Err(field.mistake("cannot have a key with one of = ! < >, or with a space at either end"))
        }
        key if keys.contains(&key) => Err(field.mistake("has a key twice")),
        _ if keys.len() == MOST_INDEXES => {
            Err(field.mistake(format_args!("takes up to {MOST_INDEXES} keys")))
        }
        key => {
            keys.push(key);
            Ok(())
        }
    })?;
    Ok(keys)
}

fn mapper_name<'a>(field: &Field<'a>, taken: &[&str]) -> Result<&'a str, Mistake> {
    match field.text()? {
        name if !is_identifier(name) => Err(field.mistake(format_args!("must be {IDENTIFIER}"))),
        name if RESERVED_NAMES.contains(&name) => {
            Err(field.mistake(format_args!("cannot be `{name}`, which is reserved")))
        }
        name if taken.contains(&name) => {
            Err(field.mistake(format_args!("cannot be `{name}`, which an earlier mapper has")))
        }
        name => Ok(name),
    }
}

pub(super) fn source(field: &Field, builtins: Builtins, dir: &Path) -> Result<Source, Mistake> {
    if !field.text()?.starts_with("builtin:") {
        return field.path(dir).map(Source::File);
    }
    if builtins.is_empty() {
        return Err(field.mistake("must be a path: no reducer is built in"));
    }
    field.choice(builtins).map(Source::Builtin)
}
