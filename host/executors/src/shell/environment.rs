//! The environment of a command. It inherits little from the host's, which is where API keys usually are.

use std::collections::BTreeMap;
use std::env;
use std::ffi::OsString;

use flatrun_config::ShellConfig;
use flatrun_config::secrets::{SecretRef, Secrets, proxy};

use crate::backend::{AttemptContext, Fallible};
use crate::credentials;

const INHERITED: [&str; 8] = ["PATH", "HOME", "USER", "LOGNAME", "SHELL", "LANG", "TZ", "TMPDIR"];

/// These say where a language's tools are installed, and `PATH` often leads to nothing without them.
#[rustfmt::skip]
const TOOLCHAINS: [&str; 20] = [
    "RUSTUP_HOME", "CARGO_HOME", "GOROOT", "GOPATH", "GOMODCACHE", "JAVA_HOME", "ANDROID_HOME", "DOTNET_ROOT",
    "VIRTUAL_ENV", "CONDA_PREFIX", "PYENV_ROOT", "NVM_DIR", "VOLTA_HOME", "PNPM_HOME", "RBENV_ROOT", "GEM_HOME",
    "GEM_PATH", "ASDF_DATA_DIR", "MISE_DATA_DIR", "PKG_CONFIG_PATH",
];

/// These say when to use a proxy, and which certificate authorities to trust.
const NETWORK: [&str; 21] = [
    "NO_PROXY",
    "NODE_USE_ENV_PROXY",
    "NPM_CONFIG_NOPROXY",
    "AWS_CA_BUNDLE",
    "CARGO_HTTP_CAINFO",
    "CLOUDSDK_CORE_CUSTOM_CA_CERTS_FILE",
    "CURL_CA_BUNDLE",
    "DENO_CERT",
    "GIT_SSL_CAINFO",
    "GIT_SSL_CAPATH",
    "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
    "HTTPLIB2_CA_CERTS",
    "NIX_SSL_CERT_FILE",
    "NODE_EXTRA_CA_CERTS",
    "NODE_USE_SYSTEM_CA",
    "NPM_CONFIG_CAFILE",
    "PIP_CERT",
    "REQUESTS_CA_BUNDLE",
    "SSL_CERT_DIR",
    "SSL_CERT_FILE",
    "UV_NATIVE_TLS",
];

pub type Variables = BTreeMap<OsString, OsString>;

pub(super) fn variables(config: &ShellConfig, secrets: &Secrets, cx: &AttemptContext) -> Fallible<Variables> {
    let mut variables = granted(&config.env, &config.secrets, secrets)?;
    variables.insert("FLATRUN_SESSION".into(), (&cx.session).into());
    variables.insert("FLATRUN_IDEMPOTENCY_KEY".into(), (&cx.key).into());
    Ok(variables)
}

/// The few inherited variables, overridden by those in `set`, and then by the secrets with these `names`.
pub fn granted(set: &BTreeMap<String, String>, names: &[String], secrets: &Secrets) -> Fallible<Variables> {
    let holds_secret =
        |name: &str| secrets.references().any(|(_, at)| matches!(at, SecretRef::Env(other) if other == name));
    let passes = |name: &str| is_inherited(name) && !holds_secret(name);
    let inherited = env::vars_os().filter(|(name, _)| name.to_str().is_some_and(passes));
    let given = set.clone().into_iter().chain(secret_variables(names, secrets)?);
    Ok(inherited.chain(given.map(|(name, value)| (name.into(), value.into()))).collect())
}

fn is_inherited(name: &str) -> bool {
    INHERITED.contains(&name)
        || TOOLCHAINS.contains(&name)
        || name.starts_with("LC_")
        || proxy::is_variable(name)
        || NETWORK.iter().any(|variable| variable.eq_ignore_ascii_case(name))
}

/// Each secret as a variable. Its name is that of the variable which the secret is read from, or else the
/// secret's name in capitals.
pub fn secret_variables(names: &[String], secrets: &Secrets) -> Fallible<Vec<(String, String)>> {
    let variable = |secret: &String| {
        let value = credentials::secret(secrets, secret)?;
        match secrets.reference(secret) {
            Some(SecretRef::Env(name)) => Ok((name.clone(), value)),
            _ => Ok((secret.to_uppercase().replace(['-', '.'], "_"), value)),
        }
    };
    names.iter().map(variable).collect()
}
