//! The database's URL, read into what a connection needs. No message quotes it.

mod servers;
#[cfg(test)]
mod tests;
mod url;

use std::path::{Path, PathBuf};
use std::time::Duration;

use flatrun_config::DatabaseConfig;
use flatrun_kernel::error::{Error, Result};
use tokio_postgres::config::{SslMode, SslNegotiation};
use tokio_postgres_rustls::MakeRustlsConnect;

use self::url::Parameters;
use super::identity::IdentityFiles;
use super::tls::{self, Check, Handshake};

pub struct Address {
    /// One for each server, and at least one. Given them all, tokio-postgres would wait for ever on one
    /// that hangs.
    pub(super) servers: Vec<tokio_postgres::Config>,
    check: Check,
    roots: Option<PathBuf>,
    identity: Option<IdentityFiles>,
    handshake: Handshake,
}

impl Address {
    /// Reads the secret now, so that a password can change while the host runs.
    pub fn read(config: &DatabaseConfig) -> Result<Self> {
        Self::parse(config.url()?.trim(), &config.dir, config.lease)
            .map_err(|why| Error::Config(format!("the URL in `store` is wrong: {why}")))
    }

    pub fn into_files(self) -> impl Iterator<Item = PathBuf> {
        self.identity.into_iter().flat_map(|files| [files.certificate, files.key]).chain(self.roots)
    }

    /// Tells one database from another, and holds no secret.
    pub fn digest(&self) -> String {
        let servers = self.servers.iter().map(|server| {
            let database = server.get_dbname().or(server.get_user());
            (server.get_hosts(), server.get_hostaddrs(), server.get_ports(), database)
        });
        flatrun_kernel::digest(format!("{:?}", Vec::from_iter(servers)).as_bytes())
    }

    pub fn password(&self) -> Option<&str> {
        str::from_utf8(self.servers[0].get_password()?).ok()
    }

    pub(super) fn tls(&self) -> Result<MakeRustlsConnect> {
        tls::connector(self.check, self.roots.as_deref(), self.identity.clone(), &self.handshake)
            .map_err(Error::Config)
    }

    fn parse(url: &str, dir: &Path, lease: Duration) -> Result<Self, String> {
        let url = Parameters::parse(url)?;
        let identity = match (url.text("sslcert")?, url.text("sslkey")?) {
            (Some(certificate), Some(key)) => {
                Some(IdentityFiles { certificate: dir.join(certificate), key: dir.join(key) })
            }
            (None, None) => None,
            _ => return Err("`sslcert` and `sslkey` go together".to_owned()),
        };
        let mut roots = url.text("sslrootcert")?;
        let wants_system = roots.take_if(|roots| *roots == "system").is_some();
        let least = if roots.is_some() { Check::Issuer } else { Check::Nothing };
        let modes = ["disable", "allow", "prefer", "require", "verify-ca", "verify-full"];
        let (mode, check) = match url.choice("sslmode", &modes.map(|mode| (mode, mode)))? {
            Some("verify-full") => (SslMode::Require, Check::IssuerAndName),
            None if wants_system => (SslMode::Require, Check::IssuerAndName),
            // Anyone can get a certificate from a public issuer, so only its name proves anything.
            Some(_) if wants_system => return Err("`sslrootcert=system` needs `sslmode=verify-full`".into()),
            Some("verify-ca") if roots.is_none() => return Err("`verify-ca` needs an `sslrootcert`".into()),
            Some("verify-ca" | "require") => (SslMode::Require, least),
            Some("disable") => (SslMode::Disable, Check::Nothing),
            _ => (SslMode::Prefer, least),
        };
        let ways = [("postgres", SslNegotiation::Postgres), ("direct", SslNegotiation::Direct)];
        let negotiation = url.choice("sslnegotiation", &ways)?.unwrap_or(SslNegotiation::Postgres);
        if negotiation == SslNegotiation::Direct && mode != SslMode::Require {
            return Err("`sslnegotiation=direct` needs an `sslmode` of require or stronger".to_owned());
        }
        let mut common = tokio_postgres::Config::new();
        common.ssl_mode(mode).ssl_negotiation(negotiation);
        Ok(Self {
            servers: servers::read(&url, common, lease)?,
            check,
            roots: roots.map(|file| dir.join(file)),
            identity,
            handshake: handshake(&url)?,
        })
    }
}

fn handshake(url: &Parameters) -> Result<Handshake, String> {
    let minor = |name| match url.text(name)?.map(str::to_ascii_lowercase).as_deref() {
        None => Ok(None),
        Some("tlsv1" | "tlsv1.1") => Ok(Some(1)),
        Some("tlsv1.2") => Ok(Some(2)),
        Some("tlsv1.3") => Ok(Some(3)),
        Some(_) => Err(format!("`{name}` must be a version such as TLSv1.2")),
    };
    let wanted =
        minor("ssl_min_protocol_version")?.unwrap_or(2)..=minor("ssl_max_protocol_version")?.unwrap_or(3);
    let known = [(2, &rustls::version::TLS12), (3, &rustls::version::TLS13)];
    let versions = known.into_iter().filter(|(minor, _)| wanted.contains(minor)).map(|(_, version)| version);
    let versions: Vec<_> = versions.collect();
    if versions.is_empty() {
        return Err("its range of TLS versions has neither TLSv1.2 nor TLSv1.3".to_owned());
    }
    Ok(Handshake { versions, sends_name: url.text("sslsni")?.is_none_or(|sni| sni.starts_with('1')) })
}
