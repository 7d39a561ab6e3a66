//! Makes a command's arguments from `args` and a call's input. No value is ever split or expanded.

use std::collections::BTreeMap;

use flatrun_config::{Argument, PluginConfig, ValueArgument};
use flatrun_kernel::json::Json;
use serde_json::{Map, json};

use crate::backend::Fallible;
use crate::input::{self, invalid};
use crate::model::output;

/// The preview 1 adapter has under 64 KiB for all of a command's arguments and their addresses.
const MAX_BYTES: usize = 32 << 10;
const MAX_COUNT: usize = 1024;
/// Many commands read further options from the file that `@FILE` names.
const OPTION_STARTS: [char; 2] = ['-', '@'];

pub(super) fn takes_input(config: &PluginConfig) -> bool {
    config.args.iter().any(|argument| argument.field().is_some())
}

/// The schema of a command's input. Without one in the config, it follows from `args`.
pub(super) fn schema(config: &PluginConfig) -> Result<Json, String> {
    if let Some(schema) = &config.schema {
        if takes_input(config) {
            output::check_text(schema, "{}").map_err(|why| why.replace("`output_schema`", "its `schema`"))?;
        }
        return Ok(schema.clone());
    }
    let (mut properties, mut required) = (Map::new(), Vec::new());
    for argument in &config.args {
        let (field, property) = match argument {
            Argument::Text(_) => continue,
            Argument::Flag { field, .. } => (field, json!({ "type": "boolean" })),
            Argument::Value(ValueArgument { field, optional, many, .. }) => {
                if !optional && !required.contains(&field) {
                    required.push(field);
                }
                let text = json!({ "type": "string" });
                (field, if *many { json!({ "type": "array", "items": text }) } else { text })
            }
        };
        properties.insert(field.clone(), property);
    }
    Ok(match properties.is_empty() {
        true => json!({ "type": "object" }).into(),
        false => json!({ "type": "object", "properties": properties, "required": required }).into(),
    })
}

/// The arguments that follow the command's name, or an `invalid-input` failure.
pub(super) fn for_call(config: &PluginConfig, input: &Json) -> Fallible<Vec<String>> {
    let fields = if takes_input(config) { checked_fields(config, input)? } else { BTreeMap::new() };
    let mut arguments = Vec::new();
    for argument in &config.args {
        let field = argument.field().unwrap_or_default();
        let given = fields.get(field).filter(|value| value.as_str() != "null");
        let made = match argument {
            Argument::Text(text) => Ok(vec![text.clone()]),
            Argument::Flag { flag, .. } => match given.map(Json::as_str) {
                Some("true") => Ok(vec![flag.clone()]),
                Some("false") | None => Ok(Vec::new()),
                Some(_) => Err("must be true or false"),
            },
            Argument::Value(rule) => of_value(rule, given),
        };
        arguments.extend(made.map_err(|why| invalid(format!("`{field}` {why}")))?);
    }
    let bytes: usize = arguments.iter().map(String::len).sum();
    if takes_input(config) && (arguments.len() > MAX_COUNT || bytes > MAX_BYTES) {
        let kib = MAX_BYTES >> 10;
        return Err(invalid(format!("a command takes at most {MAX_COUNT} arguments, of {kib} KiB in all")));
    }
    Ok(arguments)
}

/// The command knows nothing of the schema, so only this check makes an `enum` or a `pattern` hold.
fn checked_fields(config: &PluginConfig, input: &Json) -> Fallible<BTreeMap<String, Json>> {
    let fields = input::object(input)?;
    let Some(schema) = &config.schema else { return Ok(fields) };
    match output::check_text(schema, input.as_str()).map_err(invalid)?.invalid_output {
        Some(why) => Err(invalid(format!("the input does not fit the schema: {why}"))),
        None => Ok(fields),
    }
}

fn of_value(rule: &ValueArgument, given: Option<&Json>) -> Result<Vec<String>, &'static str> {
    let values: Vec<Json> = match given {
        None => Vec::new(),
        Some(list) if rule.many => list.read().map_err(|_| "must be a list")?,
        Some(value) => vec![value.clone()],
    };
    // Otherwise the next argument would take this one's place.
    if values.is_empty() && !rule.optional {
        return Err(if given.is_some() { "must not be an empty list" } else { "is missing" });
    }
    let mut arguments = Vec::new();
    for value in &values {
        let text = text_of(value)?;
        if !rule.allow_options {
            check_is_no_option(&rule.prefix, &text)?;
        }
        arguments.extend(rule.option.clone());
        arguments.push(format!("{}{text}", rule.prefix));
    }
    Ok(arguments)
}

/// A number keeps the digits that it was written with.
fn text_of(value: &Json) -> Result<String, &'static str> {
    if value.as_str().starts_with(|first: char| first == '-' || first.is_ascii_digit()) {
        return Ok(value.to_string());
    }
    let text: String = value.read().map_err(|_| "takes only a string or a number for an argument")?;
    if text.contains('\0') { Err("must not hold the character U+0000") } else { Ok(text) }
}

fn check_is_no_option(prefix: &str, text: &str) -> Result<(), &'static str> {
    if prefix.is_empty() && text.starts_with(OPTION_STARTS) {
        return Err("must not start with `-` or `@`, since the command could take it for an option");
    }
    // A bare `-e` would take the next argument as its value.
    if text.is_empty() && prefix.starts_with('-') && !prefix.contains('=') {
        return Err("must not be empty");
    }
    Ok(())
}
