//! The variables that a command gets. The host's own environment is where keys live, so little of it passes.

use std::collections::BTreeMap;
use std::env;
use std::ffi::OsString;

use flatrun_kernel::attempt::Attempt;

use crate::config::ShellConfig;
use crate::executors::carrier::Job;
use crate::secrets::{SecretRef, Secrets};

const INHERITED: [&str; 8] = ["PATH", "HOME", "USER", "LOGNAME", "SHELL", "LANG", "TZ", "TMPDIR"];

pub(crate) type Variables = BTreeMap<OsString, OsString>;

pub(super) fn variables(config: &ShellConfig, secrets: &Secrets, job: &Job) -> Result<Variables, Attempt> {
    let mut variables = granted(&config.env, &config.secrets, secrets)?;
    variables.insert("FLATRUN_SESSION".into(), (&job.session).into());
    variables.insert("FLATRUN_IDEMPOTENCY_KEY".into(), (&job.key).into());
    Ok(variables)
}

/// The few that are inherited, then those that are `set`, then the secrets with these `names`.
pub(crate) fn granted(
    set: &BTreeMap<String, String>,
    names: &[String],
    secrets: &Secrets,
) -> Result<Variables, Attempt> {
    let holds_secret =
        |name: &str| secrets.references().any(|(_, at)| matches!(at, SecretRef::Env(other) if other == name));
    let passes = |name: &str| (INHERITED.contains(&name) || name.starts_with("LC_")) && !holds_secret(name);
    let inherited = env::vars_os().filter(|(name, _)| name.to_str().is_some_and(passes));
    let given = set.clone().into_iter().chain(secret_variables(names, secrets)?);
    Ok(inherited.chain(given.map(|(name, value)| (name.into(), value.into()))).collect())
}

/// Each secret under the variable that it is read from, or else under its own name in capitals.
pub(crate) fn secret_variables(
    names: &[String],
    secrets: &Secrets,
) -> Result<Vec<(String, String)>, Attempt> {
    let variable = |secret: &String| {
        let value = secrets.get(secret).ok_or_else(|| Attempt::NeedCredential { secret: secret.clone() })?;
        match secrets.reference(secret) {
            Some(SecretRef::Env(name)) => Ok((name.clone(), value)),
            _ => Ok((secret.to_uppercase().replace(['-', '.'], "_"), value)),
        }
    };
    names.iter().map(variable).collect()
}
