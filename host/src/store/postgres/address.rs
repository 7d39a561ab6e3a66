//! The database's URL, read into what a connection needs. No message quotes it.

use std::error::Error as _;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use tokio_postgres::config::{SslMode, TargetSessionAttrs};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::identity::IdentityFiles;
use super::tls::{self, Check};
use crate::config::{DatabaseConfig, is_database_url};
use crate::error::{Error, Result};

pub(crate) struct Address {
    /// At least one. The client would try them in turn, and wait for ever on one that hangs.
    pub(super) servers: Vec<tokio_postgres::Config>,
    check: Check,
    roots: Option<PathBuf>,
    identity: Option<IdentityFiles>,
}

impl Address {
    /// Reads the secret now, so that a password can change while the host runs.
    pub fn read(config: &DatabaseConfig) -> Result<Self> {
        Self::parse(config.url()?.trim(), &config.dir)
            .map_err(|why| Error::Config(format!("the URL in `store` is wrong: {why}")))
    }

    pub fn into_files(self) -> impl Iterator<Item = PathBuf> {
        self.identity.into_iter().flat_map(|files| [files.certificate, files.key]).chain(self.roots)
    }

    /// Tells one database from another, and holds no secret.
    pub fn digest(&self) -> String {
        let places = self.servers.iter().map(|server| {
            let database = server.get_dbname().or(server.get_user());
            (server.get_hosts(), server.get_hostaddrs(), server.get_ports(), database)
        });
        flatrun_kernel::digest(format!("{:?}", Vec::from_iter(places)).as_bytes())
    }

    pub fn password(&self) -> Option<&str> {
        str::from_utf8(self.servers[0].get_password()?).ok()
    }

    pub(super) fn tls(&self) -> Result<MakeRustlsConnect> {
        tls::connector(self.check, self.roots.as_deref(), self.identity.clone()).map_err(Error::Config)
    }

    fn parse(url: &str, dir: &Path) -> Result<Self, String> {
        if !is_database_url(url) {
            return Err("it must start with `postgres://`".to_owned());
        }
        // The client knows neither the files of TLS nor the modes that check, so those are taken out first.
        let credentials = url.find('@').map_or(0, |at| at + 1);
        let (place, query) =
            url.split_at(url[credentials..].find('?').map_or(url.len(), |at| credentials + at));
        if place[credentials..].contains('@') {
            return Err("write an `@` in a name or password as `%40`".to_owned());
        }
        let (mut mode, mut roots, mut certificate, mut key, mut others) =
            (None, None, None, None, Vec::new());
        for pair in query.trim_start_matches('?').split_terminator('&') {
            match pair.split_once('=') {
                Some(("sslmode", value)) => mode = Some(value),
                Some(("sslrootcert", value)) => roots = Some(decoded(value)),
                Some(("sslcert", value)) => certificate = Some(dir.join(decoded(value))),
                Some(("sslkey", value)) => key = Some(dir.join(decoded(value))),
                Some(("target_session_attrs", "any" | "read-write" | "primary")) => {}
                Some(("target_session_attrs", _)) => return Err("a host needs the primary".to_owned()),
                _ => others.push(pair),
            }
        }
        if certificate.is_some() != key.is_some() {
            return Err("`sslcert` and `sslkey` go together".to_owned());
        }
        let identity = certificate.zip(key).map(|(certificate, key)| IdentityFiles { certificate, key });
        let wants_system = roots.take_if(|roots| roots == "system").is_some();
        let least = if roots.is_some() { Check::Issuer } else { Check::Nothing };
        let (mode, check) = match mode {
            Some("verify-full") => (SslMode::Require, Check::IssuerAndName),
            None if wants_system => (SslMode::Require, Check::IssuerAndName),
            // Anyone can get a certificate from a public issuer, so only its name proves anything.
            Some(_) if wants_system => return Err("`sslrootcert=system` needs `sslmode=verify-full`".into()),
            Some("verify-ca") if roots.is_none() => return Err("`verify-ca` needs an `sslrootcert`".into()),
            Some("verify-ca" | "require") => (SslMode::Require, least),
            None | Some("prefer" | "allow") => (SslMode::Prefer, least),
            Some("disable") => (SslMode::Disable, Check::Nothing),
            Some(_) => return Err("`sslmode` is disable, prefer, require, verify-ca or verify-full".into()),
        };
        let start = credentials.max(place.find("://").map_or(0, |at| at + 3));
        let end = place[start..].find('/').map_or(place.len(), |at| start + at);
        let servers = place[start..end].split(',').map(|host| {
            let url = format!("{}{host}{}?{}", &place[..start], &place[end..], others.join("&"));
            let mut server = tokio_postgres::Config::from_str(&url)
                .map_err(|error| error.source().map_or_else(|| error.to_string(), ToString::to_string))?;
            if server.get_hosts().is_empty() && server.get_hostaddrs().is_empty() {
                return Err("it names no host".to_owned());
            }
            server.ssl_mode(mode).target_session_attrs(TargetSessionAttrs::ReadWrite);
            Ok(server)
        });
        Ok(Self {
            servers: servers.collect::<Result<_, _>>()?,
            check,
            roots: roots.map(|file| dir.join(file)),
            identity,
        })
    }
}

fn decoded(value: &str) -> String {
    percent_encoding::percent_decode_str(value).decode_utf8_lossy().into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tls_is_taken_out_of_the_query_and_the_rest_is_kept() {
        let url =
            "postgres://ada:a?b%40c@one:1,two:2/db?sslrootcert=my%20ca.pem&options=-cx%3D1&sslmode=require";
        let address = Address::parse(url, Path::new("app")).unwrap();
        let [one, two] = &address.servers[..] else { panic!() };
        assert_eq!(
            (address.password(), one.get_ports(), two.get_ports()),
            (Some("a?b@c"), &[1][..], &[2][..])
        );
        assert_eq!((two.get_dbname(), two.get_options()), (Some("db"), Some("-cx=1")));
        assert_eq!((address.check, address.roots), (Check::Issuer, Some("app/my ca.pem".into())));
    }

    #[test]
    fn a_wrong_url_is_explained_and_not_quoted() {
        for (url, expected) in [
            ("mysql://ada:hunter2@h/db", "must start with"),
            ("postgres://ada:p@hunter2@h/db", "%40"),
            ("postgres://ada:hunter2/db", "port"),
            ("postgres://ada:hunter2@h/db?sslmode=on", "verify-full"),
            ("postgres://ada:hunter2@h/db?sslmode=verify-ca", "sslrootcert"),
            ("postgres://ada:hunter2@h/db?sslmode=require&sslrootcert=system", "verify-full"),
            ("postgres://ada:hunter2@h/db?colour=red", "colour"),
            ("postgres://ada:hunter2@h/db?target_session_attrs=standby", "primary"),
            ("postgres://ada:hunter2@h/db?sslcert=ada.pem", "sslkey"),
            ("postgres:///db", "no host"),
        ] {
            let why = Address::parse(url, Path::new("app")).err().unwrap();
            assert!(why.contains(expected) && !why.contains("hunter2"), "{url}: {why}");
        }
    }
}
