//! Reads what a case expects of a value: all of it, or a part.

use std::collections::BTreeMap;

use flatrun_config::{Field, Mistake};
use serde_json::{Value, json};

use super::case::{RAW, value};
use super::normal::normalized;

const HAS: &str = "$has";
const EXISTS: &str = "$exists";

pub(super) enum Pattern {
    Exact(Value),
    /// Any value, or with `false` none.
    Exists(bool),
    /// A string that contains this text.
    HasText(String),
    /// A list with a different item for each of these, in any order.
    HasItems(Vec<Pattern>),
    /// A list of just these items.
    List(Vec<Pattern>),
    Table {
        members: BTreeMap<String, Pattern>,
        /// Whether it may have other keys too.
        partial: bool,
    },
}

impl Pattern {
    pub fn read(field: &Field) -> Result<Self, Mistake> {
        Self::read_within(field, false)
    }

    /// Every table under `$has` is `partial`, however deep it is.
    fn read_within(field: &Field, partial: bool) -> Result<Self, Mistake> {
        let exact = || value(field).map(|json| Self::Exact(normalized(&json)));
        let is_exact = |pattern: &Self| matches!(pattern, Self::Exact(_));
        if field.is_list() {
            let items = field.list(|item| Self::read_within(item, partial))?;
            return if items.iter().all(is_exact) { exact() } else { Ok(Self::List(items)) };
        }
        if !field.is_table() {
            return exact();
        }
        let fields = field.table()?.fields;
        match (&fields[..], fields.iter().find(|member| [HAS, EXISTS].contains(&member.key))) {
            ([raw], _) if raw.key == RAW => exact(),
            ([only], Some(_)) if only.key == EXISTS => only.boolean().map(Self::Exists),
            ([only], Some(_)) => Self::read_part(only),
            (_, Some(marker)) => Err(marker.mistake("must be the only key of its table")),
            (_, None) => {
                let member =
                    |member: &Field| Ok((member.key.to_owned(), Self::read_within(member, partial)?));
                let members = fields.iter().map(member).collect::<Result<BTreeMap<_, _>, Mistake>>()?;
                if !partial && members.values().all(is_exact) {
                    return exact();
                }
                Ok(Self::Table { members, partial })
            }
        }
    }

    /// Reads the value of `$has`.
    fn read_part(part: &Field) -> Result<Self, Mistake> {
        if part.is_list() {
            return part.list(|item| Self::read_within(item, true)).map(Self::HasItems);
        }
        match Self::read_within(part, true)? {
            table @ Self::Table { .. } => Ok(table),
            Self::Exact(Value::String(text)) => Ok(Self::HasText(text)),
            _ => Err(part.mistake("must be a table, a list or a string")),
        }
    }

    /// In a list of work, a name stands for any work of that executor.
    pub fn expand_executor_names(&mut self) {
        let (Self::List(items) | Self::HasItems(items)) = self else { return };
        for item in items {
            if let Self::Exact(name @ Value::String(_)) = item {
                let members = BTreeMap::from([("executor".to_owned(), Self::Exact(name.take()))]);
                *item = Self::Table { members, partial: true };
            }
        }
    }

    /// The pattern for a report.
    pub fn shown(&self) -> Value {
        match self {
            Self::Exact(value) => value.clone(),
            Self::Exists(exists) => json!({ EXISTS: exists }),
            Self::HasText(text) => json!({ HAS: text }),
            Self::HasItems(items) => json!({ HAS: items.iter().map(Self::shown).collect::<Value>() }),
            Self::List(items) => items.iter().map(Self::shown).collect(),
            Self::Table { members, .. } => {
                members.iter().map(|(key, it)| (key.clone(), it.shown())).collect()
            }
        }
    }
}
