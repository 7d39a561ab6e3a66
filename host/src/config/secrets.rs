//! `[secrets]`, and the lists that grant them.

use std::collections::BTreeMap;
use std::path::Path;

use super::error::Mistake;
use super::field::{Field, IDENTIFIER, Table, is_identifier, is_variable};
use super::spelling::{advice, mention};
use crate::secrets::{SecretRef, Secrets};

const FORMS: &str = r#"{ env = "VARIABLE" } or { file = "path" }"#;

pub(super) fn references(table: &Table, dir: &Path) -> Result<BTreeMap<String, SecretRef>, Mistake> {
    let entry = |field: &Field| match field.key {
        "model" => Err(field.mistake("is reserved for the `api_key` of [model]")),
        super::store::SECRET => Err(field.mistake("is reserved for the URL in `store`")),
        name if is_identifier(name) => Ok((name.to_owned(), reference(field, dir)?)),
        _ => Err(field.mistake(format_args!("needs a name of {IDENTIFIER}"))),
    };
    table.fields.iter().map(entry).collect()
}

pub(super) fn reference(field: &Field, dir: &Path) -> Result<SecretRef, Mistake> {
    if !field.is_table() {
        return Err(
            field.mistake(format_args!("must say where the secret is kept, and not hold it: {FORMS}"))
        );
    }
    let table = field.table()?;
    table.only(&["env", "file"])?;
    match (table.get("env"), table.get("file")) {
        (Some(env), None) => match env.text()? {
            name if is_variable(name) => Ok(SecretRef::Env(name.to_owned())),
            _ => Err(env.mistake("must be the name of a variable, with no `$`, and not its value")),
        },
        (None, Some(file)) => file.path(dir).map(SecretRef::File),
        _ => Err(field.mistake(format_args!("must be either {FORMS}"))),
    }
}

/// The names in an executor's `secrets`.
pub(super) fn grants(table: &Table, secrets: &Secrets) -> Result<Vec<String>, Mistake> {
    let known: Vec<_> = secrets.references().map(|(name, _)| name).collect();
    table.list("secrets", |field| match field.text()? {
        name if known.contains(&name) => Ok(name.to_owned()),
        name => Err(field.mistake(format_args!(
            "names {}, which is not in [secrets]; {}",
            mention(name),
            advice(name, &known)
        ))),
    })
}
