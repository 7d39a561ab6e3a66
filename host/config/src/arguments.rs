//! The `args` of a `[plugin.NAME]`.

use std::collections::BTreeMap;

use flatrun_kernel::json::Json;

use super::error::Mistake;
use super::field::{Field, Table};

#[derive(Clone, Debug, PartialEq)]
pub enum Argument {
    Text(String),
    /// Given if the input's field is `true`.
    Flag {
        field: String,
        flag: String,
    },
    Value(ValueArgument),
}

/// An argument that holds the value of one field of a call's input.
#[derive(Clone, Debug, PartialEq)]
pub struct ValueArgument {
    pub field: String,
    /// An argument of its own, which comes before each value.
    pub option: Option<String>,
    /// Text before each value, in the same argument.
    pub prefix: String,
    pub optional: bool,
    /// Whether the field is a list, with an argument for each item.
    pub many: bool,
    /// Whether a value may look like an option.
    pub allow_options: bool,
}

impl Argument {
    /// The field of the input that it is made from.
    pub fn field(&self) -> Option<&str> {
        match self {
            Self::Text(_) => None,
            Self::Flag { field, .. } | Self::Value(ValueArgument { field, .. }) => Some(field),
        }
    }
}

pub(super) fn read(plugin: &Table, schema: Option<&Json>) -> Result<Vec<Argument>, Mistake> {
    let members = |json: &Json| json.read::<BTreeMap<String, Json>>().ok();
    let properties = schema.and_then(|schema| members(members(schema)?.get("properties")?));
    let known = properties.as_ref().map(|properties| Vec::from_iter(properties.keys().map(String::as_str)));
    plugin.list("args", |item| match item.is_table() {
        true => from_input(&item.table()?, known.as_deref()),
        false => item.text().map(|text| Argument::Text(text.to_owned())),
    })
}

/// `known` holds the schema's properties, if it lists them.
fn from_input(table: &Table, known: Option<&[&str]>) -> Result<Argument, Mistake> {
    table.only(&["input", "flag", "option", "prefix", "optional", "many", "allow_options"])?;
    let input = table.required("input")?;
    let field = match known {
        Some(known) => input.known(input.text()?, known, "a property in `schema`")?.to_owned(),
        None => input.text()?.to_owned(),
    };
    let text = |key| table.optional(key, |field| field.text().map(str::to_owned));
    let is_set = |key| table.optional(key, Field::boolean).map(Option::unwrap_or_default);
    if let Some(flag) = text("flag")? {
        return match table.fields.iter().find(|other| !["input", "flag"].contains(&other.key)) {
            Some(other) => Err(other.mistake("does not go with `flag`")),
            None => Ok(Argument::Flag { field, flag }),
        };
    }
    Ok(Argument::Value(ValueArgument {
        field,
        option: text("option")?,
        prefix: text("prefix")?.unwrap_or_default(),
        optional: is_set("optional")?,
        many: is_set("many")?,
        allow_options: is_set("allow_options")?,
    }))
}
