//! `[secrets]`, the hosts that they are bound to, and the lists that grant them.

use std::collections::BTreeMap;
use std::path::Path;

use super::error::Mistake;
use super::field::{Field, IDENTIFIER, Table, is_identifier, is_variable};
use super::hosts::{self, HostPattern};
use crate::secrets::{SecretRef, Secrets};

/// The name of the secret that holds the database's URL.
pub(super) const STORE_SECRET: &str = "store";
const FORMS: &str = r#"{ env = "VARIABLE" } or { file = "path" }"#;

pub(super) fn references(table: &Table, dir: &Path) -> Result<BTreeMap<String, SecretRef>, Mistake> {
    let entry = |field: &Field| match field.key {
        "model" => Err(field.mistake("is reserved for the `api_key` of [model]")),
        STORE_SECRET => Err(field.mistake("is reserved for the URL in `store`")),
        name if is_identifier(name) => Ok((name.to_owned(), reference_with(field, &["hosts"], dir)?)),
        _ => Err(field.mistake(format_args!("needs a name of {IDENTIFIER}"))),
    };
    table.fields.iter().map(entry).collect()
}

pub(super) fn reference(field: &Field, dir: &Path) -> Result<SecretRef, Mistake> {
    reference_with(field, &[], dir)
}

/// Reads where a secret is kept. The table may have `other_keys` too.
fn reference_with(field: &Field, other_keys: &[&str], dir: &Path) -> Result<SecretRef, Mistake> {
    if !field.is_table() {
        return Err(field.mistake(format!("must say where the secret is kept, and not hold it: {FORMS}")));
    }
    let table = field.table()?;
    table.only(&[&["env", "file"], other_keys].concat())?;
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
    table.list("secrets", |field| field.known(field.text()?, &known, "in [secrets]").map(str::to_owned))
}

/// The `hosts` of the secrets that have any, by name.
pub(super) type Bindings = BTreeMap<String, Vec<HostPattern>>;

pub(super) fn bindings(table: &Table) -> Result<Bindings, Mistake> {
    let mut bindings = Bindings::new();
    for field in &table.fields {
        let secret = field.table()?;
        if secret.get("hosts").is_some() {
            bindings.insert(field.key.to_owned(), hosts::read(&secret)?);
        }
    }
    Ok(bindings)
}

/// Where `http` may send each secret that it is granted. `allowed` is the `hosts` of `[http]`.
pub(super) fn for_http(
    root: &Table,
    allowed: &[HostPattern],
    secrets: &Secrets,
) -> Result<Bindings, Mistake> {
    let (http, declared) = (root.table("http")?, root.table("secrets")?);
    let bound = bindings(&declared)?;
    let is_one_host = allowed.iter().all(|pattern| pattern.is_one_host() && *pattern == allowed[0]);
    let binding = |name: String| match (bound.get(&name), declared.get(&name)) {
        (Some(hosts), _) => Ok((name, hosts.clone())),
        (None, _) if is_one_host => Ok((name, allowed.to_vec())),
        (None, Some(field)) => {
            // The message leaves out the variable's name, since a secret may have been pasted there.
            let key =
                if matches!(secrets.reference(&name), Some(SecretRef::Env(_))) { "env" } else { "file" };
            let host = allowed.iter().find(|pattern| pattern.is_one_host());
            let host = host.map_or_else(|| "api.example.com".to_owned(), ToString::to_string);
            Err(field.mistake(format_args!(
                "must say which hosts may receive it, since [http] grants more than one; \
                 write {name} = {{ {key} = \"…\", hosts = [\"{host}\"] }}, with the host that it is for"
            )))
        }
        (None, None) => Err(http.required("secrets")?.mistake(format_args!(
            "names `{name}`, which is bound to no host; give its value another name in [secrets], \
             as in key = {{ env = \"…\", hosts = [\"api.example.com\"] }}"
        ))),
    };
    grants(&http, secrets)?.into_iter().map(binding).collect()
}

/// Refuses a table that could send one of its `secrets` outside that secret's `hosts`. `beyond` is
/// given those hosts, and returns an address outside them that the table can reach.
pub(super) fn check_reach(
    root: &Table,
    table: &Table,
    beyond: impl Fn(&[HostPattern]) -> Option<String>,
) -> Result<(), Mistake> {
    let bound = bindings(&root.table("secrets")?)?;
    let check = |field: &Field| {
        let name = field.text()?;
        match bound.get(name).and_then(|hosts| beyond(hosts)) {
            Some(address) => Err(field.mistake(format_args!(
                "names `{name}`, which could go to {address}; add \"{address}\" to that secret's `hosts` if it should"
            ))),
            None => Ok(()),
        }
    };
    table.list("secrets", check).map(drop)
}
