//! A model's `headers`.

use std::collections::BTreeMap;
use std::path::Path;

use reqwest::Url;
use reqwest::header::{HeaderName, HeaderValue};

use super::error::Mistake;
use super::field::{Field, Table};
use super::hosts::host_and_port;
use super::secret_tables;
use crate::secrets::SecretRef;

/// The host writes these headers, and relies on their values.
const RESERVED: [&str; 6] =
    ["accept-encoding", "connection", "content-length", "content-type", "host", "transfer-encoding"];
/// These headers hold a key, so the config must refer to a secret for them and not give the value.
const FOR_KEYS: [&str; 5] =
    ["api-key", "authorization", "proxy-authorization", "x-api-key", "x-goog-api-key"];
const OPENING: &str = "{{secret:";

/// Returns each header's value, with `{{secret:NAME}}` in place of a secret. If a header names a variable
/// or a file directly, that becomes a new secret in `references`.
pub(super) fn read(
    root: &Table,
    model: &Table,
    model_name: &str,
    url: &Url,
    dir: &Path,
    references: &mut BTreeMap<String, SecretRef>,
) -> Result<BTreeMap<String, String>, Mistake> {
    let mut values = BTreeMap::new();
    for field in &model.table("headers")?.fields {
        let name = HeaderName::from_bytes(field.key.as_bytes())
            .map_err(|_| field.mistake("is not a name that a header can have"))?
            .to_string();
        if RESERVED.contains(&name.as_str()) {
            return Err(field.mistake("cannot be set: the host writes that header"));
        }
        let value =
            if field.is_table() || (FOR_KEYS.contains(&name.as_str()) && !field.text()?.contains(OPENING)) {
                let secret = format!("{model_name}.headers.{name}");
                references.insert(secret.clone(), secret_tables::reference(field, dir)?);
                [OPENING, &secret, "}}"].concat()
            } else {
                template(root, field, url)?
            };
        if values.insert(name, value).is_some() {
            return Err(field.mistake("is given twice: the case of a header's name does not count"));
        }
    }
    Ok(values)
}

fn template(root: &Table, field: &Field, url: &Url) -> Result<String, Mistake> {
    let text = field.text()?;
    HeaderValue::from_str(text)
        .map_err(|_| field.mistake("must not hold a line break or control character"))?;
    let declared = root.table("secrets")?;
    let known: Vec<_> = declared.fields.iter().map(|secret| secret.key).collect();
    let bound = secret_tables::bindings(&declared)?;
    for piece in text.split(OPENING).skip(1) {
        let (name, _) =
            piece.split_once("}}").ok_or_else(|| field.mistake("has a `{{secret:` with no `}}`"))?;
        field.known(name, &known, "in [secrets]")?;
        if bound.get(name).is_some_and(|hosts| !hosts.iter().any(|host| host.may_receive_secret(url))) {
            let address = host_and_port(url);
            return Err(field.mistake(format_args!(
                "names `{name}`, which would go to {address}; add \"{address}\" to that secret's `hosts` if it should"
            )));
        }
    }
    Ok(text.to_owned())
}
