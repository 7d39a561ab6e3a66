//! The variables that a command gets. The host's own environment is where keys live, so little of it passes.

use std::collections::BTreeMap;
use std::env;
use std::ffi::OsString;

use flatrun_kernel::attempt::Attempt;

use crate::config::ShellConfig;
use crate::executors::carrier::Job;
use crate::secrets::{SecretRef, Secrets};

const INHERITED: [&str; 8] = ["PATH", "HOME", "USER", "LOGNAME", "SHELL", "LANG", "TZ", "TMPDIR"];

pub(super) type Variables = BTreeMap<OsString, OsString>;

pub(super) fn variables(config: &ShellConfig, secrets: &Secrets, job: &Job) -> Result<Variables, Attempt> {
    let holds_secret =
        |name: &str| secrets.references().any(|(_, at)| matches!(at, SecretRef::Env(other) if other == name));
    let passes = |name: &str| (INHERITED.contains(&name) || name.starts_with("LC_")) && !holds_secret(name);
    let mut variables: Variables =
        env::vars_os().filter(|(name, _)| name.to_str().is_some_and(passes)).collect();
    variables.extend(config.env.iter().map(|(name, value)| (name.into(), value.into())));
    for secret in &config.secrets {
        let value = secrets.get(secret).ok_or_else(|| Attempt::NeedCredential { secret: secret.clone() })?;
        let name = match secrets.reference(secret) {
            Some(SecretRef::Env(name)) => name.clone(),
            _ => secret.to_uppercase().replace(['-', '.'], "_"),
        };
        variables.insert(name.into(), value.into());
    }
    variables.insert("FLATRUN_SESSION".into(), (&job.session).into());
    variables.insert("FLATRUN_IDEMPOTENCY_KEY".into(), (&job.key).into());
    Ok(variables)
}
